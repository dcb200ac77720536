farside_glob(case_sources programs)
add_executable(natural_cases ${case_sources})
target_link_libraries(natural_cases PRIVATE farside::farside)
target_compile_options(natural_cases PRIVATE -O2 -g1 -UNDEBUG)

farside_add_tests(check_natural
  DEPENDS farside_command natural_cases
  LIBRARIES nlohmann_json::nlohmann_json)
target_compile_definitions(check_natural_test_objects PRIVATE
  FARSIDE_CASES="$<TARGET_FILE:natural_cases>")
