if(NOT FARSIDE_HAVE_VERBS)
  return()
endif()

add_subdirectory(fake)
farside_add_tests(verbs LIBRARIES farside_fake_verbs)
target_link_libraries(verbs_tests PRIVATE farside_fake_verbs)
if(FARSIDE_SANITIZE MATCHES "address|thread")
  set_source_files_properties(allocations.cpp PROPERTIES
    COMPILE_DEFINITIONS FARSIDE_SANITIZER_OWNS_MALLOC)
endif()

# The portable suites once more, unchanged, on the fake device.
get_property(portable_suites GLOBAL PROPERTY FARSIDE_PORTABLE_SUITES)
foreach(suite IN LISTS portable_suites)
  add_executable(${suite}_tests_on_fake referee.cpp)
  target_link_libraries(${suite}_tests_on_fake PRIVATE
    ${suite}_test_objects farside_fake_verbs GTest::gtest_main)
  add_dependencies(${suite}_tests_on_fake ${suite}_tests)
  gtest_discover_tests(${suite}_tests_on_fake
    TEST_PREFIX verbs.${suite}.
    DISCOVERY_MODE PRE_TEST
    DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT ${FARSIDE_TEST_TIMEOUT} LABELS verbs ENVIRONMENT FARSIDE_FABRIC=verbs)
endforeach()

add_test(NAME verbs.core_out_of_order COMMAND core_tests_on_fake --gtest_brief=1)
set_tests_properties(verbs.core_out_of_order PROPERTIES TIMEOUT ${FARSIDE_TEST_TIMEOUT} LABELS verbs
  ENVIRONMENT "FARSIDE_FABRIC=verbs;FARSIDE_FAKE_REORDERS=1")
