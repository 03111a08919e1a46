#include <gtest/gtest.h>
#include <wave/wave.h>

#include <array>
#include <string>
#include <thread>

#include "kernels.wbin.h"

namespace {

constexpr std::array<uint32_t, 3> one{1, 1, 1};
constexpr std::array<uint32_t, 3> group{256, 1, 1};
constexpr uint32_t bits_of_two = 0x40000000;

bool is_failure(int status) { return status == -1; }
bool is_failure(size_t count) { return count == 0; }
bool is_failure(const void* pointer) { return pointer == nullptr; }

// Checks that a call failed for this reason, and then replaces the message so that it cannot satisfy the next check.
template <class Returned>
testing::AssertionResult refused(Returned returned, wave_error_t kind, const std::string& words) {
    const std::string message = wave_last_error();
    const bool matches = is_failure(returned) && wave_last_error_kind() == kind && message.find(words) != message.npos;
    wave_open_device("", 0);
    return matches ? testing::AssertionSuccess() : testing::AssertionFailure() << message;
}

#define EXPECT_NULL_REFUSED(call, name) EXPECT_TRUE(refused(call, WAVE_ERROR_VALUE, "'" name "' is null"))

class C : public testing::Test {
protected:
    ~C() override {
        wave_free_device(device);
        wave_free_module(module);
        wave_free_kernel(axpy);
        wave_free_buffer(buffers[0]);
        wave_free_buffer(buffers[1]);
    }

    int launch(size_t buffer_count = 2, size_t scalar_count = 2) {
        return wave_launch(axpy, device, buffers.data(), buffer_count, scalars.data(), scalar_count, one.data(),
                           group.data());
    }

