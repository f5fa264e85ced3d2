if(NOT TARGET goro::http)
  return()
endif()

goro_test(http goro::http absl::cleanup)

if(TARGET example_http_service)
  add_test(NAME http_examples
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/examples.sh
                   $<TARGET_FILE:example_http_service> $<TARGET_FILE:example_http_get>)
  set_tests_properties(http_examples PROPERTIES TIMEOUT 60)
endif()
