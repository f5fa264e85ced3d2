goro_program(scheduler_stress SOURCES stress.cpp LIBRARIES goro::goro absl::strings)
add_test(NAME scheduler_stress COMMAND scheduler_stress)

goro_test(scheduler_scale goro_sync)
set_tests_properties(scheduler_stress scheduler_scale PROPERTIES LABELS stress)
