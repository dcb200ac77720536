# Every ```c++ block of the manual quotes the file that the line before it names, as in
# <!-- from: src/objects/sync/atomic.cpp -->. Each of its paragraphs must be there, word for word.

cmake_minimum_required(VERSION 3.25)

# Without the characters that CMake's lists give a meaning.
function(read_plain path result)
  file(READ ${path} text)
  string(REPLACE ";" "<semicolon>" text "${text}")
  string(REPLACE "[" "<open>" text "${text}")
  string(REPLACE "]" "<close>" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

file(GLOB pages ${ROOT}/README.md ${ROOT}/docs/*.md)
foreach(page IN LISTS pages)
  read_plain(${page} text)
  string(REGEX MATCHALL "[^\n]*\n *```c\\+\\+\n[^`]*" blocks "${text}")
  foreach(block IN LISTS blocks)
    if(NOT block MATCHES "^ *<!-- from: ([^ ]+) -->\n[^\n]*\n(.*)\n *$")
      message(FATAL_ERROR "${page}: put <!-- from: FILE --> before this block:\n${block}")
    endif()
    set(path ${CMAKE_MATCH_1})
    string(REPLACE "\n\n" ";" paragraphs "${CMAKE_MATCH_2}")
    read_plain(${ROOT}/${path} source)
    foreach(paragraph IN LISTS paragraphs)
      string(FIND "${source}" "${paragraph}" at)
      if(at EQUAL -1)
        message(FATAL_ERROR "${page} quotes what is not in ${path}:\n${paragraph}")
      endif()
    endforeach()
  endforeach()
endforeach()
