farside_add_tests(check_kv)
