# Compiler settings. A project that embeds Farside keeps its own build type and flags.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

add_compile_options(
  -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wno-sign-conversion
  -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # False alarms inside std::string: GCC bug 105329.
endif()
# GCC takes a source file that a unit includes for a header.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
if(FARSIDE_WERROR)
  add_compile_options(-Werror)
endif()
if(FARSIDE_SANITIZE)
  add_compile_options(
    -fsanitize=${FARSIDE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${FARSIDE_SANITIZE})
endif()

# farside_units(VARIABLE FOLDER... [EXCLUDE regex])
#
# Sets VARIABLE to one generated source for each folder at or under a FOLDER, which includes that
# folder's .cpp files. Headers and templates are then compiled once a folder, which is three times as
# fast. So the files of a folder cannot reuse each other's private names.
function(farside_units variable)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" EXCLUDE "")
  list(TRANSFORM arg_UNPARSED_ARGUMENTS APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} ${patterns})
  if(arg_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${arg_EXCLUDE})
  endif()
  set(folders)
  foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    list(APPEND folders ${folder})
    string(APPEND text_of_${folder} "#include \"${CMAKE_CURRENT_SOURCE_DIR}/${source}\"\n")
  endforeach()
  list(REMOVE_DUPLICATES folders)
  set(units)
  foreach(folder IN LISTS folders)
    file(CONFIGURE OUTPUT units/${folder}.cpp CONTENT "${text_of_${folder}}")
    list(APPEND units ${CMAKE_CURRENT_BINARY_DIR}/units/${folder}.cpp)
  endforeach()
  set(${variable} ${units} PARENT_SCOPE)
endfunction()

# farside_unit_options("OPTION;..." FOLDER...) adds compiler options to the units of these folders.
function(farside_unit_options options)
  foreach(folder IN LISTS ARGN)
    set_property(SOURCE ${CMAKE_CURRENT_BINARY_DIR}/units/${folder}.cpp
      APPEND PROPERTY COMPILE_OPTIONS ${options})
  endforeach()
endfunction()
