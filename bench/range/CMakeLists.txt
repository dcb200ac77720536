farside_add_store_benchmarks(range ycsb growth)

if(TARGET farside_ibverbs)
  add_executable(range_registered EXCLUDE_FROM_ALL registered.cpp)
  target_link_libraries(range_registered PRIVATE farside)
  target_link_options(range_registered PRIVATE LINKER:--wrap=ibv_reg_mr,--wrap=ibv_reg_mr_iova2)
  add_dependencies(benchmarks range_registered farside_ibverbs)
endif()
