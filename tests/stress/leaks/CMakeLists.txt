goro_test(leaks goro_sync)
set_tests_properties(leaks PROPERTIES LABELS stress)
