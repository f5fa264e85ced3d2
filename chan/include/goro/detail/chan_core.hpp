// The channel itself, below the typed handles and select.
//
// Invariants, under the lock, leaving aside the waiters of selects that are already decided:
// - A receiver waits only while the buffer is empty, and a sender only while it is full.
// - Nobody waits on a closed channel.
// - A quiet channel has no value and no sender. A jammed one has a full buffer. Neither is closed.
// Whoever completes a waiter's operation does all of it, so a woken goroutine touches the channel
// no more, and may destroy it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>

#include "goro/detail/ref.hpp"
#include "goro/detail/synctest.hpp"
#include "goro/detail/wait_queue.hpp"
#include "goro/panic.hpp"

namespace goro {

// Go's struct{}.
struct Unit {
  friend bool operator==(Unit, Unit) = default;
};

namespace detail {

// Making a T from this is ambiguous if T has a move constructor beside its copy constructor.
template <class T>
struct CopyOrMove {
  operator const T&();  // NOLINT(*-explicit-*)
  operator T&&();       // NOLINT(*-explicit-*)
};

// Under a channel's lock values are only moved, and that must not throw. Nor may it leave a live
// value to destroy, as it does if the move is really a copy. Others go in a box.
template <class T>
inline constexpr bool kBoxed =
    !std::is_nothrow_move_constructible_v<T> ||
    (!std::is_trivially_destructible_v<T> && std::is_constructible_v<T, CopyOrMove<T>>);
template <class T>
using Stored = std::conditional_t<kBoxed<T>, std::unique_ptr<T>, T>;

template <class T, class U>
Stored<T> Store(U&& value) {
  if constexpr (kBoxed<T>) {
    return std::make_unique<T>(std::forward<U>(value));
  } else {
    return static_cast<T>(std::forward<U>(value));
  }
}

template <class T>
T&& Unstore(Stored<T>& stored) {
  if constexpr (kBoxed<T>) {
    return std::move(*stored);
  } else {
    return std::move(stored);
  }
}

// Initializes an optional<T>. Given a constant, GCC fills it with zeros. For a large T that costs
// more than the receive; for a small one it is free, and without it `*c.Recv()` draws a warning.
template <class T>
constexpr std::nullopt_t Nothing() {
  return std::nullopt;
}
template <class T>
  requires(sizeof(T) > 64)
std::nullopt_t Nothing() {
  return std::nullopt;
}

struct ChanWaiter;

// Shared by the waiters of one parked select. Of all who would wake it, the first to claim it does.
class Selection {
 public:
  // The wake that follows publishes the winner.
  bool Claim(ChanWaiter& waiter) {
    ChanWaiter* none = nullptr;
    return winner_.compare_exchange_strong(none, &waiter, kRelaxed);
  }
  [[nodiscard]] ChanWaiter* winner() const { return winner_.load(kRelaxed); }

 private:
  Atomic<ChanWaiter*> winner_{nullptr};
};

struct ChanWaiter : Waiter {
  // A receiver's empty optional<Stored<T>>, or a sender's Stored<T>.
  void* value;
  // If set, a sender's value is of another type, and this moves it into an optional<Stored<T>>.
  void (*convert)(void* value, void* into);
  Selection* selection;  // Null outside a select.
  bool closed;           // Woken by Close.
};

enum class Outcome : uint8_t { kBlocked, kDone, kClosed };

class ChanCore : public RefCounted {
 public:
  BiasedLock& lock() { return lock_; }
  [[nodiscard]] const BiasedLock& lock() const { return lock_; }

  // These are exact under the lock, and hints without it. A waiter may turn out to be stale.
  [[nodiscard]] bool closed() const { return state_.load(kRelaxed) == State::kClosed; }
  [[nodiscard]] size_t size() const { return size_.load(kRelaxed); }
  [[nodiscard]] bool LooksReadable() const { return size() != 0 || !senders_.empty() || closed(); }
  [[nodiscard]] bool LooksWritable() const {
    return size() < capacity_ || !receivers_.empty() || closed();
  }

  // The size after every operation that has returned, which is what Len gives.
  [[nodiscard]] size_t SettledSize() {
    const Entry entry;
    if (lock_.Unclaimed()) return size();
    const Guard guard(entry.thread().bias, lock_);
    return size();
  }

  // If true, a receive would block; a send would block; it is closed. They need no lock, so any
  // number of Ps can poll one channel without writing to it.
  [[nodiscard]] bool Quiet() const { return state_.load() == State::kQuiet; }
  [[nodiscard]] bool Jammed() const { return state_.load() == State::kJammed; }
  [[nodiscard]] bool Ended() const { return state_.load() == State::kClosed; }

  // Under the lock, when a poll to receive, or to send, has failed. So only polled channels pay.
  void MarkQuiet() {
    if (!timed_) state_.store(State::kQuiet, kRelease);
  }
  void MarkJammed() {
    if (capacity_ != 0) state_.store(State::kJammed, kRelease);
  }

