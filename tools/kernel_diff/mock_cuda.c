// A libcuda.so.1 that describes an H100, has no memory and runs nothing. It appends each launch to the file that
// KERNEL_DIFF_LOG names, as three C strings: the entry, the launch's shape and the PTX.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char *entry, *ptx;
} Function;

typedef struct {
    unsigned grid[3], block[3], shared_bytes;
} LaunchConfig;

static const size_t MEMORY_BYTES = (size_t)80 << 30;

static int record(const Function* function, const LaunchConfig* config, const char* remark) {
    FILE* log = fopen(getenv("KERNEL_DIFF_LOG"), "ab");
    if (!log) return 1;
    const unsigned *grid = config->grid, *block = config->block;
    fprintf(log, "%s%cgrid %ux%ux%u, workgroup %ux%ux%u, %u bytes of dynamic shared memory%s%c%s%c", function->entry, 0,
            grid[0], grid[1], grid[2], block[0], block[1], block[2], config->shared_bytes, remark, 0, function->ptx, 0);
    return fclose(log) != 0;
}

int cuLaunchKernel(Function* function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                   unsigned shared_bytes) {
    return record(function, &(LaunchConfig){{gx, gy, gz}, {bx, by, bz}, shared_bytes}, "");
}

int cuLaunchKernelEx(const LaunchConfig* config, Function* function) {
    return record(function, config, ", dependent launch");
}

int cuModuleLoadDataEx(char** module, const char* ptx) { return !(*module = strdup(ptx)); }

int cuModuleGetFunction(Function** function, char* module, const char* entry) {
    if (!(*function = malloc(sizeof(Function)))) return 1;
    **function = (Function){strdup(entry), module};
    return 0;
}

int cuDeviceGetAttribute(int* value, int attribute) {
    // By CUdevice_attribute: the limits on threads, blocks and grids, the warp, the SMs, the version and shared memory.
    static const int H100[] = {[1] = 1024,  [2] = 1024, [3] = 1024, [4] = 64, [5] = INT32_MAX, [6] = 65535,
                               [7] = 65535, [10] = 32,  [16] = 132, [75] = 9, [76] = 0,        [97] = 232448};
    *value = (size_t)attribute < sizeof H100 / sizeof *H100 ? H100[attribute] : 0;
    return 0;
}

int cuDeviceGetName(char* name, int length) { return snprintf(name, length, "mock H100") < 0; }

int cuMemAlloc_v2(uint64_t* address, size_t bytes) {
    static _Atomic uint64_t next = (uint64_t)1 << 40;
    size_t rounded = (bytes / 512 + 1) * 512;
    *address = (next += rounded) - rounded;
    return 0;
}

// Zeros say that no kernel has failed. A large result is left untouched, so that its pages are never mapped.
int cuMemcpyDtoH_v2(void* to, uint64_t from, size_t bytes) {
    (void)from;
    if (bytes <= 4 << 20) memset(to, 0, bytes);
    return 0;
}

int cuMemcpyDtoHAsync_v2(void* to, uint64_t from, size_t bytes) { return cuMemcpyDtoH_v2(to, from, bytes); }

int cuMemAllocAsync(uint64_t* address, size_t bytes) { return cuMemAlloc_v2(address, bytes); }

int cuMemGetInfo_v2(size_t* unused, size_t* total) {
    *unused = *total = MEMORY_BYTES;
    return 0;
}

// These leave out the parameters that they ignore, which the C calling conventions of Linux allow.
#define GIVES(name, type, value) \
    int name(type* result) {     \
        *result = value;         \
        return 0;                \
    }
#define SUCCEEDS(name) \
    int name(void) { return 0; }
#define FAILS(name) \
    int name(void) { return 1; }

// clang-format off
GIVES(cuDriverGetVersion, int, 13000) GIVES(cuDeviceGetCount, int, 1) GIVES(cuDeviceGet, int, 0)
GIVES(cuDeviceTotalMem_v2, size_t, MEMORY_BYTES) GIVES(cuPointerGetAttribute, int, 0)
GIVES(cuDevicePrimaryCtxRetain, size_t, 1) GIVES(cuCtxGetCurrent, size_t, 1)
GIVES(cuStreamCreate, size_t, 3) GIVES(cuEventCreate, size_t, 1)

SUCCEEDS(cuInit) SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuCtxPushCurrent_v2) SUCCEEDS(cuCtxPopCurrent_v2)
SUCCEEDS(cuCtxSynchronize) SUCCEEDS(cuThreadExchangeStreamCaptureMode) SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuTensorMapEncodeTiled) SUCCEEDS(cuMemFree_v2) SUCCEEDS(cuMemFreeAsync)
SUCCEEDS(cuMemcpyHtoD_v2) SUCCEEDS(cuMemcpyDtoDAsync_v2) SUCCEEDS(cuMemsetD8Async) SUCCEEDS(cuMemsetD16Async)
SUCCEEDS(cuMemsetD32Async) SUCCEEDS(cuStreamDestroy_v2) SUCCEEDS(cuStreamSynchronize) SUCCEEDS(cuStreamQuery)
SUCCEEDS(cuStreamWaitEvent) SUCCEEDS(cuStreamIsCapturing) SUCCEEDS(cuEventDestroy_v2) SUCCEEDS(cuEventRecord)
SUCCEEDS(cuEventQuery) SUCCEEDS(cuEventSynchronize)

FAILS(cuGetErrorName) FAILS(cuGetErrorString) FAILS(cuEventElapsedTime) FAILS(cuStreamBeginCapture_v2)
FAILS(cuStreamEndCapture) FAILS(cuGraphInstantiateWithFlags) FAILS(cuGraphLaunch) FAILS(cuGraphDestroy)
FAILS(cuGraphExecDestroy)
    // clang-format on
