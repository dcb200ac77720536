# Built as a user's program is: with -O2 and the public headers, against the shared library.
add_executable(bench_words EXCLUDE_FROM_ALL words.cpp)
set_target_properties(bench_words PROPERTIES OUTPUT_NAME words)
target_compile_options(bench_words PRIVATE -O2)
target_link_libraries(bench_words PRIVATE farside::shared bench_harness)
add_dependencies(benchmarks bench_words)
