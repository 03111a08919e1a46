/* WAVE for C: compile a kernel once, and run it on any GPU or on the CPU.
 *
 * A call that fails returns NULL, -1, or 0 where it counts something, and wave_last_error() says why. No call unwinds.
 * A null pointer is an error unless its comment allows one, or it points to no elements. Strings are UTF-8.
 *
 * Every handle is freed by its own wave_free_ function, which accepts NULL. Handles may be freed in any order, even
 * while their work is queued, and may be shared between threads. */

#ifndef WAVE_WAVE_H
#define WAVE_WAVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct wave_device wave_device_t;
typedef struct wave_buffer wave_buffer_t;
typedef struct wave_module wave_module_t;
typedef struct wave_kernel wave_kernel_t;
typedef struct wave_stream wave_stream_t;
typedef struct wave_event wave_event_t;
typedef struct wave_capture wave_capture_t;
typedef struct wave_graph wave_graph_t;

/* Errors */

typedef enum wave_error {
    WAVE_ERROR_NONE = 0,
    WAVE_ERROR_COMPILE = 1,
    WAVE_ERROR_FORMAT = 2, /* not a valid .wbin */
    WAVE_ERROR_DEVICE = 3,
    WAVE_ERROR_OUT_OF_MEMORY = 4,
    WAVE_ERROR_KERNEL = 5, /* a thread failed; the device stays usable */
    WAVE_ERROR_TYPE = 6,
    WAVE_ERROR_VALUE = 7,
    WAVE_ERROR_IO = 8,
    WAVE_ERROR_INTERNAL = 9
} wave_error_t;

/* The message of this thread's latest failure, or "". It lasts until the thread's next failure. */
const char* wave_last_error(void);
wave_error_t wave_last_error_kind(void);

/* The library's version, such as "0.2.0". */
const char* wave_version(void);

/* Devices */

typedef enum wave_vendor {
    WAVE_VENDOR_APPLE = 0,
    WAVE_VENDOR_NVIDIA = 1,
    WAVE_VENDOR_AMD = 2,
    WAVE_VENDOR_INTEL = 3,
    WAVE_VENDOR_EMULATOR = 4,
    WAVE_VENDOR_UNKNOWN = 5
} wave_vendor_t;

/* The device that WAVE_BACKEND names, or else the first GPU, or else the emulator. */
wave_device_t* wave_detect_device(void);
/* One device of a backend: "metal", "ptx", "hip", "sycl", "vulkan" or "emulator". */
wave_device_t* wave_open_device(const char* backend, size_t index);
/* The emulator, with waves of 8, 16, 32 or 64 lanes, and with or without its checker. */
wave_device_t* wave_open_emulator(uint32_t wave_width, bool check);
/* Every GPU, and then the emulator. */
size_t wave_device_count(void);
wave_device_t* wave_device_at(size_t position);
void wave_free_device(wave_device_t* device);

wave_vendor_t wave_device_vendor(const wave_device_t* device);
/* These two strings last as long as the handle. */
const char* wave_device_name(const wave_device_t* device);
const char* wave_device_backend_name(const wave_device_t* device);
uint32_t wave_device_wave_width(const wave_device_t* device);

/* Waits for all of a device's work, and reports the first kernel that failed since the last wait. */
int wave_synchronize(const wave_device_t* device);

/* Buffers */

typedef enum wave_dtype {
    WAVE_DTYPE_INVALID = -1,
    WAVE_DTYPE_F32 = 0,
    WAVE_DTYPE_U32 = 1,
    WAVE_DTYPE_I32 = 2,
    WAVE_DTYPE_F16 = 3,
    WAVE_DTYPE_F64 = 4,
    WAVE_DTYPE_BOOL = 5,
    WAVE_DTYPE_I8 = 6,
    WAVE_DTYPE_U8 = 7,
    WAVE_DTYPE_I16 = 8,
    WAVE_DTYPE_U16 = 9,
    WAVE_DTYPE_I64 = 10,
    WAVE_DTYPE_U64 = 11,
    WAVE_DTYPE_BF16 = 12,
    WAVE_DTYPE_F8E4M3FN = 13,
    WAVE_DTYPE_F8E5M2 = 14
} wave_dtype_t;

/* A copy, in a device's memory, of row-major elements along `rank` axes. */
wave_buffer_t* wave_create_buffer(const wave_device_t* device, wave_dtype_t dtype, const size_t* shape, size_t rank,
                                  const void* data);
wave_buffer_t* wave_create_zeros(const wave_device_t* device, wave_dtype_t dtype, const size_t* shape, size_t rank);
/* The same, with one axis, on the device that wave_detect_device() gives. */
wave_buffer_t* wave_create_buffer_f32(const float* data, size_t count);
wave_buffer_t* wave_create_zeros_f32(size_t count);
void wave_free_buffer(wave_buffer_t* buffer);

