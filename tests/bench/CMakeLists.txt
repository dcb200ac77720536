farside_add_tests(bench
  SOURCES ${PROJECT_SOURCE_DIR}/src/cli/bench/harness.cpp
  LIBRARIES nlohmann_json::nlohmann_json
  DEPENDS farside_command)
