# Every path in what is installed is relative, so that the installation can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/rowjit")
install(TARGETS rowjit EXPORT rowjit INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/rowjit TYPE INCLUDE)
install(EXPORT rowjit NAMESPACE rowjit:: FILE rowjit-targets.cmake DESTINATION "${package_dir}")
install(DIRECTORY configs/ DESTINATION "${CMAKE_INSTALL_DATADIR}/rowjit")
if(TARGET rowjit_cli)
  install(TARGETS rowjit_cli)
endif()

get_target_property(library_type rowjit TYPE)
configure_file(cmake/rowjit-config.cmake.in rowjit-config.cmake @ONLY)
# A program written against one release works with every later one.
write_basic_package_version_file(rowjit-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/rowjit-config.cmake"
  "${PROJECT_BINARY_DIR}/rowjit-config-version.cmake" DESTINATION "${package_dir}")

set(pkgconfig_dir "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig")
file(RELATIVE_PATH to_includes "${pkgconfig_dir}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
if(library_type STREQUAL "STATIC_LIBRARY")
  set(required_packages "fmt")
  set(system_libraries "-lstdc++ -lm -ldl -pthread")
endif()
configure_file(cmake/rowjit.pc.in rowjit.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/rowjit.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
