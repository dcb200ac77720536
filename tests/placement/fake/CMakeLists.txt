farside_add_tests(placement_fake SOURCES ../../verbs/referee.cpp LIBRARIES farside_fake_verbs)
target_link_libraries(placement_fake_tests PRIVATE farside_fake_verbs)
