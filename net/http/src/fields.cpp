// Lists of fields that reuse their strings, so that a warm server does not allocate.
#include "goro/net/http/fields.hpp"

#include <algorithm>
#include <span>

#include "text.hpp"

namespace goro::http {
namespace {

constexpr size_t kSpareSlots = 64;

void Canonicalize(std::string& name) {
  bool starts_word = true;
  for (char& c : name) {
    c = starts_word ? detail::ToUpper(c) : detail::ToLower(c);
    starts_word = c == '-';
  }
}

}  // namespace

Fields::Fields(bool ignore_case, List fields) : ignore_case_(ignore_case) {
  for (const auto& [name, value] : fields) Add(name, value);
}

bool Fields::IsNamed(const Field& field, std::string_view name) const {
  return ignore_case_ ? detail::EqualFold(field.name, name) : field.name == name;
}

size_t Fields::Find(std::string_view name) const {
  size_t position = 0;
  while (position < size() && !IsNamed(slots_[position], name)) ++position;
  return position;
}

const std::string& Fields::Get(std::string_view name) const {
  const size_t position = Find(name);
  if (position < size()) return slots_[position].value;
  static const auto* const none = new std::string;
  return *none;
}

bool Fields::Has(std::string_view name) const { return Find(name) < size(); }

std::vector<std::string> Fields::Values(std::string_view name) const {
  std::vector<std::string> values;
  for (const Field& field : *this) {
    if (IsNamed(field, name)) values.push_back(field.value);
  }
  return values;
}

void Fields::Add(std::string_view name, std::string_view value) {
  const size_t position = size();
  if (position == slots_.size()) {
    // The arguments are copied before the slots, which they may point into, move.
    slots_.push_back({std::string(name), std::string(value)});
    if (ignore_case_) Canonicalize(slots_.back().name);
  } else {
    // A spare slot has often held the same field, in the previous message.
    Field& slot = slots_[position];
    if (slot.name != name) {
      slot.name = name;
      if (ignore_case_) Canonicalize(slot.name);
    }
    if (slot.value != value) slot.value = value;
  }
  used_ = position + 1;
}

void Fields::Set(std::string_view name, std::string_view value) {
  const size_t position = Find(name);
  if (position == size()) return Add(name, value);
  slots_[position].value = value;
  RemoveNamesakes(position);
}

void Fields::Del(std::string_view name) {
  const size_t position = Find(name);
  if (position == size()) return;
  RemoveNamesakes(position);
  const std::span rest = std::span(slots_).subspan(position, used_ - position);
  std::ranges::rotate(rest, rest.begin() + 1);
  --used_;
}

// Removes the later fields that have the name of the one at `position`.
void Fields::RemoveNamesakes(size_t position) {
  size_t kept = position + 1;
  for (size_t i = kept; i < used_; ++i) {
    if (slots_[i].name == slots_[position].name) continue;
    if (i != kept) std::swap(slots_[i], slots_[kept]);
    ++kept;
  }
  used_ = kept;
}

void Fields::Clear() {
  constexpr size_t kSpareBytes = 2048;
  const bool large = slots_.size() > kSpareSlots || std::ranges::any_of(*this, [](const Field& f) {
                       return f.name.capacity() + f.value.capacity() > kSpareBytes;
                     });
  if (large) [[unlikely]]
    slots_ = std::vector<Field>();
  used_ = 0;
}

}  // namespace goro::http
