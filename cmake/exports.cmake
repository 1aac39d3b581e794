# The shared library exports what its header declares, and nothing of the C++ library.
if(WIN32)
  set_target_properties(tflite_ops PROPERTIES DEFINE_SYMBOL TFLITE_OPS_BUILDING_DLL)
  return()
endif()
set_target_properties(tflite_ops PROPERTIES DEFINE_SYMBOL "")
if(NOT BUILD_SHARED_LIBS)
  return()
endif()

# It is never unloaded, since resolvers keep pointers into it, and so does the process's fork handler. Apple's loader
# keeps any library that has a thread-local variable.
if(APPLE)
  target_link_options(tflite_ops PRIVATE LINKER:-exported_symbols_list,${PROJECT_SOURCE_DIR}/cc/api/exports.apple)
  return()
endif()
target_link_options(tflite_ops PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cc/api/exports.map LINKER:-z,nodelete)
# A listed layer with no reader fails the build. Sanitizers bring their symbols only with the program.
if(NOT TFLITE_OPS_SANITIZE)
  target_link_options(tflite_ops PRIVATE LINKER:--no-undefined)
endif()
