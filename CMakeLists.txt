cmake_minimum_required(VERSION 3.25)
project(farside
  VERSION 0.1.0
  DESCRIPTION "One-sided RDMA programs in C++, on shared memory, verbs and libfabric"
  LANGUAGES CXX)

option(FARSIDE_WITH_VERBS "Build the verbs fabric if libibverbs is found" ON)
option(FARSIDE_WITH_OFI "Build the ofi fabric if libfabric is found" ON)
option(FARSIDE_WITH_PMIX "Start under mpirun and srun if PMIx is found" ON)
option(FARSIDE_BUILD_COMMAND "Build the farside command" ON)
option(FARSIDE_BUILD_EXAMPLES "Build the examples" OFF)
option(FARSIDE_BUILD_TESTS "Build the tests, with the command and the examples" OFF)
option(FARSIDE_BUILD_BENCHMARKS "Build the benchmarks' peers" OFF)
option(FARSIDE_INSTALL "Add the install rules and the package" ${PROJECT_IS_TOP_LEVEL})
option(FARSIDE_WERROR "Treat warnings as errors" OFF)
set(FARSIDE_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/settings.cmake)
include(cmake/dependencies.cmake)

add_subdirectory(src)
if(FARSIDE_BUILD_EXAMPLES OR FARSIDE_BUILD_TESTS)
  add_subdirectory(examples)
endif()
if(FARSIDE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(FARSIDE_BUILD_BENCHMARKS AND EXISTS ${PROJECT_SOURCE_DIR}/bench/CMakeLists.txt)
  add_subdirectory(bench)
endif()
if(FARSIDE_INSTALL)
  include(cmake/install.cmake)
endif()
