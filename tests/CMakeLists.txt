include(GoogleTest)

set(FARSIDE_TEST_TIMEOUT 120 CACHE STRING "Seconds that one test may take")

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(farside_test_support STATIC ${support_sources})
farside_precompile(farside_test_support <gmock/gmock.h> <gtest/gtest.h>)
target_compile_options(farside_test_support PUBLIC $<$<CONFIG:Release>:-O1>)
if(FARSIDE_PRECOMPILE AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU"
   AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # False alarms inside std::string's move constructor, at -O1 with a precompiled header.
  target_compile_options(farside_test_support PUBLIC -Wno-array-bounds -Wno-stringop-overflow)
endif()
target_include_directories(farside_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(farside_test_support PUBLIC
  farside farside_internal GTest::gtest GTest::gmock)
target_compile_definitions(farside_test_support PUBLIC
  FARSIDE_COMMAND="$<TARGET_FILE:farside_command>"
  FARSIDE_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  FARSIDE_BINARY_DIR="${PROJECT_BINARY_DIR}")

# What scripts/test-softroce runs.
add_custom_target(softroce_programs)
add_dependencies(softroce_programs farside_command examples)
file(GENERATE OUTPUT softroce-suites.txt
  CONTENT "$<JOIN:$<GENEX_EVAL:$<TARGET_PROPERTY:softroce_programs,SUITES>>,\n>\n")

# farside_add_tests(NAME [SOURCES file...] [LIBRARIES target...] [DEPENDS target...] [LABELS label...])
#
# Builds the folder's *.cpp, and SOURCES, as the object library NAME_test_objects and the GoogleTest
# program NAME_tests. DEPENDS names the programs that the tests start. Every case has the label NAME.
# The label `portable` marks a suite that passes on whichever fabric FARSIDE_FABRIC names.
# Those suites also run on ofi; they and the ones labelled `softroce` also run on Soft-RoCE.
function(farside_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;DEPENDS;LABELS")
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  if(NOT sources AND NOT arg_SOURCES)
    return()
  endif()
  add_library(${name}_test_objects OBJECT ${sources} ${arg_SOURCES})
  target_link_libraries(${name}_test_objects PUBLIC farside_test_support ${arg_LIBRARIES})
  if(FARSIDE_PRECOMPILE)
    target_precompile_headers(${name}_test_objects REUSE_FROM farside_test_support)
  endif()

  add_executable(${name}_tests)
  target_link_libraries(${name}_tests PRIVATE ${name}_test_objects GTest::gtest_main)
  if(arg_DEPENDS)
    add_dependencies(${name}_tests ${arg_DEPENDS})
  endif()

  # ctest matches labels by regular expression, so one joined label serves as a list.
  string(JOIN "," labels ${name} ${arg_LABELS})
  gtest_discover_tests(${name}_tests
    TEST_PREFIX ${name}.
    DISCOVERY_MODE PRE_TEST
    DISCOVERY_TIMEOUT 60
    PROPERTIES TIMEOUT ${FARSIDE_TEST_TIMEOUT} LABELS ${labels})
  if("portable" IN_LIST arg_LABELS AND FARSIDE_HAVE_OFI)
    # As one process, since each takes 0.2 s to load libfabric.
    add_test(NAME ofi.${name} COMMAND ${name}_tests --gtest_brief=1)
    math(EXPR timeout "3 * ${FARSIDE_TEST_TIMEOUT}")
    set_tests_properties(ofi.${name} PROPERTIES
      TIMEOUT ${timeout} LABELS ofi ENVIRONMENT FARSIDE_FABRIC=ofi)
  endif()
  if("portable" IN_LIST arg_LABELS)
    set_property(GLOBAL APPEND PROPERTY FARSIDE_PORTABLE_SUITES ${name})
  endif()
  if("portable" IN_LIST arg_LABELS OR "softroce" IN_LIST arg_LABELS)
    add_dependencies(softroce_programs ${name}_tests)
    set_property(TARGET softroce_programs APPEND PROPERTY SUITES $<TARGET_FILE:${name}_tests>)
  endif()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
list(FILTER suites EXCLUDE REGEX "/outside/CMakeLists.txt$")
# Last, since it repeats the portable suites.
list(REMOVE_ITEM suites ${CMAKE_CURRENT_SOURCE_DIR}/verbs/CMakeLists.txt)
list(APPEND suites ${CMAKE_CURRENT_SOURCE_DIR}/verbs/CMakeLists.txt)
foreach(suite IN LISTS suites)
  cmake_path(GET suite PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