  // Under the lock, before a value or a sender is added. Returns false if the channel is closed.
  [[gnu::always_inline]] bool AdmitSender() {
    if (state_.load(kRelaxed) == State::kOpen) [[likely]]
      return true;
    if (closed()) return false;
    SetState(State::kOpen);
    return true;
  }

  [[nodiscard]] size_t capacity() const { return capacity_; }
  WaitQueue<ChanWaiter>& senders() { return senders_; }
  WaitQueue<ChanWaiter>& receivers() { return receivers_; }

  // For ThreadSanitizer: senders are ordered against receivers, but neither among themselves. Call
  // one before trying or waiting, and the other on success.
  void BeforeSend() const { race::Release(&senders_); }
  void AfterSend() const { race::Acquire(&receivers_); }
  void BeforeReceive() const { race::Release(&receivers_); }
  void AfterReceive() const { race::Acquire(&senders_); }

  // Returns false if it was closed already.
  bool CloseLocked(WakeList& woken);

  // A timer's channel. Before finding it empty without parking, call CatchUp, outside the runtime.
  [[nodiscard]] bool timed() const { return timed_; }
  virtual void CatchUp() {}

  // Whether it was made under synctest.
  [[nodiscard]] bool bubbled() const { return bubbled_; }

 protected:
  ChanCore(size_t capacity, bool timed) : timed_(timed), capacity_(capacity) {}

  // The first waiter that is still waiting, now the caller's to complete and wake. Or null.
  [[gnu::always_inline]] static ChanWaiter* Claim(WaitQueue<ChanWaiter>& queue) {
    while (ChanWaiter* waiter = queue.PopFront()) {
      // Its goroutine is likely to run next, and the rest of its frame and its registers lie near.
      __builtin_prefetch(reinterpret_cast<char*>(waiter) - 128, 1);
      __builtin_prefetch(reinterpret_cast<char*>(waiter) - 64, 1);
      if (waiter->selection == nullptr || waiter->selection->Claim(*waiter)) return waiter;
    }
    return nullptr;
  }

  // The buffer's indices to push at and to pop from.
  [[gnu::always_inline]] size_t Advance(size_t& index, size_t new_size) {
    size_.store(new_size, kRelaxed);
    return std::exchange(index, index + 1 == capacity_ ? 0 : index + 1);
  }
  [[gnu::always_inline]] size_t NextFree() { return Advance(tail_, size() + 1); }
  [[gnu::always_inline]] size_t NextFull() {
    if (state_.load(kRelaxed) == State::kJammed) [[unlikely]]
      SetState(State::kOpen);
    return Advance(head_, size() - 1);
  }

 private:
  enum class State : uint8_t { kOpen, kQuiet, kJammed, kClosed };

  // A poller that takes no lock must not miss this once the writer has gone on to read something
  // else. So the store that ends a mark is sequentially consistent, as are the pollers' loads.
  void SetState(State next) {
    state_.load(kRelaxed) == State::kOpen ? state_.store(next, kRelaxed) : state_.store(next);
  }

  const bool timed_;
  const bool bubbled_ = InBubble();
  Atomic<State> state_{State::kOpen};
  BiasedLock lock_;  // Guards all that changes.
  WaitQueue<ChanWaiter> senders_;
  WaitQueue<ChanWaiter> receivers_;
  Atomic<size_t> size_{0};
  const size_t capacity_;
  size_t head_ = 0;
  size_t tail_ = 0;
};

[[noreturn]] void ThrowSendOnClosed();

// Throws Panic if `core` is null or closed.
void CloseChan(ChanCore* core);

// Memory for a channel of `header` bytes and its buffer. Throws Panic if that is absurd.
void* AllocateChan(size_t header, size_t capacity, size_t element, size_t alignment);
void FreeChan(void* memory, size_t alignment);

template <class T>
class TypedChan : public ChanCore {
  static_assert(std::is_object_v<T> && !std::is_const_v<T> && std::is_move_constructible_v<T>,
                "a channel carries values that can be moved: no references, no const");

 public:
  using Value = Stored<T>;

  static TypedChan* Make(size_t capacity);

  // Under the lock. Moves from `value` only if it returns kDone. Wake `woken` after unlocking.
  template <class U>
  [[gnu::always_inline]] Outcome Offer(U& value, Goroutine*& woken) {
    if (!AdmitSender()) [[unlikely]]
      return Outcome::kClosed;
    BeforeSend();
    if (ChanWaiter* receiver = Claim(receivers())) {
      AfterSend();
      static_cast<std::optional<Value>*>(receiver->value)->emplace(std::move(value));
      woken = receiver->goroutine;
      return Outcome::kDone;
    }
    if (size() == capacity()) return Outcome::kBlocked;
    AfterSend();
    Push(value);
    return Outcome::kDone;
  }

