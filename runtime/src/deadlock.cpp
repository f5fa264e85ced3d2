// Telling when nothing can ever run again.
#include "goro/detail/park.hpp"

namespace goro::detail {
namespace {

Atomic<int64_t> outside_wakers{0};

}  // namespace

OutsideWaker::OutsideWaker() { outside_wakers.fetch_add(1); }
OutsideWaker::~OutsideWaker() { outside_wakers.fetch_sub(1); }

}  // namespace goro::detail
