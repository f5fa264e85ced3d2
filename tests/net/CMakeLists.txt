add_library(goro_net_test_support STATIC support/certificates.cpp support/connections.cpp)
target_include_directories(goro_net_test_support PUBLIC ..)
target_link_libraries(goro_net_test_support PUBLIC goro_test_support goro::goro goro::tls)
goro_warnings(goro_net_test_support)

goro_test(net goro_net_test_support)

if(GORO_BUILD_EXAMPLES)
  find_package(Python3 REQUIRED)
  add_test(NAME net_examples
           COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/examples_test.py
                   ${PROJECT_BINARY_DIR}/examples)
  set_tests_properties(net_examples PROPERTIES TIMEOUT 300)
endif()
