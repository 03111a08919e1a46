// What runs the HIP stand-in's kernels: hip_on_cpu.cpp or hip_on_cuda.cpp. Each call has finished when it returns.
#pragma once

#include <cstddef>
#include <string>

#include "toolchain.h"

namespace stand_in::machine {

struct Facts {
    const char* name;
    int version;  // Keeps the two machines' code apart in WAVE's cache.
    std::size_t shared_bytes;
};

extern const Facts FACTS;

void* allocate(std::size_t bytes);
void release(void* address);
void copy(void* to, const void* from, std::size_t bytes);

Built compile(const std::string& source, const std::string& entry);
void* load(const std::string& code);
void unload(void* module);
void* find(void* module, const char* entry);
bool launch(void* function, void* arguments, Triple grid, Triple workgroup, unsigned wave_width);

}  // namespace stand_in::machine
