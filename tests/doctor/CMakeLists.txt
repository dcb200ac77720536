set(doctor ${PROJECT_SOURCE_DIR}/src/cli/doctor)
farside_add_tests(doctor
  SOURCES ${doctor}/diagnosis.cpp ${doctor}/exercise.cpp ${doctor}/machine.cpp
          ${doctor}/node_report.cpp ${doctor}/pairs.cpp ${doctor}/rdma.cpp
  LIBRARIES nlohmann_json::nlohmann_json $<$<BOOL:${FARSIDE_HAVE_VERBS}>:farside_fake_verbs>
  DEPENDS farside_command)
if(FARSIDE_HAVE_VERBS)
  target_link_libraries(doctor_tests PRIVATE farside_fake_verbs)
endif()
