if(NOT TARGET CLI11::CLI11)
  return()
endif()

add_executable(qp_cache EXCLUDE_FROM_ALL main.cpp cache.cpp figures.cpp study.cpp)
target_link_libraries(qp_cache PRIVATE farside farside_internal CLI11::CLI11 PkgConfig::farside_xxhash)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)  # CLI11 is slow to optimise
add_dependencies(benchmarks qp_cache)
