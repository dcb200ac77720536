set(model ${PROJECT_SOURCE_DIR}/bench/qp_cache)
farside_add_tests(qp_cache
  SOURCES ${model}/cache.cpp ${model}/figures.cpp ${model}/study.cpp
  LIBRARIES PkgConfig::farside_xxhash)
target_include_directories(qp_cache_test_objects PRIVATE ${model})
