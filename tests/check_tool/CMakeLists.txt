add_executable(check_tool_cases programs/cases.cpp)
target_link_libraries(check_tool_cases PRIVATE farside::farside)
target_compile_options(check_tool_cases PRIVATE -O0 -g1 -UNDEBUG)

farside_add_tests(check_tool
  DEPENDS farside_command check_tool_cases
  LIBRARIES nlohmann_json::nlohmann_json)
target_compile_definitions(check_tool_test_objects PRIVATE
  FARSIDE_CASES="$<TARGET_FILE:check_tool_cases>"
  FARSIDE_TOOL="$<TARGET_FILE:farside_command>")
