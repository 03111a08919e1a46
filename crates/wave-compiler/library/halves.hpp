// `half2`, `nv_bfloat162`, and the intrinsics of both kinds of half. The halves themselves are built-in numbers.

template <class T> struct alignas(4) __two {
    T x, y;
    __two() = default;
    constexpr __two(T x, T y) : x(x), y(y) {}
};
typedef __two<half> half2, __half2;
typedef __two<bf16> nv_bfloat162, __nv_bfloat162;

template <class T> struct __raw {
    ushort x;
    __raw() = default;
    constexpr __raw(ushort x) : x(x) {}
    __raw(T value) : x(bitcast<ushort>(value)) {}
    operator T() const { return bitcast<T>(x); }
};
typedef __raw<half> __half_raw;
typedef __raw<bf16> __nv_bfloat16_raw;

// Keeps a template away from any other type.
template <class T, class Result = T> using __for_half = std::enable_if_t<std::__is_among<T, half, half, bf16>, Result>;

// The half among two operands. The other is converted to it.
template <class A, class B> using __half_of = __for_half<std::conditional_t<std::__is_among<A, half, half, bf16>, A, B>>;

// A function of two halves `a` and `b`, and the same for each half of two pairs.
#define __WAVE_HALF_BINARY(one, two, Result, ...)                                             \
    template <class A, class B, class T = __half_of<A, B>> Result one(A first, B second) {    \
        T a = first, b = second;                                                              \
        return __VA_ARGS__;                                                                   \
    }                                                                                         \
    template <class T> __two<T> two(__two<T> a, __two<T> b) { return {one(a.x, b.x), one(a.y, b.y)}; }

template <class T> T __saturated(T a) { return a > 0 ? fmin(a, T(1)) : T(0); }
template <class T> T __rectified(T a) { return a <= 0 ? T(0) : a; }

