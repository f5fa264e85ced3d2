goro_example(tour SOURCES tour.cpp LIBRARIES absl::str_format)

if(GORO_BUILD_TESTS)
  add_test(NAME tour COMMAND example_tour)
  set_tests_properties(tour PROPERTIES TIMEOUT 120)
endif()
