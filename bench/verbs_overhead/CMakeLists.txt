if(NOT TARGET farside_nic)
  return()
endif()
if(NOT TARGET farside_fake_verbs)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/fabric/verbs/fake fake EXCLUDE_FROM_ALL)
endif()

add_executable(verbs_overhead EXCLUDE_FROM_ALL puts.cpp)
target_link_libraries(verbs_overhead PRIVATE farside farside_internal farside_fake_verbs)
configure_file(measure measure COPYONLY)  # where bench/compare looks for it
add_dependencies(benchmarks verbs_overhead)
