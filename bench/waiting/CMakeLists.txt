add_executable(waiting EXCLUDE_FROM_ALL waiting.cpp)
target_link_libraries(waiting PRIVATE farside)
add_dependencies(benchmarks waiting)
