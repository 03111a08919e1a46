// A stand-in for NVIDIA's driver library, with two cards. It runs no kernel: it holds memory, insists on a current
// context, and writes the calls that matter to standard output, and PTX to the folder that STAND_IN_PTX names.
// Where cuda.h is on the include path, the compiler also checks these signatures and constants against it.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if __has_include(<cuda.h>)
#include <cuda.h>
#undef cuEventElapsedTime
_Static_assert(CU_JIT_ERROR_LOG_BUFFER == 5 && CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES == 6, "");
_Static_assert(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES == 8 && CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL == 9, "");
_Static_assert(CU_STREAM_NON_BLOCKING == 1 && CU_STREAM_CAPTURE_MODE_RELAXED == 2 && CU_EVENT_DISABLE_TIMING == 2, "");
_Static_assert(CU_MODULE_EAGER_LOADING == 1 && CU_MODULE_LAZY_LOADING == 2, "");
#else
typedef int CUresult, CUdevice, CUdevice_attribute, CUpointer_attribute, CUfunction_attribute;
typedef int CUtensorMapDataType, CUtensorMapInterleave, CUtensorMapSwizzle, CUtensorMapL2promotion;
typedef int CUtensorMapFloatOOBfill;
typedef void CUtensorMap;
typedef int CUjit_option, CUstreamCaptureMode, CUstreamCaptureStatus, CUlibraryOption, CUmoduleLoadingMode;
typedef unsigned long long CUdeviceptr;
typedef void *CUcontext, *CUstream, *CUevent, *CUmodule, *CUfunction, *CUgraph, *CUgraphExec, *CUlibrary;
typedef struct {
  int id;
  union { void *widest[8]; int programmaticStreamSerializationAllowed; } value;
} CUlaunchAttribute;
typedef struct {
  unsigned gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes;
  CUstream hStream;
  CUlaunchAttribute *attrs;
  unsigned numAttrs;
} CUlaunchConfig;
#endif

enum { INVALID_VALUE = 1, OUT_OF_MEMORY = 2, INVALID_CONTEXT = 201, INVALID_PTX = 218 };

static _Thread_local CUcontext contexts[4];
static _Thread_local int top;
static uintptr_t handles = 10;

#define NEW(out) (*(out) = (void *)++handles)
#define ID(handle) ((int)(uintptr_t)(handle))
#define HOST(address) ((char *)(uintptr_t)(address))
#define SAY(...) (printf("cuda: " __VA_ARGS__), puts(""), fflush(stdout))
#define ALWAYS(...) { __VA_ARGS__; return 0; }
#define IN_CONTEXT(...) { if (!contexts[top]) return INVALID_CONTEXT; __VA_ARGS__; return 0; }

CUresult cuInit(unsigned flags) { return getenv("STAND_IN_INIT") ? atoi(getenv("STAND_IN_INIT")) : 0; }
CUresult cuDriverGetVersion(int *version) ALWAYS(*version = atoi(getenv("STAND_IN_VERSION") ?: "12020"))
CUresult cuGetErrorName(CUresult error, const char **text) ALWAYS(*text = "NAME")
CUresult cuGetErrorString(CUresult error, const char **text) ALWAYS(*text = "meaning")
CUresult cuDeviceGetCount(int *count) ALWAYS(*count = 2)
CUresult cuDeviceGet(CUdevice *device, int ordinal) ALWAYS(*device = ordinal)
CUresult cuDeviceGetName(char *name, int size, CUdevice device) ALWAYS(snprintf(name, size, "Card %d", device))
CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) ALWAYS(*bytes = 1 << 30)
CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  static const int values[128] = {[1] = 1024, 1024, 1024, 64, INT32_MAX, 65535, 65535,
                                  [10] = 32, [16] = 132, [75] = 9, [97] = 232448};
  const char *shared_bytes = getenv("STAND_IN_SHARED_BYTES");
  *value = attribute == 97 && shared_bytes ? atoi(shared_bytes) : values[attribute];
  return 0;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) ALWAYS(*context = (CUcontext)(device + 1L))
