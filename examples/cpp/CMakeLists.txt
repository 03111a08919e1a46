cmake_minimum_required(VERSION 3.20)
project(wave-examples CXX)

find_package(wave 0.2 CONFIG REQUIRED)

add_executable(basics basics.cpp)
target_link_libraries(basics PRIVATE wave::wave-sdk)
wave_add_kernels(basics ../kernels/vector_add.cpp ../kernels/reduction.cpp ../kernels/histogram.cpp ../kernels/matmul.cpp)

add_executable(portable portable.cpp)
target_link_libraries(portable PRIVATE wave::wave-sdk-shared)
