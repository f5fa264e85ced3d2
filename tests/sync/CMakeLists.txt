goro_test(sync goro_sync absl::statusor absl::hash)