CUresult cuCtxGetCurrent(CUcontext *context) ALWAYS(*context = contexts[top])
CUresult cuCtxSetCurrent(CUcontext context) ALWAYS(contexts[top] = context)
CUresult cuCtxPushCurrent_v2(CUcontext context) ALWAYS(contexts[++top] = context)
CUresult cuCtxPopCurrent_v2(CUcontext *context) IN_CONTEXT(*context = contexts[top--])
CUresult cuCtxSynchronize(void) IN_CONTEXT()

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
  if (attribute != 9 || !address) return INVALID_VALUE;
  *(int *)value = HOST(address)[-1];
  return 0;
}
CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes) {
  if (!contexts[top]) return INVALID_CONTEXT;
  if (bytes > 1 << 29) return OUT_OF_MEMORY;
  *address = (uintptr_t)aligned_alloc(256, (bytes + 511) / 256 * 256) + 256;
  HOST(*address)[-1] = ID(contexts[top]) - 1;
  return 0;
}
CUresult cuMemFree_v2(CUdeviceptr address) IN_CONTEXT(free(HOST(address) - 256))
CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream) {
  SAY("borrow");
  return cuMemAlloc_v2(address, bytes);
}
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) IN_CONTEXT(SAY("give back"); free(HOST(address) - 256))
CUresult cuMemGetInfo_v2(size_t *unused, size_t *total) IN_CONTEXT(*unused = 1 << 29; *total = 1 << 30)
CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void *from, size_t n) IN_CONTEXT(memcpy(HOST(to), from, n))
CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t n) IN_CONTEXT(memcpy(to, HOST(from), n))
CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t n, CUstream s) IN_CONTEXT(memcpy(to, HOST(from), n))
CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t n, CUstream s)
    IN_CONTEXT(memcpy(HOST(to), HOST(from), n))
#define FILL IN_CONTEXT(while (n--) memcpy(HOST(to) + n * sizeof value, &value, sizeof value))
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t n, CUstream s) FILL
CUresult cuMemsetD16Async(CUdeviceptr to, unsigned short value, size_t n, CUstream s) FILL
CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t n, CUstream s) FILL

CUresult cuModuleLoadDataEx(CUmodule *module, const void *ptx, unsigned count, CUjit_option *options, void **values) {
  if (!contexts[top]) return INVALID_CONTEXT;
  if (count != 2 || options[0] != 5 || options[1] != 6) return INVALID_VALUE;
  if (strstr(ptx, "unloved")) return snprintf(values[0], (size_t)values[1], "the compiler's own words"), INVALID_PTX;
  SAY("compile for %.5s", strstr(ptx, "sm_"));
  if (getenv("STAND_IN_PTX")) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%d.ptx", getenv("STAND_IN_PTX"), (int)++handles);
    FILE *kept = fopen(path, "w");
    if (!kept || fputs(ptx, kept) < 0 || fclose(kept)) return INVALID_VALUE;
  }
  *module = (CUmodule)strdup(ptx);
  return 0;
}
CUresult cuModuleUnload(CUmodule module) IN_CONTEXT(free(module))
CUresult cuModuleGetLoadingMode(CUmoduleLoadingMode *mode) ALWAYS(*mode = getenv("STAND_IN_LAZY") ? 2 : 1)
CUresult cuLibraryLoadData(CUlibrary *library, const void *ptx, CUjit_option *options, void **values, unsigned count,
                           CUlibraryOption *more, void **more_values, unsigned more_count)
    ALWAYS(if (count || more_count) return INVALID_VALUE; *library = (CUlibrary)strdup(ptx); SAY("load a library"))
CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library)
    IN_CONTEXT(if (strstr((char *)library, "unloved")) return INVALID_PTX; *module = (CUmodule)library)
