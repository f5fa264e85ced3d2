goro_module(runtime)
target_link_libraries(goro_runtime
  PUBLIC Threads::Threads absl::status
  PRIVATE Boost::context absl::strings absl::str_format absl::cleanup absl::symbolize)
# A frame larger than the guard must touch the guard rather than step over it.
target_compile_options(goro_runtime PUBLIC -fstack-clash-protection)
