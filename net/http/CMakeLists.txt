if(NOT OpenSSL_FOUND)
  return()
endif()

goro_module(http)
add_library(goro::http ALIAS goro_http)
target_link_libraries(goro_http PUBLIC goro_tls PRIVATE absl::cleanup absl::cord absl::strings absl::time)

# Before 1.82 Boost.URL has no library everywhere, and src/boost_url.cpp compiles it.
if(Boost_VERSION VERSION_GREATER_EQUAL 1.82)
  find_package(Boost REQUIRED CONFIG COMPONENTS url)
  target_link_libraries(goro_http PRIVATE Boost::url)
endif()
