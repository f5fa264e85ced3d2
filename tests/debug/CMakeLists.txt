goro_test(debug goro_sync)
target_compile_options(debug_test PRIVATE -g1)
