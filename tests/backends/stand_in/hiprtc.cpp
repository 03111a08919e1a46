// Stands in for libhiprtc and libamd_comgr. If WAVE_STAND_IN_HIPRTC names the real hiprtc, that must accept each
// source too, with the driver's own options, and its code object goes to the file in WAVE_STAND_IN_CODE.
// With WAVE_STAND_IN_IDLE, every source is then refused, which saves building it for the CPU.

#include <dlfcn.h>

#include <array>
#include <fstream>

#include "machine.h"

using namespace stand_in;

namespace {

constexpr int SUCCESS = 0, COMPILATION_FAILED = 6;
constexpr std::array ARCHITECTURES = {"amdgcn-amd-amdhsa--gfx90a", "amdgcn-amd-amdhsa--gfx942",
                                      "amdgcn-amd-amdhsa--gfx1030", "amdgcn-amd-amdhsa--gfx1100",
                                      "amdgcn-amd-amdhsa--gfx1201"};

struct Program {
    std::string source;
    Built built;
};

template <class... Arguments> int call(void* library, const char* name, Arguments... arguments) {
    return reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

// Empty, or what the real hiprtc has against a source.
std::string real_complaint(const std::string& source, int count, const char* const* options) {
    const std::string path = setting("WAVE_STAND_IN_HIPRTC", "");
    if (path.empty()) return "";
    void *real = dlopen(path.c_str(), RTLD_NOW), *program = nullptr;
    if (real == nullptr) fail(dlerror());
    call(real, "hiprtcCreateProgram", &program, source.c_str(), "kernel.hip", 0, nullptr, nullptr);
    std::string log;
    std::size_t size = 0;
    if (call(real, "hiprtcCompileProgram", program, count, options) == SUCCESS) {
        call(real, "hiprtcGetCodeSize", program, &size);
        std::string code(size, 0);
        call(real, "hiprtcGetCode", program, code.data());
        std::ofstream(setting("WAVE_STAND_IN_CODE", "/dev/null")) << code;
    } else {
        call(real, "hiprtcGetProgramLogSize", program, &size);
        log.resize(size);
        call(real, "hiprtcGetProgramLog", program, log.data());
        log.insert(0, "the real hiprtc refuses it:\n");
    }
    call(real, "hiprtcDestroyProgram", &program);
    return log;
}

int size_of(const std::string& bytes, std::size_t* size) {
    *size = bytes.size();
    return SUCCESS;
}

int contents(const std::string& bytes, char* to) {
    bytes.copy(to, bytes.size());
    return SUCCESS;
}

}  // namespace

extern "C" {

int amd_comgr_get_isa_count(std::size_t* count) {
    *count = ARCHITECTURES.size();
    return SUCCESS;
}
int amd_comgr_get_isa_name(std::size_t index, const char** name) {
    *name = ARCHITECTURES.at(index);
    return SUCCESS;
}

const char* hiprtcGetErrorString(int /*status*/) { return "HIPRTC_ERROR_COMPILATION"; }

int hiprtcCreateProgram(Program** program, const char* source, const char* /*name*/, int /*headers*/,
                        const char** /*sources*/, const char** /*names*/) {
    *program = new Program{source, {}};
    return SUCCESS;
}
int hiprtcDestroyProgram(Program** program) {
    delete *program;
    return SUCCESS;
}

int hiprtcCompileProgram(Program* program, int count, const char* const* options) {
    const std::string& source = program->source;
    Built& built = program->built;
    built.log = real_complaint(source, count, options);
    if (built.log.empty() && !setting("WAVE_STAND_IN_IDLE", "").empty()) built.log = "the stand-in is idle";
    if (!built.log.empty()) return COMPILATION_FAILED;
    const std::size_t entry = source.find(" wave_", source.find("__global__")) + 1;
    built = machine::compile(source, source.substr(entry, source.find('(', entry) - entry));
    const std::size_t size = built.code.size();
    built.code.insert(0, reinterpret_cast<const char*>(&size), sizeof size);
    return size != 0 ? SUCCESS : COMPILATION_FAILED;
}

int hiprtcGetProgramLogSize(Program* program, std::size_t* size) { return size_of(program->built.log, size); }
int hiprtcGetProgramLog(Program* program, char* log) { return contents(program->built.log, log); }
int hiprtcGetCodeSize(Program* program, std::size_t* size) { return size_of(program->built.code, size); }
int hiprtcGetCode(Program* program, char* code) { return contents(program->built.code, code); }
}
