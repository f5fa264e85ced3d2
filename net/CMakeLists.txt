goro_module(net)
target_link_libraries(goro_net PUBLIC goro_sync absl::statusor Boost::headers)
goro_add_subdirectories()
