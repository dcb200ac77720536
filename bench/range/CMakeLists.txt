farside_add_store_benchmarks(range ycsb growth)
