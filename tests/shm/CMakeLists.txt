farside_add_tests(shm)
