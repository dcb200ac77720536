farside_glob(program_sources programs)
add_executable(generated_program ${program_sources})
target_link_libraries(generated_program PRIVATE farside::farside)
target_compile_options(generated_program PRIVATE -O2 -g1)

farside_add_tests(check_generated
  DEPENDS farside_command generated_program
  LIBRARIES nlohmann_json::nlohmann_json)
target_compile_definitions(check_generated_test_objects PRIVATE
  FARSIDE_PROGRAM="$<TARGET_FILE:generated_program>")
