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

// Records are reused, which ThreadSanitizer would take for sharing.
void SetNewest(Goroutine& goroutine, LocalValue* local) {
  const race::Hidden hidden;
  goroutine.locals = local;
}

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
  SetNewest(self, new LocalValue{key, value, destroy, self.locals});
}

void DestroyLocals(Goroutine& goroutine) {
  // A destructor may use other Locals, and so add more.
  while (const std::unique_ptr<LocalValue> local{goroutine.locals}) {
    SetNewest(goroutine, local->older);
    local->destroy(local->value);
  }
}

}  // namespace goro::detail
