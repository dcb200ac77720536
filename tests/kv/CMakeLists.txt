farside_add_tests(kv LABELS portable)