  // Under the lock. `out` is empty, and stays so unless this returns kDone.
  [[gnu::always_inline]] Outcome Take(std::optional<Value>& out, Goroutine*& woken) {
    BeforeReceive();
    ChanWaiter* sender = Claim(senders());
    if (kThreadSanitizer && (sender != nullptr || size() != 0 || closed())) AfterReceive();
    if (sender != nullptr) woken = sender->goroutine;
    if (size() != 0) {
      Value& oldest = buffer_[NextFull()];
      out.emplace(std::move(oldest));
      oldest.~Value();  // NOLINT(bugprone-use-after-move)
      if (sender != nullptr) Relieve(*sender, [this](Value& value) { Push(value); });
    } else if (sender != nullptr) {
      Relieve(*sender, [&out](Value& value) { out.emplace(std::move(value)); });
    } else {
      return closed() ? Outcome::kClosed : Outcome::kBlocked;
    }
    return Outcome::kDone;
  }

  [[gnu::always_inline]] void Send(Value& value) {
    {
      Section section(lock(), Section::Unordered{});
      Goroutine* woken = nullptr;
      const Outcome outcome = Offer(value, woken);
      if (outcome == Outcome::kDone) return section.UnlockAndWake(woken);
      if (outcome == Outcome::kBlocked) {
        if constexpr (kInRegisters) {
          Value copy = std::move(value);
          if (Wait(section, senders(), &copy, WaitReason::kChanSend)) return;
        } else {
          if (Wait(section, senders(), std::addressof(value), WaitReason::kChanSend)) return;
        }
      }
    }
    ThrowSendOnClosed();
  }

  // `out` is empty, and stays so if the channel is closed.
  [[gnu::always_inline]] void Receive(std::optional<Value>& out) {
    Section section(lock(), Section::Unordered{});
    Goroutine* woken = nullptr;
    if (Take(out, woken) != Outcome::kBlocked) return section.UnlockAndWake(woken);
    if constexpr (kInRegisters) {
      std::optional<Value> copy;
      Wait(section, receivers(), &copy, WaitReason::kChanReceive);
      if (copy) out.emplace(std::move(*copy));
    } else {
      Wait(section, receivers(), &out, WaitReason::kChanReceive);
    }
  }

 protected:
  TypedChan() : TypedChan(nullptr, 0, false) {}
  TypedChan(Value* buffer, size_t capacity, bool timed)
      : ChanCore(capacity, timed), buffer_(buffer) {}

 private:
  class WithBuffer;

  // A waiter points to a copy of such a value, so that the paths that do not wait need no memory.
  static constexpr bool kInRegisters = std::is_trivially_copyable_v<Value> && sizeof(Value) <= 16;

  template <class U>
  [[gnu::always_inline]] void Push(U& value) {
    ::new (static_cast<void*>(buffer_ + NextFree())) Value(std::move(value));
  }

  template <class Sink>
  [[gnu::always_inline]] static void Relieve(ChanWaiter& sender, Sink sink) {
    if (sender.convert == nullptr) [[likely]]
      return sink(*static_cast<Value*>(sender.value));
    std::optional<Value> converted;
    sender.convert(sender.value, &converted);
    sink(*converted);
  }

  // Returns false if it was woken by Close.
  [[gnu::always_inline]] bool Wait(Section& section, WaitQueue<ChanWaiter>& queue, void* value,
                                   WaitReason reason) {
    ChanWaiter waiter{{section.self(), nullptr, nullptr}, value, nullptr, nullptr, false};
    queue.PushBack(waiter);
    if (bubbled()) [[unlikely]]
      MarkDurable(section.thread());
    section.UnlockAndPark(reason);
    return !waiter.closed;
  }

  Value* const buffer_;
};

// A channel whose buffer follows it in the same allocation.
template <class T>
class TypedChan<T>::WithBuffer final : public TypedChan<T> {
 public:
  static constexpr size_t kAlignment = std::alignment_of_v<std::pair<Value, void*>>;
  static constexpr size_t kHeader = (sizeof(TypedChan) + kAlignment - 1) / kAlignment * kAlignment;

  explicit WithBuffer(size_t capacity)
      : TypedChan(reinterpret_cast<Value*>(reinterpret_cast<char*>(this) + kHeader), capacity,
                  false) {}

 private:
  [[gnu::noinline]] void Destroy() noexcept override {
    if constexpr (!std::is_trivially_destructible_v<Value>) {
      while (this->size() != 0) this->buffer_[this->NextFull()].~Value();
    }
    this->~WithBuffer();
    FreeChan(this, kAlignment);
  }
};

template <class T>
TypedChan<T>* TypedChan<T>::Make(size_t capacity) {
  void* memory = AllocateChan(WithBuffer::kHeader, capacity, sizeof(Value), WithBuffer::kAlignment);
  return ::new (memory) WithBuffer(capacity);
}

}  // namespace detail
}  // namespace goro
