// Selector: a select whose cases are known only at run time.
#pragma once

#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "goro/select.hpp"

namespace goro {

// Owns its cases, their channels and the values to send, and selects among them repeatedly. Use it
// from one goroutine at a time. A handler may call Add, Disable and Clear.
class Selector {
 public:
  // Returns the case's position. Throws Panic for a second Default.
  template <SelectCase Case>
  int Add(Case added) {
    using Owned = decltype(std::move(added).Own());
    return Adopt(std::make_unique<Holder<Owned>>(added));
  }

  // As goro::Select. A Send that has been chosen is skipped from then on, and a Timeout starts anew
  // at each call. Throws Panic if one of its own handlers calls it.
  int Select();

  // Drops that case. The others keep their positions. Throws Panic if there is no such position.
  void Disable(int position);

  // Drops every case. Positions start again at 0.
  void Clear();

 private:
  struct AnyCase {
    virtual ~AnyCase() = default;
    virtual void Describe(detail::Slot& slot) = 0;
    virtual void Finish(bool closed) = 0;
  };

  template <class Owned>
  struct Holder final : AnyCase {
    template <class Case>
    explicit Holder(Case& added) : owned(std::move(added).Own()) {}

    void Describe(detail::Slot& slot) override { owned.Describe(slot); }
    void Finish(bool closed) override { owned.Finish(closed); }

    Owned owned;
  };

  int Adopt(std::unique_ptr<AnyCase> added);

  // All by position.
  std::vector<std::unique_ptr<AnyCase>> cases_;
  std::vector<detail::Slot> slots_;
  std::vector<detail::ChanCore*> scratch_;

  bool handling_ = false;  // A handler is running.
};

}  // namespace goro
