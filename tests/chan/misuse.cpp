// Programs that must not compile, one for each MISUSE_ macro.
#include "goro/select.hpp"

int Misuse() {
#if defined(MISUSE_TWO_DEFAULTS)
  return goro::Select(goro::Default(), goro::Default());
#elif defined(MISUSE_CONST_ELEMENT)
  return goro::Chan<const int>(1).Cap();
#else
  return goro::Select(goro::Recv(goro::Chan<int>(1)), goro::Default());
#endif
}
