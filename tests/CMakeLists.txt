find_package(GTest REQUIRED CONFIG)

add_library(goro_test_support STATIC support/runtime_test.cpp)
target_include_directories(goro_test_support PUBLIC .)
target_link_libraries(goro_test_support PUBLIC goro_runtime GTest::gmock GTest::gtest_main)
goro_warnings(goro_test_support)

# goro_test(NAME library...): the GoogleTest program NAME_test, from *_test.cpp in the current folder.
function(goro_test name)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
  goro_program(${name}_test SOURCES ${sources} LIBRARIES goro_test_support ${ARGN})
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
endfunction()

if(CMAKE_CROSSCOMPILING)
  # Under emulation only the core is tested, which is where the code for each processor is.
  file(GLOB lists runtime/CMakeLists.txt chan/CMakeLists.txt sync/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
else()
  goro_add_subdirectories()
endif()
