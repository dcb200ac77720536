# The software NIC, linked into the program, with a few of its functions wrapped.
add_library(farside_fake_verbs OBJECT cards.cpp requests.cpp)
set_target_properties(farside_fake_verbs PROPERTIES UNITY_BUILD ON)
target_compile_options(farside_fake_verbs PRIVATE $<$<CONFIG:Release>:-O1>)
target_include_directories(farside_fake_verbs PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(farside_fake_verbs PUBLIC $<LINK_LIBRARY:WHOLE_ARCHIVE,farside_nic>)
foreach(function IN ITEMS ibv_get_device_list ibv_open_device ibv_close_device _ibv_query_gid_table
    ibv_fork_init ibv_is_fork_initialized ibv_reg_mr ibv_reg_mr_iova2 ibv_dereg_mr ibv_create_qp
    ibv_modify_qp ibv_query_qp_data_in_order ibv_get_async_event)
  target_link_options(farside_fake_verbs INTERFACE LINKER:--wrap=${function})
endforeach()
