goro_program(goro_bench
  SOURCES main.cpp workload.cpp channel_tool.cpp channels.cpp scheduler.cpp sync.cpp
  LIBRARIES goro::goro absl::flags absl::flags_parse absl::str_format)
set_target_properties(goro_bench PROPERTIES EXCLUDE_FROM_ALL ON)

# Other runtimes to compare with, where Boost.Fiber is installed.
find_package(boost_fiber ${Boost_VERSION} CONFIG QUIET)
if(boost_fiber_FOUND)
  goro_program(goro_rivals SOURCES rivals.cpp LIBRARIES Boost::fiber Threads::Threads)
  target_compile_features(goro_rivals PRIVATE cxx_std_20)
endif()
