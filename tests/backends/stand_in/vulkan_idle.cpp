// Answers for a Vulkan device that executes nothing. Every download reads zeros, except those of the driver's probes.
// That of `fma` reads a fused result if WAVE_STAND_IN_FUSES is 1, and that of matrices what AMDGPU_GPU_ID would give.
#include <cstdio>
#include <cstring>
#include <limits>

#include "radv_matrices.h"
#include "vulkan_loader.h"

namespace stand_in {
namespace {

// The driver's first buffer is for staging, and is the only one that it maps.
VkBuffer staging = VK_NULL_HANDLE;
char* staged = nullptr;
std::string next_download;
int family = -1;

VkResult bind(VkDevice device, VkBuffer buffer, VkDeviceMemory memory, VkDeviceSize offset) {
    if (staging == VK_NULL_HANDLE) staging = buffer;
    return REAL(vkBindBufferMemory)(device, buffer, memory, offset);
}

VkResult map(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize bytes, VkMemoryMapFlags flags,
             void** address) {
    const auto status = REAL(vkMapMemory)(device, memory, offset, bytes, flags, address);
    staged = static_cast<char*>(*address);
    return status;
}

template <class Float> void answer_probe(const VkBufferCopy& upload) {
    const Float epsilon = std::numeric_limits<Float>::epsilon(), fused = -epsilon * epsilon;
    const Float operands[] = {1 + epsilon, 1 - epsilon, -1};
    const std::string probe(reinterpret_cast<const char*>(operands), sizeof operands);
    if (std::string_view(staged + upload.srcOffset, upload.size) != probe) return;
    std::fputs("That was the probe.\n", stderr);
    if (setting("WAVE_STAND_IN_FUSES", "") == "1") {
        next_download.assign(reinterpret_cast<const char*>(&fused), sizeof fused);
    }
}

template <class Probe> void answer_matrix_probe(const VkBufferCopy& upload) {
    Probe probe;
    if (upload.size != sizeof probe) return;
    std::memcpy(&probe, staged + upload.srcOffset, sizeof probe);
    if (!probe.run(setting("AMDGPU_GPU_ID", "").rfind("gfx12", 0) == 0)) return;
    std::fputs("That was the probe.\n", stderr);
    next_download.assign(reinterpret_cast<const char*>(&probe), sizeof probe);
}

void copy(VkCommandBuffer, VkBuffer from, VkBuffer to, uint32_t, const VkBufferCopy* region) {
    if (from == staging) {
        answer_probe<float>(*region);
        answer_probe<double>(*region);
        answer_matrix_probe<MatrixProbe>(*region);
        answer_matrix_probe<IntegerProbe>(*region);
    } else if (to == staging) {
        std::memset(staged + region->dstOffset, 0, region->size);
        next_download.copy(staged + region->dstOffset, region->size);
        next_download.clear();
    }
}

void fill(VkCommandBuffer, VkBuffer to, VkDeviceSize offset, VkDeviceSize, uint32_t receipt) {
    if (to == staging) std::memcpy(staged + offset, &receipt, sizeof receipt);
}

void get_queue(VkDevice device, uint32_t of_family, uint32_t index, VkQueue* queue) {
    family = int(of_family);
    REAL(vkGetDeviceQueue)(device, of_family, index, queue);
}

}  // namespace

extern "C" int queue_family() { return family; }

const std::map<std::string, PFN_vkVoidFunction> REPLACEMENTS = {
    REPLACE(vkBindBufferMemory, bind),    REPLACE(vkMapMemory, map),
    REPLACE(vkCmdCopyBuffer, copy),       REPLACE(vkCmdFillBuffer, fill),
    REPLACE(vkGetDeviceQueue, get_queue),
};

}  // namespace stand_in
