farside_add_tests(heap LABELS portable)
