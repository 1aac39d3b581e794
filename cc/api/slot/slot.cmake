# The library through which Python's CompiledModel finds our accelerator. Only a wheel has it: in an app it would hide
# the real GPU accelerator.
add_library(tflite_ops_slot SHARED ${CMAKE_CURRENT_LIST_DIR}/slot.cc)
# With a soname it would answer every other search for that name in the process.
set_target_properties(tflite_ops_slot PROPERTIES
  PREFIX lib OUTPUT_NAME LiteRtGpuAccelerator NO_SONAME ON DEFINE_SYMBOL TFLITE_OPS_BUILDING_DLL)
install(TARGETS tflite_ops_slot LIBRARY DESTINATION tflite_ops RUNTIME DESTINATION tflite_ops)
