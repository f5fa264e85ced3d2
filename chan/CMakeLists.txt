goro_module(chan)
target_link_libraries(goro_chan PUBLIC goro_runtime PRIVATE absl::cleanup)
