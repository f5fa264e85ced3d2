goro_test(runtime goro::goro absl::str_format)
# The parsers of settings and cgroups are tested directly.
target_include_directories(runtime_test PRIVATE ${PROJECT_SOURCE_DIR}/runtime)
