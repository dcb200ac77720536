add_executable(placement_node node/main.cpp)
target_link_libraries(placement_node PRIVATE farside)

farside_add_tests(placement_kernel DEPENDS placement_node LABELS softroce)
target_compile_definitions(placement_kernel_test_objects PRIVATE
  PLACEMENT_NODE="$<TARGET_FILE:placement_node>")
