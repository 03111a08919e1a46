// Stands in for a Metal GPU, under the driver's `Gpu` trait. It is as strict as Metal allows itself to be: a buffer's
// GPU address differs from the host's, a kernel can touch only the buffers that were declared for it, and no command
// runs before the host waits. A command buffer that is killed is reported once.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "fibers.h"
#include "toolchain.h"

using namespace stand_in;

namespace {

// Metal's queues hold as many command buffers.
constexpr std::size_t MOST_QUEUED = 64;

struct Memory {
    std::size_t bytes;
    void *on_host, *on_gpu;

    ~Memory() {
        munmap(on_host, bytes);
        munmap(on_gpu, bytes);
    }
};

using Buffer = std::shared_ptr<Memory>;

using Commands = std::vector<std::function<void()>>;

// The driver holds its lock over every use of these. They are never destroyed, since its thread may commit at exit.
auto& declared = *new std::vector<std::pair<Buffer, bool>>;
auto& encoded = *new Commands;
auto& queue = *new std::vector<Commands>;
bool has_failed = false;

std::atomic<bool> kills_next = false;
std::atomic<int> commits = 0, waits = 0, most_commands = 0;

void drain() {
    for (const auto& commands : std::exchange(queue, {})) {
        if (kills_next.exchange(false)) {
            has_failed = true;
            continue;
        }
        for (const auto& command : commands) command();
    }
}

void encode(std::function<void()> command) {
    if (queue.size() == MOST_QUEUED) drain();
    encoded.push_back(std::move(command));
}

// The text after the next `opening`, up to `closing`.
std::string between(const std::string& text, std::size_t& at, const std::string& opening, const char* closing) {
    const std::size_t start = text.find(opening, at) + opening.size();
    at = text.find(closing, start);
    return text.substr(start, at - start);
}

// C++ ignores the attributes of a kernel's parameters, so the call passes what each of them names.
std::string call_by_attributes(const std::string& source, const std::string& entry) {
    std::size_t at = 0;
    const std::string parameters = between(source, at, "kernel void " + entry + "(", "{");
    std::string call = entry + "(";
    for (at = 0; parameters.find("[[", at) != std::string::npos;) {
        call += (at == 0 ? "" : ", ");
        const std::string attribute = between(parameters, at, "[[", "]]");
        call += attribute == "buffer(0)" ? "*(constant arguments_" + entry + "*)ulong(arguments)"
                                         : "stand_in::" + attribute + "()";
    }
    return call + ")";
}

}  // namespace

extern "C" {

Buffer* new_buffer(std::size_t bytes, void** on_gpu, void** on_host) {
    const int file = memfd_create("buffer", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, off_t(bytes)) != 0) fail("cannot make a buffer");
    *on_host = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    *on_gpu = mmap(nullptr, bytes, PROT_NONE, MAP_SHARED, file, 0);
    close(file);
    if (*on_host == MAP_FAILED || *on_gpu == MAP_FAILED) fail("cannot map a buffer");
    return new Buffer(new Memory{bytes, *on_host, *on_gpu});
}

void release_buffer(Buffer* buffer) { delete buffer; }

Entry compile(const char* text, const char* entry, unsigned* most_threads, char* log, std::size_t log_bytes) {
    std::string source = text;
    std::size_t at = 0;
    *most_threads = std::stoul(between(source, at, "[[max_total_threads_per_threadgroup(", ")"));
    // C++ has no local variable in another address space, unless it is static.
    at = source.find("    threadgroup u64 shared[");
    if (at != std::string::npos) source.insert(at, "static");
    const char* options = "-std=c++14 -pedantic-errors -Wno-unknown-attributes";
    const Built built = build_for_cpu(source, call_by_attributes(source, entry), options);
    built.log.copy(log, log_bytes);
    return built.code.empty() ? nullptr : load_for_cpu(built.code).entry;
}

void use_buffer(const Buffer* buffer, bool writes) { declared.emplace_back(*buffer, writes); }

void dispatch(Entry entry, const void* arguments, std::size_t bytes, const Triple* grid, const Triple* workgroup) {
    if (bytes > 4096) fail("setBytes takes at most 4 KiB");
    std::vector<std::uint64_t> block(bytes / 8);
    std::memcpy(block.data(), arguments, bytes);
    encode([entry, block, buffers = std::exchange(declared, {}), grid = *grid, workgroup = *workgroup] {
        for (const auto& [buffer, writes] : buffers) mprotect(buffer->on_gpu, buffer->bytes, PROT_READ);
        for (const auto& [buffer, writes] : buffers) {
            if (writes) mprotect(buffer->on_gpu, buffer->bytes, PROT_READ | PROT_WRITE);
        }
        run(entry, block.data(), grid, workgroup, 32);
        for (const auto& [buffer, writes] : buffers) mprotect(buffer->on_gpu, buffer->bytes, PROT_NONE);
    });
}

void blit(const Buffer* to, std::size_t to_offset, const Buffer* from, std::size_t from_offset, std::size_t bytes) {
    if ((to_offset | from_offset | bytes) % 4 != 0) fail("a blit must be aligned to 4 bytes");
    encode([=, to = *to, from = *from] {
        std::memcpy(static_cast<char*>(to->on_host) + to_offset, static_cast<char*>(from->on_host) + from_offset,
                    bytes);
    });
}

void fill(const Buffer* to, std::size_t offset, std::uint8_t byte, std::size_t bytes) {
    if ((offset | bytes) % 4 != 0) fail("a fill must be aligned to 4 bytes");
    encode([=, to = *to] { std::memset(static_cast<char*>(to->on_host) + offset, byte, bytes); });
}

void commit() {
    most_commands = std::max(most_commands.load(), int(encoded.size()));
    queue.push_back(std::exchange(encoded, {}));
    ++commits;
}

bool wait_until_completed() {
    ++waits;
    drain();
    return !std::exchange(has_failed, false);
}

// For the tests.
void lose(int /*how*/) { kills_next = true; }
int count_commits() { return commits; }
int count_waits() { return waits; }
int take_most_launches_in_a_batch() { return most_commands.exchange(0); }
}
