// A singly linked list through its elements' `next`.
#pragma once

#include <cstdint>
#include <utility>

#include "goro/detail/atomic.hpp"

namespace goro::detail {

template <class T>
class IntrusiveList {
 public:
  [[nodiscard]] bool empty() const { return head_ == nullptr; }
  [[nodiscard]] T* front() const { return head_; }

  void PushFront(T* element) {
    if (empty()) tail_ = element;
    element->next = head_;
    head_ = element;
  }

  void PushBack(T* element) {
    element->next = nullptr;
    Append(element, element);
  }

  // At the front if `position` is null.
  void InsertAfter(T* position, T* element) {
    if (position == nullptr) return PushFront(element);
    element->next = position->next;
    position->next = element;
    if (tail_ == position) tail_ = element;
  }

  // Moves all of `other` to the back.
  void Splice(IntrusiveList& other) {
    if (!other.empty()) Append(std::exchange(other.head_, nullptr), other.tail_);
  }

  // Null when empty.
  T* PopFront() {
    T* element = head_;
    if (element != nullptr) head_ = element->next;
    return element;
  }

  // Takes linear time. Returns whether `element` was there.
  bool Remove(T* element) {
    if (head_ == element) return PopFront() != nullptr;
    for (T* before = head_; before != nullptr; before = before->next) {
      if (before->next != element) continue;
      before->next = element->next;
      if (tail_ == element) tail_ = before;
      return true;
    }
    return false;
  }

 private:
  void Append(T* first, T* last) {
    if (empty()) {
      head_ = first;
    } else {
      tail_->next = first;
    }
    tail_ = last;
  }

  T* head_ = nullptr;
  T* tail_ = nullptr;  // Meaningless when empty.
};

// An IntrusiveList that knows its length, which other threads may read as a hint.
template <class T>
class CountedList {
 public:
  [[nodiscard]] int64_t size() const { return size_.load(kRelaxed); }
  [[nodiscard]] bool empty() const { return size() == 0; }

  void PushFront(T* element) {
    list_.PushFront(element);
    Add(1);
  }
  void PushBack(T* element) {
    list_.PushBack(element);
    Add(1);
  }
  T* PopFront() {
    T* element = list_.PopFront();
    if (element != nullptr) Add(-1);
    return element;
  }
  bool Remove(T* element) {
    const bool found = list_.Remove(element);
    if (found) Add(-1);
    return found;
  }

 private:
  void Add(int64_t change) { size_.store(size() + change, kRelaxed); }

  IntrusiveList<T> list_;
  Atomic<int64_t> size_{0};
};

}  // namespace goro::detail
