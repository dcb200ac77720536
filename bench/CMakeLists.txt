# The peers that bench/compare measures Farside against. `benchmarks` builds all that it runs.

add_custom_target(benchmarks)
if(TARGET farside_command)
  add_dependencies(benchmarks farside_command)
endif()

add_library(bench_harness STATIC EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/src/cli/bench/harness.cpp)
target_include_directories(bench_harness PUBLIC ${PROJECT_SOURCE_DIR}/src)

# farside_add_peer(NAME [library...]) builds peers/NAME.cpp as bench/NAME in the build folder.
function(farside_add_peer name)
  add_executable(bench_${name} EXCLUDE_FROM_ALL peers/${name}.cpp)
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(bench_${name} PRIVATE bench_harness Threads::Threads ${ARGN})
  add_dependencies(benchmarks bench_${name})
endfunction()

farside_add_peer(floor)

pkg_check_modules(open_mpi QUIET IMPORTED_TARGET ompi-c)
if(open_mpi_FOUND)
  target_compile_definitions(PkgConfig::open_mpi INTERFACE OMPI_SKIP_MPICXX)
  farside_add_peer(mpi PkgConfig::open_mpi)
  find_library(FARSIDE_OSHMEM_LIBRARY oshmem HINTS ${open_mpi_LIBRARY_DIRS})
  if(FARSIDE_OSHMEM_LIBRARY)
    farside_add_peer(shmem ${FARSIDE_OSHMEM_LIBRARY} PkgConfig::open_mpi)
    # OpenSHMEM finds the program's data by the symbol _end, which mold does not export.
    target_link_options(bench_shmem PRIVATE -fuse-ld=bfd)
  endif()
else()
  message(STATUS "Farside: no MPI peers, because libopenmpi-dev is not installed")
endif()

pkg_check_modules(hiredis QUIET IMPORTED_TARGET hiredis)
find_program(FARSIDE_REDIS_SERVER redis-server)

# farside_add_store_benchmarks(PREFIX name...) builds each name.cpp of a folder as PREFIX_name, and
# its redis.cpp as PREFIX_redis.
function(farside_add_store_benchmarks prefix)
  foreach(name IN LISTS ARGN)
    add_executable(${prefix}_${name} EXCLUDE_FROM_ALL ${name}.cpp)
    target_link_libraries(${prefix}_${name} PRIVATE farside bench_harness)
    add_dependencies(benchmarks ${prefix}_${name})
  endforeach()
  if(hiredis_FOUND AND FARSIDE_REDIS_SERVER)
    add_executable(${prefix}_redis EXCLUDE_FROM_ALL redis.cpp)
    target_compile_definitions(${prefix}_redis PRIVATE REDIS_SERVER="${FARSIDE_REDIS_SERVER}")
    target_link_libraries(${prefix}_redis PRIVATE bench_harness PkgConfig::hiredis)
    add_dependencies(benchmarks ${prefix}_redis)
  else()
    message(STATUS "Farside: no ${prefix}_redis, because redis-server or libhiredis-dev is not installed")
  endif()
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list_file IN LISTS folders)
  cmake_path(GET list_file PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
