// Changing the number of Ps.
#pragma once

namespace goro::detail {

// Makes the first Ps.
void InitProcessors();

// Follows a change of the CPU affinity or limit, unless the user has chosen a number.
void FollowCpuLimit();

}  // namespace goro::detail
