// A first-come queue of waiters that live on their goroutines' stacks.
#pragma once

#include <concepts>

#include "goro/detail/park.hpp"

namespace goro::detail {

// Derive from it to carry what the waker needs. It is gone as soon as its goroutine is woken.
struct Waiter {
  Goroutine* goroutine;
  Waiter* next;      // Set by the queue.
  Waiter* previous;  // Set by the queue: null when not in one. The head's is the tail.
};

// Guard it with a lock. Only empty() may be called without, and is then a hint.
template <std::derived_from<Waiter> T = Waiter>
class WaitQueue {
 public:
  [[nodiscard]] bool empty() const { return front() == nullptr; }
  [[nodiscard]] T* front() const { return static_cast<T*>(head_.load(kRelaxed)); }
  // It must not be empty.
  [[nodiscard]] T& back() const { return static_cast<T&>(*front()->previous); }

  void PushBack(T& waiter) {
    waiter.next = nullptr;
    if (Waiter* head = front()) {
      waiter.previous = head->previous;
      head->previous->next = &waiter;
      head->previous = &waiter;
    } else {
      waiter.previous = &waiter;
      head_.store(&waiter, kRelaxed);
    }
  }

  void PushFront(T& waiter) {
    Waiter* head = front();
    waiter.next = head;
    waiter.previous = head != nullptr ? head->previous : &waiter;
    if (head != nullptr) head->previous = &waiter;
    head_.store(&waiter, kRelaxed);
  }

  // Null when empty.
  T* PopFront() {
    T* head = front();
    if (head == nullptr) return nullptr;
    if (head->next != nullptr) head->next->previous = head->previous;
    head_.store(head->next, kRelaxed);
    head->previous = nullptr;
    return head;
  }

  // Returns false if `waiter` has already been taken out.
  bool Remove(T& waiter) {
    if (waiter.previous == nullptr) return false;
    Waiter* head = front();
    if (&waiter == head) return PopFront() != nullptr;
    waiter.previous->next = waiter.next;
    (waiter.next != nullptr ? waiter.next : head)->previous = waiter.previous;
    waiter.previous = nullptr;
    return true;
  }

  void MoveAllTo(WakeList& woken) {
    while (T* waiter = PopFront()) woken.Add(waiter->goroutine);
  }

 private:
  Atomic<Waiter*> head_{nullptr};
};

}  // namespace goro::detail
