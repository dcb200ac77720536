# Every ```cpp block of the manual is a whole program, which is built and run as a test. A comment on
# the line before it gives the command and the expected status: <!-- run: -n 3, exit 1 -->, or
# <!-- check: -n 2, exit 1 --> for `farside check`.

add_custom_target(docs_programs)

function(add_block name page line code preceding_line)
  set(command run)
  set(arguments -n 2)
  set(status 0)
  if(preceding_line MATCHES "^ *<!-- *([a-z]+): *([^,]*[^, ])(, *exit ([0-9]+))? *-->")
    set(command ${CMAKE_MATCH_1})
    if(CMAKE_MATCH_4)
      set(status ${CMAKE_MATCH_4})
    endif()
    separate_arguments(arguments UNIX_COMMAND "${CMAKE_MATCH_2}")
  endif()

  set(source ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  file(WRITE ${source}.new "#line ${line} \"${page}\"\n${code}\n")
  file(COPY_FILE ${source}.new ${source} ONLY_IF_DIFFERENT)
  add_executable(docs_${name} ${source})
  target_link_libraries(docs_${name} PRIVATE farside::farside)
  target_compile_options(docs_${name} PRIVATE -O0)
  add_dependencies(docs_programs docs_${name})

  add_test(NAME docs.${name}
    COMMAND sh -c "\"$@\" </dev/null; test $? -eq ${status}" sh
      $<TARGET_FILE:farside_command> ${command} ${arguments} -- $<TARGET_FILE:docs_${name}>)
  set_tests_properties(docs.${name} PROPERTIES TIMEOUT ${FARSIDE_TEST_TIMEOUT} LABELS docs)
endfunction()

# Works on offsets, because CMake's lists would split the code at every semicolon.
function(add_page page)
  cmake_path(GET page STEM stem)
  string(MAKE_C_IDENTIFIER ${stem} stem)
  string(TOLOWER ${stem} stem)
  file(READ ${page} text)
  set(offset 0)
  set(count 0)
  while(TRUE)
    string(SUBSTRING "${text}" ${offset} -1 rest)
    string(FIND "${rest}" "```cpp\n" fence)
    if(fence EQUAL -1)
      break()
    endif()
    math(EXPR offset "${offset} + ${fence} + 7")
    string(SUBSTRING "${text}" 0 ${offset} before)
    string(SUBSTRING "${text}" ${offset} -1 rest)
    string(FIND "${rest}" "```" length)
    string(SUBSTRING "${rest}" 0 ${length} code)

    string(REGEX MATCH "[^\n]*\n *```cpp\n$" preceding_line "${before}")
    string(REGEX REPLACE "[^\n]" "" newlines "${before}")
    string(LENGTH "${newlines}." line)
    math(EXPR count "${count} + 1")
    add_block(${stem}_${count} ${page} ${line} "${code}" "${preceding_line}")
  endwhile()
endfunction()

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/docs/*.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
foreach(page IN LISTS pages)
  add_page(${page})
endforeach()
