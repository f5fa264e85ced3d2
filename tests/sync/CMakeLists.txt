goro_test(sync goro_sync absl::statusor absl::hash)

if(GORO_BUILD_EXAMPLES)
  add_test(NAME example_patterns
           COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/patterns_test.sh ${PROJECT_BINARY_DIR}/examples)
  set_tests_properties(example_patterns PROPERTIES TIMEOUT 120)
endif()
