farside_add_tests(core LABELS portable)
