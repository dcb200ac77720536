# An object library, so that its ibv_* functions come before those of libibverbs.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(farside_fake_verbs OBJECT ${sources})
set_target_properties(farside_fake_verbs PROPERTIES UNITY_BUILD ON)
target_compile_features(farside_fake_verbs PUBLIC cxx_std_20)
target_compile_options(farside_fake_verbs PRIVATE $<$<CONFIG:Release>:-O1>)
target_include_directories(farside_fake_verbs PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(farside_fake_verbs
  PUBLIC PkgConfig::farside_ibverbs Threads::Threads
  PRIVATE farside farside_internal)
# Or libfabric, which a test may load, would hand a fake device to the real libibverbs.
set_target_properties(farside_fake_verbs PROPERTIES CXX_VISIBILITY_PRESET hidden)
