set(unavailable "^$")
foreach(feature IN ITEMS verbs ofi pmix)
  string(TOUPPER ${feature} name)
  if(NOT FARSIDE_HAVE_${name})
    string(APPEND unavailable "|/${feature}/")
  endif()
endforeach()
farside_units(library_sources
  base fabric membership core objects chain model explore report x86 check spec runtime
  EXCLUDE ${unavailable})

# What code inside the project sees beyond the public API: the library, the command and the tests.
add_library(farside_internal INTERFACE)
target_include_directories(farside_internal INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(farside_internal SYSTEM INTERFACE ${FARSIDE_MSGPACK_INCLUDE_DIR})
target_compile_definitions(farside_internal INTERFACE
  MSGPACK_NO_BOOST
  FARSIDE_VERSION="${PROJECT_VERSION}"
  $<$<BOOL:${FARSIDE_HAVE_VERBS}>:FARSIDE_HAVE_VERBS=1>
  $<$<BOOL:${FARSIDE_HAVE_OFI}>:FARSIDE_HAVE_OFI=1>
  $<$<BOOL:${FARSIDE_HAVE_PMIX}>:FARSIDE_HAVE_PMIX=1>
  $<$<BOOL:${FARSIDE_HAVE_HWLOC}>:FARSIDE_HAVE_HWLOC=1>)
target_link_libraries(farside_internal INTERFACE fmt::fmt)

add_library(farside STATIC ${library_sources})
add_library(farside::farside ALIAS farside)
set_target_properties(farside PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_features(farside PUBLIC cxx_std_20)
target_compile_options(farside PRIVATE -fno-semantic-interposition)
# The search spends its time in small functions, which -O2 leaves out of line.
farside_unit_options($<$<CONFIG:Release>:-O3> explore model)
target_include_directories(farside PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(farside
  PUBLIC Threads::Threads
  PRIVATE $<BUILD_INTERFACE:farside_internal> fmt::fmt Zydis::Zydis PkgConfig::farside_dw PkgConfig::farside_xxhash
          PkgConfig::farside_sodium ${CMAKE_DL_LIBS})
target_include_directories(farside SYSTEM PRIVATE
  ${farside_fabric_INCLUDE_DIRS} ${farside_pmix_INCLUDE_DIRS} ${farside_hwloc_INCLUDE_DIRS})
if(FARSIDE_HAVE_VERBS)
  target_link_libraries(farside PRIVATE PkgConfig::farside_ibverbs)
endif()

if(FARSIDE_BUILD_COMMAND OR FARSIDE_BUILD_TESTS)
  # Litmus files are the command's business, so users' programs do not carry them.
  farside_units(litmus_sources litmus)
  add_library(farside_litmus STATIC ${litmus_sources})
  target_link_libraries(farside_litmus
    PUBLIC farside farside_internal
    PRIVATE nlohmann_json::nlohmann_json PkgConfig::farside_xxhash taocpp::pegtl)

  farside_units(subcommand_sources cli EXCLUDE "^cli/[^/]*$")
  add_library(farside_subcommands STATIC ${subcommand_sources})
  target_link_libraries(farside_subcommands PUBLIC farside_litmus nlohmann_json::nlohmann_json)

  add_executable(farside_command cli/main.cpp cli/command_line.cpp)
  add_executable(farside::command ALIAS farside_command)
  set_target_properties(farside_command PROPERTIES
    OUTPUT_NAME farside
    EXPORT_NAME command
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  target_link_libraries(farside_command PRIVATE farside_subcommands CLI11::CLI11)
  # Parsing a command line takes no time, and optimising CLI11 takes a lot.
  set_source_files_properties(cli/command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)
endif()
