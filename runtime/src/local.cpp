// The values of Locals: a list on each goroutine, newest first.
#include "goro/local.hpp"

#include <memory>

#include "goroutine.hpp"

namespace goro::detail {

struct LocalValue {
  uint64_t key;
  void* value;
  void (*destroy)(void*);
  LocalValue* older;
};

namespace {

Goroutine& Self() { return *Entry().thread().current; }

}  // namespace

uint64_t NewLocalKey() {
  static Atomic<uint64_t> next_key{0};
  return next_key.fetch_add(1, kRelaxed);
}

void* FindLocal(uint64_t key) {
  for (const LocalValue* local = Self().locals; local != nullptr; local = local->older) {
    if (local->key == key) return local->value;
  }
  return nullptr;
}

void AddLocal(uint64_t key, void* value, void (*destroy)(void*)) {
  Goroutine& self = Self();
  self.locals = new LocalValue{key, value, destroy, self.locals};
}

void DestroyLocals(Goroutine& goroutine) {
  // A destructor may use other Locals, and so add more.
  while (const std::unique_ptr<LocalValue> local{goroutine.locals}) {
    goroutine.locals = local->older;
    local->destroy(local->value);
  }
}

}  // namespace goro::detail
