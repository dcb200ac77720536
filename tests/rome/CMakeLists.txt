farside_add_tests(rome LABELS portable)
