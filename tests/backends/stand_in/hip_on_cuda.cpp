#include <cuda_runtime.h>

#include "machine.h"

namespace stand_in::machine {
namespace {

void check(cudaError_t status) {
    if (status != cudaSuccess) fail(cudaGetErrorString(status));
}

}  // namespace

const Facts FACTS = {"HIP stand-in on an NVIDIA GPU", 60000001, 48 << 10};

void* allocate(std::size_t bytes) {
    void* address = nullptr;
    const cudaError_t status = cudaMalloc(&address, bytes);
    if (status != cudaErrorMemoryAllocation) check(status);
    return address;
}

void release(void* address) { cudaFree(address); }

void copy(void* to, const void* from, std::size_t bytes) { check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault)); }

Built compile(const std::string& source, const std::string& /*entry*/) {
    return build(source, "-x cu -cubin -std=c++17 -w -fmad=false -I'" STAND_IN_FOLDER "/cuda'");
}

void* load(const std::string& code) {
    cudaLibrary_t library = nullptr;
    check(cudaLibraryLoadData(&library, code.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    return library;
}

void unload(void* module) { cudaLibraryUnload(static_cast<cudaLibrary_t>(module)); }

void* find(void* module, const char* entry) {
    cudaKernel_t kernel = nullptr;
    return cudaLibraryGetKernel(&kernel, static_cast<cudaLibrary_t>(module), entry) == cudaSuccess ? kernel : nullptr;
}

bool launch(void* function, void* arguments, Triple grid, Triple workgroup, unsigned wave_width) {
    if (wave_width != 32) fail("an NVIDIA GPU can stand in only for an architecture with waves of 32");
    const dim3 blocks(grid.x, grid.y, grid.z), threads(workgroup.x, workgroup.y, workgroup.z);
    return cudaLaunchKernel(function, blocks, threads, &arguments, 0, nullptr) == cudaSuccess &&
           cudaDeviceSynchronize() == cudaSuccess;
}

}  // namespace stand_in::machine
