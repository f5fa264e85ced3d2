# The models compile the runtime's headers over another atomic.hpp, and so link none of goro.
goro_program(model_test SOURCES model_test.cpp LIBRARIES GTest::gtest_main absl::str_format)
target_include_directories(model_test PRIVATE
  relacy_atomics ${PROJECT_SOURCE_DIR}/runtime/include ${PROJECT_SOURCE_DIR}/runtime)
# Searched last, since a compiler with a C library of its own must not see the system's.
find_path(GORO_RELACY_INCLUDE_DIR relacy/base.hpp REQUIRED)
target_compile_options(model_test PRIVATE -idirafter${GORO_RELACY_INCLUDE_DIR})
target_compile_features(model_test PRIVATE cxx_std_20)
# Relacy replaces operator new, and switches stacks by longjmp.
target_compile_options(model_test PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(model_test PRIVATE -fno-sanitize=all)
add_test(NAME model COMMAND model_test --gtest_brief=1)
set_tests_properties(model PROPERTIES TIMEOUT 600)
