// A Vulkan loader that stands before the real one, WAVE_STAND_IN_LOADER, and replaces some of its functions.
#pragma once

#include <dlfcn.h>
#include <vulkan/vulkan_core.h>

#include <map>
#include <string>

#include "toolchain.h"

namespace stand_in {

// By name. The file that includes this one defines it.
extern const std::map<std::string, PFN_vkVoidFunction> REPLACEMENTS;

inline void* real_function(const char* name) {
    static void* const loader = dlopen(setting("WAVE_STAND_IN_LOADER", "").c_str(), RTLD_NOW);
    if (loader == nullptr) fail(dlerror());
    return dlsym(loader, name);
}

#define REAL(name) reinterpret_cast<PFN_##name>(stand_in::real_function(#name))
#define REPLACE(name, function) {#name, reinterpret_cast<PFN_vkVoidFunction>(static_cast<PFN_##name>(function))}

inline PFN_vkVoidFunction device_function(VkDevice device, const char* name) {
    const auto found = REPLACEMENTS.find(name);
    return found != REPLACEMENTS.end() ? found->second : REAL(vkGetDeviceProcAddr)(device, name);
}

}  // namespace stand_in

extern "C" inline __attribute__((used)) PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance,
                                                                                 const char* name) {
    using namespace stand_in;
    if (std::string(name) == "vkGetDeviceProcAddr") return reinterpret_cast<PFN_vkVoidFunction>(device_function);
    const auto found = REPLACEMENTS.find(name);
    return found != REPLACEMENTS.end() ? found->second : REAL(vkGetInstanceProcAddr)(instance, name);
}
