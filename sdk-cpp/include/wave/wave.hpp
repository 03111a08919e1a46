// WAVE for C++17: owning, movable wrappers over <wave/wave.h>. Every failure throws a wave::Error.

#ifndef WAVE_WAVE_HPP
#define WAVE_WAVE_HPP

#include <wave/wave.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace wave {

class Error : public std::runtime_error {
public:
    Error(wave_error_t kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

    [[nodiscard]] wave_error_t kind() const noexcept { return kind_; }

private:
    wave_error_t kind_;
};

/// Source does not compile.
class CompileError : public Error {
public:
    using Error::Error;
};

/// A thread of a kernel failed. The device stays usable.
class KernelError : public Error {
public:
    using Error::Error;
};

/// The bits of the narrow floats, which C++17 lacks. Buffer::assign converts to and from them.
struct f8e4m3fn {
    std::uint8_t bits;
};
struct f8e5m2 {
    std::uint8_t bits;
};
struct f16 {
    std::uint16_t bits;
};
struct bf16 {
    std::uint16_t bits;
};

/// The element type that stands for T.
template <class T> constexpr wave_dtype_t dtype_of() {
    if constexpr (std::is_same_v<T, bool>) {
        return WAVE_DTYPE_BOOL;
    } else if constexpr (std::is_same_v<T, float>) {
        return WAVE_DTYPE_F32;
    } else if constexpr (std::is_same_v<T, double>) {
        return WAVE_DTYPE_F64;
    } else if constexpr (std::is_same_v<T, f16>) {
        return WAVE_DTYPE_F16;
    } else if constexpr (std::is_same_v<T, bf16>) {
        return WAVE_DTYPE_BF16;
    } else if constexpr (std::is_same_v<T, f8e4m3fn>) {
        return WAVE_DTYPE_F8E4M3FN;
    } else if constexpr (std::is_same_v<T, f8e5m2>) {
        return WAVE_DTYPE_F8E5M2;
    } else {
        static_assert(std::is_integral_v<T> && sizeof(T) <= 8, "this is not one of WAVE's element types");
        constexpr std::array<wave_dtype_t, 4> with_sign{WAVE_DTYPE_I8, WAVE_DTYPE_I16, WAVE_DTYPE_I32, WAVE_DTYPE_I64};
        constexpr std::array<wave_dtype_t, 4> without{WAVE_DTYPE_U8, WAVE_DTYPE_U16, WAVE_DTYPE_U32, WAVE_DTYPE_U64};
        return (std::is_signed_v<T> ? with_sign : without)[sizeof(T) == 8 ? 3 : sizeof(T) / 2];
    }
}

namespace detail {

[[noreturn]] inline void throw_last_error() {
    switch (const wave_error_t kind = wave_last_error_kind()) {
        case WAVE_ERROR_COMPILE:
            throw CompileError(kind, wave_last_error());
        case WAVE_ERROR_KERNEL:
            throw KernelError(kind, wave_last_error());
        default:
            throw Error(kind, wave_last_error());
    }
}

inline void check(int status) {
    if (status != 0) {
        throw_last_error();
    }
}

template <class T> T* check(T* pointer) {
    if (pointer == nullptr) {
        throw_last_error();
    }
    return pointer;
}

/// C would silently stop at a zero byte.
inline const char* text(const std::string& string) {
    if (string.find('\0') != std::string::npos) {
        throw Error(WAVE_ERROR_VALUE, "the string has a zero byte in it");
    }
    return string.c_str();
}

template <class T, void (*Free)(T*)> class Handle {
public:
    /// Takes over what a C function returned, and throws its error if that is null.
    explicit Handle(T* pointer) : pointer_(check(pointer)) {}

    /// The C handle, which this object still owns.
    [[nodiscard]] T* get() const noexcept { return pointer_.get(); }

    /// Gives up the C handle.
    [[nodiscard]] T* release() noexcept { return pointer_.release(); }

private:
    struct Deleter {
        void operator()(T* pointer) const noexcept { Free(pointer); }
    };

    std::unique_ptr<T, Deleter> pointer_;
};

}  // namespace detail

class Device : public detail::Handle<wave_device_t, wave_free_device> {
public:
    using Handle::Handle;

    /// The device that WAVE_BACKEND names, or else the first GPU, or else the emulator.
    static Device detect() { return Device(wave_detect_device()); }

