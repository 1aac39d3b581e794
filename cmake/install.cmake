# A wheel holds the library alone. Any other install also gets the header and a CMake package.
if(SKBUILD)
  set_target_properties(tflite_ops PROPERTIES SUFFIX .so PUBLIC_HEADER "")
  install(TARGETS tflite_ops LIBRARY DESTINATION tflite_ops)
  return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tflite_ops)

install(TARGETS tflite_ops EXPORT tflite_ops-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT tflite_ops-targets NAMESPACE tflite_ops:: DESTINATION ${package_dir})
write_basic_package_version_file(tflite_ops-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/tflite_ops-config.cmake ${PROJECT_BINARY_DIR}/tflite_ops-config-version.cmake
  DESTINATION ${package_dir})
