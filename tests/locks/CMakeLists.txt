farside_add_tests(locks LABELS portable)
