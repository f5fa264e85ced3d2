if(TARGET goro::http)
  goro_example(http_service SOURCES http_service.cpp LIBRARIES goro::http)
  goro_example(http_get SOURCES http_get.cpp LIBRARIES goro::http)
endif()
