// Runs a launch on the calling thread, with a fiber for each of a workgroup's threads.
#pragma once

#include "cpu/thread.h"

namespace stand_in {

// Ends the process if some thread misses a barrier, or some lane a wave operation.
void run(Entry entry, const void* arguments, Triple grid, Triple workgroup, unsigned wave_width);

}  // namespace stand_in
