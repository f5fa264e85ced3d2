# The groups build under example_groups/, so that a program may have the name of its folder.
goro_add_subdirectories(${PROJECT_BINARY_DIR}/example_groups)
