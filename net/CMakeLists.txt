goro_module(net)
target_link_libraries(goro_net
  PUBLIC goro_sync absl::statusor absl::function_ref Boost::headers
  PRIVATE absl::strings absl::cord absl::hash absl::cleanup absl::inlined_vector)
goro_add_subdirectories()
