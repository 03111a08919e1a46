// Makes lavapipe misbehave as real GPUs do. With WAVE_STAND_IN_KIND set to `integrated` or `discrete`, it is a GPU of
// that kind, with 32 MiB of its own and a heap of 128 MiB on the host.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <utility>

#include "vulkan_loader.h"

namespace stand_in {
namespace {

enum Loss {
    NONE,
    REPORTED_ONCE,  // The next wait fails, and later calls succeed.
    UNREPORTED,     // No more commands run, and every call succeeds.
    KERNEL_KILLED,  // The next wait is long and succeeds, and only then are submissions refused.
    REFUSING,
};

constexpr VkDeviceSize HEAP_BYTES[] = {32 << 20, 128 << 20};

std::atomic<int> loss = NONE;
// The driver's own locks cover these.
int launches = 0, most_launches = 0;
VkDeviceSize used[2];
auto& allocations = *new std::map<VkDeviceMemory, std::pair<unsigned, VkDeviceSize>>;

std::string kind() { return setting("WAVE_STAND_IN_KIND", ""); }

void dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
    most_launches = std::max(most_launches, ++launches);
    if (loss == NONE) REAL(vkCmdDispatch)(commands, x, y, z);
}

VkResult submit(VkQueue queue, uint32_t, const VkSubmitInfo* request, VkFence fence) {
    if (loss == REFUSING) return VK_ERROR_DEVICE_LOST;
    VkSubmitInfo passed = *request;
    if (loss == UNREPORTED) passed.commandBufferCount = 0;
    launches = 0;
    return REAL(vkQueueSubmit)(queue, 1, &passed, fence);
}

VkResult wait(VkDevice device, const VkSemaphoreWaitInfo* request, uint64_t nanoseconds) {
    const auto status = REAL(vkWaitSemaphores)(device, request, nanoseconds);
    if (loss == KERNEL_KILLED) {
        std::this_thread::sleep_for(std::chrono::seconds(1));
        loss = REFUSING;
    }
    int once = REPORTED_ONCE;
    return loss.compare_exchange_strong(once, NONE) ? VK_ERROR_DEVICE_LOST : status;
}

void describe(VkPhysicalDevice device, VkPhysicalDeviceProperties2* properties) {
    REAL(vkGetPhysicalDeviceProperties2)(device, properties);
    if (kind() == "integrated") properties->properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
    if (kind() == "discrete") properties->properties.deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

void describe_memory(VkPhysicalDevice device, VkPhysicalDeviceMemoryProperties* memory) {
    if (kind().empty()) return REAL(vkGetPhysicalDeviceMemoryProperties)(device, memory);
    memory->memoryHeapCount = memory->memoryTypeCount = 2;
    memory->memoryHeaps[0] = {HEAP_BYTES[0], VK_MEMORY_HEAP_DEVICE_LOCAL_BIT};
    memory->memoryHeaps[1] = {HEAP_BYTES[1], 0};
    memory->memoryTypes[0] = {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, 0};
    memory->memoryTypes[1] = {VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT, 1};
}

void describe_needs(VkDevice device, VkBuffer buffer, VkMemoryRequirements* needs) {
    REAL(vkGetBufferMemoryRequirements)(device, buffer, needs);
    if (!kind().empty()) needs->memoryTypeBits = 0b11;
}

// Lavapipe has one type of memory, which serves for both.
VkResult allocate(VkDevice device, const VkMemoryAllocateInfo* request, const VkAllocationCallbacks* callbacks,
                  VkDeviceMemory* memory) {
    VkMemoryAllocateInfo passed = *request;
    const unsigned heap = std::exchange(passed.memoryTypeIndex, 0);
    if (!kind().empty() && used[heap] + passed.allocationSize > HEAP_BYTES[heap]) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
    const auto status = REAL(vkAllocateMemory)(device, &passed, callbacks, memory);
    used[heap] += passed.allocationSize;
    allocations[*memory] = {heap, passed.allocationSize};
    return status;
}

void release(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks* callbacks) {
    const auto [heap, bytes] = allocations[memory];
    used[heap] -= bytes;
    REAL(vkFreeMemory)(device, memory, callbacks);
}

}  // namespace

const std::map<std::string, PFN_vkVoidFunction> REPLACEMENTS = {
    REPLACE(vkCmdDispatch, dispatch),
    REPLACE(vkQueueSubmit, submit),
    REPLACE(vkWaitSemaphores, wait),
    REPLACE(vkGetPhysicalDeviceProperties2, describe),
    REPLACE(vkGetPhysicalDeviceMemoryProperties, describe_memory),
    REPLACE(vkGetBufferMemoryRequirements, describe_needs),
    REPLACE(vkAllocateMemory, allocate),
    REPLACE(vkFreeMemory, release),
};

// For the tests.
extern "C" void lose(int how) { loss = how; }
extern "C" int take_most_launches_in_a_batch() { return std::exchange(most_launches, 0); }

}  // namespace stand_in
