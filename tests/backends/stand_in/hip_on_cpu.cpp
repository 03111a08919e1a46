#include <dlfcn.h>

#include <cstdlib>
#include <cstring>

#include "fibers.h"
#include "machine.h"

namespace stand_in::machine {

const Facts FACTS = {"HIP stand-in on the CPU", 60000000, 64 << 10};

void* allocate(std::size_t bytes) { return std::aligned_alloc(256, (bytes + 255) / 256 * 256); }

void release(void* address) { std::free(address); }

void copy(void* to, const void* from, std::size_t bytes) { std::memcpy(to, from, bytes); }

Built compile(const std::string& source, const std::string& entry) {
    return build_for_cpu(source, entry + "(*static_cast<const arguments_" + entry + "*>(arguments))", "-std=c++17");
}

void* load(const std::string& code) { return new Loaded(load_for_cpu(code)); }

void unload(void* module) {
    dlclose(static_cast<Loaded*>(module)->library);
    delete static_cast<Loaded*>(module);
}

void* find(void* module, const char* entry) {
    return dlsym(static_cast<Loaded*>(module)->library, entry) != nullptr ? module : nullptr;
}

bool launch(void* function, void* arguments, Triple grid, Triple workgroup, unsigned wave_width) {
    run(static_cast<Loaded*>(function)->entry, arguments, grid, workgroup, wave_width);
    return true;
}

}  // namespace stand_in::machine
