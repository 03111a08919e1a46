// Stands in for libamdhip64, with two devices of the architecture in WAVE_STAND_IN_ARCH. All work is done at once.
// Using a stream, an event or a function while another device is current is an error.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "machine.h"

using namespace stand_in;

namespace {

enum Status : std::int32_t {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    INVALID_DEVICE = 101,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    LAUNCH_FAILURE = 719,
    CAPTURE_UNSUPPORTED = 900,
};

constexpr int DEVICES = 2;
constexpr std::size_t MEMORY_BYTES = std::size_t(8) << 30;

constexpr int CAPTURE_MODE_RELAXED = 2, DEVICE_ORDINAL = 9;

thread_local int current_device = 0, capture_mode = 0;

struct Allocation {
    std::size_t bytes;
    int device;
};

std::mutex allocating;
auto& allocations = *new std::map<const char*, Allocation>;

// The start of hipDeviceProp_tR0600, and its one later field that the driver reads.
struct Properties {
    char name[256], uuid[16], luid[8];
    unsigned luid_mask;
    std::size_t memory_bytes, shared_bytes;
    int registers, warp_size;
    std::size_t pitch;
    int workgroup_threads, workgroup[3], grid[3], clock_rate;
    std::size_t constant_bytes;
    int major, minor;
    std::size_t texture_alignment, texture_pitch_alignment;
    int overlap, compute_units, more[192];
    char architecture[256], rest[56];
};

struct Stream {
    int device;
};

struct Event {
    int device;
    std::chrono::steady_clock::time_point time;
};

struct Module {
    int device;
    std::string code;
    void *loaded, *function;
};

// The tests set and read these.
Status next_wait = SUCCESS;
const Stream *capturing = nullptr, *last_launched_on = nullptr;

Status waited(Status status) { return status != SUCCESS ? status : std::exchange(next_wait, SUCCESS); }

template <class Object> Status here(const Object* object) {
    return object == nullptr || object->device == current_device ? SUCCESS : INVALID_HANDLE;
}

std::string architecture() { return setting("WAVE_STAND_IN_ARCH", "gfx942"); }

unsigned wave_width() { return architecture().rfind("gfx9", 0) == 0 ? 64 : 32; }

Status copy(void* to, const void* from, std::size_t bytes, const Stream* stream) {
    machine::copy(to, from, bytes);
    return here(stream);
}

template <class T> Status fill(void* to, T value, std::size_t count, const Stream* stream) {
    const std::vector<T> chunk(std::min<std::size_t>(count, 1 << 20), value);
    for (std::size_t done = 0; done < count; done += chunk.size()) {
        machine::copy(static_cast<T*>(to) + done, chunk.data(), sizeof(T) * std::min(chunk.size(), count - done));
    }
    return here(stream);
}

template <class T> Status give(T* place, T value) {
    *place = value;
    return SUCCESS;
}

}  // namespace

