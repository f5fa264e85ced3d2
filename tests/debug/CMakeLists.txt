goro_test(debug goro_sync)
target_compile_options(debug_test PRIVATE -g1)

# What ends a process, or looks at one from outside, is checked by a script on these programs.
goro_program(debug_subject SOURCES subject.cpp subject_net.cpp LIBRARIES goro::goro)
set_source_files_properties(subject.cpp PROPERTIES COMPILE_OPTIONS -g)
target_link_options(debug_subject PRIVATE -g) # Link-time optimization needs it again.
find_program(GORO_PYTHON python3 REQUIRED)
foreach(suite Deadlock Fatal Trace Gdb)
  string(TOLOWER ${suite} name)
  add_test(NAME debug_${name}
           COMMAND ${GORO_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/check.py
                   $<TARGET_FILE:debug_subject> ${suite}Test)
  set_tests_properties(debug_${name} PROPERTIES TIMEOUT 600)
endforeach()
