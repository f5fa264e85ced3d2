goro_module(runtime)
target_link_libraries(goro_runtime
  PUBLIC Threads::Threads absl::status
  PRIVATE Boost::context absl::strings absl::str_format absl::cleanup absl::function_ref
          absl::symbolize absl::demangle_internal)
# A frame larger than the guard must touch the guard rather than step over it.
target_compile_options(goro_runtime PUBLIC -fstack-clash-protection)
# A link-time optimizer does not see what assembly defines and uses.
set_source_files_properties(src/frames.cpp PROPERTIES COMPILE_OPTIONS -fno-lto)

# GCC's libbacktrace gives dumps source lines and inlined calls. Not every distribution ships it.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libbacktrace.a
                OUTPUT_VARIABLE libbacktrace OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(REPLACE_FILENAME libbacktrace include/backtrace.h OUTPUT_VARIABLE libbacktrace_header)
if(IS_ABSOLUTE "${libbacktrace_header}" AND EXISTS "${libbacktrace_header}")
  set_source_files_properties(src/symbols.cpp PROPERTIES
    COMPILE_DEFINITIONS GORO_LIBBACKTRACE_HEADER="${libbacktrace_header}")
  target_link_libraries(goro_runtime PRIVATE backtrace)
endif()

if(GORO_INSTALL)
  install(FILES gdb/goro-gdb.py DESTINATION ${CMAKE_INSTALL_DATADIR}/goro)
endif()
