farside_add_tests(failure LABELS portable)
