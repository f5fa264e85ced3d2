#include "bubble.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "goro/detail/synctest.hpp"
#include "goro/go.hpp"
#include "goro/panic.hpp"
#include "scheduler.hpp"

namespace goro::detail {
namespace {

// Each seed takes one: some bugs need many switches, and others one goroutine to run far ahead.
constexpr std::array<uint64_t, 6> kSwitchOdds = {2, 2, 3, 5, 12, 40};
// In checkpoints, so that a goroutine which polls lets the others in.
constexpr uint64_t kLongestTurn = 10'000;
// The next to run is one of the first so many, which bounds the cost of choosing.
constexpr int64_t kChoices = 64;

Standing StandingFor(WaitReason reason, bool marked_durable) {
  switch (reason) {
    case WaitReason::kChanSend:
    case WaitReason::kChanReceive:
    case WaitReason::kSelect:
    case WaitReason::kWaitGroup:
      return marked_durable ? Standing::kDurable : Standing::kOnOutside;
    case WaitReason::kMutex:
    case WaitReason::kRWMutexRead:
    case WaitReason::kRWMutexWrite:
    case WaitReason::kOnce:
      return Standing::kOnLock;
    case WaitReason::kSynctest:
      return Standing::kInWait;
    case WaitReason::kRunnable:  // Its waker is on the way to Ready.
      return Standing::kOnSystem;
    default:
      return reason >= WaitReason::kIo ? Standing::kOnSystem : Standing::kDurable;
  }
}

void Observe(Machine& machine, Bubble* bubble) {
  machine.bubble = bubble;
  bubble != nullptr ? machine.lease.Raise(Lease::kObserved) : machine.lease.Clear(Lease::kObserved);
}

}  // namespace

Atomic<uint32_t> running_bubbles{0};

void Bubble::Begin(uint64_t seed) {
  const Hold hold(lock_);
  std::construct_at(&state_);
  state_.random = seed;
  if (seed != 0) state_.switch_odds = kSwitchOdds[Random() % kSwitchOdds.size()];
}

// SplitMix64. The standard library's distributions differ from one implementation to the next.
uint64_t Bubble::Random() {
  uint64_t bits = state_.random += 0x9e3779b97f4a7c15U;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
  return bits ^ bits >> 31;
}

void Bubble::Move(Goroutine& goroutine, Standing standing) {
  --state_.census[static_cast<size_t>(std::exchange(goroutine.standing, standing))];
  ++state_.census[static_cast<size_t>(standing)];
  if (standing == Standing::kReady) state_.ready.PushBack(&goroutine);
}

Standing Bubble::WorstWait() const {
  auto worst = static_cast<size_t>(Standing::kOnSystem);
  while (worst > static_cast<size_t>(Standing::kDurable) && state_.census[worst] == 0) --worst;
  return static_cast<Standing>(worst);
}

void Bubble::Admit(Goroutine& goroutine) {
  const Hold hold(lock_);
  goroutine.traits |= Goroutine::kInBubble;
  goroutine.bubble = this;
  goroutine.marked_durable = false;
  goroutine.standing = Standing::kOnSystem;
  ++state_.census[static_cast<size_t>(Standing::kOnSystem)];
  if (state_.members++ == 0 && state_.steps == 0) state_.root = &goroutine;
}

void Bubble::Ready(Goroutine& goroutine) {
  Hold hold(lock_);
  if (goroutine.standing == Standing::kRunning) return Move(goroutine, Standing::kWokenEarly);
  if (state_.verdict != Verdict::kNone) {
    if (goroutine.internal) goroutine.wait_reason.store(WaitReason::kDead, kRelaxed);
  } else if (std::exchange(state_.baton_taken, true)) {
    Move(goroutine, Standing::kReady);
  } else {
    Grant(*CurrentMachine(), hold, goroutine);
  }
}

void Bubble::Resume(Machine& machine, Goroutine& goroutine) {
  Observe(machine, this);
  const Hold hold(lock_);
  if (state_.holder == &goroutine) state_.holder_thread = &machine;
}

void Bubble::Park(Machine& machine) {
  Goroutine& self = *machine.current;
  Hold hold(lock_);
  const Standing wait =
      StandingFor(self.wait_reason.load(kRelaxed), std::exchange(self.marked_durable, false));
  Move(self, self.standing == Standing::kWokenEarly ? Standing::kReady : wait);
  Stop(machine, hold);
}

void Bubble::Yield(Machine& machine) {
  Hold hold(lock_);
  Move(*machine.current, Standing::kReady);
  Stop(machine, hold);
}

void Bubble::End(Machine& machine) {
  Hold hold(lock_);
  --state_.members;
  if (state_.root == machine.current) state_.root = nullptr;
  Stop(machine, hold);
  Observe(machine, nullptr);
}

void Bubble::Stop(Machine& machine, Hold& hold) {
  const Goroutine& self = *machine.current;
  race::Release(this);
  if (!self.Has(Goroutine::kOwnsThread)) Observe(machine, nullptr);
  if (state_.holder != &self) {
    --state_.loose;
    if (std::exchange(state_.baton_taken, true)) return;
  }
  state_.holder = nullptr;
  state_.holder_thread = nullptr;
  hold.unlock();
  PassBaton(machine, Standing::kDurable, &self);
}

bool Bubble::Checkpoint(Machine& machine, uint64_t& random) {
  const Hold hold(lock_);
  random = Random();
  if (state_.holder != machine.current || state_.verdict != Verdict::kNone) return true;
  if (++state_.steps - state_.turn_start > kLongestTurn) return true;
  return state_.switch_odds != 0 && Random() % state_.switch_odds == 0 &&
         (!state_.ready.empty() || clock_.due());
}

void Bubble::LetGo(Machine& machine) {
  Hold hold(lock_);
  if (state_.holder == machine.current) SetLoose(machine, hold);
}

void Bubble::SetLoose(Machine& machine, Hold& hold) {
  ++state_.loose;
  state_.holder = nullptr;
  state_.holder_thread = nullptr;
  hold.unlock();
  PassBaton(machine, Standing::kDurable);
}

Goroutine& Bubble::Choose(const Goroutine* yielder) {
  const int64_t choices = std::min(state_.ready.size(), kChoices);
  for (uint64_t skips = Random() % choices;; skips = skips > 0 ? skips - 1 : Random() % choices) {
    Goroutine* first = state_.ready.PopFront();
    if (skips == 0 && (first != yielder || choices == 1)) return *first;
    state_.ready.PushBack(first);
  }
}

void Bubble::PassBaton(Machine& machine, Standing patience, const Goroutine* yielder) {
  for (bool clock_is_spent = false;; clock_is_spent = !clock_.Advance(machine)) {
    if (clock_.due()) clock_.FireDue(machine);
    Hold hold(lock_);
    if (state_.verdict != Verdict::kNone) return PutBatonDown(machine, hold);
    if (!state_.ready.empty()) return Grant(machine, hold, Choose(yielder));
    if (state_.loose > 0 || WorstWait() > patience) return PutBatonDown(machine, hold);
    if (Goroutine* waiter = std::exchange(state_.in_wait, nullptr)) {
      waiter->wait_reason.store(WaitReason::kRunnable, kRelaxed);
      return Grant(machine, hold, *waiter);
    }
    if (state_.root == nullptr || clock_is_spent) {
      state_.verdict = state_.root == nullptr ? Verdict::kEnded : Verdict::kDeadlock;
      return PutBatonDown(machine, hold);
    }
  }
}

void Bubble::Grant(Machine& machine, Hold& hold, Goroutine& goroutine) {
  Move(goroutine, Standing::kRunning);
  state_.holder = &goroutine;
  state_.holder_thread = goroutine.Has(Goroutine::kOwnsThread) ? goroutine.machine : nullptr;
  state_.turn_start = ++state_.steps;
  hold.unlock();
  if (machine.processor == nullptr || goroutine.Has(Goroutine::kOwnsThread)) {
    return ScheduleElsewhere(goroutine);
  }
  machine.processor->queue.PushNext(machine.bias, &goroutine);
  AnnounceWork(*machine.processor);
}

// The supervisor hears of a verdict, and once of each standstill that it may be able to end.
void Bubble::PutBatonDown(Machine& machine, Hold& hold) {
  state_.baton_taken = false;
  if (state_.loose > 0) return;
  const bool told = std::exchange(state_.steps_told, state_.steps) == state_.steps;
  if (state_.verdict == Verdict::kNone && (told || WorstWait() == Standing::kOnSystem)) return;
  Goroutine* supervisor = std::exchange(state_.supervisor, nullptr);
  state_.news = supervisor == nullptr;
  hold.unlock();
  if (supervisor != nullptr) Wake(machine, supervisor);
}

bool Bubble::BeginWait(Goroutine& goroutine) {
  const Hold hold(lock_);
  if (state_.in_wait != nullptr) return false;
  state_.in_wait = &goroutine;
  return true;
}

void Bubble::Fail(std::string& message) {
  const Hold hold(lock_);
  if (state_.verdict != Verdict::kNone) return;
  state_.verdict = Verdict::kException;
  message_.swap(message);
}

Bubble::Status Bubble::Look(std::string& message) {
  const Hold hold(lock_);
  if (!message_.empty()) message.swap(message_);
  if (state_.verdict != Verdict::kNone) race::Acquire(this);
  return {.verdict = state_.verdict,
          .steps = state_.steps,
          .holder = !state_.ready.empty() || clock_.due() ? state_.holder_thread : nullptr,
          .at_rest = !state_.baton_taken && state_.loose == 0,
          .worst = WorstWait(),
          .root_ended = state_.root == nullptr,
          .members = state_.members};
}

bool Bubble::AwaitNews(Goroutine* supervisor) {
  const Hold hold(lock_);
  if (std::exchange(state_.news, false)) return false;
  state_.supervisor = supervisor;
  return true;
}

Goroutine* Bubble::TakeSupervisor() {
  const Hold hold(lock_);
  return std::exchange(state_.supervisor, nullptr);
}

void Bubble::SetHolderLoose(Machine& machine, uint64_t steps) {
  Hold hold(lock_);
  if (state_.steps == steps && state_.holder != nullptr) SetLoose(machine, hold);
}

void Bubble::Nudge(Machine& machine, uint64_t steps, Standing patience) {
  Hold hold(lock_);
  if (state_.steps != steps || std::exchange(state_.baton_taken, true)) return;
  hold.unlock();
  PassBaton(machine, patience);
}

void MarkDurable(Thread& thread) {
  if (thread.bubble != nullptr) thread.current->marked_durable = true;
}

void FailBubble(std::string message) {
  CurrentThread()->lease.Clear(Lease::kObserved);  // No other member may run first.
  Entry entry;
  Machine& machine = AsMachine(entry.thread());
  race::Release(machine.bubble);
  machine.bubble->Fail(message);
  entry.Switch(Yield(machine));
  __builtin_trap();
}

void WaitInBubble() {
  if (!InBubble()) ThrowPanic("synctest::Wait called outside a bubble");
  {
    Entry entry;
    Bubble& bubble = *entry.thread().bubble;
    if (bubble.BeginWait(*entry.thread().current)) {
      PrepareToPark(entry.thread(), WaitReason::kSynctest);
      entry.Park();
      return race::Acquire(&bubble);
    }
  }
  ThrowPanic("synctest::Wait called while another Wait is in progress");
}

}  // namespace goro::detail
