# A project of a user's, which scripts/test-outside builds on its own.
cmake_minimum_required(VERSION 3.25)
project(outside LANGUAGES CXX)

if(FARSIDE_URL)
  include(FetchContent)
  FetchContent_Declare(farside GIT_REPOSITORY ${FARSIDE_URL} GIT_TAG ${FARSIDE_COMMIT})
  FetchContent_MakeAvailable(farside)
else()
  find_package(farside 0.1 REQUIRED)
endif()

add_executable(outside main.cpp)
target_link_libraries(outside PRIVATE farside::farside)

# The library can be part of a shared library too.
add_library(outside_shared SHARED main.cpp)
target_link_libraries(outside_shared PRIVATE farside::farside)

enable_testing()
add_test(NAME outside COMMAND farside::command run -n 3 $<TARGET_FILE:outside>)
add_test(NAME outside_checked COMMAND farside::command check -n 3 $<TARGET_FILE:outside>)
