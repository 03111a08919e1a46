cmake_minimum_required(VERSION 3.20)
project(wave-launch-cost CXX)

find_package(wave CONFIG REQUIRED)
find_package(CUDAToolkit REQUIRED)

add_executable(launch-cost launch_cost.cpp)
target_compile_definitions(launch-cost PRIVATE PEER_PTX="${CMAKE_CURRENT_SOURCE_DIR}/vector_add.ptx")
target_link_libraries(launch-cost PRIVATE wave::wave-sdk CUDA::cuda_driver)
wave_add_kernels(launch-cost ../../examples/kernels/vector_add.cpp)
