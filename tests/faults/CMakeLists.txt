file(GLOB_RECURSE node_sources CONFIGURE_DEPENDS node/*.cpp)
add_executable(fault_node ${node_sources})
target_include_directories(fault_node PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(fault_node PRIVATE farside::farside)

farside_add_tests(faults DEPENDS fault_node example_replicated_log LABELS softroce)
target_compile_definitions(faults_test_objects PRIVATE
  FARSIDE_FAULT_NODE="$<TARGET_FILE:fault_node>"
  FARSIDE_REPLICATED_LOG="$<TARGET_FILE:example_replicated_log>")
