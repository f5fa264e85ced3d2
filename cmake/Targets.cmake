# How goro's libraries and programs are declared.

set(GORO_PACKAGE_DIR ${CMAKE_INSTALL_LIBDIR}/cmake/goro)

# Turns on the warnings that goro's own code is held to.
function(goro_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra $<$<BOOL:${GORO_WERROR}>:-Werror>)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=[a-z,]*thread")
    # It warns of every fence, Asio's too. ThreadSanitizer is told of ordering in other ways.
    target_compile_options(${target} PRIVATE -Wno-tsan)
  endif()
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
endfunction()

# goro_module(NAME): the library goro_NAME, from src/*.cpp and include/ of the current folder.
# It is installed as goro::NAME, in an export file of its own.
function(goro_module name)
  file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
  add_library(goro_${name} ${sources})
  target_include_directories(goro_${name} PUBLIC
                             $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
  target_compile_features(goro_${name} PUBLIC cxx_std_20)
  set_target_properties(goro_${name} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    EXPORT_NAME ${name}
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    INSTALL_RPATH $ORIGIN)
  target_compile_options(goro_${name} PRIVATE -fno-semantic-interposition)
  goro_warnings(goro_${name})
  if(GORO_INSTALL)
    install(TARGETS goro_${name} EXPORT goro-${name}
            INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
    install(DIRECTORY include/ TYPE INCLUDE)
    install(EXPORT goro-${name} NAMESPACE goro:: DESTINATION ${GORO_PACKAGE_DIR})
  elseif(NOT PROJECT_IS_TOP_LEVEL)
    # A project that includes goro builds only the modules that it links.
    set_target_properties(goro_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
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
