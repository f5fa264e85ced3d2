foreach(name worker_pool pipeline fan_in rate_limiter)
  goro_example(${name} SOURCES ${name}.cpp)
endforeach()
goro_example(sieve SOURCES sieve.cpp LIBRARIES absl::strings)

find_package(OpenSSL REQUIRED)
goro_example(file_hasher SOURCES file_hasher.cpp
             LIBRARIES OpenSSL::Crypto absl::cleanup absl::statusor absl::strings)
