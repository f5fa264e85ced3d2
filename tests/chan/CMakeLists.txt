goro_test(chan goro_sync absl::hash)

# Misuse that no concept can see. Each target fails to build, and its test looks for the message.
function(expect_compile_error name message)
  add_library(misuse_${name} OBJECT EXCLUDE_FROM_ALL misuse.cpp)
  target_compile_definitions(misuse_${name} PRIVATE MISUSE_${name})
  target_link_libraries(misuse_${name} PRIVATE goro_chan)
  set_target_properties(misuse_${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  add_test(NAME misuse_${name}
           COMMAND ${CMAKE_COMMAND} --build ${CMAKE_BINARY_DIR} --target misuse_${name})
  set_tests_properties(misuse_${name} PROPERTIES
    PASS_REGULAR_EXPRESSION "${message}" RESOURCE_LOCK build_tree)
endfunction()

expect_compile_error(TWO_DEFAULTS "a select has at most one Default")
expect_compile_error(CONST_ELEMENT "a channel carries values that can be moved")

# The same file with no misuse in it builds.
add_library(misuse_none OBJECT misuse.cpp)
target_link_libraries(misuse_none PRIVATE goro_chan)
