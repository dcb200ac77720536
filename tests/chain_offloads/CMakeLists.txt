add_executable(chain_deployment programs/deployment.cpp)
target_link_libraries(chain_deployment PRIVATE farside)

farside_add_tests(chain_offloads
  SOURCES ${PROJECT_SOURCE_DIR}/bench/chain/trial.cpp ${PROJECT_SOURCE_DIR}/src/cli/bench/harness.cpp
  DEPENDS farside_command chain_deployment)
target_compile_definitions(chain_offloads_test_objects PRIVATE
  CHAIN_DEPLOYMENT="$<TARGET_FILE:chain_deployment>")
