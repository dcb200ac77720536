add_executable(chain_rate EXCLUDE_FROM_ALL chain_rate.cpp)
target_link_libraries(chain_rate PRIVATE farside bench_harness fmt::fmt)
add_dependencies(benchmarks chain_rate)
