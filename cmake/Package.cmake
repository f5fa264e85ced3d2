# The files that find_package(goro) reads, and the archive that CPack makes. goro_module installs
# the libraries themselves.

install(TARGETS goro EXPORT goro-goro)
install(EXPORT goro-goro NAMESPACE goro:: DESTINATION ${GORO_PACKAGE_DIR})

include(CMakePackageConfigHelpers)
configure_package_config_file(cmake/goro-config.cmake.in goro-config.cmake
                              INSTALL_DESTINATION ${GORO_PACKAGE_DIR} NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(goro-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/goro-config.cmake
              ${PROJECT_BINARY_DIR}/goro-config-version.cmake
        DESTINATION ${GORO_PACKAGE_DIR})
install(FILES LICENSE TYPE DOC)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_VENDOR "The goro authors")
  set(CPACK_PACKAGE_FILE_NAME goro-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/\\.git(/|$)" "${PROJECT_SOURCE_DIR}/build/")
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
