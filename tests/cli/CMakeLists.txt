add_executable(cli_scenario programs/scenario.cpp)
target_link_libraries(cli_scenario PRIVATE farside::farside)

farside_add_tests(cli DEPENDS farside_command cli_scenario)
target_compile_definitions(cli_test_objects PRIVATE FARSIDE_SCENARIO="$<TARGET_FILE:cli_scenario>")
