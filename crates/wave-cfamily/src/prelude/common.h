typedef u8 __attribute__((may_alias)) any_u8;
typedef u16 __attribute__((may_alias)) any_u16;
typedef u32 __attribute__((may_alias)) any_u32;
typedef u64 __attribute__((may_alias)) any_u64;
typedef float __attribute__((may_alias)) any_float;

namespace wave {

// What one access moves when it takes several elements.
template <class Unit, int count> struct __attribute__((may_alias, aligned(count * sizeof(Unit)))) units {
    Unit at[count];
};

template <class Position, class Size> WAVE_FUNCTION u32 lane(Position position, Size size) {
    return (position.x + size.x * (position.y + size.y * position.z)) % WAVE_WIDTH;
}

// The position of the thread with this number, where x varies fastest.
template <class Size> WAVE_FUNCTION Size in_workgroup(u32 at, Size size) {
    if (size.y * size.z == 1) return {at, 0u, 0u};
    return {at % size.x, at / size.x % size.y, at / size.x / size.y};
}

WAVE_FUNCTION u32 popcount(u64 x) { return popcount(u32(x)) + popcount(u32(x >> 32)); }
WAVE_FUNCTION u32 clz(u64 x) { return x >> 32 != 0 ? clz(u32(x >> 32)) : 32 + clz(u32(x)); }

// A NaN is skipped, and -0 is below +0. Both sides are computed first, so that they take no branch.
template <class Float> WAVE_FUNCTION Float minimum(Float a, Float b) {
    const bool is_less = a < b, skips = b != b;
    const Float equal = from_bits(to_bits(a) | to_bits(b)), unequal = is_less || skips ? a : b;
    return a == b ? equal : unequal;
}
template <class Float> WAVE_FUNCTION Float maximum(Float a, Float b) {
    const bool is_greater = a > b, skips = b != b;
    const Float equal = from_bits(to_bits(a) & to_bits(b)), unequal = is_greater || skips ? a : b;
    return a == b ? equal : unequal;
}

// These saturate, and a NaN gives 0.
template <class Unsigned, class Float> WAVE_FUNCTION Unsigned to_unsigned(Float x) {
    const Unsigned top = Unsigned(1) << (8 * sizeof(Unsigned) - 1);
    return x >= 2 * Float(top) ? ~Unsigned(0) : x > 0 ? Unsigned(x) : 0;
}
template <class Unsigned, class Signed, class Float> WAVE_FUNCTION Unsigned to_signed(Float x) {
    const Unsigned top = Unsigned(1) << (8 * sizeof(Unsigned) - 1);
    return x >= Float(top) ? top - 1 : x >= -Float(top) ? Unsigned(Signed(x)) : x < 0 ? top : 0;
}

// A 16-bit atomic works on the word around it. `index` counts halves of words.
template <Scope scope, class Pointer> WAVE_FUNCTION u16 atomic_load_16(Pointer words, i64 index) {
    return u16(atomic_load<scope>(words + (index >> 1)) >> (16 * (index & 1)));
}
template <Scope scope, class Pointer>
WAVE_FUNCTION u16 atomic_cas_16(Pointer words, i64 index, u16 expected, u16 next) {
    const u32 shift = 16 * u32(index & 1);
    u32 old = atomic_load<scope>(words + (index >> 1));
    while (u16(old >> shift) == expected) {
        const u32 seen = atomic_cas<scope>(words + (index >> 1), old, old ^ (u32(expected ^ next) << shift));
        if (seen == old) break;
        old = seen;
    }
    return u16(old >> shift);
}

}  // namespace wave
