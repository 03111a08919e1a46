#include <gtest/gtest.h>

#include <wave/wave.hpp>

#include "kernels.wbin.h"

namespace {

using Floats = std::vector<float>;

template <class Expected = wave::Error, class Work>
testing::AssertionResult throws(const std::string& words, Work work) {
    try {
        work();
    } catch (const Expected& error) {
        const bool matches = std::string(error.what()).find(words) != std::string::npos;
        return matches ? testing::AssertionSuccess() : testing::AssertionFailure() << error.what();
    }
    return testing::AssertionFailure() << "nothing was thrown";
}

class Cpp : public testing::Test {
protected:
    // The element type of a buffer is the one that a kernel calls `name`, and its values survive the trip.
    template <class T> void expect_round_trip(const std::string& name, const std::vector<T>& values) {
        const auto copy = wave::compile("import wave_gpu as wg\ndef copy(a: wg." + name + "[:], b: wg." + name +
                                            "[:]):\n" + "    b[thread_id()] = a[thread_id()]\n",
                                        wave::Language::Python);
        const auto target = wave::Buffer<T>::zeros(device, values.size());
        copy.launch(device, {}, wave::Buffer<T>(device, values), target);
        EXPECT_EQ(target.to_vector(), values) << name;
    }

    wave::Device device = wave::Device::detect();
    wave::Module module = wave::Module::from_bytes(kernels_wbin);
    wave::Kernel axpy = module.kernel("axpy");
    wave::Buffer<float> x{device, {1, 2, 3}};
    wave::Buffer<float> y = wave::Buffer<float>::zeros(device, 3);
};

TEST_F(Cpp, ALaunchHasTheThreadsThatItAsksFor) {
    axpy.launch(device, {}, 1, x, y, 3);
    axpy.launch(device, wave::Launch::size(2), 10, x, y, 3);
    axpy.launch(device, wave::Launch::grid(1).workgroup(1), 100.5, x, y, 3);
    axpy.launch(device, wave::Launch::size(0), 1000, x, y, 3);
    EXPECT_EQ(y.to_vector(), (Floats{111.5, 22, 3}));
}

TEST_F(Cpp, HostContainersAreWrittenUnlessConst) {
    const Floats input{1, 2, 3};
    std::array<float, 3> output{};
    axpy.launch(device, {}, 2, input, output, 3);
    EXPECT_EQ(output, (std::array<float, 3>{2, 4, 6}));
    EXPECT_TRUE(throws("'y' is read-only", [&] { axpy.launch(device, {}, 2, output, input, 3); }));
}

TEST_F(Cpp, IntegersKeepAllTheirBits) {
    std::vector<std::int64_t> values{0};
    module.kernel("shift").launch(device, {}, values, -2, (std::uint64_t{1} << 62U) + 3);
    EXPECT_EQ(values[0], (std::int64_t{1} << 62U) + 1);
    EXPECT_TRUE(throws("does not fit u32", [&] { axpy.launch(device, {}, 1, x, y, -1); }));
    EXPECT_TRUE(throws("must be an integer", [&] { axpy.launch(device, {}, 1, x, y, 2.5); }));
}

TEST_F(Cpp, EveryElementTypeMatchesTheKernels) {
    expect_round_trip<bool>("bool", {true, false, true});
    expect_round_trip<std::int8_t>("i8", {-128, 127});
    expect_round_trip<std::uint8_t>("u8", {0, 255});
    expect_round_trip<std::int16_t>("i16", {INT16_MIN, 1});
    expect_round_trip<std::uint16_t>("u16", {UINT16_MAX, 1});
    expect_round_trip<std::int32_t>("i32", {INT32_MIN, 1});
    expect_round_trip<std::uint32_t>("u32", {UINT32_MAX, 1});
    expect_round_trip<std::int64_t>("i64", {INT64_MIN, 1});
    expect_round_trip<std::uint64_t>("u64", {UINT64_MAX, 1});
    expect_round_trip<double>("f64", {0.1, 1e300});

    auto halves = wave::Buffer<wave::f16>::zeros(device, 3);
    auto brains = wave::Buffer<wave::bf16>::zeros(device, 3);
    halves.assign(x);
    brains.assign(x);
    EXPECT_EQ(halves.to_vector()[0].bits, 0x3c00);
    EXPECT_EQ(brains.to_vector()[0].bits, 0x3f80);
}

TEST_F(Cpp, BuffersHaveShapes) {
    const auto grid = wave::Buffer<std::int32_t>::zeros(device, {2, 3});
    module.kernel("number").launch(device, wave::Launch::size(3, 2), grid);
    EXPECT_TRUE(throws("needs 2 axes", [&] { module.kernel("number").launch(device, wave::Launch::size(3), grid); }));
    module.kernel("number").launch(device, wave::Launch::size(3, 1), grid);
    EXPECT_EQ(grid.shape(), (wave::Shape{2, 3}));
    EXPECT_EQ(grid.to_vector(), (std::vector<std::int32_t>{0, 1, 2, 10, 11, 12}));
    EXPECT_TRUE(throws("4 elements, not 3", [&] { wave::Buffer<float>(device, {1, 2, 3}, {2, 2}); }));
}

TEST_F(Cpp, AKernelErrorNamesItsLineAndLeavesTheDeviceUsable) {
    axpy.launch(device, wave::Launch::size(4), 0, x, y, 4);
    EXPECT_TRUE(throws<wave::KernelError>("kernels.py:10", [&] { device.synchronize(); }));
    axpy.launch(device, {}, 1, x, y, 3);
    EXPECT_EQ(y.to_vector(), (Floats{1, 2, 3}));
}

TEST_F(Cpp, CompilingTakesOptions) {
    const wave_compile_options_t options{"mine.py", {2}, 0, 0};
    const std::string header = "def k(a: f32[:]):\n    a[thread_id()] = ";
    wave::Module::compile(header + "workgroup_size()\n", wave::Language::Python, options)
        .kernel()
        .launch(device, {}, y);
    EXPECT_EQ(y.to_vector(), (Floats{2, 2, 2}));
    EXPECT_TRUE(throws<wave::CompileError>(
        "mine.py:2:22", [&] { wave::Module::compile(header + "absent\n", wave::Language::Python, options); }));
    EXPECT_TRUE(throws("zero byte", [] { wave::compile(std::string(1, '\0')); }));
}

TEST_F(Cpp, AModuleSurvivesSaving) {
    module.save("saved.wbin");
    const auto loaded = wave::Module::load("saved.wbin");
    EXPECT_EQ(loaded.to_bytes(), std::vector<std::uint8_t>(std::begin(kernels_wbin), std::end(kernels_wbin)));
    EXPECT_EQ(loaded.kernels().at(2).name(), "number");
}

TEST_F(Cpp, StreamsEventsAndGraphsOrderWork) {
    const wave::Stream stream(device);
    const wave::Stream other(device);
    wave::Event start(device);
    wave::Event end(device);
    const auto graph = wave::Graph::capture(device, [&] { axpy.launch(device, {}, 10, x, y, 3); });
    start.record();
    axpy.launch(device, wave::Launch().on(stream), 1, x, y, 3);
    end.record(stream);
    other.wait(end);
    graph.replay(other);
    other.synchronize();
    graph.replay();
    end.synchronize();
    EXPECT_GT(start.elapsed_ms(end), 0);
    EXPECT_EQ(y.to_vector(), (Floats{21, 42, 63}));
}

TEST_F(Cpp, ATileKernelNeedsNoSizeOrGrid) {
    const wave::Buffer<int> table(device, {1, 2, 3, 4, 5, 6}, {3, 2});
    const auto rows = wave::Buffer<int>::zeros(device, {2, 2});
    wave::Module::load(FIXTURES "/lookup.wbin").kernel().launch(device, {}, table, std::vector<int>{2, 0}, rows);
    // The running sums of each row that is looked up, xor its greatest element.
    EXPECT_EQ(rows.to_vector(), (std::vector<int>{5 ^ 6, 11 ^ 6, 1 ^ 2, 3 ^ 2}));
}

TEST_F(Cpp, ALaunchSizesSharedMemoryAndAModuleKeepsItsGlobals) {
    const auto counter = wave::Module::compile(R"(import wave_gpu as wg
def count():
    wg._global("total", wg.i32, 2, (5,))[1] += len(wg.shared(None, wg.f32))
)",
                                               wave::Language::Python);
    const auto one = wave::Launch::grid(1).workgroup(1);
    counter.kernel().launch(device, one.shared_bytes(40));
    counter.kernel().launch(device, one);
    EXPECT_EQ(counter.global<int>(device, "total").to_vector(), (std::vector<int>{5, 2058}));
    EXPECT_TRUE(throws("no global 'sum'", [&] { (void)counter.global<int>(device, "sum"); }));
}

