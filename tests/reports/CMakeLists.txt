farside_add_tests(reports DEPENDS farside_command cli_scenario)
target_compile_definitions(reports_test_objects PRIVATE
  FARSIDE_SCENARIO="$<TARGET_FILE:cli_scenario>")
