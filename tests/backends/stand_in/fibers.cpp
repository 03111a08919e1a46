// The checked form of longjmp refuses to change stacks.
#undef _FORTIFY_SOURCE

#include "fibers.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <deque>
#include <mutex>
#include <vector>

#include "toolchain.h"

namespace stand_in {
namespace {

constexpr std::size_t STACK_BYTES = 2 << 20;
constexpr unsigned PAUSES_IN_A_TURN = 7;
// What a shuffle reads from a lane that does not exist.
constexpr unsigned GARBAGE = 0xdeadbeef;

enum class Collective : char { ballot, shuffle, wave_barrier, barrier };

// Threads that must all arrive before any goes on.
struct Meeting {
    unsigned members = 0;
    Collective collective = Collective::barrier;
    std::vector<unsigned> waiting;
    std::array<unsigned, 64> offered{}, agreed{};
};

struct Fiber {
    std::jmp_buf context;
    Triple id;
};

std::mutex one_launch;
std::deque<Fiber> fibers;
std::jmp_buf scheduler;
std::deque<unsigned> runnable;
std::vector<Meeting> waves;
Meeting everyone;
Thread thread;
Entry kernel;
const void* kernel_arguments;
unsigned width, running, ended, pauses;

// Unlike swapcontext, this makes no system call.
[[gnu::noinline]] void switch_stacks(std::jmp_buf from, std::jmp_buf to) {
    if (_setjmp(from) == 0) _longjmp(to, 1);
}

void suspend() { switch_stacks(fibers[running].context, scheduler); }

[[noreturn]] void fiber_main() {
    while (true) {
        suspend();
        kernel(&thread, kernel_arguments);
        ++ended;
    }
}

void add_fiber() {
    ucontext_t start;
    getcontext(&start);
    void* stack = mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack, 4096, PROT_NONE) != 0) fail("there is no memory for a fiber");
    start.uc_stack = {stack, 0, STACK_BYTES};
    start.uc_link = nullptr;
    makecontext(&start, fiber_main, 0);
    running = fibers.size();
    fibers.emplace_back();
    if (_setjmp(scheduler) == 0) setcontext(&start);
}

const Meeting& meet(Meeting& meeting, Collective collective, unsigned value) {
    if (!meeting.waiting.empty() && meeting.collective != collective) fail("lanes are at different wave operations");
    meeting.collective = collective;
    meeting.offered[running % width] = value;
    meeting.waiting.push_back(running);
    if (meeting.waiting.size() == meeting.members) {
        meeting.agreed = meeting.offered;
        // Last in, first out, so that no kernel can count on one order.
        runnable.insert(runnable.end(), meeting.waiting.rbegin(), meeting.waiting.rend());
        meeting.waiting.clear();
    }
    suspend();
    return meeting;
}

unsigned long long ballot(bool condition) {
    const Meeting& wave = meet(waves[running / width], Collective::ballot, condition ? 1 : 0);
    unsigned long long lanes = 0;
    for (unsigned lane = 0; lane < wave.members; ++lane) lanes |= (wave.agreed[lane] + 0ULL) << lane;
    return lanes;
}

unsigned shuffle(unsigned value, unsigned lane) {
    if (lane >= width) fail("a shuffle names a lane past the wave's width");
    const Meeting& wave = meet(waves[running / width], Collective::shuffle, value);
    return lane < wave.members ? wave.agreed[lane] : GARBAGE;
}

void barrier() { meet(everyone, Collective::barrier, 0); }

void wave_barrier() { meet(waves[running / width], Collective::wave_barrier, 0); }

void pause() {
    if (++pauses % PAUSES_IN_A_TURN != 0) return;
    runnable.push_back(running);
    suspend();
}

void run_workgroup(unsigned threads) {
    for (unsigned at = 0; at < threads; ++at) runnable.push_back(at);
    for (ended = 0; !runnable.empty();) {
        running = runnable.front();
        runnable.pop_front();
        thread.id = fibers[running].id;
        switch_stacks(scheduler, fibers[running].context);
    }
    if (ended != threads) fail("some threads wait at a barrier or a wave operation that others never reach");
}

}  // namespace

void run(Entry entry, const void* arguments, Triple grid, Triple workgroup, unsigned wave_width) {
    const std::lock_guard<std::mutex> guard(one_launch);
    const unsigned threads = workgroup.x * workgroup.y * workgroup.z;
    while (fibers.size() < threads) add_fiber();
    for (unsigned at = 0; at < threads; ++at) {
        fibers[at].id = {at % workgroup.x, at / workgroup.x % workgroup.y, at / workgroup.x / workgroup.y};
    }
    kernel = entry;
    kernel_arguments = arguments;
    width = wave_width;
    everyone.members = threads;
    waves.clear();
    for (unsigned first = 0; first < threads; first += width) {
        waves.emplace_back().members = std::min(width, threads - first);
    }
    thread = {{}, {}, workgroup, grid, ballot, shuffle, barrier, wave_barrier, pause};
    Triple& at = thread.workgroup_id;
    for (at.z = 0; at.z < grid.z; ++at.z) {
        for (at.y = 0; at.y < grid.y; ++at.y) {
            for (at.x = 0; at.x < grid.x; ++at.x) run_workgroup(threads);
        }
    }
}

}  // namespace stand_in
