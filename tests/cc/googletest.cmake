# GoogleTest is built from its sources where they are installed, as by Debian's `googletest`, since a cross build
# or a sanitizer needs a copy of its own. Otherwise an installed library serves.
find_path(GOOGLETEST_SOURCES googlemock/src/gmock-all.cc PATHS /usr/src/googletest NO_CMAKE_FIND_ROOT_PATH
  DOC "The folder that holds GoogleTest's sources")
if(NOT GOOGLETEST_SOURCES)
  find_package(GTest CONFIG REQUIRED)
  return()
endif()

set(gtest ${GOOGLETEST_SOURCES}/googletest)
set(gmock ${GOOGLETEST_SOURCES}/googlemock)
add_library(gmock_main STATIC ${gtest}/src/gtest-all.cc ${gmock}/src/gmock-all.cc ${gmock}/src/gmock_main.cc)
add_library(GTest::gmock_main ALIAS gmock_main)
target_include_directories(gmock_main SYSTEM PUBLIC ${gtest}/include ${gmock}/include PRIVATE ${gtest} ${gmock})
# Its warnings are not ours to mend, and it takes longer to optimize than to run.
target_compile_options(gmock_main PRIVATE -w -O0)
target_link_libraries(gmock_main PUBLIC Threads::Threads)
