farside_add_tests(cells LABELS portable)
