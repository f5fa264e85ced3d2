#include "debugger.hpp"

#include <cstddef>
#include <string>

#include "frames.hpp"
#include "machine.hpp"
#include "wait_names.hpp"

extern "C" {
[[gnu::used]] const char* goro_debug_layout = nullptr;
}

namespace goro::detail {

// Machine is not of standard layout, but has no virtual base.
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

void PublishLayout() {
  static std::string& json = *new std::string(R"({"reasons":[)");
  for (int reason = 0; reason <= static_cast<int>(WaitReason::kAsio); ++reason) {
    absl::StrAppendFormat(&json, R"(%s"%s")", reason > 0 ? "," : "",
                          NameOf(static_cast<WaitReason>(reason)));
  }
  json += "]";
  const auto add = [](const char* key, uintptr_t value) {
    absl::StrAppendFormat(&json, R"(,"%s":%d)", key, value);
  };
#define GORO_FIELD(type, field) add(#type "." #field, offsetof(type, field))
  using GoroutineSlab = Slab<Goroutine>;
  add("slabs", reinterpret_cast<uintptr_t>(&goroutine_pool.mapped()));
  add("GoroutineSlab", sizeof(GoroutineSlab));
  GORO_FIELD(GoroutineSlab, next_mapped);
  GORO_FIELD(GoroutineSlab, made);
  add("Goroutine", sizeof(Goroutine));
  GORO_FIELD(Goroutine, context);
  GORO_FIELD(Goroutine, wait_reason);
  GORO_FIELD(Goroutine, stack);
  GORO_FIELD(Goroutine, id);
  GORO_FIELD(Goroutine, created_at);
  GORO_FIELD(Goroutine, name_size);
  GORO_FIELD(Goroutine, name);
  GORO_FIELD(Stack, bottom);
  GORO_FIELD(Stack, size_log2);
  add("machines", reinterpret_cast<uintptr_t>(&first_machine));
  GORO_FIELD(Machine, next_made);
  GORO_FIELD(Machine, current);
  GORO_FIELD(Machine, tid);
#undef GORO_FIELD
  add("saved.pc", kSavedAt.pc);
  add("saved.sp", kSavedAt.sp);
  json += "}";
  goro_debug_layout = json.c_str();
}

}  // namespace goro::detail
