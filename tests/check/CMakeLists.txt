farside_add_tests(check SOURCES ../x86/emulation_test.cpp LIBRARIES farside_litmus)

# So that its loops are vectorised.
set_source_files_properties(../x86/emulation_test.cpp PROPERTIES
  COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
# Its reports must name lines that call no library function.
set_source_files_properties(waiting_test.cpp PROPERTIES
  COMPILE_OPTIONS -g1 SKIP_PRECOMPILE_HEADERS ON)
