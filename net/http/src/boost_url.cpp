// Boost.URL's definitions, for the version in which it is header-only. They have an object file to
// themselves, which the linker leaves out of a program that has its own copy.
#include <boost/version.hpp>

#if BOOST_VERSION < 108200 && !defined(__clang_analyzer__)
#include <boost/url/src.hpp>
#endif
