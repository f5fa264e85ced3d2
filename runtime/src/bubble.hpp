// The goroutines of one synctest::Run, and the baton that lets one of them run at a time.
//
// A member that is woken joins the bubble's ready list and not a run queue. When the holder of the
// baton stops, it chooses the next by the seed and queues that one as any goroutine is, so Ps,
// threads, sockets and dumps work as ever. With nobody ready it ends a Wait, moves the clock on, or
// gives the verdict. Each entry into the runtime is a checkpoint, at which the holder may stop.
//
// A member that blocks its thread, or spins, is set loose: it runs on without the baton as far as
// its next checkpoint. The caller of Run supervises, and decides all that takes real time.
//
// Lock order: the clock; any primitive; the bubble's lock, under which none is taken.
#pragma once

#include <array>
#include <cstdint>
#include <mutex>
#include <string>

#include "machine.hpp"
#include "virtual_clock.hpp"

namespace goro::detail {

// What a member is doing. The waits are in order of how likely the outside is to end them.
enum class Standing : uint8_t {
  kRunning,
  kWokenEarly,  // Running, and about to park for a wake that has come already.
  kReady,
  kInWait,  // synctest::Wait.
  kDurable,
  kOnLock,
  kOnOutside,  // A channel or WaitGroup from outside.
  kOnSystem,
};

// Reused but never freed. Call its methods inside the runtime.
class Bubble {
 public:
  enum class Verdict : uint8_t { kNone, kEnded, kDeadlock, kException };

  // What the supervisor sees.
  struct Status {
    Verdict verdict;
    uint64_t steps;         // It grows whenever a member gets on.
    const Machine* holder;  // The thread that runs the holder, if others could run instead.
    bool at_rest;           // No member is running, or about to.
    Standing worst;         // The last in order among the waits.
    bool root_ended;
    int64_t members;
  };

  void Begin(uint64_t seed);
  VirtualClock& clock() { return clock_; }

  // Makes a new goroutine a member. The first is the root. Wake it next.
  void Admit(Goroutine& goroutine);
  // Takes the place of queueing a member that has been woken.
  void Ready(Goroutine& goroutine);
  // Before the scheduler loop switches to a member.
  void Resume(Machine& machine, Goroutine& goroutine);

  // The running member is about to switch away, or to wait on its own thread.
  void Park(Machine& machine);
  void Yield(Machine& machine);
  void End(Machine& machine);

  // Returns true if the running member must yield. `random` is what its selects go by.
  bool Checkpoint(Machine& machine, uint64_t& random);

  // Sets the holder loose, if that is the running member.
  void LetGo(Machine& machine);

  // Returns false if another member is in synctest::Wait. Park next.
  bool BeginWait(Goroutine& goroutine);

  // Ends the run for an exception. It takes `message`, which Look passes on.
  void Fail(std::string& message);

  // The supervisor's calls. The last two do nothing unless `steps` is current.
  Status Look(std::string& message);
  // Returns false if there is news already. Otherwise `supervisor` is woken when there is some.
  bool AwaitNews(Goroutine* supervisor);
  Goroutine* TakeSupervisor();
  void SetHolderLoose(Machine& machine, uint64_t steps);
  // Decides what comes next, taking the waits up to `patience` for durable.
  void Nudge(Machine& machine, uint64_t steps, Standing patience);

  Bubble* next = nullptr;  // In the pool.

 private:
  using Hold = std::unique_lock<std::mutex>;

  void Stop(Machine& machine, Hold& hold);
  void SetLoose(Machine& machine, Hold& hold);
  // With the baton and without the lock. `yielder` is chosen only if nobody else is ready.
  void PassBaton(Machine& machine, Standing patience, const Goroutine* yielder = nullptr);
  void Grant(Machine& machine, Hold& hold, Goroutine& goroutine);
  void PutBatonDown(Machine& machine, Hold& hold);

  // These are under the lock.
  void Move(Goroutine& goroutine, Standing standing);
  Goroutine& Choose(const Goroutine* yielder);
  [[nodiscard]] Standing WorstWait() const;
  uint64_t Random();

  VirtualClock clock_{*this};

  std::mutex lock_;
  // All under lock_.
  struct State {
    uint64_t random = 0;
    uint64_t switch_odds = 0;  // A checkpoint yields once in so many; never if 0.
    uint64_t steps = 0;
    uint64_t turn_start = 0;
    CountedList<Goroutine> ready;
    std::array<int64_t, static_cast<size_t>(Standing::kOnSystem) + 1> census{};
    int64_t members = 0;
    int64_t loose = 0;
    bool baton_taken = false;  // By the holder, or by a thread that is choosing one.
    const Goroutine* holder = nullptr;
    const Machine* holder_thread = nullptr;
    const Goroutine* root = nullptr;  // Null once it has ended.
    Goroutine* in_wait = nullptr;
    Goroutine* supervisor = nullptr;  // While it is parked.
    uint64_t steps_told = 0;          // When it was last given news.
    bool news = false;
    Verdict verdict = Verdict::kNone;
  } state_;
  std::string message_;
};

// Has the running member's bubble fail with `message`, and parks for good.
[[noreturn]] void FailBubble(std::string message);

}  // namespace goro::detail
