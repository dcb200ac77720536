add_executable(chain_gets EXCLUDE_FROM_ALL gets.cpp trial.cpp)
target_link_libraries(chain_gets PRIVATE farside bench_harness)
add_dependencies(benchmarks chain_gets)
