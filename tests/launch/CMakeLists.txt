farside_add_tests(launch DEPENDS farside_command example_counter example_handoff_repaired
  example_replicated_log example_server example_stencil)

# Without these, the tests that need mpirun are skipped.
pkg_check_modules(open_mpi QUIET IMPORTED_TARGET ompi-c)
find_program(FARSIDE_MPIRUN NAMES mpirun.openmpi mpirun)
if(FARSIDE_HAVE_PMIX AND open_mpi_FOUND AND FARSIDE_MPIRUN)
  add_executable(with_mpi programs/with_mpi.cpp)
  target_compile_definitions(with_mpi PRIVATE OMPI_SKIP_MPICXX)
  target_link_libraries(with_mpi PRIVATE farside::farside PkgConfig::open_mpi)
  add_dependencies(launch_tests with_mpi)
  target_compile_definitions(launch_test_objects PRIVATE FARSIDE_MPIRUN="${FARSIDE_MPIRUN}")
endif()
