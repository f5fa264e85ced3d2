# Each case is a program with a planted bug, and its corrected twin. They need a sanitizer.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=[a-z,]*(address|thread)")
  goro_test(sanitizers goro::goro)
endif()
