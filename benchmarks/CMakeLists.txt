goro_program(goro_bench
  SOURCES main.cpp workload.cpp channel_tool.cpp channels.cpp scheduler.cpp sync.cpp breadth.cpp
          network.cpp tls.cpp http.cpp
  LIBRARIES goro::goro goro::tls goro::http OpenSSL::Crypto absl::flags absl::flags_parse absl::str_format)

# Other runtimes to compare with, where Boost.Fiber is installed.
find_package(boost_fiber ${Boost_VERSION} CONFIG QUIET)
if(boost_fiber_FOUND)
  goro_program(goro_rivals SOURCES rivals.cpp LIBRARIES Boost::fiber Threads::Threads)
  target_compile_features(goro_rivals PRIVATE cxx_std_20)
endif()

goro_add_subdirectories()
