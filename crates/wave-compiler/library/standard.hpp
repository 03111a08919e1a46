// What kernels use of C's and C++'s libraries. The maths functions are the kernel language's own.
//
// `__wave(T, "name", ...)` calls a function of the kernel language, and gives its result as a `T`. An argument may be a
// type, a string, or `&"name"` for another such function.

#define __WAVE__ 1
#define __cplusplus 201703L
// Types are laid out as g++ does it on Linux, on every host. `#if` takes an unknown name for 0, so a missing one of
// these would choose the wrong byte order, width or alignment in silence.
#define __GNUC__ 12
#define __GNUC_MINOR__ 0
#define __GNUC_PATCHLEVEL__ 0
#define __LP64__ 1
#define _LP64 1
#define __linux__ 1
#define __unix__ 1
#define __ORDER_LITTLE_ENDIAN__ 1234
#define __ORDER_BIG_ENDIAN__ 4321
#define __ORDER_PDP_ENDIAN__ 3412
#define __BYTE_ORDER__ __ORDER_LITTLE_ENDIAN__
#define __FLOAT_WORD_ORDER__ __BYTE_ORDER__
#define __LITTLE_ENDIAN __ORDER_LITTLE_ENDIAN__
#define __BIG_ENDIAN __ORDER_BIG_ENDIAN__
#define __BYTE_ORDER __BYTE_ORDER__
#define LITTLE_ENDIAN __LITTLE_ENDIAN
#define BIG_ENDIAN __BIG_ENDIAN
#define BYTE_ORDER __BYTE_ORDER
#define __WORDSIZE 64
#define __CHAR_BIT__ 8
#define __SIZEOF_SHORT__ 2
#define __SIZEOF_INT__ 4
#define __SIZEOF_LONG__ 8
#define __SIZEOF_LONG_LONG__ 8
#define __SIZEOF_POINTER__ 8
#define __SIZEOF_SIZE_T__ 8
#define __SIZEOF_FLOAT__ 4
#define __SIZEOF_DOUBLE__ 8
#define NULL 0
// What `assert` becomes once `NDEBUG` is defined.
#define __WAVE_NO_ASSERT(...) ((void)0)

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t, i32;
typedef long int64_t, ptrdiff_t, intptr_t, ssize_t;
typedef unsigned char uint8_t, uchar;
typedef unsigned short uint16_t, ushort;
typedef unsigned uint32_t, uint, u32;
typedef unsigned long uint64_t, size_t, uintptr_t, ulong, u64;
typedef float f32;
typedef double f64;
typedef __wave_half half, __half, _Float16, float16_t, f16;
typedef __wave_bfloat16 bfloat16, bfloat16_t, nv_bfloat16, __nv_bfloat16, bf16;

#define CHAR_BIT 8
#define CHAR_MIN (-128)
#define CHAR_MAX 127
#define SCHAR_MIN (-128)
#define SCHAR_MAX 127
#define UCHAR_MAX 255
#define SHRT_MIN (-32768)
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define INT_MIN (-2147483647 - 1)
#define INT_MAX 2147483647
#define UINT_MAX 4294967295U
#define LONG_MIN (-9223372036854775807L - 1)
#define LONG_MAX 9223372036854775807L
#define ULONG_MAX 18446744073709551615UL
#define LLONG_MIN (-9223372036854775807LL - 1)
#define LLONG_MAX 9223372036854775807LL
#define ULLONG_MAX 18446744073709551615ULL
#define INT8_MIN SCHAR_MIN
#define INT8_MAX SCHAR_MAX
#define UINT8_MAX UCHAR_MAX
#define INT16_MIN SHRT_MIN
#define INT16_MAX SHRT_MAX
#define UINT16_MAX USHRT_MAX
#define INT32_MIN INT_MIN
#define INT32_MAX INT_MAX
#define UINT32_MAX UINT_MAX
#define INT64_MIN LONG_MIN
#define INT64_MAX LONG_MAX
#define UINT64_MAX ULONG_MAX
#define SIZE_MAX ULONG_MAX
#define UINTPTR_MAX ULONG_MAX
#define INTPTR_MAX LONG_MAX
#define PTRDIFF_MAX LONG_MAX
#define RAND_MAX INT_MAX
#define INT32_C(value) value
#define UINT32_C(value) value##U
#define INT64_C(value) value##L
#define UINT64_C(value) value##UL
#define FLT_RADIX 2
#define FLT_MANT_DIG 24
#define FLT_DIG 6
#define FLT_MIN_EXP (-125)
#define FLT_MAX_EXP 128
#define DBL_MANT_DIG 53
#define DBL_DIG 15
#define DBL_MIN_EXP (-1021)
#define DBL_MAX_EXP 1024
#define FLT_MAX 0x1.fffffep127f
#define FLT_MIN 0x1p-126f
#define FLT_EPSILON 0x1p-23f
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_MIN 0x1p-1022
#define DBL_EPSILON 0x1p-52
#define INFINITY (1.0f / 0.0f)
#define NAN (0.0f / 0.0f)
#define HUGE_VALF INFINITY
#define HUGE_VAL (1.0 / 0.0)
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440

