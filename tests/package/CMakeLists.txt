# Builds and runs consumer/ outside the checkout, by each way that a user may get goro.
if(NOT GORO_INSTALL)
  return()
endif()

foreach(way install archive fetch)
  add_test(NAME package_${way}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${way} ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  set_tests_properties(package_${way} PROPERTIES
    LABELS package
    TIMEOUT 900
    ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS};CMAKE_GENERATOR=${CMAKE_GENERATOR}")
endforeach()

# Never built: it tells clang-tidy and editors how to read these files.
add_library(package_consumer OBJECT EXCLUDE_FROM_ALL consumer/core.cpp consumer/web.cpp)
target_link_libraries(package_consumer PRIVATE goro::goro goro::http)