    std::array<float, 3> host{1, 2, 3};
    std::array<uint32_t, 2> scalars{bits_of_two, 3};
    wave_device_t* device = wave_detect_device();
    wave_module_t* module = wave_load_module(kernels_wbin, sizeof kernels_wbin);
    wave_kernel_t* axpy = wave_module_kernel(module, "axpy");
    std::array<wave_buffer_t*, 2> buffers{wave_create_buffer_f32(host.data(), 3), wave_create_zeros_f32(3)};
};

TEST_F(C, BuffersAndWordsInterleaveAsTheParametersDo) {
    ASSERT_EQ(launch(), 0) << wave_last_error();
    ASSERT_EQ(wave_read_buffer_f32(buffers[1], host.data(), 3), 0);
    EXPECT_EQ(host, (std::array<float, 3>{2, 4, 6}));
}

TEST_F(C, AShortReadLeavesTheRest) {
    ASSERT_EQ(wave_read_buffer_f32(buffers[1], host.data(), 2), 0);
    EXPECT_EQ(host, (std::array<float, 3>{0, 0, 3}));
}

TEST_F(C, NoElementsNeedNoPointer) {
    wave_buffer_t* empty = wave_create_buffer_f32(nullptr, 0);
    ASSERT_NE(empty, nullptr) << wave_last_error();
    EXPECT_EQ(wave_read_buffer_f32(empty, nullptr, 0), 0) << wave_last_error();
    wave_free_buffer(empty);
}

TEST_F(C, NullPointersAreErrors) {
    size_t three = 3;
    double elapsed = 0;
    EXPECT_NULL_REFUSED(wave_open_device(nullptr, 0), "backend");
    EXPECT_NULL_REFUSED(wave_device_name(nullptr), "device");
    EXPECT_NULL_REFUSED(wave_device_backend_name(nullptr), "device");
    EXPECT_NULL_REFUSED(size_t{wave_device_wave_width(nullptr)}, "device");
    EXPECT_EQ(wave_device_vendor(nullptr), WAVE_VENDOR_UNKNOWN);
    EXPECT_NULL_REFUSED(wave_synchronize(nullptr), "device");
    EXPECT_NULL_REFUSED(wave_create_buffer(nullptr, WAVE_DTYPE_F32, &three, 1, host.data()), "device");
    EXPECT_NULL_REFUSED(wave_create_buffer(device, WAVE_DTYPE_F32, nullptr, 1, host.data()), "shape");
    EXPECT_NULL_REFUSED(wave_create_buffer(device, WAVE_DTYPE_F32, &three, 1, nullptr), "data");
    EXPECT_NULL_REFUSED(wave_create_zeros(nullptr, WAVE_DTYPE_F32, &three, 1), "device");
    EXPECT_NULL_REFUSED(wave_create_buffer_f32(nullptr, 3), "data");
    EXPECT_NULL_REFUSED(wave_read_buffer_f32(nullptr, host.data(), 3), "buffer");
    EXPECT_NULL_REFUSED(wave_read_buffer_f32(buffers[0], nullptr, 3), "data");
    EXPECT_NULL_REFUSED(wave_write_buffer(buffers[0], WAVE_DTYPE_F32, nullptr, 3), "data");
    EXPECT_NULL_REFUSED(wave_copy_buffer(buffers[0], nullptr), "source");
    EXPECT_NULL_REFUSED(wave_buffer_count(nullptr), "buffer");
    EXPECT_NULL_REFUSED(wave_buffer_rank(nullptr), "buffer");
    EXPECT_NULL_REFUSED(wave_buffer_shape(nullptr), "buffer");
    EXPECT_NULL_REFUSED(int{wave_buffer_dtype(nullptr)}, "buffer");
    EXPECT_NULL_REFUSED(wave_compile(nullptr, WAVE_LANG_CPP), "source");
    EXPECT_NULL_REFUSED(wave_compile_module(nullptr, WAVE_LANG_CPP, nullptr), "source");
    EXPECT_NULL_REFUSED(wave_load_module(nullptr, 32), "bytes");
    EXPECT_NULL_REFUSED(wave_load_module_file(nullptr), "path");
    EXPECT_NULL_REFUSED(wave_save_module(module, nullptr), "path");
    EXPECT_NULL_REFUSED(wave_module_bytes(module, nullptr), "size");
    EXPECT_NULL_REFUSED(wave_module_kernel(nullptr, "axpy"), "module");
    EXPECT_NULL_REFUSED(wave_module_kernel_count(nullptr), "module");
    EXPECT_NULL_REFUSED(wave_module_kernel_at(nullptr, 0), "module");
    EXPECT_NULL_REFUSED(wave_kernel_name(nullptr), "kernel");
    EXPECT_NULL_REFUSED(wave_launch_args(nullptr, device, nullptr, 0, nullptr), "kernel");
    EXPECT_NULL_REFUSED(wave_launch_args(axpy, nullptr, nullptr, 0, nullptr), "device");
    EXPECT_NULL_REFUSED(wave_launch_args(axpy, device, nullptr, 4, nullptr), "args");
    EXPECT_NULL_REFUSED(wave_launch(axpy, device, nullptr, 2, scalars.data(), 2, one.data(), one.data()), "buffers");
    EXPECT_NULL_REFUSED(wave_launch(axpy, device, buffers.data(), 2, nullptr, 2, one.data(), one.data()), "scalars");
    EXPECT_NULL_REFUSED(wave_launch(axpy, device, buffers.data(), 2, scalars.data(), 2, nullptr, one.data()), "grid");
    EXPECT_NULL_REFUSED(wave_create_stream(nullptr), "device");
    EXPECT_NULL_REFUSED(wave_stream_synchronize(nullptr), "stream");
    EXPECT_NULL_REFUSED(wave_stream_wait(nullptr, nullptr), "stream");
    EXPECT_NULL_REFUSED(wave_create_event(nullptr), "device");
    EXPECT_NULL_REFUSED(wave_event_record(nullptr, nullptr), "event");
    EXPECT_NULL_REFUSED(wave_event_synchronize(nullptr), "event");
    EXPECT_NULL_REFUSED(wave_event_elapsed_ms(nullptr, nullptr, &elapsed), "start");
    EXPECT_NULL_REFUSED(wave_begin_capture(nullptr), "device");
    EXPECT_NULL_REFUSED(wave_end_capture(nullptr), "capture");
    EXPECT_NULL_REFUSED(wave_graph_replay(nullptr, nullptr), "graph");

    wave_free_buffer(buffers[1]);
    buffers[1] = nullptr;
    EXPECT_NULL_REFUSED(launch(), "buffer");
}

TEST_F(C, WrongTypesCountsAndSizesAreErrors) {
    const size_t three = 3;
    EXPECT_TRUE(refused(launch(1, 2), WAVE_ERROR_TYPE, "takes 2 buffers and 2 scalars, not 1 and 2"));
    EXPECT_TRUE(refused(launch(2, 0), WAVE_ERROR_TYPE, "not 2 and 0"));
    EXPECT_TRUE(refused(launch(SIZE_MAX, 2), WAVE_ERROR_VALUE, "too large"));
    EXPECT_TRUE(refused(wave_read_buffer_f32(buffers[0], host.data(), 4), WAVE_ERROR_VALUE, "3 elements, not 4"));
    EXPECT_TRUE(refused(wave_read_buffer(buffers[0], WAVE_DTYPE_F64, host.data(), 1), WAVE_ERROR_TYPE, "f32, not f64"));
    EXPECT_TRUE(
        refused(wave_create_zeros(device, wave_dtype_t(15), &three, 1), WAVE_ERROR_VALUE, "not a wave_dtype_t"));
    EXPECT_TRUE(refused(wave_compile("", wave_language_t(7)), WAVE_ERROR_VALUE, "not a wave_language_t"));
    EXPECT_TRUE(refused(wave_compile("\xff", WAVE_LANG_PYTHON), WAVE_ERROR_COMPILE, "not UTF-8"));
    EXPECT_TRUE(refused(wave_open_device("abacus", 0), WAVE_ERROR_DEVICE, "unknown backend"));
    EXPECT_TRUE(refused(wave_load_module(kernels_wbin, sizeof kernels_wbin - 1), WAVE_ERROR_FORMAT, ""));
    EXPECT_TRUE(refused(wave_load_module_file("absent.wbin"), WAVE_ERROR_IO, "absent.wbin"));
    EXPECT_TRUE(refused(wave_module_kernel(module, nullptr), WAVE_ERROR_VALUE, "expected one kernel"));
    EXPECT_TRUE(refused(wave_module_kernel_at(module, 3), WAVE_ERROR_VALUE, "position 3"));
    EXPECT_EQ(wave_create_zeros_f32(SIZE_MAX), nullptr);

    const wave_arg_t blank{};
    EXPECT_TRUE(refused(wave_launch_args(axpy, device, &blank, 1, nullptr), WAVE_ERROR_VALUE, "wave_arg_kind_t"));

    wave_free_buffer(buffers[1]);
    buffers[1] = wave_create_zeros(device, WAVE_DTYPE_U32, &three, 1);
    EXPECT_EQ(wave_buffer_dtype(buffers[1]), WAVE_DTYPE_U32);
    EXPECT_TRUE(refused(launch(), WAVE_ERROR_TYPE, "argument 'y' must be a 1-d array of f32"));
}

TEST_F(C, ABufferOfAnotherDeviceIsAnError) {
    wave_free_device(device);
    device = wave_open_device("emulator", 1);
    EXPECT_TRUE(refused(launch(), WAVE_ERROR_VALUE, "argument 'x' is on the device"));
}

TEST_F(C, EachThreadHasItsOwnError) {
    wave_synchronize(nullptr);
    std::thread([] {
        EXPECT_STREQ(wave_last_error(), "");
        EXPECT_EQ(wave_last_error_kind(), WAVE_ERROR_NONE);
        wave_kernel_name(nullptr);
    }).join();
    EXPECT_STREQ(wave_last_error(), "'device' is null");
}

TEST_F(C, TheVersionIsThePackages) { EXPECT_STREQ(wave_version(), PACKAGE_VERSION); }

TEST_F(C, AnyBytesAreHarmlessInAComment) {
    const wave_lang_t language = WAVE_LANG_CPP;
    wave_kernel_t* kernel = wave_compile("// caf\xe9\n__global__ void k(float* a) { a[0] = 1; }", language);
    EXPECT_NE(kernel, nullptr) << wave_last_error();
    wave_free_kernel(kernel);
}

}  // namespace
