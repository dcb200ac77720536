# What code inside the project sees beyond the public API: the library, the command and the tests.
add_library(farside_internal INTERFACE)
target_include_directories(farside_internal INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_include_directories(farside_internal SYSTEM INTERFACE ${FARSIDE_MSGPACK_INCLUDE_DIR}
  ${farside_pmix_INCLUDE_DIRS} ${farside_hwloc_INCLUDE_DIRS})
target_compile_definitions(farside_internal INTERFACE
  MSGPACK_NO_BOOST
  FARSIDE_VERSION="${PROJECT_VERSION}"
  $<$<BOOL:${FARSIDE_HAVE_VERBS}>:FARSIDE_HAVE_VERBS=1>
  $<$<BOOL:${FARSIDE_HAVE_OFI}>:FARSIDE_HAVE_OFI=1>
  $<$<BOOL:${FARSIDE_HAVE_PMIX}>:FARSIDE_HAVE_PMIX=1>
  $<$<BOOL:${FARSIDE_HAVE_HWLOC}>:FARSIDE_HAVE_HWLOC=1>)
target_link_libraries(farside_internal INTERFACE fmt::fmt)

# The library, static and shared, from one set of object files.

set(linked_libraries
  fmt::fmt Zydis::Zydis PkgConfig::farside_dw PkgConfig::farside_xxhash PkgConfig::farside_sodium
  ${CMAKE_DL_LIBS})
if(FARSIDE_HAVE_VERBS)
  list(APPEND linked_libraries PkgConfig::farside_ibverbs)
endif()

set(exported ${PROJECT_SOURCE_DIR}/cmake/exported.hpp)
farside_units(library_units
  base nic fabric membership core objects chain model explore report x86 check spec runtime
  EXCLUDE ^spec/shipped/ ^nic/verbs/ ${FARSIDE_UNBUILT_FOLDERS}
  FIRST ${exported})
add_library(farside_objects OBJECT ${library_units})
set_target_properties(farside_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
target_precompile_headers(farside_objects PRIVATE ${exported})
target_compile_options(farside_objects PRIVATE -fno-semantic-interposition)
target_include_directories(farside_objects PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(farside_objects PRIVATE farside_internal Threads::Threads ${linked_libraries})
# The search and a call spend their time in small functions, which -O2 leaves out of line.
farside_unit_option($<$<CONFIG:Release>:-O3> explore model check/execution objects/messaging/rpc
  fabric/ofi)
if(FARSIDE_SANITIZE MATCHES address)
  # The emulator then runs the sanitizer's code too, which takes minutes unless it is optimised.
  farside_unit_option($<$<CONFIG:Sanitize>:-O1> x86 check/thread)
endif()

add_library(farside STATIC $<TARGET_OBJECTS:farside_objects>)
add_library(farside_shared SHARED $<TARGET_OBJECTS:farside_objects>)
add_library(farside::farside ALIAS farside)
add_library(farside::shared ALIAS farside_shared)
foreach(library IN ITEMS farside farside_shared)
  target_compile_features(${library} PUBLIC cxx_std_20)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PUBLIC Threads::Threads PRIVATE ${linked_libraries})
endforeach()
# The inline fast path knows the library's data, so until 1.0 each minor version has its own soname.
set_target_properties(farside_shared PROPERTIES
  OUTPUT_NAME farside
  EXPORT_NAME shared
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_link_options(farside_shared PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exported.map LINKER:-Bsymbolic-functions)

if(NOT FARSIDE_BUILD_COMMAND AND NOT FARSIDE_BUILD_TESTS)
  return()
endif()

# The command. What only it uses stays out of users' programs.

farside_units(command_units litmus spec/shipped cli EXCLUDE "^cli/[^/]*$")
add_library(farside_subcommands STATIC ${command_units})
target_precompile_headers(farside_subcommands PRIVATE ${exported})
target_link_libraries(farside_subcommands
  PUBLIC farside farside_internal nlohmann_json::nlohmann_json PkgConfig::farside_xxhash
  PRIVATE taocpp::pegtl)

add_executable(farside_command cli/main.cpp cli/command_line.cpp)
add_executable(farside::command ALIAS farside_command)
set_target_properties(farside_command PROPERTIES
  OUTPUT_NAME farside
  EXPORT_NAME command
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_link_libraries(farside_command PRIVATE farside_subcommands CLI11::CLI11)
# Parsing a command line takes no time, and optimising CLI11 takes a lot.
set_source_files_properties(cli/command_line.cpp PROPERTIES COMPILE_OPTIONS -O0)

include(${PROJECT_SOURCE_DIR}/cmake/emulate.cmake)
