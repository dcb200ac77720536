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

find_path(FARSIDE_MSGPACK_INCLUDE_DIR msgpack.hpp)
farside_require(FARSIDE_MSGPACK_INCLUDE_DIR libmsgpack-cxx-dev)

find_package(zydis 4 QUIET)
farside_require(zydis_FOUND libzydis-dev)
pkg_check_modules(farside_dw QUIET IMPORTED_TARGET libdw)
farside_require(farside_dw_FOUND libdw-dev)
pkg_check_modules(farside_xxhash QUIET IMPORTED_TARGET libxxhash)
farside_require(farside_xxhash_FOUND libxxhash-dev)
pkg_check_modules(farside_sodium QUIET IMPORTED_TARGET libsodium)
farside_require(farside_sodium_FOUND libsodium-dev)

# Sets FARSIDE_HAVE_<feature>, and makes the target PkgConfig::farside_<name>.
macro(farside_optional feature name module)
  set(FARSIDE_HAVE_${feature} OFF)
  if(FARSIDE_WITH_${feature})
    pkg_check_modules(farside_${name} QUIET IMPORTED_TARGET ${module})
    if(farside_${name}_FOUND)
      set(FARSIDE_HAVE_${feature} ON)
    else()
      message(STATUS "Farside: built without ${feature}, because lib${name}-dev is not installed")
    endif()
  endif()
endmacro()

farside_optional(VERBS ibverbs libibverbs)
# Only its headers are used, for the stand-in of `farside emulate`.
farside_optional(RDMACM rdmacm librdmacm)
# Only their headers are used. A job loads them if it needs them.
farside_optional(PMIX pmix pmix)
farside_optional(HWLOC hwloc hwloc)
set(FARSIDE_HAVE_OFI ${FARSIDE_WITH_OFI})

# Matches the folders, in src/ and tests/, that this build leaves out.
set(FARSIDE_UNBUILT_FOLDERS)
foreach(feature IN ITEMS VERBS OFI PMIX)
  if(NOT FARSIDE_HAVE_${feature})
    string(TOLOWER /${feature}/ folder)
    list(APPEND FARSIDE_UNBUILT_FOLDERS ${folder})
  endif()
endforeach()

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