    static Device open(const std::string& backend, std::size_t index = 0) {
        return Device(wave_open_device(detail::text(backend), index));
    }

    static Device emulator(std::uint32_t wave_width = 32, bool check = false) {
        return Device(wave_open_emulator(wave_width, check));
    }

    /// Every GPU, and then the emulator.
    static std::vector<Device> all() {
        std::vector<Device> devices;
        const std::size_t count = wave_device_count();
        detail::check(count == 0 ? -1 : 0);
        devices.reserve(count);
        for (std::size_t position = 0; position < count; ++position) {
            devices.emplace_back(wave_device_at(position));
        }
        return devices;
    }

    [[nodiscard]] std::string name() const { return detail::check(wave_device_name(get())); }
    [[nodiscard]] std::string backend() const { return detail::check(wave_device_backend_name(get())); }
    [[nodiscard]] wave_vendor_t vendor() const noexcept { return wave_device_vendor(get()); }
    [[nodiscard]] std::uint32_t wave_width() const noexcept { return wave_device_wave_width(get()); }

    /// Waits for all work, and throws for the first kernel that failed since the last wait.
    void synchronize() const { detail::check(wave_synchronize(get())); }
};

using Shape = std::vector<std::size_t>;

/// Elements of type T in a device's memory, in row-major order.
template <class T> class Buffer : public detail::Handle<wave_buffer_t, wave_free_buffer> {
public:
    using Handle::Handle;

    Buffer(const Device& device, const T* data, std::size_t count)
        : Handle(wave_create_buffer(device.get(), dtype_of<T>(), &count, 1, data)) {}

    Buffer(const Device& device, const std::vector<T>& data) : Buffer(device, data, Shape{data.size()}) {}

    Buffer(const Device& device, const std::vector<T>& data, const Shape& shape) : Buffer(zeros(device, shape)) {
        write(data);
    }

    static Buffer zeros(const Device& device, const Shape& shape) {
        return Buffer(wave_create_zeros(device.get(), dtype_of<T>(), shape.data(), shape.size()));
    }

    template <class Count, class = std::enable_if_t<std::is_integral_v<Count>>>
    static Buffer zeros(const Device& device, Count count) {
        return zeros(device, Shape{static_cast<std::size_t>(count)});
    }

    [[nodiscard]] std::size_t size() const noexcept { return wave_buffer_count(get()); }

    [[nodiscard]] Shape shape() const {
        const std::size_t* extents = detail::check(wave_buffer_shape(get()));
        return {extents, extents + wave_buffer_rank(get())};
    }

    /// Waits, and copies out the first `count` elements.
    void read(T* data, std::size_t count) const { detail::check(wave_read_buffer(get(), dtype_of<T>(), data, count)); }

    /// Waits, and copies out every element.
    [[nodiscard]] std::vector<T> to_vector() const {
        std::vector<Stored> stored;
        try {
            stored.resize(size());
        } catch (const std::bad_alloc&) {
            throw Error(WAVE_ERROR_OUT_OF_MEMORY, "out of memory on the host");
        }
        detail::check(wave_read_buffer(get(), dtype_of<T>(), stored.data(), stored.size()));
        if constexpr (std::is_same_v<T, Stored>) {
            return stored;
        } else {
            return {stored.begin(), stored.end()};
        }
    }

    /// Replaces the first `count` elements.
    void write(const T* data, std::size_t count) {
        detail::check(wave_write_buffer(get(), dtype_of<T>(), data, count));
    }

    /// Replaces every element.
    void write(const std::vector<T>& data) {
        if (data.size() != size()) {
            throw Error(WAVE_ERROR_VALUE,
                        "the buffer has " + std::to_string(size()) + " elements, not " + std::to_string(data.size()));
        }
        if constexpr (std::is_same_v<T, Stored>) {
            write(data.data(), data.size());
        } else {
            const std::vector<Stored> stored(data.begin(), data.end());
            detail::check(wave_write_buffer(get(), dtype_of<T>(), stored.data(), stored.size()));
        }
    }

    /// Copies from a buffer on any device, converting and broadcasting its elements.
    template <class Other> void assign(const Buffer<Other>& source) {
        detail::check(wave_copy_buffer(get(), source.get()));
    }

private:
    // A vector of bool packs its bits.
    using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
};

class Event;

class Stream : public detail::Handle<wave_stream_t, wave_free_stream> {
public:
    explicit Stream(const Device& device) : Handle(wave_create_stream(device.get())) {}

