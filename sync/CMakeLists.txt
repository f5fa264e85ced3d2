goro_module(sync)
target_link_libraries(goro_sync PUBLIC goro_chan absl::status)
