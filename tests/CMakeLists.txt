include(${PROJECT_SOURCE_DIR}/cmake/testing.cmake)

farside_units(support_sources support)
add_library(farside_test_support STATIC ${support_sources} main.cpp)
target_precompile_headers(farside_test_support PRIVATE
  <farside/farside.hpp> <fmt/format.h> <gmock/gmock.h> <gtest/gtest.h> <thread>)
target_compile_options(farside_test_support PUBLIC $<$<CONFIG:Release>:-O1>)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # False alarms inside std::string's move constructor, at -O1 with a precompiled header.
  target_compile_options(farside_test_support PUBLIC -Wno-array-bounds -Wno-stringop-overflow)
endif()
target_include_directories(farside_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(farside_test_support PUBLIC farside farside_internal GTest::gtest GTest::gmock)
target_compile_definitions(farside_test_support PUBLIC
  FARSIDE_COMMAND="$<TARGET_FILE:farside_command>"
  FARSIDE_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  FARSIDE_BINARY_DIR="${PROJECT_BINARY_DIR}"
  FARSIDE_TEST_PROGRAMS="${CMAKE_CURRENT_BINARY_DIR}")

# What scripts/test-softroce runs: a line for each program, with the tests to select.
add_custom_target(softroce_programs)
add_dependencies(softroce_programs farside_command examples)
file(GENERATE OUTPUT softroce-suites.txt
  CONTENT "$<JOIN:$<GENEX_EVAL:$<TARGET_PROPERTY:softroce_programs,SUITES>>,\n>\n")

if(FARSIDE_HAVE_VERBS)
  add_subdirectory(fabric/verbs/fake)
  add_library(fake_verbs_listener OBJECT fabric/verbs/fake/gtest/listener.cpp)
  target_link_libraries(fake_verbs_listener PRIVATE farside_test_support)
endif()

# The programs that tests start.

farside_add_test_program(chain/programs/deployment.cpp)
farside_add_test_program(cli/programs/scenario.cpp)
farside_add_test_program(cli/programs/check_cases.cpp -O0 -g1 -UNDEBUG)
farside_add_test_program(cli/programs/natural_cases -O2 -g1 -UNDEBUG)
farside_add_test_program(cli/programs/generated_program -O2 -g1)
farside_add_test_program(cli/programs/verify_clients.cpp -O0)
farside_add_test_program(membership/programs/mesh_node.cpp)
farside_add_test_program(membership/programs/simulate.cpp)
farside_add_test_program(membership/faults/programs/fault_node)
farside_add_test_program(membership/faults/programs/placement_node.cpp)

farside_units(simulator_sources membership/simulation)
add_library(membership_simulator STATIC ${simulator_sources})
target_include_directories(membership_simulator PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(membership_simulator PUBLIC farside farside_internal)
target_link_libraries(simulate PRIVATE membership_simulator)

# The test programs.

farside_add_tests(base FOLDERS base)
add_dependencies(softroce_programs base_tests)  # for guests that have two NUMA nodes
farside_add_tests(core FOLDERS core THREADS PORTABLE * SLOW *AMillionRegions* Idle.* Notifier.EveryWrite* Notifier.AWriteThat*)
farside_add_tests(fabric FOLDERS fabric FAKE_VERBS THREADS
  SLOW *.ATransferMayExceedTwoGiB *UnderAQuarter* *.TenThousandPutsPass* *.ABatchMayBeLonger*
       *.RandomTransfersMatch*)
farside_add_tests(membership FOLDERS membership EXCLUDE /simulation/ THREADS
  LIBRARIES membership_simulator
  DEPENDS mesh_node fault_node placement_node example_replicated_log
  SLOW Simulation.Catches* Simulation.OfLarger* Simulation.ALeavingNode*
  SOFTROCE *Kill.* *Pause.* *ReplicatedLog.* KernelQueuePairs.*)
farside_add_tests(objects FOLDERS objects EXCLUDE /checked/ PORTABLE *
  LIBRARIES farside_subcommands
  SLOW RpcMemory.* Rpc.CarriesManyMegabytes *OverAMillion* *AMillionMixed* *100000* *MemoryDoesNotGrow* RangeQueue.* *RangeStoreStalls.*
       *.EveryScanIsASnapshot* *.ReducesEveryLength*)
farside_add_tests(checked_objects
  FOLDERS objects/sync/checked objects/messaging/checked objects/memory/checked objects/stores/checked
  LIBRARIES farside_subcommands
  SLOW *)
farside_add_tests(chain FOLDERS chain
  SOURCES ${PROJECT_SOURCE_DIR}/bench/chain/trial.cpp
  LIBRARIES farside_subcommands
  DEPENDS farside_command deployment example_turing_machine
  PORTABLE ChainRunner.* ChainService.* ChainShow.* SharedMemory.*
  SLOW GeneratedChains.* WeakenedDoorbells.* *100000* *ReArmsItself* *StopsAMachine* *AtAnyInstruction*)
farside_add_tests(check FOLDERS model explore report x86 check
  LIBRARIES farside_subcommands
  SLOW *AgreeOnGenerated* Models.Brute* Hardware.* Exactness.Unaligned* Exactness.TheShortCuts* Exactness.HalfWords Sampl* BugsFirst.* BoundedSearch.* SegmentTrees.* *Workers.*
       WorkerProcesses.* *.AgreeOnTheCorpus *MemoryDoesNotGrow*
       Crashes.* Eviction.* *ThroughACrash* CrashOutcomes.* Causes.* Counterexample.* *Reordering.* MixedSizes.* Robustness.* *.ASpinLockDeadlocks*
       *AStopRequest* *AStackWordThat* *.AgreesOnGenerated* States.Identical* Behaviours.* Intervals.AComparison* Intervals.ALongStore*
       Intervals.ATestThat* Intervals.AProgramThat* Intervals.ALoopThatValidates* Intervals.TheWordsOf*)
farside_add_tests(spec FOLDERS spec
  LIBRARIES farside_subcommands
  DEPENDS farside_command example_pipeline
  SLOW *Mutants.* Agreement.* *Clients.* Pipeline.* OneThread.* *Specified* Verify.* KvStoreExhaustively.*)
farside_add_tests(litmus FOLDERS litmus
  LIBRARIES farside_subcommands
  DEPENDS farside_command
  PORTABLE Run.* Launched.*
  SLOW *OnGeneratedTests *EveryWeakExecution* Minimal.* *IncludeEachExecution*
       Run.FailsWhen* Run.GeneratedTests*)
farside_add_tests(cli FOLDERS cli runtime FAKE_VERBS
  LIBRARIES farside_subcommands
  DEPENDS farside_command examples scenario check_cases natural_cases generated_program verify_clients
  SLOW *NaturalPrograms.* GeneratedPrograms.* CheckRep* CheckFiles.* CheckAbstract.* VerifyCommand.*
       *.TheLimitOnRegionsIsNamed *.HundredsOfNodesMeet)
farside_add_tests(project FOLDERS project examples
  SOURCES ${PROJECT_SOURCE_DIR}/bench/qp_cache/cache.cpp ${PROJECT_SOURCE_DIR}/bench/qp_cache/figures.cpp
          ${PROJECT_SOURCE_DIR}/bench/qp_cache/study.cpp
  LIBRARIES PkgConfig::farside_xxhash
  DEPENDS farside_command examples
  SLOW *TheManualShows* WordCount.* *KnownBug.* *PublishedProtocol.*)
target_include_directories(project_test_objects PRIVATE ${PROJECT_SOURCE_DIR}/bench/qp_cache)

farside_unit_option(-O3 x86)  # so that its loops are vectorised
farside_unit_option(-g1 check report)  # for the lines that counterexamples must name
if(FARSIDE_SANITIZE MATCHES "address|thread")
  farside_unit_option(-DFARSIDE_SANITIZER_OWNS_MALLOC fabric/verbs)
endif()

pkg_check_modules(open_mpi QUIET IMPORTED_TARGET ompi-c)
find_program(FARSIDE_MPIRUN NAMES mpirun.openmpi mpirun)
if(FARSIDE_HAVE_PMIX AND open_mpi_FOUND AND FARSIDE_MPIRUN)
  farside_add_test_program(runtime/programs/with_mpi.cpp -DOMPI_SKIP_MPICXX)
  target_link_libraries(with_mpi PRIVATE PkgConfig::open_mpi)
  add_dependencies(cli_tests with_mpi)
  target_compile_definitions(cli_test_objects PRIVATE FARSIDE_MPIRUN="${FARSIDE_MPIRUN}")
else()
  target_compile_definitions(cli_test_objects PRIVATE FARSIDE_MPIRUN="")
endif()

if(FARSIDE_HAVE_VERBS)
  farside_add_emulated_run(verbs.core.out_of_order core_tests * slow "relaxed out-of-order")
endif()

add_test(NAME cli.VerifyQuick COMMAND farside_command verify --quick)
set_tests_properties(cli.VerifyQuick PROPERTIES TIMEOUT 600 LABELS slow COST 30)

add_test(NAME project.Exports
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/project/check-exports $<TARGET_FILE:farside_shared>)
set_tests_properties(project.Exports PROPERTIES TIMEOUT ${FARSIDE_TEST_TIMEOUT} LABELS slow)

add_test(NAME project.BenchVerdicts COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/project/check-verdicts)
set_tests_properties(project.BenchVerdicts PROPERTIES TIMEOUT ${FARSIDE_TEST_TIMEOUT} LABELS slow)

# A fuzzer has its own copy of the units that it explores, compiled to report their coverage.
function(farside_add_fuzzer name)
  add_library(fuzz_${name}_entry OBJECT fuzz/${name}.cpp)
  target_include_directories(fuzz_${name}_entry PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(fuzz_${name}_entry PUBLIC farside_subcommands taocpp::pegtl)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND FARSIDE_SANITIZE MATCHES "address")
    list(TRANSFORM ARGN REPLACE ".+" "${PROJECT_BINARY_DIR}/src/units/\\0.cpp" OUTPUT_VARIABLE units)
    add_executable(fuzz_${name} ${units})
    target_compile_options(fuzz_${name}_entry PUBLIC -fsanitize=fuzzer)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    target_link_libraries(fuzz_${name} PRIVATE fuzz_${name}_entry)
    add_dependencies(quick_tests fuzz_${name})
    add_test(NAME fuzz.${name} COMMAND ${PROJECT_SOURCE_DIR}/scripts/fuzz ${name})
    set_tests_properties(fuzz.${name} PROPERTIES TIMEOUT ${FARSIDE_TEST_TIMEOUT} LABELS quick
      ENVIRONMENT FARSIDE_FUZZ_BUILD=${PROJECT_BINARY_DIR} COST 30)
  endif()
endfunction()
farside_add_fuzzer(litmus litmus/parse)
farside_add_fuzzer(rendezvous membership)

if(TARGET farside_rdmacm)
  include(emulate/tests.cmake)
endif()
add_subdirectory(examples)
add_subdirectory(docs)
