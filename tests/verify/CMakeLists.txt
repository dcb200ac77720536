farside_add_tests(verify)
