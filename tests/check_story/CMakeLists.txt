farside_add_tests(check_story)

# Only debugging information gives the line of a lock guard.
set_source_files_properties(reordering_test.cpp PROPERTIES
  COMPILE_OPTIONS -g1 SKIP_PRECOMPILE_HEADERS ON)
