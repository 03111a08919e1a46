// The cost of launching a tiny vector add from C++, beside calling the CUDA driver directly.
//
// Build this folder with CMake, as Release, against an installed WAVE. The method is that of launch_cost.rs.

#include <cuda.h>
#include <wave/wave.hpp>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "vector_add.wbin.h"

namespace {

constexpr unsigned elements = 256;
// Few enough that the driver's queue never fills.
constexpr int batch = 500;
constexpr int rounds = 201;

void check(CUresult status) {
    if (status != CUDA_SUCCESS) {
        throw std::runtime_error("a CUDA call failed with " + std::to_string(status));
    }
}

// Microseconds for one launch, in each batch.
struct Times {
    std::vector<double> queued, finished;

    template <class Launch, class Wait> void measure(Launch launch, Wait wait) {
        const auto start = std::chrono::steady_clock::now();
        const auto each = [&] {
            return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / batch;
        };
        for (int i = 0; i < batch; ++i) {
            launch();
        }
        queued.push_back(each());
        wait();
        finished.push_back(each());
    }
};

void report(const char* name, std::vector<double> peer_times, std::vector<double> own_times) {
    std::sort(peer_times.begin(), peer_times.end());
    std::sort(own_times.begin(), own_times.end());
    const double peer = peer_times[rounds / 2], own = own_times[rounds / 2];
    std::printf("%-9s driver %.2f us, WAVE %.2f us: %.2f times the driver's\n", name, peer, own, own / peer);
}

}  // namespace

int main() try {
    const auto device = wave::Device::open("ptx");
    const auto kernel = wave::Module::from_bytes(vector_add_wbin).kernel();
    const std::vector<float> ones(elements, 1);
    const wave::Buffer<float> a(device, ones), b(device, ones);
    const auto out = wave::Buffer<float>::zeros(device, elements);

    CUcontext context = nullptr;
    CUmodule module = nullptr;
    CUfunction function = nullptr;
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuModuleLoad(&module, PEER_PTX));
    check(cuModuleGetFunction(&function, module, "vector_add"));
    std::array<CUdeviceptr, 3> arrays{};
    for (CUdeviceptr& array : arrays) {
        check(cuMemAlloc(&array, elements * sizeof(float)));
        check(cuMemcpyHtoD(array, ones.data(), elements * sizeof(float)));
    }
    unsigned n = elements;
    std::array<void*, 4> parameters{&arrays[0], &arrays[1], &arrays[2], &n};

    Times peer, own;
    for (int round = 0; round < rounds; ++round) {
        peer.measure([&] { check(cuLaunchKernel(function, 1, 1, 1, n, 1, 1, 0, nullptr, parameters.data(), nullptr)); },
                     [] { check(cuCtxSynchronize()); });
        own.measure([&] { kernel.launch(device, wave::Launch::size(n), a, b, out, n); }, [&] { device.synchronize(); });
    }

    std::printf("C++ on %s\n", device.name().c_str());
    report("queued", peer.queued, own.queued);
    report("finished", peer.finished, own.finished);

    std::vector<float> peer_out(elements);
    check(cuMemcpyDtoH(peer_out.data(), arrays[2], elements * sizeof(float)));
    if (peer_out != std::vector<float>(elements, 2) || out.to_vector() != peer_out) {
        throw std::runtime_error("a sum is wrong");
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
