if(FARSIDE_HAVE_HWLOC)
  farside_add_tests(numa)
  add_dependencies(softroce_programs numa_tests)  # for guests that have two NUMA nodes
endif()