extern "C" {

Status hipRuntimeGetVersion(int* version) { return give(version, machine::FACTS.version); }
Status hipGetLastError() { return SUCCESS; }
const char* hipGetErrorName(Status status) {
    thread_local std::string name;
    name = "hipError" + std::to_string(status);
    return name.c_str();
}

Status hipGetDeviceCount(int* count) { return give(count, DEVICES); }
Status hipGetDevice(int* device) { return give(device, current_device); }
Status hipSetDevice(int device) { return device < DEVICES ? give(&current_device, device) : INVALID_DEVICE; }
Status hipDeviceSynchronize() { return waited(SUCCESS); }
Status hipGetDevicePropertiesR0600(Properties* properties, int /*device*/) {
    *properties = {};
    std::string(machine::FACTS.name).copy(properties->name, 255);
    architecture().copy(properties->architecture, 255);
    properties->memory_bytes = MEMORY_BYTES;
    properties->shared_bytes = machine::FACTS.shared_bytes;
    properties->warp_size = int(wave_width());
    properties->workgroup_threads = 1024;
    std::fill_n(properties->workgroup, 3, 1024);
    std::fill_n(properties->grid, 3, 65535);
    properties->grid[0] = INT32_MAX;
    properties->compute_units = 1;
    return SUCCESS;
}

Status hipMalloc(void** address, std::size_t bytes) {
    if (capturing != nullptr && capture_mode != CAPTURE_MODE_RELAXED) return CAPTURE_UNSUPPORTED;
    *address = machine::allocate(bytes);
    if (*address == nullptr) return OUT_OF_MEMORY;
    const std::lock_guard lock(allocating);
    allocations[static_cast<char*>(*address)] = {bytes, current_device};
    return SUCCESS;
}
Status hipFree(void* address) {
    const std::lock_guard lock(allocating);
    allocations.erase(static_cast<char*>(address));
    machine::release(address);
    return SUCCESS;
}
Status hipPointerGetAttribute(int* value, int attribute, const char* address) {
    const std::lock_guard lock(allocating);
    const auto next = allocations.upper_bound(address);
    if (attribute != DEVICE_ORDINAL || next == allocations.begin()) return INVALID_VALUE;
    const auto& [start, allocation] = *std::prev(next);
    return address < start + allocation.bytes ? give(value, allocation.device) : INVALID_VALUE;
}
Status hipMallocAsync(void** address, std::size_t bytes, Stream* /*on*/) { return hipMalloc(address, bytes); }
Status hipFreeAsync(void* address, Stream* /*on*/) { return hipFree(address); }
Status hipMemGetInfo(std::size_t* free, std::size_t* total) { return give(free, *total = MEMORY_BYTES); }
Status hipMemcpyHtoD(void* to, const void* from, std::size_t bytes) { return copy(to, from, bytes, nullptr); }
Status hipMemcpyDtoH(void* to, void* from, std::size_t bytes) { return waited(copy(to, from, bytes, nullptr)); }
Status hipMemcpyDtoHAsync(void* to, void* from, std::size_t bytes, Stream* on) { return copy(to, from, bytes, on); }
Status hipMemcpyDtoDAsync(void* to, void* from, std::size_t bytes, Stream* on) { return copy(to, from, bytes, on); }
Status hipMemsetD8Async(void* to, std::uint8_t byte, std::size_t count, Stream* on) {
    return fill(to, byte, count, on);
}
Status hipMemsetD16Async(void* to, std::uint16_t half, std::size_t count, Stream* on) {
    return fill(to, half, count, on);
}
Status hipMemsetD32Async(void* to, int word, std::size_t count, Stream* on) { return fill(to, word, count, on); }

// The image is the size of the code, and then the code.
Status hipModuleLoadData(Module** module, const char* image) {
    std::size_t size = 0;
    std::memcpy(&size, image, sizeof size);
    *module = new Module{current_device, {image + sizeof size, size}, nullptr, nullptr};
    (*module)->loaded = machine::load((*module)->code);
    return SUCCESS;
}
Status hipModuleUnload(Module* module) {
    machine::unload(module->loaded);
    delete module;
    return SUCCESS;
}
Status hipModuleGetFunction(Module** function, Module* module, const char* name) {
    module->function = machine::find(module->loaded, name);
    return module->function != nullptr ? give(function, module) : NOT_FOUND;
}
Status hipModuleLaunchKernel(Module* function, unsigned gx, unsigned gy, unsigned gz, unsigned wx, unsigned wy,
                             unsigned wz, unsigned shared_bytes, Stream* stream, void** parameters, void** extra) {
    if (here(function) != SUCCESS || here(stream) != SUCCESS) return INVALID_HANDLE;
    if (shared_bytes != 0 || extra != nullptr || wx * wy * wz > 1024) return INVALID_VALUE;
    last_launched_on = stream;
    const bool ran = machine::launch(function->function, parameters[0], {gx, gy, gz}, {wx, wy, wz}, wave_width());
    return ran ? SUCCESS : LAUNCH_FAILURE;
}

Status hipStreamCreateWithFlags(Stream** stream, unsigned /*flags*/) {
    return give(stream, new Stream{current_device});
}
Status hipStreamSynchronize(Stream* stream) { return waited(here(stream)); }
Status hipStreamQuery(Stream* stream) { return here(stream); }
Status hipStreamIsCapturing(Stream* stream, int* status) {
    return give(status, int(stream != nullptr && stream == capturing));
}
Status hipThreadExchangeStreamCaptureMode(int* mode) { return give(mode, std::exchange(capture_mode, *mode)); }
Status hipStreamWaitEvent(Stream* stream, Event* /*event*/, unsigned /*flags*/) { return here(stream); }

Status hipEventCreateWithFlags(Event** event, unsigned /*flags*/) { return give(event, new Event{current_device, {}}); }
Status hipEventDestroy(Event* event) {
    delete event;
    return SUCCESS;
}
Status hipEventRecord(Event* event, Stream* stream) {
    event->time = std::chrono::steady_clock::now();
    return here(event) == SUCCESS ? here(stream) : INVALID_HANDLE;
}
Status hipEventQuery(Event* event) { return here(event); }
Status hipEventSynchronize(Event* event) { return here(event); }
Status hipEventElapsedTime(float* milliseconds, Event* start, Event* end) {
    return give(milliseconds, std::chrono::duration<float, std::milli>(end->time - start->time).count());
}

// For the tests.
void lose(Status status) { next_wait = status; }
void capture(const Stream* stream) { capturing = stream; }
const Stream* stream_of_last_launch() { return last_launched_on; }
}
