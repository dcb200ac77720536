farside_add_tests(litmus
  LIBRARIES farside_litmus nlohmann_json::nlohmann_json
  DEPENDS farside_command)
