include(${PROJECT_SOURCE_DIR}/cmake/testing.cmake)

farside_units(support_sources support)
add_library(farside_test_support STATIC ${support_sources} main.cpp)
target_precompile_headers(farside_test_support PRIVATE
  <farside/farside.hpp> <fmt/format.h> <gmock/gmock.h> <gtest/gtest.h> <thread>)
target_compile_options(farside_test_support PUBLIC $<$<CONFIG:Release>:-O1>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # False alarms inside std::string's move constructor, at -O1 with a precompiled header.
  target_compile_options(farside_test_support PUBLIC -Wno-array-bounds -Wno-stringop-overflow)
endif()
target_include_directories(farside_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(farside_test_support PUBLIC farside_subcommands GTest::gtest GTest::gmock)
target_compile_definitions(farside_test_support PUBLIC
  FARSIDE_COMMAND="$<TARGET_FILE:farside_command>"
  FARSIDE_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  FARSIDE_BINARY_DIR="${PROJECT_BINARY_DIR}"
  FARSIDE_TEST_PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}")

# What scripts/test-softroce runs: a line for each program, with the tests to select.
add_custom_target(softroce_programs)
add_dependencies(softroce_programs farside_command examples)
file(GENERATE OUTPUT softroce-suites.txt
  CONTENT "$<JOIN:$<GENEX_EVAL:$<TARGET_PROPERTY:softroce_programs,SUITES>>,\n>\n")

if(FARSIDE_HAVE_VERBS)
  add_subdirectory(fabric/verbs/fake)
  add_library(fake_verbs_listener OBJECT fabric/verbs/fake/gtest/listener.cpp)
  target_link_libraries(fake_verbs_listener PRIVATE farside_test_support)
endif()

# The programs that tests start.

farside_add_test_program(chain/programs/deployment.cpp)
farside_add_test_program(cli/programs/scenario.cpp)
farside_add_test_program(cli/programs/check_cases.cpp -O0 -g1 -UNDEBUG)
farside_add_test_program(cli/programs/natural_cases -O2 -g1 -UNDEBUG)
farside_add_test_program(cli/programs/generated_program -O2 -g1)
farside_add_test_program(cli/programs/verify_clients.cpp -O0)
farside_add_test_program(membership/programs/mesh_node.cpp)
farside_add_test_program(membership/programs/simulate.cpp)
farside_add_test_program(membership/faults/programs/fault_node)
farside_add_test_program(membership/faults/programs/placement_node.cpp)

farside_units(simulator_sources membership/simulation)
add_library(membership_simulator STATIC ${simulator_sources})
target_include_directories(membership_simulator PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(membership_simulator PUBLIC farside farside_internal)
target_link_libraries(simulate PRIVATE membership_simulator)

# The test programs.

farside_add_tests(core FOLDERS core base PORTABLE "*")
farside_add_tests(fabric FOLDERS fabric FAKE_VERBS)
farside_add_tests(membership FOLDERS membership EXCLUDE /simulation/
  LIBRARIES membership_simulator
  DEPENDS mesh_node fault_node placement_node example_replicated_log)
farside_add_tests(objects FOLDERS objects EXCLUDE /checked/ PORTABLE "*")
farside_add_tests(checked_objects
  FOLDERS objects/sync/checked objects/messaging/checked objects/memory/checked objects/stores/checked)
farside_add_tests(chain FOLDERS chain
  SOURCES ${PROJECT_SOURCE_DIR}/bench/chain/trial.cpp
  DEPENDS deployment example_turing_machine)
farside_add_tests(check FOLDERS model explore report x86 check)
farside_add_tests(spec FOLDERS spec DEPENDS example_pipeline)
farside_add_tests(litmus FOLDERS litmus)
farside_add_tests(cli FOLDERS cli runtime FAKE_VERBS
  DEPENDS scenario check_cases natural_cases generated_program verify_clients examples)
farside_add_tests(project FOLDERS project examples
  SOURCES ${PROJECT_SOURCE_DIR}/bench/qp_cache/cache.cpp ${PROJECT_SOURCE_DIR}/bench/qp_cache/figures.cpp
          ${PROJECT_SOURCE_DIR}/bench/qp_cache/study.cpp
  LIBRARIES PkgConfig::farside_xxhash
  DEPENDS examples)
target_include_directories(project_test_objects PRIVATE ${PROJECT_SOURCE_DIR}/bench/qp_cache)

farside_unit_option(-O3 x86)  # so that its loops are vectorised
farside_unit_option(-g1 check report)  # for the lines that reports must name

add_subdirectory(examples)
add_subdirectory(docs)
