// HIP's device API is CUDA's, but for the wave operations. WAVE brings every lane to each of them.
#pragma once

#include <cuda_runtime.h>

#define __ballot(condition) __ballot_sync(~0U, condition)
#define __shfl(value, lane) __shfl_sync(~0U, value, lane)
