include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/farside)

install(TARGETS farside farside_shared EXPORT farside
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(TARGET farside_command)
  install(TARGETS farside_command EXPORT farside)
endif()
install(DIRECTORY include/farside TYPE INCLUDE)
install(FILES LICENSE TYPE DOC RENAME copyright)

# find_package(farside)
install(EXPORT farside NAMESPACE farside:: FILE farside-targets.cmake DESTINATION ${config_folder})
configure_file(cmake/farside-config.cmake.in farside-config.cmake @ONLY)
write_basic_package_version_file(farside-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/farside-config.cmake
  ${PROJECT_BINARY_DIR}/farside-config-version.cmake
  DESTINATION ${config_folder})

# pkg-config farside, and farside-shared. Paths are relative to the file, so the installed tree can move.
file(RELATIVE_PATH pc_includedir
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(pc_requires fmt libsodium libxxhash)
set(deb_depends libdw-dev libfmt-dev libsodium-dev libxxhash-dev libzydis-dev pkg-config)
if(FARSIDE_HAVE_VERBS)
  list(APPEND pc_requires libibverbs)
  list(APPEND deb_depends libibverbs-dev)
endif()
list(JOIN pc_requires ", " pc_requires)
function(farside_install_pkg_config name requires libraries)
  configure_file(cmake/farside.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
farside_install_pkg_config(farside "${pc_requires}" "-l:libfarside.a -lZydis -ldw -ldl")
farside_install_pkg_config(farside-shared "" -lfarside)

# The .deb. Users of the static library link its dependencies, so they need their -dev packages.
if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The Farside project")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "graphviz, libhwloc15, libpmix2")  # Used if they are there.
  list(JOIN deb_depends ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
  include(CPack)
endif()
