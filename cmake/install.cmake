# The library, its headers and a CMake package. A wheel has all of them in the Python package's folder.
if(TFLITE_OPS_PYTHON)
  set(CMAKE_INSTALL_BINDIR tflite_ops)
  set(CMAKE_INSTALL_LIBDIR tflite_ops)
  set(CMAKE_INSTALL_INCLUDEDIR tflite_ops/include)
  set(package_dir tflite_ops/cmake)
else()
  include(GNUInstallDirs)
  set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tflite_ops)
endif()

install(TARGETS tflite_ops EXPORT tflite_ops-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT tflite_ops-targets NAMESPACE tflite_ops:: DESTINATION ${package_dir})
include(CMakePackageConfigHelpers)
write_basic_package_version_file(tflite_ops-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/tflite_ops-config.cmake ${PROJECT_BINARY_DIR}/tflite_ops-config-version.cmake
  DESTINATION ${package_dir})
