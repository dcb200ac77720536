add_executable(verify_tool_clients programs/clients.cpp)
target_link_libraries(verify_tool_clients PRIVATE farside::farside)
target_compile_options(verify_tool_clients PRIVATE -O0)

farside_add_tests(verify_tool
  SOURCES ${PROJECT_SOURCE_DIR}/src/cli/verify/pool.cpp
  DEPENDS farside_command verify_tool_clients
  LIBRARIES nlohmann_json::nlohmann_json)
target_compile_definitions(verify_tool_test_objects PRIVATE
  FARSIDE_CLIENTS="$<TARGET_FILE:verify_tool_clients>")

add_test(NAME verify_tool.VerifyQuick COMMAND farside_command verify --quick)
set_tests_properties(verify_tool.VerifyQuick PROPERTIES TIMEOUT 600 LABELS verify_tool)