/* Copy the first `count` elements. `dtype` must be the buffer's. A read waits, and reports a kernel that failed. */
int wave_read_buffer(const wave_buffer_t* buffer, wave_dtype_t dtype, void* data, size_t count);
int wave_read_buffer_f32(const wave_buffer_t* buffer, float* data, size_t count);
int wave_write_buffer(wave_buffer_t* buffer, wave_dtype_t dtype, const void* data, size_t count);
/* Copies from a buffer on any device, converting and broadcasting its elements. */
int wave_copy_buffer(wave_buffer_t* target, const wave_buffer_t* source);

size_t wave_buffer_count(const wave_buffer_t* buffer);
size_t wave_buffer_rank(const wave_buffer_t* buffer);
/* The extent of each axis. The array lasts as long as the handle. */
const size_t* wave_buffer_shape(const wave_buffer_t* buffer);
wave_dtype_t wave_buffer_dtype(const wave_buffer_t* buffer);

/* Modules and kernels */

typedef enum wave_language {
    WAVE_LANG_PYTHON = 0,
    WAVE_LANG_RUST = 1,
    WAVE_LANG_CPP = 2,
    WAVE_LANG_TYPESCRIPT = 3,
    WAVE_LANG_ASM = 4
} wave_language_t;
typedef wave_language_t wave_lang_t; /* the original WAVE's name */

enum {
    WAVE_COMPILE_FAST_MATH = 1,
    WAVE_COMPILE_NO_BOUNDS_CHECK = 2,
    WAVE_COMPILE_WIDE_INDICES = 4 /* ids and indices of 64 bits */
};

/* Zero is the default of each member. A kernel's own settings override these. */
typedef struct wave_compile_options {
    const char* file_name; /* what errors call the source */
    uint32_t threads[3];   /* the workgroup size */
    uint32_t max_registers;
    uint32_t flags; /* WAVE_COMPILE_ values */
} wave_compile_options_t;

/* What only C++ source takes. */
typedef struct wave_cpp_options {
    const char* const* include_dirs; /* searched after the folder of `file_name` */
    size_t include_dir_count;
    const char* const* defines; /* each "NAME=VALUE", or "NAME" for 1 */
    size_t define_count;
    const char* const* instantiate; /* template kernels, such as "sum<int, 32>" */
    size_t instantiate_count;
} wave_cpp_options_t;

/* The only kernel of some source. */
wave_kernel_t* wave_compile(const char* source, wave_language_t language);
/* Every kernel of some source. `options` may be NULL. */
wave_module_t* wave_compile_module(const char* source, wave_language_t language, const wave_compile_options_t* options);
/* Every kernel of C++ or CUDA source. Either of the options may be NULL. */
wave_module_t* wave_compile_cpp(const char* source, const wave_compile_options_t* options,
                                const wave_cpp_options_t* cpp);
/* Validate and copy a .wbin. */
wave_module_t* wave_load_module(const void* bytes, size_t size);
wave_module_t* wave_load_module_file(const char* path);
int wave_save_module(const wave_module_t* module, const char* path);
/* The contents of the .wbin, which last as long as the handle. */
const uint8_t* wave_module_bytes(const wave_module_t* module, size_t* size);
/* One of the module's globals on a device, such as a __device__ variable. Freeing the handle leaves it as it is. */
wave_buffer_t* wave_module_global(const wave_module_t* module, const wave_device_t* device, const char* name);
void wave_free_module(wave_module_t* module);

/* The kernel with a name, or with NULL the only one. */
wave_kernel_t* wave_module_kernel(const wave_module_t* module, const char* name);
size_t wave_module_kernel_count(const wave_module_t* module);
wave_kernel_t* wave_module_kernel_at(const wave_module_t* module, size_t position);
/* The string lasts as long as the handle. */
const char* wave_kernel_name(const wave_kernel_t* kernel);
void wave_free_kernel(wave_kernel_t* kernel);

/* Launches. They are asynchronous and in order; a kernel's failure is reported by the next call that waits. */

/* Queues `grid` workgroups. Buffers and scalars each go in the order of the kernel's parameters. A scalar is the bits
 * of an f32 or i32, or the value of any other integer. */
int wave_launch(const wave_kernel_t* kernel, const wave_device_t* device, wave_buffer_t* const* buffers,
                size_t buffer_count, const uint32_t* scalars, size_t scalar_count, const uint32_t grid[3],
                const uint32_t workgroup[3]);

