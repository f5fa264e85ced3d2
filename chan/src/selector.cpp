#include "goro/selector.hpp"

#include <algorithm>

#include "absl/cleanup/cleanup.h"

namespace goro {

using detail::CaseKind;

int Selector::Adopt(std::unique_ptr<AnyCase> added) {
  detail::Slot slot{};
  added->Describe(slot);
  if (slot.kind == CaseKind::kDefault &&
      std::ranges::count(slots_, CaseKind::kDefault, &detail::Slot::kind) != 0) {
    throw Panic("goro: a select has at most one Default");
  }
  // The slot comes last, so that running out of memory leaves no half of a case.
  const size_t position = slots_.size();
  scratch_.resize(position + 1);
  cases_.resize(position + 1);
  slots_.push_back(slot);
  cases_[position] = std::move(added);
  return static_cast<int>(position);
}

int Selector::Select() {
  if (handling_) throw Panic("goro: Selector::Select called from one of its handlers");
  int position = ProbeSlots(slots_);
  if (position < 0) position = SelectAmong(slots_, scratch_);
  const bool closed = slots_[position].closed;
  // The handler may drop its own case, so that is held here while it runs.
  std::unique_ptr<AnyCase> running = std::move(cases_[position]);
  if (slots_[position].kind == CaseKind::kSend) Disable(position);
  handling_ = true;
  const absl::Cleanup put_back = [&] {
    handling_ = false;
    const auto at = static_cast<size_t>(position);
    if (at < slots_.size() && slots_[at].kind != CaseKind::kDisabled && cases_[at] == nullptr) {
      cases_[at] = std::move(running);
    }
  };
  running->Finish(closed);
  return position;
}

void Selector::Disable(int position) {
  if (position < 0 || static_cast<size_t>(position) >= slots_.size()) {
    throw Panic("goro: Selector::Disable of a position that has no case");
  }
  slots_[position].kind = CaseKind::kDisabled;
  slots_[position].channel = nullptr;
  cases_[position].reset();
}

void Selector::Clear() {
  slots_.clear();
  cases_.clear();
}

}  // namespace goro
