// What a kernel that runs on the CPU asks of the scheduler.
#pragma once

namespace stand_in {

struct Triple {
    unsigned x, y, z;
};

struct Thread {
    Triple id, workgroup_id, workgroup_size, grid_size;
    unsigned long long (*ballot)(bool condition);
    unsigned (*shuffle)(unsigned value, unsigned lane);
    void (*barrier)();
    void (*wave_barrier)();
    // Now and then lets other threads run, so that atomics contend and a wave can wait for another.
    void (*pause)();
};

// `thread` always describes the thread that is running.
using Entry = void (*)(const Thread* thread, const void* arguments);

}  // namespace stand_in
