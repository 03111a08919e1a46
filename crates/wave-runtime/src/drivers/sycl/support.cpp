// SYCL has only a C++ interface. The driver compiles this C interface to it once, and calls it through support.rs.
// A function that can fail returns null, or a message that lasts until the thread's next call.

#include <sycl/sycl.hpp>

#include <algorithm>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace wave {
struct Triple {
    std::uint32_t x, y, z;
};
}  // namespace wave

struct Device {
    sycl::device device;
    std::once_flag opened;
    std::optional<sycl::queue> lazy_queue;

    sycl::queue& queue() {
        std::call_once(opened, [this] {
            const auto rethrow = [](const sycl::exception_list& errors) {
                for (const auto& error : errors) std::rethrow_exception(error);
            };
            lazy_queue.emplace(sycl::context(device), device, rethrow, sycl::property::queue::in_order());
        });
        return *lazy_queue;
    }
};

struct Facts {
    Device* device;
    std::uint64_t memory_bytes, largest_array, shared_bytes;
    std::uint32_t compute_units, workgroup_threads;
    std::uint32_t sub_group_sizes;  // Each is a power of two, and so a bit.
    bool is_gpu, has_f64, has_atomics_64, keeps_subnormals;
    char name[256];
};

namespace {

template <class Work> const char* guarded(Work work) noexcept {
    thread_local std::string message;
    try {
        work();
        return nullptr;
    } catch (const std::exception& error) {
        message = error.what();
    } catch (...) {
        message = "an unknown exception";
    }
    return message.c_str();
}

// One GPU may be listed by both Level Zero and OpenCL. The first backend that has any is used.
std::vector<sycl::device> choose_devices(bool allow_cpu) {
    const std::pair<sycl::backend, bool> choices[] = {
        {sycl::backend::ext_oneapi_level_zero, true}, {sycl::backend::opencl, true}, {sycl::backend::opencl, false}};
    std::vector<sycl::device> chosen;
    for (const auto& [backend, wants_gpu] : choices) {
        for (const auto& device : sycl::device::get_devices()) {
            const bool is_intel_gpu = device.is_gpu() && device.get_info<sycl::info::device::vendor_id>() == 0x8086;
            if (device.get_backend() == backend && (wants_gpu ? is_intel_gpu : allow_cpu && device.is_cpu()) &&
                device.has(sycl::aspect::usm_device_allocations))
                chosen.push_back(device);
        }
        if (!chosen.empty()) break;
    }
    return chosen;
}

Facts describe(const sycl::device& device) {
    namespace info = sycl::info::device;
    Facts facts{};
    facts.memory_bytes = device.get_info<info::global_mem_size>();
    facts.largest_array = device.get_info<info::max_mem_alloc_size>();
    facts.shared_bytes = device.get_info<info::local_mem_size>();
    facts.compute_units = device.get_info<info::max_compute_units>();
    // A GPU counts its vector engines, of which a workgroup shares all those of one core.
    if (device.has(sycl::aspect::ext_intel_gpu_eu_count_per_subslice)) {
        const auto engines = device.get_info<sycl::ext::intel::info::device::gpu_eu_count_per_subslice>();
        facts.compute_units = std::max(facts.compute_units / std::max(engines, 1U), 1U);
    }
    // A workgroup is launched as a row, along the last axis.
    facts.workgroup_threads =
        std::min(device.get_info<info::max_work_group_size>(), device.get_info<info::max_work_item_sizes<3>>()[2]);
    for (const auto size : device.get_info<info::sub_group_sizes>()) facts.sub_group_sizes |= size;
    facts.is_gpu = device.is_gpu();
    facts.has_f64 = device.has(sycl::aspect::fp64);
    facts.has_atomics_64 = device.has(sycl::aspect::atomic64);
    const auto floats = device.get_info<info::single_fp_config>();
    facts.keeps_subnormals = std::count(floats.begin(), floats.end(), sycl::info::fp_config::denorm) > 0;
    device.get_info<info::name>().copy(facts.name, sizeof facts.name - 1);
    facts.device = new Device{device, {}, {}};  // Never freed: SYCL may shut down first.
    return facts;
}

}  // namespace

struct Arguments;
using Entry = void (*)(sycl::queue&, const Arguments&, wave::Triple grid, wave::Triple workgroup);

extern "C" {

const char* waveListDevices(bool allow_cpu, Facts* facts, std::size_t capacity, std::size_t* count) {
    return guarded([&] {
        const auto devices = choose_devices(allow_cpu);
        for (*count = 0; *count < std::min(capacity, devices.size()); ++*count)
            facts[*count] = describe(devices[*count]);
    });
}

const char* waveAllocate(Device* device, std::size_t bytes, void** address) {
    return guarded([&] { *address = sycl::aligned_alloc_device(64, bytes, device->queue()); });
}

const char* waveFree(Device* device, void* address) {
    return guarded([&] { sycl::free(address, device->queue()); });
}

const char* waveCopy(Device* device, void* to, const void* from, std::size_t bytes, bool wait) {
    return guarded([&] {
        auto copied = device->queue().memcpy(to, from, bytes);
        if (wait) copied.wait_and_throw();
    });
}

const char* waveFill(Device* device, void* to, std::uint32_t pattern, std::size_t size, std::size_t count) {
    return guarded([&] {
        if (size == 1) device->queue().fill(to, std::uint8_t(pattern), count);
        if (size == 2) device->queue().fill(to, std::uint16_t(pattern), count);
        if (size == 4) device->queue().fill(to, pattern, count);
    });
}

const char* waveLaunch(Device* device, Entry entry, const Arguments* arguments, const wave::Triple* grid,
                       const wave::Triple* workgroup) {
    return guarded([&] { entry(device->queue(), *arguments, *grid, *workgroup); });
}

const char* waveWait(Device* device) {
    return guarded([&] { device->queue().wait_and_throw(); });
}
}