    void synchronize() const { detail::check(wave_stream_synchronize(get())); }

    /// Makes later work wait for an event.
    void wait(const Event& event) const;
};

class Event : public detail::Handle<wave_event_t, wave_free_event> {
public:
    explicit Event(const Device& device) : Handle(wave_create_event(device.get())) {}

    void record() { detail::check(wave_event_record(get(), nullptr)); }
    void record(const Stream& stream) { detail::check(wave_event_record(get(), stream.get())); }
    void synchronize() const { detail::check(wave_event_synchronize(get())); }

    /// Waits for both events, and gives the milliseconds from this one to `end`.
    [[nodiscard]] double elapsed_ms(const Event& end) const {
        double elapsed = 0;
        detail::check(wave_event_elapsed_ms(get(), end.get(), &elapsed));
        return elapsed;
    }
};

inline void Stream::wait(const Event& event) const { detail::check(wave_stream_wait(get(), event.get())); }

class Graph : public detail::Handle<wave_graph_t, wave_free_graph> {
public:
    using Handle::Handle;

    /// Records the launches that `work` makes, in place of running them.
    template <class Work> static Graph capture(const Device& device, Work&& work) {
        detail::Handle<wave_capture_t, wave_free_capture> recording(wave_begin_capture(device.get()));
        std::forward<Work>(work)();
        return Graph(wave_end_capture(recording.release()));
    }

    void replay() const { detail::check(wave_graph_replay(get(), nullptr)); }
    void replay(const Stream& stream) const { detail::check(wave_graph_replay(get(), stream.get())); }
};

/// The threads of a launch, and its stream. By default there is one thread for each element of the largest array.
class Launch {
public:
    /// This many threads, along every axis that the kernel reads.
    static Launch size(std::uint64_t x, std::uint64_t y = WAVE_NO_AXIS, std::uint64_t z = WAVE_NO_AXIS) {
        Launch launch;
        launch.size_ = {x, y, z};
        return launch;
    }

    /// This many workgroups.
    static Launch grid(std::uint64_t x, std::uint64_t y = 1, std::uint64_t z = 1) {
        Launch launch;
        launch.grid_ = {x, y, z};
        return launch;
    }

    /// With workgroups of this size, in place of the kernel's own.
    [[nodiscard]] Launch workgroup(std::uint64_t x, std::uint64_t y = 1, std::uint64_t z = 1) const {
        Launch launch = *this;
        launch.workgroup_ = {x, y, z};
        return launch;
    }

    /// With this many bytes of `extern __shared__` memory.
    [[nodiscard]] Launch shared_bytes(std::size_t bytes) const {
        Launch launch = *this;
        launch.shared_bytes_ = bytes;
        return launch;
    }

    /// On a stream, which must outlive this object's use.
    [[nodiscard]] Launch on(const Stream& stream) const {
        Launch launch = *this;
        launch.stream_ = stream.get();
        return launch;
    }

private:
    friend class Kernel;
    using Extents = std::optional<std::array<std::uint64_t, 3>>;

    [[nodiscard]] wave_launch_options_t options() const noexcept {
        const auto pointer = [](const Extents& extents) { return extents ? extents->data() : nullptr; };
        return {pointer(size_), pointer(grid_), pointer(workgroup_), stream_};
    }

    Extents size_, grid_, workgroup_;
    std::optional<std::size_t> shared_bytes_;
    const wave_stream_t* stream_ = nullptr;
};

namespace detail {

template <class Value> wave_arg_t to_arg(Value& value) {
    using Plain = std::remove_cv_t<Value>;
    if constexpr (std::is_base_of_v<Handle<wave_buffer_t, wave_free_buffer>, Plain>) {
        return wave_arg_buffer(value.get());
    } else if constexpr (std::is_floating_point_v<Plain>) {
        return wave_arg_float(static_cast<double>(value));
    } else if constexpr (std::is_signed_v<Plain>) {
        return wave_arg_int(value);
    } else if constexpr (std::is_unsigned_v<Plain>) {
        return wave_arg_uint(value);
    } else {
        using Element = std::remove_pointer_t<decltype(std::data(value))>;
        if constexpr (std::is_const_v<Element>) {
            return wave_arg_host_in(dtype_of<std::remove_const_t<Element>>(), std::data(value), std::size(value));
        } else {
            return wave_arg_host_inout(dtype_of<Element>(), std::data(value), std::size(value));
        }
    }
}

}  // namespace detail

class Kernel : public detail::Handle<wave_kernel_t, wave_free_kernel> {
public:
    using Handle::Handle;