#define __WAVE_HALF_ARITHMETIC(name, op)                                                                  \
    __WAVE_HALF_BINARY(__h##name, __h##name##2, T, a op b)                                                \
    __WAVE_HALF_BINARY(__h##name##_rn, __h##name##2_rn, T, a op b)                                        \
    __WAVE_HALF_BINARY(__h##name##_sat, __h##name##2_sat, T, __saturated(a op b))                         \
    template <class T> __two<T> operator op(__two<T> a, __two<T> b) { return {a.x op b.x, a.y op b.y}; }  \
    template <class T> __two<T>& operator op##=(__two<T>& a, __two<T> b) { return a = a op b; }
__WAVE_HALF_ARITHMETIC(add, +)
__WAVE_HALF_ARITHMETIC(sub, -)
__WAVE_HALF_ARITHMETIC(mul, *)
__WAVE_HALF_ARITHMETIC(div, /)
template <class T> __two<T> __h2div(__two<T> a, __two<T> b) { return a / b; }
template <class T> __two<T> operator-(__two<T> a) { return {-a.x, -a.y}; }
template <class T> bool operator==(__two<T> a, __two<T> b) { return a.x == b.x && a.y == b.y; }

// The sum is rounded to a `float` with an odd last bit unless it is exact, so that rounding it again is rounding once.
template <class T> T __fused(T a, T b, T c) {
    float product = float(a) * b, sum = fmaf(a, b, c), part = sum - product;
    float error = (product - (sum - part)) + (c - part);
    int bits = bitcast<int>(sum);
    bool is_inexact = (error < 0) | (error > 0), is_too_far = (bits ^ bitcast<int>(error)) < 0;
    return bitcast<float>(is_inexact & (sum != 0) ? (bits - is_too_far) | 1 : bits);
}
#define __WAVE_HALF_FMA(suffix, finish)                                                                              \
    template <class A, class B, class T = __half_of<A, B>> T __hfma##suffix(A a, B b, std::type_identity_t<T> c) {   \
        return finish(__fused<T>(a, b, c));                                                                          \
    }                                                                                                                \
    template <class T> __two<T> __hfma2##suffix(__two<T> a, __two<T> b, __two<T> c) {                                \
        return {__hfma##suffix(a.x, b.x, c.x), __hfma##suffix(a.y, b.y, c.y)};                                       \
    }
__WAVE_HALF_FMA(, )
__WAVE_HALF_FMA(_sat, __saturated)
__WAVE_HALF_FMA(_relu, __rectified)

__WAVE_HALF_BINARY(__hmin, __hmin2, T, fmin(a, b))
__WAVE_HALF_BINARY(__hmax, __hmax2, T, fmax(a, b))
__WAVE_HALF_BINARY(__hmin_nan, __hmin2_nan, T, isnan(a) || isnan(b) ? T(NAN) : fmin(a, b))
__WAVE_HALF_BINARY(__hmax_nan, __hmax2_nan, T, isnan(a) || isnan(b) ? T(NAN) : fmax(a, b))

// A name that ends in `u` is true for a NaN, and any other false.
#define __WAVE_HALF_COMPARISON(name, ...)                                  \
    __WAVE_HALF_BINARY(__h##name, __h##name##2, bool, __VA_ARGS__)         \
    template <class T> bool __hb##name##2(__two<T> a, __two<T> b) { return __h##name(a.x, b.x) && __h##name(a.y, b.y); }
#define __WAVE_HALF_OPPOSITES(name, opposite, ...) \
    __WAVE_HALF_COMPARISON(name, __VA_ARGS__) __WAVE_HALF_COMPARISON(opposite, !(__VA_ARGS__))
__WAVE_HALF_OPPOSITES(eq, neu, a == b)
__WAVE_HALF_OPPOSITES(ne, equ, a < b || a > b)
__WAVE_HALF_OPPOSITES(lt, geu, a < b)
__WAVE_HALF_OPPOSITES(le, gtu, a <= b)
__WAVE_HALF_OPPOSITES(gt, leu, a > b)
__WAVE_HALF_OPPOSITES(ge, ltu, a >= b)
template <class T> __two<T> __hisnan2(__two<T> a) { return __hneu2(a, a); }
template <class T> __for_half<T, bool> __hisnan(T a) { return isnan(a); }
template <class T> __for_half<T, int> __hisinf(T a) { return !isinf(a) ? 0 : a < 0 ? -1 : 1; }

#define __WAVE_HALF_UNARY(one, two, function)                             \
    template <class T> __for_half<T> one(T a) { return function(a); }     \
    template <class T> __two<T> two(__two<T> a) { return {function(a.x), function(a.y)}; }
#define __WAVE_HALF_MATHS(name) __WAVE_HALF_UNARY(h##name, h2##name, name)
__WAVE_HALF_UNARY(__hneg, __hneg2, -)
__WAVE_HALF_UNARY(__habs, __habs2, fabs)
__WAVE_HALF_UNARY(hrcp, h2rcp, 1 /)
__WAVE_HALF_MATHS(sqrt) __WAVE_HALF_MATHS(rsqrt) __WAVE_HALF_MATHS(exp) __WAVE_HALF_MATHS(exp2) __WAVE_HALF_MATHS(log)
__WAVE_HALF_MATHS(log2) __WAVE_HALF_MATHS(log10) __WAVE_HALF_MATHS(sin) __WAVE_HALF_MATHS(cos) __WAVE_HALF_MATHS(tanh)
__WAVE_HALF_MATHS(floor) __WAVE_HALF_MATHS(ceil) __WAVE_HALF_MATHS(trunc) __WAVE_HALF_MATHS(rint)

template <class T> float __low2float(__two<T> a) { return a.x; }
template <class T> float __high2float(__two<T> a) { return a.y; }
template <class T> __two<T> __lowhigh2highlow(__two<T> a) { return {a.y, a.x}; }

#define __WAVE_HALF_CONVERSIONS(name, T)                                          \
    float __##name##2float(T a) { return a; }                                     \
    T __float2##name(float a) { return a; }                                       \
    T __float2##name##_rn(float a) { return a; }                                  \
    T __double2##name(double a) { return a; }                                     \
    T __low2##name(__two<T> a) { return a.x; }                                    \
    T __high2##name(__two<T> a) { return a.y; }                                   \
    short __##name##_as_short(T a) { return bitcast<short>(a); }                  \
    ushort __##name##_as_ushort(T a) { return bitcast<ushort>(a); }               \
    T __short_as_##name(short a) { return bitcast<T>(a); }                        \
    T __ushort_as_##name(ushort a) { return bitcast<T>(a); }                      \
    __two<T> make_##name##2(T x, T y) { return {x, y}; }                          \
    __two<T> __halves2##name##2(T x, T y) { return {x, y}; }                      \
    __two<T> __##name##2##name##2(T a) { return {a, a}; }                         \
    __two<T> __float2##name##2_rn(float a) { return {a, a}; }                     \
    __two<T> __floats2##name##2_rn(float x, float y) { return {x, y}; }           \
    __two<T> __float22##name##2_rn(float2 a) { return {a.x, a.y}; }               \
    __two<T> __low2##name##2(__two<T> a) { return {a.x, a.x}; }                   \
    __two<T> __high2##name##2(__two<T> a) { return {a.y, a.y}; }                  \
    __two<T> __lows2##name##2(__two<T> a, __two<T> b) { return {a.x, b.x}; }      \
    __two<T> __highs2##name##2(__two<T> a, __two<T> b) { return {a.y, b.y}; }     \
    float2 __##name##22float2(__two<T> a) { return {a.x, a.y}; }                  \
    __WAVE_TO_INTEGER(name, T, short, short)                                      \
    __WAVE_TO_INTEGER(name, T, ushort, ushort)                                    \
    __WAVE_TO_INTEGERS(name, T)
__WAVE_HALF_CONVERSIONS(half, half)
__WAVE_HALF_CONVERSIONS(bfloat16, bf16)

// As in CUDA, each half is atomic by itself.
template <class T> __two<T> atomicAdd(__two<T>* to, std::type_identity_t<__two<T>> value) {
    return {atomicAdd(&to->x, value.x), atomicAdd(&to->y, value.y)};
}

#define __WAVE_HALF_SHUFFLE(name)                                                              \
    template <class T> __two<T> name(unsigned mask, __two<T> value, int lane, int width = 32) { \
        return {name(mask, value.x, lane, width), name(mask, value.y, lane, width)};           \
    }
__WAVE_HALF_SHUFFLE(__shfl_sync)
__WAVE_HALF_SHUFFLE(__shfl_up_sync)
__WAVE_HALF_SHUFFLE(__shfl_down_sync)
__WAVE_HALF_SHUFFLE(__shfl_xor_sync)
