farside_add_tests(ring LABELS portable)
