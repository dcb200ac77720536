farside_add_store_benchmarks(store ycsb client memory)
