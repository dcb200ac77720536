farside_add_tests(objects LABELS portable)
