# How the test programs are built, and how ctest learns of their tests.

include(GoogleTest)

set(FARSIDE_TEST_TIMEOUT 120 CACHE STRING "Seconds that one test may take")

# All that the tests with the label `quick`, and with the label `threads`, need.
add_custom_target(quick_tests)
add_custom_target(threads_tests)

# farside_add_test_program(PATH [OPTION...])
#
# Builds a file or a folder as a program that tests start. It is named after PATH, and lies in the
# folder that the macro FARSIDE_TEST_PROGRAMS names.
function(farside_add_test_program path)
  cmake_path(GET path STEM name)
  set(sources ${path})
  if(NOT path MATCHES "[.]cpp$")
    farside_units(sources ${path})
  endif()
  add_executable(${name} ${sources})
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1> ${ARGN})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE farside farside_internal)
endfunction()

# Gives ctest each test of `program` that a GoogleTest filter selects.
function(farside_discover program prefix filter label)
  gtest_discover_tests(${program}
    TEST_PREFIX ${prefix}.
    TEST_FILTER "${filter}"
    NO_PRETTY_VALUES
    DISCOVERY_MODE PRE_TEST
    DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT ${FARSIDE_TEST_TIMEOUT} LABELS ${label} ${ARGN})
endfunction()

# Adds one ctest test that runs all that a filter selects, with these settings in its environment.
function(farside_add_whole_run name program filter label)
  add_test(NAME ${name} COMMAND ${program} --gtest_brief=1 "--gtest_filter=${filter}")
  math(EXPR timeout "3 * ${FARSIDE_TEST_TIMEOUT}")
  set_tests_properties(${name} PROPERTIES
    TIMEOUT ${timeout} LABELS ${label} ENVIRONMENT "${ARGN}" COST 30)
endfunction()

# Adds such a run on the verbs fabric and a hostile software NIC, which takes the `words` as in
# src/nic/verbs/options.hpp. Some tests race on purpose, so only a report of misuse fails it.
function(farside_add_emulated_run name program filter label words)
  farside_add_whole_run(${name} ${program} "${filter}" ${label} FARSIDE_FABRIC=verbs ${ARGN}
    LD_LIBRARY_PATH=$<TARGET_FILE_DIR:farside_ibverbs>
    "FARSIDE_EMULATE=hostile bare-verbs ${words}")
  set_tests_properties(${name} PROPERTIES FAIL_REGULAR_EXPRESSION "farside emulate: misuse")
  add_dependencies(${program} farside_ibverbs)
endfunction()

# Runs the selected tests of NAME_tests once more on each of the other fabrics.
function(farside_add_other_fabrics name filter label)
  if(filter STREQUAL "")
    return()
  endif()
  string(REGEX MATCH "^[a-z]+" speed ${label})
  if(FARSIDE_HAVE_OFI)
    farside_add_whole_run(ofi.${name}.${speed} ${name}_tests "${filter}" ${label} FARSIDE_FABRIC=ofi)
  endif()
  if(FARSIDE_HAVE_VERBS)
    # The NIC tears writes, and so promises no order. But it keeps requests in order, as most cards do.
    farside_add_emulated_run(verbs.${name}.${speed} ${name}_tests "${filter}" ${label} ""
      FARSIDE_VERBS_IN_ORDER=1)
  endif()
endfunction()

# farside_add_tests(NAME FOLDERS folder... [EXCLUDE regex...] [SOURCES file...] [LIBRARIES target...]
#                   [DEPENDS target...] [FAKE_VERBS] [THREADS] [SLOW pattern...]
#                   [PORTABLE pattern...] [SOFTROCE pattern...])
#
# Builds the GoogleTest program NAME_tests from the FOLDERS. DEPENDS names what its tests start, and
# FAKE_VERBS links tests/fabric/verbs/fake for libibverbs. THREADS gives the quick tests the label
# `threads`, for ThreadSanitizer. The patterns are GoogleTest's:
#
# SLOW      tests that would take minutes under a sanitizer. They get the label `slow`, and the
#           others `quick`.
# PORTABLE  tests that pass on whichever fabric FARSIDE_FABRIC names. They also run on ofi, on the
#           software NIC and on Soft-RoCE. Those runs are `slow`, except with * and THREADS.
# SOFTROCE  further tests to run on Soft-RoCE.
function(farside_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "FAKE_VERBS;THREADS" ""
    "FOLDERS;EXCLUDE;SOURCES;LIBRARIES;DEPENDS;SLOW;PORTABLE;SOFTROCE")
  farside_units(units ${arg_FOLDERS}
    EXCLUDE /programs/ /fake/ ${arg_EXCLUDE} ${FARSIDE_UNBUILT_FOLDERS})
  add_library(${name}_test_objects OBJECT ${units} ${arg_SOURCES})
  target_link_libraries(${name}_test_objects PUBLIC farside_test_support ${arg_LIBRARIES})
  target_precompile_headers(${name}_test_objects REUSE_FROM farside_test_support)

  set(program ${name}_tests)
  add_executable(${program})
  if(NOT arg_SLOW STREQUAL "*")
    add_dependencies(quick_tests ${program})
  endif()
  if(arg_THREADS)
    add_dependencies(threads_tests ${program})
  endif()
  target_link_libraries(${program} PRIVATE ${name}_test_objects)
  if(FARSIDE_HAVE_VERBS AND arg_FAKE_VERBS)
    target_link_libraries(${program} PRIVATE farside_fake_verbs fake_verbs_listener)
  endif()
  if(arg_DEPENDS)
    add_dependencies(${program} ${arg_DEPENDS})
  endif()

  string(JOIN : slow ${arg_SLOW})
  string(JOIN : portable ${arg_PORTABLE})
  set(quick quick)
  if(arg_THREADS)
    set(quick quick,threads)  # ctest matches a label by regular expression, so this serves as two
  endif()
  if(NOT slow STREQUAL "*")
    farside_discover(${name}_tests ${name} "*-${slow}" ${quick})
  endif()
  if(slow)
    farside_discover(${name}_tests ${name} "${slow}" slow)
  endif()
  if(portable STREQUAL "*" AND arg_THREADS)
    farside_add_other_fabrics(${name} "*-${slow}" ${quick})
    farside_add_other_fabrics(${name} "${slow}" slow)
  elseif(portable)
    farside_add_other_fabrics(${name} "${portable}" slow)
  endif()

  string(JOIN : on_softroce ${arg_PORTABLE} ${arg_SOFTROCE})
  if(on_softroce)
    add_dependencies(softroce_programs ${name}_tests)
    set_property(TARGET softroce_programs
      APPEND PROPERTY SUITES "$<TARGET_FILE:${name}_tests> ${on_softroce}")
  endif()
endfunction()
