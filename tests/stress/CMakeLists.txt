goro_add_subdirectories()
