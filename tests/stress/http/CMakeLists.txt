if(TARGET goro::http)
  goro_test(http_stress goro::http)
  set_tests_properties(http_stress PROPERTIES LABELS stress)
endif()
