function(farside_add_call_peer name)
  add_executable(call_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_link_libraries(call_${name} PRIVATE bench_harness Threads::Threads ${ARGN})
  add_dependencies(benchmarks call_${name})
endfunction()

farside_add_call_peer(bare)

pkg_check_modules(ucx QUIET IMPORTED_TARGET ucx)
if(ucx_FOUND)
  farside_add_call_peer(ucx PkgConfig::ucx)
else()
  message(STATUS "Farside: no UCX peer, because libucx-dev is not installed")
endif()
