goro_program(goro_promises SOURCES promises.cpp ../workload.cpp
             LIBRARIES goro::goro absl::str_format)
