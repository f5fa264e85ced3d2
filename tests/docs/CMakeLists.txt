# Compiles the ```cpp blocks of README.md and docs/*.md, a page to a file. They count as examples.
if(NOT GORO_BUILD_EXAMPLES)
  return()
endif()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
foreach(page IN LISTS pages)
  cmake_path(GET page STEM name)
  add_custom_command(
    OUTPUT ${name}.cpp
    COMMAND ${CMAKE_COMMAND} -DPAGE=${page} -DOUTPUT=${name}.cpp
            -P ${CMAKE_CURRENT_SOURCE_DIR}/extract.cmake
    DEPENDS ${page} extract.cmake
    VERBATIM)
  list(APPEND sources ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
endforeach()

add_library(docs_code OBJECT ${sources})
target_link_libraries(docs_code PRIVATE goro::goro goro::tls goro::http GTest::gmock)
goro_warnings(docs_code)
# An excerpt need not use all that it declares, and nothing runs this code.
target_compile_options(docs_code PRIVATE -Wno-unused -Wno-unused-parameter -O0)
