# How goro's libraries and programs are declared.

# Turns on the warnings that goro's own code is held to.
function(goro_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra $<$<BOOL:${GORO_WERROR}>:-Werror>)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
endfunction()

# goro_module(NAME): the library goro_NAME, from src/*.cpp and include/ of the current folder.
function(goro_module name)
  file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
  add_library(goro_${name} ${sources})
  target_include_directories(goro_${name} PUBLIC
                             $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_compile_features(goro_${name} PUBLIC cxx_std_20)
  set_target_properties(goro_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_options(goro_${name} PRIVATE -fno-semantic-interposition)
  goro_warnings(goro_${name})
endfunction()

# goro_program(NAME SOURCES file... LIBRARIES target...)
function(goro_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  goro_warnings(${name})
endfunction()

# goro_add_subdirectories([BINARY_ROOT]): adds each folder below the current one that has a
# CMakeLists.txt.
function(goro_add_subdirectories)
  set(root ${CMAKE_CURRENT_BINARY_DIR})
  if(ARGC EQUAL 1)
    set(root ${ARGV0})
  endif()
  file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    add_subdirectory(${folder} ${root}/${name})
  endforeach()
endfunction()

# goro_example(NAME SOURCES file... LIBRARIES target...): the target example_NAME, which builds
# examples/NAME in goro's build folder. It always links goro::goro.
function(goro_example name)
  goro_program(example_${name} ${ARGN})
  target_link_libraries(example_${name} PRIVATE goro::goro)
  set_target_properties(example_${name} PROPERTIES
    OUTPUT_NAME ${name}
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
endfunction()
