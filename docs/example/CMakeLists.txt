cmake_minimum_required(VERSION 3.20)
# The static library needs the C++ linker, also in a C program.
project(example LANGUAGES C CXX)

find_package(tflite_ops 0.1 REQUIRED)
# In LiteRT's wheel, it lies in the folder ai_edge_litert.
find_library(LITERT_LIBRARY LiteRt PATH_SUFFIXES ai_edge_litert REQUIRED)

add_executable(example example.c)
target_link_libraries(example PRIVATE tflite_ops::tflite_ops ${LITERT_LIBRARY})

add_executable(arrays arrays.c)
target_link_libraries(arrays PRIVATE tflite_ops::tflite_ops)