    [[nodiscard]] std::string name() const { return detail::check(wave_kernel_name(get())); }

    /// Queues the kernel. An argument is a Buffer, a number, or a contiguous host container, which makes it wait.
    template <class... Args> void launch(const Device& device, const Launch& threads, Args&&... args) const {
        const std::array<wave_arg_t, sizeof...(Args)> converted{detail::to_arg(args)...};
        const wave_launch_options_t options = threads.options();
        if (const auto bytes = threads.shared_bytes_) {
            detail::check(wave_launch_shared(get(), device.get(), converted.data(), sizeof...(Args), &options, *bytes));
        } else {
            detail::check(wave_launch_args(get(), device.get(), converted.data(), sizeof...(Args), &options));
        }
    }
};

enum class Language : std::uint8_t {
    Python = WAVE_LANG_PYTHON,
    Rust = WAVE_LANG_RUST,
    Cpp = WAVE_LANG_CPP,
    TypeScript = WAVE_LANG_TYPESCRIPT,
    Asm = WAVE_LANG_ASM,
};

/// What only C++ source takes, as in wave_cpp_options_t.
struct CppOptions {
    std::vector<std::string> include_dirs, defines, instantiate;
};

/// The kernels of one .wbin.
class Module : public detail::Handle<wave_module_t, wave_free_module> {
public:
    using Handle::Handle;

    static Module compile(const std::string& source, Language language = Language::Cpp,
                          const wave_compile_options_t& options = {}) {
        return Module(wave_compile_module(detail::text(source), static_cast<wave_language_t>(language), &options));
    }

    static Module compile_cpp(const std::string& source, const CppOptions& cpp,
                              const wave_compile_options_t& options = {}) {
        const auto texts = [](const std::vector<std::string>& strings) {
            std::vector<const char*> all;
            all.reserve(strings.size());
            for (const auto& string : strings) {
                all.push_back(detail::text(string));
            }
            return all;
        };
        const auto folders = texts(cpp.include_dirs), defines = texts(cpp.defines), kernels = texts(cpp.instantiate);
        const wave_cpp_options_t lists{folders.data(), folders.size(), defines.data(),
                                       defines.size(), kernels.data(), kernels.size()};
        return Module(wave_compile_cpp(detail::text(source), &options, &lists));
    }

    static Module load(const std::string& path) { return Module(wave_load_module_file(detail::text(path))); }

    /// From a container of bytes, such as an array that wave_add_kernels embedded.
    template <class Bytes> static Module from_bytes(const Bytes& bytes) {
        static_assert(sizeof(*std::data(bytes)) == 1, "the container must hold bytes");
        return Module(wave_load_module(std::data(bytes), std::size(bytes)));
    }

    void save(const std::string& path) const { detail::check(wave_save_module(get(), detail::text(path))); }

    [[nodiscard]] std::vector<std::uint8_t> to_bytes() const {
        std::size_t size = 0;
        const std::uint8_t* bytes = detail::check(wave_module_bytes(get(), &size));
        return {bytes, bytes + size};
    }

    /// One of its globals on a device, such as a `__device__` variable.
    template <class T> [[nodiscard]] Buffer<T> global(const Device& device, const std::string& name) const {
        return Buffer<T>(wave_module_global(get(), device.get(), detail::text(name)));
    }

    /// The only kernel.
    [[nodiscard]] Kernel kernel() const { return Kernel(wave_module_kernel(get(), nullptr)); }

    [[nodiscard]] Kernel kernel(const std::string& name) const {
        return Kernel(wave_module_kernel(get(), detail::text(name)));
    }

    [[nodiscard]] std::vector<Kernel> kernels() const {
        std::vector<Kernel> all;
        const std::size_t count = wave_module_kernel_count(get());
        all.reserve(count);
        for (std::size_t position = 0; position < count; ++position) {
            all.emplace_back(wave_module_kernel_at(get(), position));
        }
        return all;
    }
};

/// The only kernel of some source.
inline Kernel compile(const std::string& source, Language language = Language::Cpp) {
    return Module::compile(source, language).kernel();
}

}  // namespace wave

#endif
