// Models of the vendors' matrix instructions. Each follows its vendor's account of where an element lies, and shares
// nothing with WAVE's own tables.
#pragma once

#include "device.h"

namespace stand_in {

struct Slot {
    unsigned lane, element;
};

// AMD's Matrix Instruction Calculator, for v_mfma_f32_16x16x16_f16 and its bf16 twin. A register holds two halves.
struct Mfma {
    static constexpr unsigned LANES = 64, SIZE = 16, DEPTH = 16, OPERANDS = 4, SUMS = 4, DISTINCT_LANES = 64;
    static Slot a(unsigned i, unsigned k) { return {16 * (k / 4) + i, 2 * (k / 2 % 2) + k % 2}; }
    static Slot b(unsigned k, unsigned j) { return {16 * (k / 4) + j, 2 * (k / 2 % 2) + k % 2}; }
    static Slot c(unsigned i, unsigned j) { return {16 * (i / 4) + j, i % 4}; }
};

// v_mfma_i32_16x16x32_i8, whose lanes hold eight neighbouring bytes each.
struct MfmaBytes : Mfma {
    static constexpr unsigned DEPTH = 32, OPERANDS = 8;
    static Slot a(unsigned i, unsigned k) { return {16 * (k / 8) + i, k % 8}; }
    static Slot b(unsigned k, unsigned j) { return a(j, k); }
};

// RDNA 3's v_wmma_f32_16x16x16 in waves of 32. Lanes 16 to 31 must repeat the A and B of lanes 0 to 15.
struct Wmma {
    static constexpr unsigned LANES = 32, SIZE = 16, DEPTH = 16, OPERANDS = 16, SUMS = 8, DISTINCT_LANES = 16;
    static Slot a(unsigned i, unsigned k) { return {i, k}; }
    static Slot b(unsigned k, unsigned j) { return {j, k}; }
    static Slot c(unsigned i, unsigned j) { return {16 * (i % 2) + j, i / 2}; }
};

// RDNA 4's, whose lanes hold nothing twice.
struct Wmma4 {
    static constexpr unsigned LANES = 32, SIZE = 16, DEPTH = 16, OPERANDS = 8, SUMS = 8, DISTINCT_LANES = 32;
    static Slot a(unsigned i, unsigned k) { return {16 * (k / 4 % 2) + i, 4 * (k / 8) + k % 4}; }
    static Slot b(unsigned k, unsigned j) { return a(j, k); }
    static Slot c(unsigned i, unsigned j) { return {16 * (i / 8) + j, i % 8}; }
};

// The same on bytes, of which a lane holds eight neighbours.
struct Wmma4Bytes : Wmma4 {
    static Slot a(unsigned i, unsigned k) { return {16 * (k / 8) + i, k % 8}; }
    static Slot b(unsigned k, unsigned j) { return a(j, k); }
};

// Metal's specification leaves this open; Apple's MLX has it. Each eight lanes hold a quarter of the matrix, in reading
// order, and each two of them a row of that.
struct Simdgroup {
    static constexpr unsigned LANES = 32, SIZE = 8, DEPTH = 8, OPERANDS = 2, SUMS = 2, DISTINCT_LANES = 32;
    static Slot c(unsigned i, unsigned j) { return {8 * (2 * (i / 4) + j / 4) + 2 * (i % 4) + j % 4 / 2, j % 2}; }
    static Slot a(unsigned i, unsigned k) { return c(i, k); }
    static Slot b(unsigned k, unsigned j) { return c(k, j); }
};

// D = A B + C, by a whole wave. `widen` gives the value of an element of A or B.
template <class Unit, class Operand, class Sums, class Widen>
Sums multiply(const Operand& a, const Operand& b, Sums c, Widen widen) {
    struct Registers {
        decltype(widen(a[0])) a[Unit::OPERANDS], b[Unit::OPERANDS], c[Unit::SUMS];
    };
    static Registers workgroup[1024];
    const unsigned lane = thread_number() % Unit::LANES;
    Registers* const wave = workgroup + (thread_number() - lane);
    for (unsigned at = 0; at < Unit::OPERANDS; ++at) wave[lane].a[at] = widen(a[at]), wave[lane].b[at] = widen(b[at]);
    for (unsigned at = 0; at < Unit::SUMS; ++at) wave[lane].c[at] = c[at];
    self->wave_barrier();
    if (__builtin_memcmp(&wave[lane], &wave[lane % Unit::DISTINCT_LANES], 2 * sizeof wave->a) != 0) __builtin_trap();
    for (unsigned i = 0; lane == 0 && i < Unit::SIZE; ++i) {
        for (unsigned j = 0; j < Unit::SIZE; ++j) {
            auto& sum = wave[Unit::c(i, j).lane].c[Unit::c(i, j).element];
            for (unsigned k = 0; k < Unit::DEPTH; ++k) {
                const Slot left = Unit::a(i, k), right = Unit::b(k, j);
                sum += wave[left.lane].a[left.element] * wave[right.lane].b[right.element];
            }
        }
    }
    self->wave_barrier();
    for (unsigned at = 0; at < Unit::SUMS; ++at) c[at] = wave[lane].c[at];
    return c;
}

// The same for operands that are packed bytes, each with its own `widen`.
template <class Unit, class Words, class Sums, class WidenA, class WidenB>
Sums multiply_bytes(const Words& a, const Words& b, Sums c, WidenA widen_a, WidenB widen_b) {
    decltype(widen_a(0)) left[Unit::OPERANDS], right[Unit::OPERANDS];
    for (unsigned at = 0; at < Unit::OPERANDS; ++at) {
        left[at] = widen_a(reinterpret_cast<const unsigned char*>(&a)[at]);
        right[at] = widen_b(reinterpret_cast<const unsigned char*>(&b)[at]);
    }
    return multiply<Unit>(left, right, c, [](auto x) { return x; });
}

inline auto from_integer(bool is_signed) {
    return [=](unsigned char x) { return is_signed ? unsigned(static_cast<signed char>(x)) : unsigned(x); };
}
inline float from_bf8(unsigned char x) { return __builtin_bit_cast(_Float16, static_cast<unsigned short>(x << 8)); }
inline float from_fp8(unsigned char x) {
    const int exponent = x >> 3 & 15, fraction = x & 7;
    const float size = float(exponent == 0 ? fraction : (8 + fraction) << (exponent - 1)) / 512;
    return (x & 127) == 127 ? __builtin_nanf("") : x >= 128 ? -size : size;
}
inline float from_f16(_Float16 x) { return x; }
inline float from_bf16(unsigned short x) { return __builtin_bit_cast(float, unsigned(x) << 16); }

}  // namespace stand_in
