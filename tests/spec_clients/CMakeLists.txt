farside_add_tests(spec_clients DEPENDS farside_command example_pipeline)
target_compile_definitions(spec_clients_test_objects PRIVATE
  FARSIDE_PIPELINE="$<TARGET_FILE:example_pipeline>")
