// Starting the runtime, once.
#pragma once

namespace goro::detail {

// Returns once the runtime is running. It is never destroyed. Fatal in the child of a fork.
void StartRuntime();

}  // namespace goro::detail
