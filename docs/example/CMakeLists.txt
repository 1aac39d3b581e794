cmake_minimum_required(VERSION 3.20)
# The static library needs the C++ linker, also in a C program.
project(example LANGUAGES C CXX)

find_package(tflite_ops 0.1 REQUIRED)

add_executable(example example.c)
target_link_libraries(example PRIVATE tflite_ops::tflite_ops)
