farside_add_tests(range LABELS portable)
