// ThreadSanitizer: each goroutine is a fiber, and a switch orders nothing. See race.hpp.
#include "fiber.hpp"

#if GORO_TSAN

#include <link.h>
#include <sanitizer/tsan_interface.h>
#include <sys/mman.h>

#include <span>
#include <utility>

#include "context_switch.hpp"
#include "dump.hpp"

// Both compilers' runtimes export these, and neither's headers declare them.
extern "C" {
void AnnotateIgnoreWritesBegin(const char* file, int line);  // Reads too.
void AnnotateIgnoreWritesEnd(const char* file, int line);
void AnnotateIgnoreSyncBegin(const char* file, int line);
void AnnotateIgnoreSyncEnd(const char* file, int line);
void AnnotateBenignRaceSized(const char* file, int line, const volatile void* start, size_t size,
                             const char* description);
}

namespace goro::detail {
namespace race {
namespace {

const void* WakeAddress(const Goroutine& goroutine) {
  return goroutine.fiber.closure != nullptr ? goroutine.fiber.closure : &goroutine;
}

}  // namespace

void Hide() {
  AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
  AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
}

void Unhide() {
  AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
  AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
}

void Release(const void* address) {
  AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
  __tsan_release(const_cast<void*>(address));
  AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
}

void Acquire(const void* address) {
  AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
  __tsan_acquire(const_cast<void*>(address));
  AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
}

void Waking(Goroutine& goroutine) { Release(WakeAddress(goroutine)); }

void Resumed(Goroutine& goroutine) {
  Acquire(WakeAddress(goroutine));
  if (const void* cause = std::exchange(goroutine.fiber.cause, nullptr)) Acquire(cause);
}

void AcquireOnResume(Goroutine& goroutine, const void* address) { goroutine.fiber.cause = address; }

}  // namespace race

namespace {

// A fiber must be born hidden, as it starts inside the runtime, and must not die so. TSan keeps a
// call stack for each, so a visit has to end in the function in which it began.
void Visit(void* fiber, void (*action)()) {
  void* self = __tsan_get_current_fiber();
  __tsan_switch_to_fiber(fiber, __tsan_switch_to_fiber_no_sync);
  action();
  __tsan_switch_to_fiber(self, __tsan_switch_to_fiber_no_sync);
}

[[gnu::noinline]] void MakeFiber(Goroutine& goroutine) {
  goroutine.fiber.state = __tsan_create_fiber(0);
  std::array<char, 64> name{};  // As much as TSan keeps.
  absl::SNPrintF(name.data(), name.size(), "%s at %s:%d", Label(goroutine).data(),
                 basename(goroutine.created_at.file_name()), goroutine.created_at.line());
  __tsan_set_fiber_name(goroutine.fiber.state, name.data());
  Visit(goroutine.fiber.state, race::Hide);
}

// The goroutines of one thread take turns, so they cannot race on its errno or thread_locals.
int ShareThreadLocals(dl_phdr_info* module, size_t /*size*/, void* /*unused*/) {
  for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
    if (segment.p_type != PT_TLS || module->dlpi_tls_data == nullptr) continue;
    AnnotateBenignRaceSized(__FILE__, __LINE__, module->dlpi_tls_data, segment.p_memsz,
                            "thread-locals");
  }
  return 0;
}

}  // namespace

void AttachThreadFiber(Machine& machine) {
  machine.own.fiber.state = __tsan_get_current_fiber();
  dl_iterate_phdr(ShareThreadLocals, nullptr);
}

Transfer SwitchFiber(Goroutine* /*from*/, Goroutine& to, void* context, void* slot) {
  if (to.fiber.state == nullptr) MakeFiber(to);
  race::Release(&AsMachine(*CurrentThread()).ended_fiber);  // Only DetachMachine acquires it.
  __tsan_switch_to_fiber(to.fiber.state, __tsan_switch_to_fiber_no_sync);
  return JumpToContext(context, slot);
}

void BeginFiber() { race::Resumed(*CurrentThread()->current); }

void EndFiber(Machine& machine) { machine.ended_fiber = machine.current->fiber; }

void BuryFiber(Machine& machine, const Stack& stack) {
  const KeepErrno keep;
  Visit(machine.ended_fiber.state, race::Unhide);
  __tsan_destroy_fiber(machine.ended_fiber.state);
  // Mapping it anew is the one way to have TSan forget the accesses that were made to it.
  if (mmap(stack.bottom, stack.size(), PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) == MAP_FAILED) {
    FatalSystemError("out of memory: cannot renew a goroutine's stack");
  }
  madvise(stack.bottom, stack.size(), MADV_NOHUGEPAGE);
}

}  // namespace goro::detail

#endif
