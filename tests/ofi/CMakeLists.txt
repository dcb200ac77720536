if(NOT FARSIDE_HAVE_OFI)
  return()
endif()

farside_add_tests(ofi)
target_include_directories(ofi_test_objects SYSTEM PRIVATE ${farside_fabric_INCLUDE_DIRS})
