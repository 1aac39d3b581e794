# Builds with the Clang in Python's ziglang package, which needs no SDK. ZIG_TARGET, an option or an environment
# variable, is x86_64 or aarch64, then -windows, or -macos.12.0 with the oldest version to serve.
# The default is x86_64-windows.
if(NOT Python_EXECUTABLE)
  find_program(Python_EXECUTABLE NAMES python python3 REQUIRED)
endif()
list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES Python_EXECUTABLE ZIG_TARGET)

execute_process(COMMAND ${Python_EXECUTABLE} -X utf8 -c "import ziglang; print(*ziglang.__path__, end='')"
  OUTPUT_VARIABLE zig_folder ENCODING UTF-8 ERROR_QUIET)
if(NOT zig_folder)
  message(FATAL_ERROR "${Python_EXECUTABLE} lacks ziglang: install it with pip, or set Python_EXECUTABLE.")
endif()
find_program(ZIG zig PATHS ${zig_folder} REQUIRED NO_DEFAULT_PATH)

set(ZIG_TARGET $ENV{ZIG_TARGET} CACHE STRING "The processor and the system to build for")
if(NOT ZIG_TARGET)
  set(ZIG_TARGET x86_64-windows)
endif()

string(REGEX MATCH "^[^-]+" CMAKE_SYSTEM_PROCESSOR ${ZIG_TARGET})
if(ZIG_TARGET MATCHES windows)
  set(CMAKE_SYSTEM_NAME Windows)
  # This links Microsoft's UCRT, as does LiteRT, which frees arrays that we allocate.
  set(zig_triple ${ZIG_TARGET}-gnu)
else()
  set(CMAKE_SYSTEM_NAME Darwin)
  set(zig_triple ${ZIG_TARGET})
endif()
# Zig writes debugging information unless it is told not to.
set(CMAKE_C_COMPILER ${ZIG} cc -target ${zig_triple} -g0)
set(CMAKE_CXX_COMPILER ${ZIG} c++ -target ${zig_triple} -g0)
# CMake would ask for them with options that are meant for Clang itself.
set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
# CMake wants these two, though it has no use for them here.
set(CMAKE_RC_COMPILER ${ZIG})
set(CMAKE_INSTALL_NAME_TOOL ${ZIG})
