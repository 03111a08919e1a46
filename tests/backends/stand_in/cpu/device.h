// What the HIP and Metal headers share. Nothing of the standard library is included, so that a kernel compiles quickly.
#pragma once

#include "thread.h"

namespace stand_in {

static const Thread* self;

inline unsigned thread_number() {
    return self->id.x + self->workgroup_size.x * (self->id.y + self->workgroup_size.y * self->id.z);
}

// Only one thread runs at a time, so any update is atomic.
template <class Pointer, class Update> auto atomically(Pointer at, Update update) {
    self->pause();
    const auto old = *at;
    *at = update(old);
    return old;
}

inline unsigned leading_zeros(unsigned x) { return x == 0 ? 32 : __builtin_clz(x); }

inline unsigned long long multiply_high(unsigned long long a, unsigned long long b) { return __uint128_t(a) * b >> 64; }

}  // namespace stand_in
