farside_add_tests(faults)
