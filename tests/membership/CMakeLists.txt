add_executable(mesh_node node/main.cpp)
target_link_libraries(mesh_node PRIVATE farside farside_internal)

farside_add_tests(membership DEPENDS mesh_node)
target_compile_definitions(membership_test_objects PRIVATE FARSIDE_MESH_NODE="$<TARGET_FILE:mesh_node>")
