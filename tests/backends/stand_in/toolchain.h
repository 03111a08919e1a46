// Compiling and loading kernels. The build defines STAND_IN_FOLDER, and STAND_IN_COMPILER with its options.
#pragma once

#include <string>

#include "cpu/thread.h"

namespace stand_in {

[[noreturn]] void fail(const std::string& why);

// An environment variable, or else `otherwise`.
std::string setting(const char* name, const char* otherwise);

struct Built {
    std::string code;  // Empty if the compiler failed.
    std::string log;
};

Built build(const std::string& source, const std::string& options);

// Adds an `Entry` named `run`, which makes this call, and builds a shared library under UBSan.
Built build_for_cpu(const std::string& source, const std::string& call, const std::string& options);

struct Loaded {
    void* library;
    Entry entry;
};

Loaded load_for_cpu(const std::string& code);

}  // namespace stand_in
