if(NOT OpenSSL_FOUND)
  return()
endif()

goro_module(tls)
add_library(goro::tls ALIAS goro_tls)
target_link_libraries(goro_tls PUBLIC goro_net PRIVATE OpenSSL::SSL absl::strings)
# It words its errors and reads addresses as the sockets do.
target_include_directories(goro_tls PRIVATE ../src)
