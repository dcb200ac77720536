farside_add_tests(report)
