// The pool under goroutine records and stacks. It maps memory itself, since the runtime may not
// call malloc, and gives a slab back to the kernel when none of its records is in use.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <new>
#include <span>

#include "intrusive_list.hpp"
#include "system.hpp"

namespace goro::detail {

// The header of one mapping: it, then its records, then whatever the pool's user keeps there.
// A Record has the fields `Record* next` and `Slab<Record>* slab`.
template <class Record>
struct alignas(64) Slab {
  [[nodiscard]] Record* records() { return reinterpret_cast<Record*>(this + 1); }

  // All under the pool's lock.
  Slab* next = nullptr;         // Among those with room.
  Slab* next_mapped = nullptr;  // Among all.
  IntrusiveList<Record> free;
  Atomic<uint32_t> made{0};  // Records constructed so far. The release pairs with ForEach.
  uint32_t used = 0;
  bool returned_to = false;  // Since the last Trim.
};

template <class Record>
class SlabPool {
 public:
  constexpr SlabPool(size_t slab_size, uint32_t capacity, const char* purpose)
      : slab_size_(slab_size), capacity_(capacity), purpose_(purpose) {}

  void Take(int64_t count, CountedList<Record>& to) {
    const std::lock_guard hold(lock_);
    for (; count > 0; --count) to.PushBack(TakeOne());
  }

  // Returns records from the front of `from` until only `keep` are left.
  void Give(CountedList<Record>& from, int64_t keep = 0) {
    const std::lock_guard hold(lock_);
    while (from.size() > keep) {
      Record* record = from.PopFront();
      record->slab->returned_to = true;
      returned_to_ = true;
      GiveOne(record);
    }
  }

  // Unmaps the slabs that are unused, after `forget` has seen each of their records. Calls `clean`
  // on the free records of the others. Both run outside the lock.
  template <class Clean, class Forget>
  void Trim(Clean clean, Forget forget) {
    const std::lock_guard no_readers(unmap_lock_);
    IntrusiveList<Slab<Record>> unused;
    IntrusiveList<Record> dirty;
    Detach(unused, dirty);
    while (Slab<Record>* slab = unused.PopFront()) {
      while (Record* record = slab->free.PopFront()) forget(*record);
      munmap(slab, slab_size_);
    }
    while (Record* record = dirty.PopFront()) {
      clean(*record);
      const std::lock_guard hold(lock_);
      GiveOne(record);
    }
  }

  // Visits every record, free or not, while others may be changing it.
  template <class Visit>
  void ForEach(Visit visit) {
    const std::lock_guard no_unmapping(unmap_lock_);
    FindUnlocked([&](Record& record) {
      visit(record);
      return false;
    });
  }

  // The first record that `accept` does, or null. The caller sees to it that Trim is not running.
  template <class Predicate>
  Record* FindUnlocked(Predicate accept) {
    for (Slab<Record>* slab = mapped_.load(kAcquire); slab != nullptr; slab = slab->next_mapped) {
      const uint32_t made = slab->made.load(kAcquire);
      for (Record& record : std::span(slab->records(), made)) {
        if (accept(record)) return &record;
      }
    }
    return nullptr;
  }

  // The list of all slabs, for a debugger.
  [[nodiscard]] const Atomic<Slab<Record>*>& mapped() const { return mapped_; }

 private:
  Record* TakeOne() {
    if (with_room_.empty()) {
      auto* slab = new (MapMemory(slab_size_, purpose_)) Slab<Record>;
      slab->next_mapped = mapped_.load(kRelaxed);
      mapped_.store(slab, kRelease);  // Pairs with ForEach.
      with_room_.PushFront(slab);
    }
    Slab<Record>* slab = with_room_.front();
    if (++slab->used == capacity_) with_room_.PopFront();
    if (Record* record = slab->free.PopFront()) return record;
    const uint32_t made = slab->made.load(kRelaxed);
    auto* record = new (slab->records() + made) Record;
    record->slab = slab;
    slab->made.store(made + 1, kRelease);
    return record;
  }

  void GiveOne(Record* record) {
    Slab<Record>* slab = record->slab;
    slab->free.PushFront(record);
    if (slab->used-- == capacity_) with_room_.PushFront(slab);
  }

  // Takes out the unused slabs, and the free records that may have been used since the last time.
  void Detach(IntrusiveList<Slab<Record>>& unused, IntrusiveList<Record>& dirty) {
    const std::lock_guard hold(lock_);
    // The walk takes milliseconds with a million goroutines, which an idle process must not pay.
    if (!std::exchange(returned_to_, false)) return;
    with_room_ = {};
    Slab<Record>* kept = nullptr;
    for (Slab<Record>* slab = mapped_.load(kRelaxed); slab != nullptr;) {
      Slab<Record>* following = slab->next_mapped;
      if (slab->used == 0) {
        unused.PushFront(slab);
      } else {
        if (std::exchange(slab->returned_to, false)) {
          dirty.Splice(slab->free);
          slab->used = slab->made.load(kRelaxed);
        }
        if (slab->used < capacity_) with_room_.PushFront(slab);
        slab->next_mapped = std::exchange(kept, slab);
      }
      slab = following;
    }
    mapped_.store(kept, kRelease);
  }

  const size_t slab_size_;
  const uint32_t capacity_;
  const char* const purpose_;
  std::mutex unmap_lock_;  // Comes before lock_. Never taken inside the runtime.
  std::mutex lock_;
  IntrusiveList<Slab<Record>> with_room_;  // Under lock_.
  bool returned_to_ = false;               // Since the last Trim. Under lock_.
  Atomic<Slab<Record>*> mapped_{nullptr};  // Written under lock_.
};

// One P's records, which it takes from and returns to the pool a batch at a time.
template <class Record, int64_t kBatch, int64_t kLimit>
class SlabCache {
 public:
  Record* Take(SlabPool<Record>& pool) {
    if (records_.empty()) [[unlikely]]
      pool.Take(kBatch, records_);
    return records_.PopFront();
  }

  // `record` itself stays in the cache, so its P may go on using it until the next call.
  void Give(SlabPool<Record>& pool, Record* record) {
    if (records_.size() >= kLimit) [[unlikely]]
      pool.Give(records_, kLimit - kBatch);
    records_.PushFront(record);
  }

  void Flush(SlabPool<Record>& pool) { pool.Give(records_); }

 private:
  CountedList<Record> records_;
};

// For a thread that has no cache.
template <class Record>
Record* TakeUncached(SlabPool<Record>& pool) {
  CountedList<Record> one;
  pool.Take(1, one);
  return one.PopFront();
}

template <class Record>
void GiveUncached(SlabPool<Record>& pool, Record* record) {
  CountedList<Record> one;
  one.PushFront(record);
  pool.Give(one);
}

}  // namespace goro::detail
