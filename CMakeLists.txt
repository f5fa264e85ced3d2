cmake_minimum_required(VERSION 3.25)
project(goro VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Go's concurrency for C++20 on Linux")

option(GORO_BUILD_TESTS "Build goro's tests" ${PROJECT_IS_TOP_LEVEL})
option(GORO_BUILD_EXAMPLES "Build goro's examples" ${PROJECT_IS_TOP_LEVEL})
option(GORO_BUILD_BENCHMARKS "Build goro_bench" ${PROJECT_IS_TOP_LEVEL})
option(GORO_WERROR "Treat warnings in goro's own code as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

find_package(Threads REQUIRED)
find_package(Boost 1.81 REQUIRED CONFIG COMPONENTS context)
find_package(absl REQUIRED CONFIG)

include(cmake/Targets.cmake)

if(GORO_BUILD_TESTS)
  enable_testing()
endif()

add_subdirectory(runtime)
add_subdirectory(chan)
add_subdirectory(sync)
add_subdirectory(net)

add_library(goro INTERFACE)
add_library(goro::goro ALIAS goro)
target_link_libraries(goro INTERFACE goro_net)

if(GORO_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(GORO_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
if(GORO_BUILD_TESTS)
  add_subdirectory(tests)
endif()