#define __builtin_expect(value, expected) (value)
#define __builtin_assume(condition) ((void)0)
#define __builtin_assume_aligned(pointer, ...) ((void*)(pointer))
#define __builtin_unreachable() __trap()
#define __builtin_popcount __popc
#define __builtin_popcountll __popcll
#define __builtin_clz __clz
#define __builtin_clzll __clzll
#define __builtin_ctz(x) (__ffs(x) - 1)
#define __builtin_ctzll(x) (__ffsll(x) - 1)
#define __builtin_bswap32(x) __byte_perm(x, 0, 0x0123)
#define __builtin_bswap64 __swap_bytes
#define __extension__
#define __typeof__(x) ::std::remove_reference_t<decltype(x)>

namespace wave {
namespace random {}
using ::half;
using ::bfloat16;
using ::f16;
using ::bf16;
using ::f32;
using ::f64;
using ::i32;
using ::u32;
using ::u64;
}

namespace std {
using ::int8_t;
using ::int16_t;
using ::int32_t;
using ::int64_t;
using ::uint8_t;
using ::uint16_t;
using ::uint32_t;
using ::uint64_t;
using ::size_t;
using ::ptrdiff_t;
using ::intptr_t;
using ::uintptr_t;
using ::float16_t;
using ::bfloat16_t;
using nullptr_t = decltype(nullptr);

template <class T, T V> struct integral_constant {
    using value_type = T;
    using type = integral_constant;
    static constexpr T value = V;
    constexpr operator T() const { return V; }
    constexpr T operator()() const { return V; }
};
template <bool B> using bool_constant = integral_constant<bool, B>;
using true_type = bool_constant<true>;
using false_type = bool_constant<false>;

template <class A, class B> struct is_same : false_type {};
template <class T> struct is_same<T, T> : true_type {};
template <class A, class B> constexpr bool is_same_v = is_same<A, B>::value;
template <bool B, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <bool B, class T = void> using enable_if_t = typename enable_if<B, T>::type;
template <bool B, class T, class F> struct conditional { using type = F; };
template <class T, class F> struct conditional<true, T, F> { using type = T; };
template <bool B, class T, class F> using conditional_t = typename conditional<B, T, F>::type;
template <class A = void, class B = void, class C = void, class D = void> using void_t = void;
template <class T> T&& declval();
template <class A, class B> struct common_type { using type = decltype(true ? A() : B()); };
template <class A, class B> using common_type_t = typename common_type<A, B>::type;

#define __WAVE_TRANSFORM(name, ...)                                  \
    template <class T> struct name { using type = __VA_ARGS__; };   \
    template <class T> using name##_t = typename name<T>::type;
__WAVE_TRANSFORM(type_identity, T)
__WAVE_TRANSFORM(remove_const, T)
template <class T> struct remove_const<const T> { using type = T; };
__WAVE_TRANSFORM(remove_volatile, T)
template <class T> struct remove_volatile<volatile T> { using type = T; };
__WAVE_TRANSFORM(remove_cv, remove_const_t<remove_volatile_t<T>>)
__WAVE_TRANSFORM(remove_reference, T)
template <class T> struct remove_reference<T&> { using type = T; };
template <class T> struct remove_reference<T&&> { using type = T; };
__WAVE_TRANSFORM(remove_cvref, remove_cv_t<remove_reference_t<T>>)
template <class T, class Plain> struct __pointee { using type = T; };
template <class T, class To> struct __pointee<T, To*> { using type = To; };
__WAVE_TRANSFORM(remove_pointer, typename __pointee<T, remove_cv_t<T>>::type)
template <class T> T __decayed(T);
__WAVE_TRANSFORM(decay, decltype(__decayed(declval<T>())))
template <size_t Bytes, class A, class B, class C, class D>
using __of_size = conditional_t<Bytes == 1, A, conditional_t<Bytes == 2, B, conditional_t<Bytes == 4, C, D>>>;
template <class T> constexpr bool __is_long_long = is_same_v<T, long long> || is_same_v<T, unsigned long long>;
__WAVE_TRANSFORM(make_unsigned,
                 __of_size<sizeof(T), uint8_t, uint16_t, unsigned, conditional_t<__is_long_long<T>, unsigned long long, ulong>>)
__WAVE_TRANSFORM(make_signed, __of_size<sizeof(T), int8_t, short, int, conditional_t<__is_long_long<T>, long long, long>>)

#define __WAVE_TEST(name, ...)                                          \
    template <class T> struct name : bool_constant<(__VA_ARGS__)> {};   \
    template <class T> constexpr bool name##_v = name<T>::value;
template <class T, class A, class B, class C, class D = C>
constexpr bool __is_among = is_same_v<T, A> || is_same_v<T, B> || is_same_v<T, C> || is_same_v<T, D>;
template <class T> constexpr bool __is_unsigned = __is_among<T, bool, uint8_t, uint16_t, unsigned> || __is_among<T, ulong, ulong, unsigned long long>;
template <class T> constexpr bool __is_signed = __is_among<T, char, int8_t, short> || __is_among<T, int, long, long long>;
__WAVE_TEST(is_void, is_same_v<remove_cv_t<T>, void>)
__WAVE_TEST(is_const, !is_same_v<T, remove_const_t<T>>)
__WAVE_TEST(is_reference, !is_same_v<T, remove_reference_t<T>>)
__WAVE_TEST(is_pointer, !is_same_v<T, remove_pointer_t<T>>)
__WAVE_TEST(is_floating_point, __is_among<remove_cv_t<T>, float, float, double>)
__WAVE_TEST(is_unsigned, __is_unsigned<remove_cv_t<T>>)
__WAVE_TEST(is_signed, __is_signed<remove_cv_t<T>> || is_floating_point_v<T>)
__WAVE_TEST(is_integral, __is_signed<remove_cv_t<T>> || is_unsigned_v<T>)
__WAVE_TEST(is_arithmetic, is_integral_v<T> || is_floating_point_v<T>)

template <class T> struct is_array : false_type {};
template <class T, size_t N> struct is_array<T[N]> : true_type {};
template <class T> constexpr bool is_array_v = is_array<T>::value;

template <class T> struct numeric_limits {
    static_assert(is_integral_v<T>, "kernels do not support `numeric_limits` of this type");
    static constexpr bool is_integer = true, is_signed = is_signed_v<T>, has_infinity = false, is_iec559 = false;
    static constexpr int digits = is_same_v<T, bool> ? 1 : 8 * sizeof(T) - is_signed;
    static constexpr T max() { return ULONG_MAX >> (64 - digits); }
    static constexpr T min() { return is_signed ? -max() - 1 : 0; }
    static constexpr T lowest() { return min(); }
    static constexpr T epsilon() { return 0; }
    static constexpr T infinity() { return 0; }
};
#define __WAVE_LIMITS(T, prefix, significand)                                              \
    template <> struct numeric_limits<T> {                                                 \
        static constexpr bool is_integer = false, is_signed = true, has_infinity = true;   \
        static constexpr bool is_iec559 = true;                                            \
        static constexpr int digits = significand;                                         \
        static constexpr T max() { return prefix##_MAX; }                                  \
        static constexpr T min() { return prefix##_MIN; }                                  \
        static constexpr T lowest() { return -prefix##_MAX; }                              \
        static constexpr T epsilon() { return prefix##_EPSILON; }                          \
        static constexpr T infinity() { return INFINITY; }                                 \
        static constexpr T denorm_min() { return prefix##_MIN * prefix##_EPSILON; }        \
        static constexpr T quiet_NaN() { return NAN; }                                     \
    };
__WAVE_LIMITS(float, FLT, 24)
__WAVE_LIMITS(double, DBL, 53)
template <class T> struct numeric_limits<const T> : numeric_limits<T> {};

template <class T> constexpr remove_reference_t<T>&& move(T&& x) { return static_cast<remove_reference_t<T>&&>(x); }
template <class T> constexpr T&& forward(remove_reference_t<T>& x) { return static_cast<T&&>(x); }
template <class T> constexpr void swap(T& a, T& b) {
    T old = std::move(a);
    a = std::move(b);
    b = std::move(old);
}
template <class T> constexpr const T& min(const T& a, const T& b) { return b < a ? b : a; }
template <class T> constexpr const T& max(const T& a, const T& b) { return a < b ? b : a; }
template <class T> constexpr const T& clamp(const T& x, const T& low, const T& high) {
    return x < low ? low : high < x ? high : x;
}

#define __WAVE_OPERATION(name, op)                                                                        \
    template <class T = void> struct name {                                                               \
        constexpr T operator()(const T& a, const T& b) const { return a op b; }                           \
    };                                                                                                    \
    template <> struct name<void> {                                                                       \
        template <class A, class B> constexpr auto operator()(const A& a, const B& b) const { return a op b; } \
    };
__WAVE_OPERATION(plus, +)
__WAVE_OPERATION(minus, -)
__WAVE_OPERATION(multiplies, *)
__WAVE_OPERATION(divides, /)
__WAVE_OPERATION(modulus, %)

template <class A, class B> struct pair {
    A first{};
    B second{};
    pair() = default;
    constexpr pair(const A& a, const B& b) : first(a), second(b) {}
};
template <class A, class B> constexpr pair<A, B> make_pair(A a, B b) { return {a, b}; }

template <class T, size_t N> struct array {
    T __items[N];
    constexpr T& operator[](size_t i) { return __items[i]; }
    constexpr const T& operator[](size_t i) const { return __items[i]; }
    constexpr T* data() { return __items; }
    constexpr const T* data() const { return __items; }
    constexpr T* begin() { return __items; }
    constexpr const T* begin() const { return __items; }
    constexpr T* end() { return __items + N; }
    constexpr const T* end() const { return __items + N; }
    static constexpr size_t size() { return N; }
    constexpr void fill(const T& value) {
        for (T& item : __items) item = value;
    }
};
}  // namespace std

// The widest word that both types' alignments allow, so that a copy between variables stays in registers.
template <class A, class B> using __word = std::__of_size<(alignof(A) < alignof(B) ? alignof(A) : alignof(B)), uint8_t, uint16_t, unsigned, unsigned>;
template <class To, class From> void* memcpy(To* to, const From* from, size_t bytes) {
    using Word = __word<To, From>;
    for (size_t i = 0; i < bytes / sizeof(Word); i++) ((Word*)to)[i] = ((const Word*)from)[i];
    for (size_t i = bytes - bytes % sizeof(Word); i < bytes; i++) ((uint8_t*)to)[i] = ((const uint8_t*)from)[i];
    return to;
}
template <class To> void* memset(To* to, int byte, size_t bytes) {
    using Word = __word<To, To>;
    for (size_t i = 0; i < bytes / sizeof(Word); i++) ((Word*)to)[i] = uint8_t(byte) * 0x01010101u;
    for (size_t i = bytes - bytes % sizeof(Word); i < bytes; i++) ((uint8_t*)to)[i] = byte;
    return to;
}

long labs(long x) { return abs(x); }
long long llabs(long long x) { return abs(x); }
float nanf(const char*) { return NAN; }

// Every step is exact.
template <class T> T __remainder(T x, T y) {
    T rest = fmod(fabs(x), 2 * y);
    if (2 * rest > y && 2 * (rest -= y) >= y) rest -= y;
    return signbit(x) ? -rest : rest;
}
template <class T> T __sinpi(T x) {
    T turn = __remainder(x, T(2)), nearest = fmin(fabs(turn), 1 - fabs(turn));
    return copysign(sin(T(M_PI) * nearest), nearest == 0 ? x : turn);
}

#define __WAVE_MATHS(T, f)                                                         \
    void sincos##f(T x, T* sine, T* cosine) { *sine = sin(x), *cosine = cos(x); } \
    T exp10##f(T x) { return pow(T(10), x); }                                     \
    T fdim##f(T x, T y) { return x <= y ? T(0) : x - y; }                         \
    T scalbn##f(T x, int n) { return ldexp(x, n); }                               \
    T modf##f(T x, T* whole) { return *whole = trunc(x), copysign(isinf(x) ? T(0) : x - *whole, x); } \
    T frexp##f(T x, int* exponent) { return *exponent = __wave(int, "dialects.exponent_of", x), ldexp(x, -*exponent); } \
    T normcdf##f(T x) { return T(0.5) * erfc(x * T(-M_SQRT1_2)); }                \
    T remainder##f(T x, T y) { return __remainder(x, fabs(y)); }                  \
    T sinpi##f(T x) { return __sinpi(x); }                                        \
    T cospi##f(T x) { return sin(T(M_PI) * (T(0.5) - fabs(__remainder(x, T(2))))); } \
    void sincospi##f(T x, T* sine, T* cosine) { *sine = sinpi##f(x), *cosine = cospi##f(x); } \
    T rcbrt##f(T x) { return 1 / cbrt(x); }                                       \
    T rhypot##f(T x, T y) { return 1 / hypot(x, y); }                             \
    T norm3d##f(T x, T y, T z) { return hypot(hypot(x, y), z); }                  \
    T rnorm3d##f(T x, T y, T z) { return 1 / norm3d##f(x, y, z); }                \
    long lrint##f(T x) { return rint(x); }                                        \
    long lround##f(T x) { return round(x); }                                      \
    long long llrint##f(T x) { return rint(x); }                                  \
    long long llround##f(T x) { return round(x); }
__WAVE_MATHS(float, f)
__WAVE_MATHS(float, )
__WAVE_MATHS(double, )
