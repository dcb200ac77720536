# Third-party libraries. A missing one is reported with the Debian package that provides it.

function(farside_require found package)
  if(NOT ${found})
    message(FATAL_ERROR "Farside needs ${package}. On Debian: sudo apt-get install ${package}")
  endif()
endfunction()

find_package(Threads REQUIRED)

find_package(fmt QUIET)
farside_require(fmt_FOUND libfmt-dev)

find_package(PkgConfig QUIET)
farside_require(PKG_CONFIG_FOUND pkg-config)

find_package(Boost QUIET COMPONENTS context)
farside_require(Boost_FOUND libboost-context-dev)
pkg_check_modules(farside_xxhash QUIET IMPORTED_TARGET libxxhash)
farside_require(farside_xxhash_FOUND libxxhash-dev)

set(FARSIDE_HAVE_VERBS OFF)
if(FARSIDE_WITH_VERBS)
  pkg_check_modules(farside_ibverbs QUIET IMPORTED_TARGET libibverbs)
  if(farside_ibverbs_FOUND)
    set(FARSIDE_HAVE_VERBS ON)
  else()
    message(STATUS "Farside: no verbs fabric, because libibverbs-dev is not installed")
  endif()
endif()

if(FARSIDE_BUILD_COMMAND OR FARSIDE_BUILD_TESTS)
  find_package(CLI11 QUIET)
  farside_require(CLI11_FOUND libcli11-dev)
  find_package(nlohmann_json QUIET)
  farside_require(nlohmann_json_FOUND nlohmann-json3-dev)
  find_package(pegtl QUIET)
  farside_require(pegtl_FOUND tao-pegtl-dev)
endif()

if(FARSIDE_BUILD_TESTS)
  find_package(GTest QUIET)
  farside_require(GTest_FOUND libgtest-dev)
  find_package(rapidcheck QUIET)
  farside_require(rapidcheck_FOUND librapidcheck-dev)
endif()
