goro_example(chat SOURCES chat.cpp LIBRARIES absl::strings)
goro_example(proxy SOURCES proxy.cpp)
goro_example(websocket_echo SOURCES websocket_echo.cpp)
goro_example(kv_server SOURCES kv_server.cpp LIBRARIES absl::strings absl::flat_hash_map)