TEST_F(Cpp, CudaTakesFoldersMacrosAndInstances) {
    const std::string source = R"(#include <value.h>
template <int N> __global__ void k(int* out) { *out = VALUE + TENS + ONE + N; })";
    const auto built = wave::Module::compile_cpp(source, {{HEADERS}, {"TENS=20", "ONE"}, {"k<4000>"}});
    auto out = wave::Buffer<int>::zeros(device, 1);
    built.kernel("k<4000>").launch(device, {}, out);
    EXPECT_EQ(out.to_vector(), std::vector<int>{4321});
    EXPECT_TRUE(throws("value.h", [&] { (void)wave::Module::compile_cpp(source, {{}, {}, {"k<1>"}}); }));
}

TEST_F(Cpp, AnExceptionEndsACapture) {
    EXPECT_TRUE(throws("'x' is missing", [&] { wave::Graph::capture(device, [&] { axpy.launch(device, {}, 1); }); }));
    axpy.launch(device, {}, 1, x, y, 3);
    EXPECT_EQ(y.to_vector(), (Floats{1, 2, 3}));
}

TEST_F(Cpp, AMovedFromHandleThrows) {
    const auto taken = std::move(y);
    EXPECT_TRUE(throws("'buffer' is null", [&] { axpy.launch(device, {}, 1, x, y, 3); }));
}

TEST_F(Cpp, TheEmulatorIsTheLastDevice) {
    const auto devices = wave::Device::all();
    EXPECT_EQ(devices.back().backend(), "emulator");
    EXPECT_EQ(devices.back().vendor(), WAVE_VENDOR_EMULATOR);
    EXPECT_EQ(wave::Device::emulator(8).wave_width(), 8U);
}

}  // namespace
