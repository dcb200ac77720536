farside_add_tests(spec_api)
