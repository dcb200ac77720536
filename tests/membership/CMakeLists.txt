add_executable(mesh_node node/main.cpp)
target_link_libraries(mesh_node PRIVATE farside farside_internal)

add_library(membership_simulator STATIC
  simulation/referee.cpp simulation/script.cpp simulation/simulation.cpp)
target_include_directories(membership_simulator PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(membership_simulator PUBLIC farside farside_internal)
add_executable(membership_simulation simulation/main.cpp)
target_link_libraries(membership_simulation PRIVATE membership_simulator)

farside_add_tests(membership LIBRARIES membership_simulator DEPENDS mesh_node)
target_compile_definitions(membership_test_objects PRIVATE
  FARSIDE_MESH_NODE="$<TARGET_FILE:mesh_node>")