typedef enum wave_arg_kind {
    WAVE_ARG_BUFFER = 1,
    WAVE_ARG_INT = 2,
    WAVE_ARG_UINT = 3,
    WAVE_ARG_FLOAT = 4,
    WAVE_ARG_HOST_IN = 5,
    WAVE_ARG_HOST_INOUT = 6
} wave_arg_kind_t;

/* One argument. Make it with the wave_arg_ functions. */
typedef struct wave_arg {
    wave_arg_kind_t kind;
    wave_dtype_t dtype;
    size_t count;
    union {
        const wave_buffer_t* buffer;
        int64_t i64;
        uint64_t u64;
        double f64;
        const void* host;
    } value;
} wave_arg_t;

static inline wave_arg_t wave_arg_buffer(const wave_buffer_t* buffer) {
    const wave_arg_t arg = {WAVE_ARG_BUFFER, WAVE_DTYPE_INVALID, 0, {buffer}};
    return arg;
}

/* An integer or bool parameter takes an integer that fits it. A float parameter takes any number. */
static inline wave_arg_t wave_arg_int(int64_t value) {
    wave_arg_t arg = {WAVE_ARG_INT, WAVE_DTYPE_INVALID, 0, {NULL}};
    arg.value.i64 = value;
    return arg;
}

static inline wave_arg_t wave_arg_uint(uint64_t value) {
    wave_arg_t arg = {WAVE_ARG_UINT, WAVE_DTYPE_INVALID, 0, {NULL}};
    arg.value.u64 = value;
    return arg;
}

static inline wave_arg_t wave_arg_float(double value) {
    wave_arg_t arg = {WAVE_ARG_FLOAT, WAVE_DTYPE_INVALID, 0, {NULL}};
    arg.value.f64 = value;
    return arg;
}

/* Host elements that the kernel only reads. A launch with host elements waits. */
static inline wave_arg_t wave_arg_host_in(wave_dtype_t dtype, const void* data, size_t count) {
    wave_arg_t arg = {WAVE_ARG_HOST_IN, dtype, count, {NULL}};
    arg.value.host = data;
    return arg;
}

/* Host elements that the kernel may write. */
static inline wave_arg_t wave_arg_host_inout(wave_dtype_t dtype, void* data, size_t count) {
    wave_arg_t arg = wave_arg_host_in(dtype, data, count);
    arg.kind = WAVE_ARG_HOST_INOUT;
    return arg;
}

/* In a launch's `size`, stands for z, or for y and z, where the work has no such axis. It counts as 1, but a kernel
 * that reads the axis is refused. */
#define WAVE_NO_AXIS UINT64_MAX

/* Any member may be NULL; the first three point to x, y and z. With neither `size` nor `grid`, there is one thread for
 * each element of the largest array, or for a tile kernel those that its tiles need. */
typedef struct wave_launch_options {
    const uint64_t* size;      /* this many threads */
    const uint64_t* grid;      /* or this many workgroups */
    const uint64_t* workgroup; /* in place of the kernel's own */
    const wave_stream_t* stream;
} wave_launch_options_t;

/* Queues a kernel with one argument for each parameter. `options` may be NULL. */
int wave_launch_args(const wave_kernel_t* kernel, const wave_device_t* device, const wave_arg_t* args, size_t count,
                     const wave_launch_options_t* options);
/* The same, with the size of the kernel's extern __shared__ memory. */
int wave_launch_shared(const wave_kernel_t* kernel, const wave_device_t* device, const wave_arg_t* args, size_t count,
                       const wave_launch_options_t* options, size_t shared_bytes);

/* Streams, events and graphs, which work as their CUDA namesakes do */

wave_stream_t* wave_create_stream(const wave_device_t* device);
int wave_stream_synchronize(const wave_stream_t* stream);
/* Makes the stream's later work wait for an event. */
int wave_stream_wait(const wave_stream_t* stream, const wave_event_t* event);
void wave_free_stream(wave_stream_t* stream);

wave_event_t* wave_create_event(const wave_device_t* device);
/* A NULL stream is the default one. */
int wave_event_record(wave_event_t* event, const wave_stream_t* stream);
int wave_event_synchronize(const wave_event_t* event);
int wave_event_elapsed_ms(const wave_event_t* start, const wave_event_t* end, double* elapsed);
void wave_free_event(wave_event_t* event);

/* Records this thread's launches on a device in place of running them. */
wave_capture_t* wave_begin_capture(const wave_device_t* device);
/* Frees the capture, even when it fails. */
wave_graph_t* wave_end_capture(wave_capture_t* capture);
/* Abandons a capture. */
void wave_free_capture(wave_capture_t* capture);
/* A NULL stream is the default one. */
int wave_graph_replay(const wave_graph_t* graph, const wave_stream_t* stream);
void wave_free_graph(wave_graph_t* graph);

#ifdef __cplusplus
}
#endif

#endif