CUresult cuLibraryUnload(CUlibrary library) ALWAYS(free(library); SAY("unload a library"))
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
    IN_CONTEXT(if (!strstr((char *)module, name)) return INVALID_VALUE; *function = (CUfunction)module)
CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
    IN_CONTEXT(if (attribute != 8) return INVALID_VALUE; SAY("allow %d shared", value))
// Insists on the rules that the driver's reference gives for a swizzled map.
CUresult cuTensorMapEncodeTiled(CUtensorMap *map, CUtensorMapDataType type, uint32_t rank, void *address,
                                const uint64_t *lengths, const uint64_t *strides, const uint32_t *box,
                                const uint32_t *steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  if ((uintptr_t)map % 64 || (uintptr_t)address % 16 || rank < 1 || rank > 5 || type > 2) return INVALID_VALUE;
  if (swizzle < 1 || swizzle > 3 || box[0] << type != 16u << swizzle) return INVALID_VALUE;
  for (uint32_t axis = 0; axis < rank; axis++) {
    if (!lengths[axis] || !box[axis] || box[axis] > 256 || steps[axis] != 1) return INVALID_VALUE;
    if (axis && (strides[axis - 1] % 16 || strides[axis - 1] >> 40)) return INVALID_VALUE;
  }
  return 0;
}
CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned shared, CUstream stream, void **parameters, void **extra)
    IN_CONTEXT(if (!parameters || !parameters[0] || extra) return INVALID_VALUE;
               SAY("card %d runs %u,%u,%u of %u,%u,%u with %u shared on %s", ID(contexts[top]) - 1, gx, gy, gz, bx, by,
                   bz, shared, stream ? "a stream" : "the default stream"))
// A kernel that starts early must wait for the previous one, and use no read-only load.
CUresult cuLaunchKernelEx(const CUlaunchConfig *c, CUfunction function, void **parameters, void **extra) {
  if (c->numAttrs != 1 || c->attrs->id != 6 || c->attrs->value.programmaticStreamSerializationAllowed != 1 ||
      !strstr((char *)function, "griddepcontrol.wait") || strstr((char *)function, ".nc"))
    return INVALID_VALUE;
  SAY("early");
  return cuLaunchKernel(function, c->gridDimX, c->gridDimY, c->gridDimZ, c->blockDimX, c->blockDimY, c->blockDimZ,
                        c->sharedMemBytes, c->hStream, parameters, extra);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) IN_CONTEXT(NEW(stream))
CUresult cuStreamDestroy_v2(CUstream stream) IN_CONTEXT()
CUresult cuStreamSynchronize(CUstream stream) IN_CONTEXT()
CUresult cuStreamQuery(CUstream stream) IN_CONTEXT(return 600)
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) IN_CONTEXT()
CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) IN_CONTEXT(SAY("begin capture"))
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) ALWAYS()
// Stream 7 stands for one that another library is capturing.
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) IN_CONTEXT(*status = ID(stream) == 7)
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) IN_CONTEXT(NEW(graph); SAY("end capture"))
CUresult cuEventCreate(CUevent *event, unsigned flags) IN_CONTEXT(NEW(event))
CUresult cuEventDestroy_v2(CUevent event) IN_CONTEXT()
CUresult cuEventRecord(CUevent event, CUstream stream) IN_CONTEXT()
CUresult cuEventQuery(CUevent event) IN_CONTEXT()
CUresult cuEventSynchronize(CUevent event) IN_CONTEXT()
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
    IN_CONTEXT(*milliseconds = ID(end) - ID(start))
CUresult cuGraphInstantiateWithFlags(CUgraphExec *out, CUgraph graph, unsigned long long flags) IN_CONTEXT(NEW(out))
CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) IN_CONTEXT(SAY("replay"))
CUresult cuGraphDestroy(CUgraph graph) IN_CONTEXT()
CUresult cuGraphExecDestroy(CUgraphExec graph) IN_CONTEXT()
