// Lists of names and values: a message's header, and a query's parameters.
#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace goro::http {

struct Field {
  std::string name;
  std::string value;
};

// Fields in the order in which they were added. A name may repeat. A change invalidates references
// into the list, though they may be that change's arguments. Not safe to change concurrently.
class Fields {
 public:
  // The first value of `name`, or an empty string.
  [[nodiscard]] const std::string& Get(std::string_view name) const;
  [[nodiscard]] bool Has(std::string_view name) const;
  [[nodiscard]] std::vector<std::string> Values(std::string_view name) const;

  void Add(std::string_view name, std::string_view value);
  // Makes `value` the only value of `name`.
  void Set(std::string_view name, std::string_view value);
  void Del(std::string_view name);
  // Removes every field, and keeps a modest amount of their memory for the next ones.
  void Clear();

  [[nodiscard]] const Field* begin() const { return slots_.data(); }
  [[nodiscard]] const Field* end() const { return slots_.data() + size(); }
  // A moved-from list has no slots, whatever `used_` says.
  [[nodiscard]] size_t size() const { return slots_.empty() ? 0 : used_; }
  [[nodiscard]] bool empty() const { return size() == 0; }

 protected:
  using List = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  explicit Fields(bool ignore_case, List fields = {});

 private:
  [[nodiscard]] bool IsNamed(const Field& field, std::string_view name) const;
  [[nodiscard]] size_t Find(std::string_view name) const;  // Its position, or size().
  void RemoveNamesakes(size_t position);

  std::vector<Field> slots_;  // Those from `used_` on are spare.
  size_t used_ = 0;
  bool ignore_case_;
};

// Names match in any letter case, and are stored in the form "Content-Type".
//
// No text put here can break out of its field. A server sends a control character in a value as a
// space, and logs and omits a field whose name is not a token. A client refuses both.
class Header : public Fields {
 public:
  Header() : Fields(true) {}
  Header(List fields) : Fields(true, fields) {}  // NOLINT(*-explicit-*): {{"Accept", "*/*"}}
};

// Decoded parameters of a query or form, Go's url.Values. Names match exactly.
class Params : public Fields {
 public:
  Params() : Fields(false) {}
  Params(List fields) : Fields(false, fields) {}  // NOLINT(*-explicit-*): {{"q", "go"}}

  // "a=1&b=two+words", for a URL's query or a form's body.
  [[nodiscard]] std::string Encode() const;
};

}  // namespace goro::http
