goro_program(goro_bench
  SOURCES main.cpp workload.cpp channels.cpp scheduler.cpp sync.cpp
  LIBRARIES goro::goro)
set_target_properties(goro_bench PROPERTIES EXCLUDE_FROM_ALL ON)
