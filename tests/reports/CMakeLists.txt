farside_add_tests(reports DEPENDS farside_command cli_scenario)
if(FARSIDE_HAVE_VERBS)
  target_link_libraries(reports_tests PRIVATE farside_fake_verbs)
endif()
target_compile_definitions(reports_test_objects PRIVATE
  FARSIDE_SCENARIO="$<TARGET_FILE:cli_scenario>")
