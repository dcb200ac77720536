# Each example checks its own result. Here it must also succeed under `farside run` on each number of
# nodes, and print a line that matches.
function(test_example name pattern)
  foreach(nodes IN LISTS ARGN)
    add_test(NAME examples.${name}_on_${nodes}
      COMMAND sh -c [[pattern=$1; shift; output=$("$@") && echo "$output" | grep -e "^$pattern"]]
        sh "${pattern}" $<TARGET_FILE:farside_command> run -n ${nodes} --
        $<TARGET_FILE:example_${name}>)
    set_tests_properties(examples.${name}_on_${nodes} PROPERTIES
      TIMEOUT ${FARSIDE_TEST_TIMEOUT} LABELS quick)
  endforeach()
endfunction()

test_example(counter "$" 1 4 9)
test_example(handoff_repaired "$" 3)
test_example(stencil "200 steps .* every cell equals the serial run" 1 4 7 35)
test_example(replicated_log "1000 entries .* applied the same log" 1 2 5)
test_example(bank "[0-9]* transfers .* the total is still 100000" 1 3)
test_example(pipeline "$" 2 4 5)
test_example(sorted_list "[0-9]* keys are left .* no cell is lost" 1 4)
test_example(server "4 workers priced 2000 orders .* with 2000 gets" 1 4)
test_example(restarted_cache "the application was killed 10 times .* and 0 failed" 3)

# An example that `farside check` verifies on this many nodes, with any further arguments.
function(check_example name nodes)
  add_test(NAME examples.${name}_verified_on_${nodes}
    COMMAND farside_command check -n ${nodes} -- $<TARGET_FILE:example_${name}> ${ARGN})
  set_tests_properties(examples.${name}_verified_on_${nodes} PROPERTIES
    TIMEOUT ${FARSIDE_TEST_TIMEOUT} LABELS slow FAIL_REGULAR_EXPRESSION "[Ww]arning")
endfunction()

check_example(counter 4)
check_example(bank 2 3 2 2)
check_example(sorted_list 2 small)
check_example(replicated_log 2 small)
check_example(word_count 2 small)
check_example(stencil 2 small)
check_example(server 2 small)
