// Setting up the primitives of atomic.hpp.
#pragma once

namespace goro::detail {

// Asks the kernel for membarrier, and sets asymmetric_fences.
void RegisterFences();

}  // namespace goro::detail
