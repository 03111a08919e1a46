#include "toolchain.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace stand_in {
namespace {

struct Scratch {
    std::string path = std::filesystem::temp_directory_path() / "wave-stand-in-XXXXXX";

    Scratch() {
        if (mkdtemp(path.data()) == nullptr) fail("cannot make " + path);
    }
    ~Scratch() {
        std::error_code ignored;
        std::filesystem::remove_all(path, ignored);
    }

    void write(const char* name, const std::string& bytes) const { std::ofstream(path + "/" + name) << bytes; }

    std::string read(const char* name) const {
        std::ostringstream bytes;
        bytes << std::ifstream(path + "/" + name).rdbuf();
        return bytes.str();
    }
};

}  // namespace

void fail(const std::string& why) {
    std::fprintf(stderr, "stand-in: %s\n", why.c_str());
    std::abort();
}

std::string setting(const char* name, const char* otherwise) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : otherwise;
}

Built build(const std::string& source, const std::string& options) {
    const Scratch folder;
    folder.write("kernel.cpp", source);
    const auto command = "cd '" + folder.path + "' && " STAND_IN_COMPILER " " + options + " kernel.cpp -o code 2>log";
    const bool succeeded = std::system(command.c_str()) == 0;
    return {succeeded ? folder.read("code") : "", folder.read("log")};
}

Built build_for_cpu(const std::string& source, const std::string& call, const std::string& options) {
    const auto entry =
        "extern \"C\" __attribute__((visibility(\"default\"))) void run(const stand_in::Thread* running, const void* "
        "arguments) { stand_in::self = running; " +
        call + "; }\n";
    return build(source + entry, options + " -I'" STAND_IN_FOLDER
                                           "/cpu' -shared -fPIC -fvisibility=hidden "
                                           "-fbracket-depth=2048 -fsanitize=undefined -fno-sanitize-recover=all");
}

Loaded load_for_cpu(const std::string& code) {
    const Scratch folder;
    folder.write("kernel.so", code);
    void* library = dlopen((folder.path + "/kernel.so").c_str(), RTLD_NOW);
    if (library == nullptr) fail(dlerror());
    return {library, reinterpret_cast<Entry>(dlsym(library, "run"))};
}

}  // namespace stand_in
