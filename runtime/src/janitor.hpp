// The thread for slow, periodic chores, which may allocate and block.
#pragma once

namespace goro::detail {

[[noreturn]] void RunJanitor();

}  // namespace goro::detail
