"""C++'s own rules. `test_gcc_agrees` checks the expected values against a real compiler."""

import numpy as np
import pytest
from gcc import run_with_gcc
from kernel_text import evaluate, refusal

import wave_gpu as wg

PRELUDE = r"""
#include <cmath>
#include <cstdint>
#define TWICE(x) \
    x + x
#define SQUARE(x) ((x) * (x))
#ifdef UNDEFINED
#error not reached
#elif defined(SQUARE)
typedef unsigned char byte;
#else
#error not reached
#endif
constexpr int PRIMES[5] = {2, 3, 5, 7};
extern "C" double round(double) noexcept;
int sum(const int* begin, const int* end);
inline void exchange(int& a, int& b) { int t = a; a = b; b = t; }
int sum(const int* begin, const int* end) { int n = 0; while (begin != end) n += *begin++; return n; }
static byte low(byte x) { return x + 256; }
"""

VALUES = {
    "return -seven / 2 * 10 + -seven % 4;": -33,
    "return seven / 2 * point5;": 1.5,
    "byte a = 200, b = seven * 10; return a + b;": 270,
    "byte a = 250; a += seven; return a;": 1,
    "byte a = seven; return ~a + (a << 8);": -8 + 7 * 256,
    "return low(seven + 256) + (signed char)(seven * 37);": 10,
    "return (-seven < 1u) + 2 * (-seven < 1L);": 2,
    "return -seven / 2u;": (2**32 - 7) // 2,
    "return seven - 8u + 0L;": 2**32 - 1,
    "return (0x80000000 + seven * 0 > -1) + 2 * (2147483648 > -seven);": 2,
    "return 010 + 0b11 + 1'000 + 'a' + (1ull << (seven + 30));": 1108 + 2**37,
    "return (seven & 3 == 3) + (1 << 2 + 1) + (-64 >> seven - 4);": 1,
    "return 3 > seven > -1;": 1,
    "return point5 + 0.1;": 0.6,
    "return point5 + 0.1f;": float(np.float32(0.5) + np.float32(0.1)),
    "return (true ? seven : 2.0f) / 2;": 3.5,
    "int n = -7.9 * point5; n *= 1.5; return n + static_cast<int>(point5) + int(2.5);": -2,
    "bool b = point5; b += 1; return b + !seven + (seven && point5);": 2,
    "int x = seven; { int x = 1; x++; } for (int x = 0; x < 3; x++) {} return x;": 7,
    "int i = seven, a = i++, b = ++i, c = (i -= 2, i * 2); return a * 10000 + b * 100 + c;": 70914,
    "int a[3] = {}, i = 0; a[i++] = i; a[i++] += seven; return a[0] * 100 + a[1] * 10 + i;": 72,
    "int i = 0; if (seven < 0 && i++) i = 50; seven > 0 || i++; return seven > 0 ? i : i++;": 0,
    "int n = 0, i = seven; do { if (i & 1) continue; n += i; } while (--i > 0); return n;": 12,
    "int n = 0, i = 0; while ((i += 2) < seven) n += i; return n * 10 + i;": 128,
    "int n = 0; for (int i = 0; i < seven; i++) { switch (i) { case 0: n += 1; case 1: n += 10; break; "
    "default: if (i == 3) continue; if (i == 4) break; case 6: n += 100; } n += 1000; } return n;": 6321,
    "switch (seven) { case 7: return 1; default: return 2; }": 1,
    "int a[2][3] = {{1, 2}, {4, 5, 6}}; int* p = &a[1][2]; p[-1] = seven; return sum(a[1], p + 1) + a[0][2];": 17,
    "int a[] = {1, 2}, b[] = {3, 4}; int* p = seven > 0 ? b : a; exchange(*p, a[1]); return a[1] * 10 + b[0];": 32,
    "int a[4] = {0}; int& r = a[seven - 5]; r = 9; auto p = a + 3; return (p - a) * 10 + *(p - 1);": 39,
    "return sum(PRIMES, PRIMES + 5) + PRIMES[seven - 4] + sizeof(PRIMES) / sizeof PRIMES[0] + sizeof(short);": 31,
    "return TWICE(seven) * 2 + SQUARE(SQUARE(1 + 1));": 37,
    "\n#define seven (seven + 1)\nreturn SQUARE(seven);\n#undef seven\n": 64,
    "\n#define ALIAS SQUARE\nreturn ALIAS(seven);\n": 49,
    "return std::sqrt(seven + 2) + roundf(point5 * 5) + fminf(seven, 1) + std::fmod(-seven, 4);": 4.0,
    "return round(point5 * 5.0);": 3.0,
    "return sqrtf(2 * seven) - (float)std::sqrt(14.0);": 0.0,
}

REFUSALS = {
    "__global__ void k(const float* a) { «a[0]» = 1; }": "cannot be assigned",
    "__global__ void k(float* a) { a[0] = «a[1] % 2»; }": "needs integers",
    "__global__ void k(float* a) { int* p = «a»; }": "cannot convert `float*` to `int*`",
    "__global__ void k(float* a) { *a = (size_t)«a»; }": "from pointers to integers",
    "__global__ void k(float* a) { *a = (size_t)«a» % 512; }": "from pointers to integers",
    "__global__ void k(float* a) { *a = (size_t)«a» % 12; }": "from pointers to integers",
    "__global__ void k(float* a) { *a = (size_t)«a» & ~15; }": "from pointers to integers",
    "__global__ void k(long a) { *(int*)«a» = 1; }": "from integers to pointers",
    "__global__ void k(int* a) { *a = ({ «return»; 1; }); }": "`return` inside an expression",
    "__global__ void k(int* a) { for (;;) *a = ({ «break»; 1; }); }": "jumping out of an expression",
    "__global__ void k(float* a) { *a = «__int2float_rd»(1); }": "directed rounding",
    "template <class> struct A {}; template <class T> struct B {};"
    "template <template <class> class C, class T> struct B<C<T>> { int x; };"
    "__global__ void k(«B<A<int>>»* b) {}": "deducing `C`",
    "__global__ void k(float* a) { a[«0.5»] = 1; }": "expected an integer",
    "template <int N> __global__ void «k»() {}": 'instantiate=["k<...>"]',
    "__global__ void k() { «goto» end; }": "`goto`",
    "int «counter»; __global__ void k() { counter++; }": "a variable of the host",
    "__global__ void k(float** a) { «a[0]»[0] = 1; }": "pointers in memory",
    "struct P { int x «:» 3; }; __global__ void k(P* p) {}": "bit-fields",
    "struct P { «virtual» void f(); }; __global__ void k(P* p) {}": "`virtual`",
    "#pragma pack(1)\n«struct» P { char c; int x; }; __global__ void k(P* p) {}": "#pragma pack",
    "struct __attribute__((«packed»)) P { char c; int x; }; __global__ void k(P* p) {}": "`packed`",
    "__global__ void «k»[]() {}": "must be a function",
    "struct P { «MORE_MEMBERS»(x) int y; }; __global__ void k(P* p) {}": "this is not a type",
    "struct P { int* a; ~P() { *a = 1; } }; __global__ void k(int* a) { P p«{a}»; }": "destructors",
    "template <class«...» T> void f(T... all) {} __global__ void k() { f(1); }": "variadic",
    "template <class T, class = void> struct A {};"
    "template <class T> struct A<T, std::enable_if_t<std::«is_enum»<T>::value>> { int x; };"
    "__global__ void k(A<int>* a) {}": "`is_enum` is not defined",
    "template <class T, int = «lib»::width_v<T>> void f(T) {} void f(long) {}"
    "__global__ void k() { f(1); }": "`lib` is not defined",
    "void f(char) {} template <class«...» T> void f(T...) {} __global__ void k() { f(1); }": "variadic",
    "struct A { A(int, int) {} A(std::initializer_list<int>) {} };"
    "__global__ void k() { A a«{1, 2}»; }": "initializer_list",
    "struct A { A(int) {} }; struct B : A { using A::«A»; }; __global__ void k() { B b{1}; }": "inherited constructors",
    "struct E {}; struct F : E {}; struct A : E, F {}; __global__ void k(A* «a») {}": "may overlap",
    "template <class T> struct A { struct B {}; }; template <> struct A<int>::«B» { int x; };"
    "__global__ void k(A<int>::B* b) {}": "specialising a class inside",
    "template <int N> struct A { static_assert(«N > 1»); enum { M }; };"
    "__global__ void k(int* a) { *a = A<1>::M; }": "assertion failed",
    "__global__ void k(half* a) { *a = std::«numeric_limits<half>»::max(); }": "`numeric_limits` of this type",
    "__global__ void k(int* a) { { int a[2] = {1, «a»[0]}; } }": "its own initialiser",
    "struct P { int x, y; }; __global__ void k() { P p{.y = 1, «.x = 2»}; }": "no member named `x` after",
    "void f(long); void f(float); __global__ void k() { «f(1)»; }": "ambiguous",
    "void f(float) {} __device__ void f(«real») {} __global__ void k() { f(1.0); }": "`real` is not defined",
    "void f(int& x) {} __global__ void k() { f(«1»); }": "cannot refer",
    '__global__ void k(int* a) { static_assert(«sizeof(*a) == 2», "short"); }': "static assertion failed: short",
    "__global__ void k(«cudaTextureObject_t» t) {}": "textures",
    "texture<float> t; __global__ void k(float* a) { *a = «tex1Dfetch»(t, 0); }": "textures",
    '__global__ void k() { «asm» volatile("trap;" : : : "memory"); }': "inline PTX",
    "using namespace nvcuda; __global__ void k() { «wmma»::fragment<> f; }": "`wmma`",
    "__global__ void k() { «cub»::BlockReduce<int, 32> r; }": "CUB",
    "__global__ void k() { «thrust»::sort(); }": "Thrust",
    "__global__ void k() { «cooperative_groups::this_grid().sync()»; }": "synchronising a grid",
    "__global__ void j() {} __global__ void k() { j«<<»<1, 1>>>(); }": "launching",
    "__global__ void k() { int x; int «x»; }": "declared twice",
    "__global__ void k() { { int x; } «x» = 1; }": "`x` is not defined",
    "/* é */ __global__ void k() {\r\n  «__syncthread»();\r\n}": "did you mean `__syncthreads`",
    "#define BAD nothing + 1\n__global__ void k(int* a) { *a = «BAD»; }": "`nothing` is not defined",
    '#include «"cuda_helpers.h"»': "cannot find",
    "#include <absent.h>\n__global__ void k(«quantity» q) {}": "`include_dirs`: absent.h",
    "#«error» no such luck": "no such luck",
    "double far(double);\n__global__ void k(double* a) { *a = «far(2.5)»; }": "no definition",
    "__global__ void k() { int x = 1 «}»": "expected `;`",
    "__global__ void k() { int x = «09»; }": "literal",
    "__global__ void k(int n) { float a[«n»]; }": "known at compile time",
    "__global__ void k() { int a[1] = «{1, 2}»; }": "2 values cannot",
    "__global__ void k(int* a, int* b) { *a = «a - b»; }": "different arrays",
    "int f() { «new» int; }\n__global__ void k() { f(); }": "called from kernel:2",
    '__global__ void k() { printf("%d", «1.0»); }': "cannot show",
    "__global__ void k() { if (threadIdx.x < 4) «__syncthreads()»; }": "not every thread",
}


@pytest.mark.parametrize("body", VALUES)
def test_value(device, body):
    assert evaluate("cpp", body, VALUES[body], PRELUDE) == VALUES[body]


def test_gcc_agrees(tmp_path):
    functions = [
        f"{'double' if isinstance(value, float) else 'int64_t'} f{i}(int seven, float point5) {{ {body} }}"
        for i, (body, value) in enumerate(VALUES.items())
    ]
    calls = "".join(f'printf("%.17g\\n", double(f{i}(7, 0.5)));' for i in range(len(VALUES)))
    source = PRELUDE + "#include <cstdio>\n" + "\n".join(functions) + f"int main() {{ {calls} }}"
    assert list(map(float, run_with_gcc(source, tmp_path).split())) == list(VALUES.values())


@pytest.mark.parametrize("marked", REFUSALS)
def test_refusal(marked):
    assert REFUSALS[marked] in refusal("cpp", marked)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a[-1] = 1;", "index -1"),
        ("*(a + 4) = 1;", "index 4"),
        ("f(0);", "without returning"),
        ("assert(*a);", r"\*a"),
        ("((int4*)a)[*a + (1 << 30)].x = 1;", "index 4294967296"),
        ("((char*)a)[16] = 1;", "index 16"),
        ("*(int*)((char*)a + *a + 2) = 1;", "misaligned"),
        ("*(int2*)(a + *a + 1) = {};", "misaligned"),
        ("*a = size_t((int*)((char*)a + *a + 2)) % 4;", "misaligned"),
        ("int* p = *a ? a : nullptr; *p = 1;", "null"),
        ("int2 v; (&v.x)[*a + 2] = 1;", "outside `v`"),
        ("int* p = a; { int x; if (!*a) p = &x; } *p = 1;", "outlives"),
        ("if (!*a) __trap();", "__trap"),
    ],
)
def test_undefined_behaviour_is_a_kernel_error(device, body, message):
    kernel = wg.compile(f"int f(int x) {{ if (x) return 1; }} __global__ void k(int* a) {{ {body} }}", "cpp")["k"]
    with pytest.raises(wg.KernelError, match=message):
        kernel(np.zeros(4, np.int32), size=1)
        wg.synchronize()


@pytest.mark.parametrize(
    ("prelude", "body", "value"),
    [
        ("#define NDEBUG", "assert(seven++ == 0); return seven;", 7),
        ("#define NDEBUG\n#undef NDEBUG", "assert(seven++); return seven;", 8),
        ("template <class T> T __ldg(const T*) { return 9; }", "return __ldg(&seven);", 7),
        ("template <class T> T max(T, T) { return 9; }", "return max(seven, 1) * 10 + max(short(1), short(2));", 79),
        ("using namespace std;", "return max(NAN, point5) * 4 + isnan(std::max(NAN, point5));", 3),
        ("float operator*(half, float) { return 9; }", "half x = point5; return x * point5 + float(x * x) * 4;", 10),
        ("", "half x = point5; return __hadd(1, x) * 2 + __hmul_sat(x, 9.0f) * 10 + __hgeu(x, half(NAN)) * 100;", 113),
        ("", "return __half_raw(half(point5)).x + float(half(__half_raw{0x4000}));", 0x3802),
        ("", "return sinpif(point5 - 3) + cospi(1.0 * seven) * 10 + cospif(point5);", -11),
        ("", "return __hfma(half(255 + point5), half(-2.5f), half(1e-7f)) * 2.0f;", -1277),
        ("", "return __hfma(bf16(point5 * 3), bf16(131), bf16(1e-30f));", 197),
        ("", "int lane_id = lane_id(); return lane_id;", 0),
    ],
)
def test_what_cuda_declares_beside_the_files_own(device, prelude, body, value):
    assert evaluate("cpp", body, value, prelude + "\n") == value


def test_printf(device, capfd):
    source = r'__global__ void k(int n) { printf("%-3d|%u %05.1f " "%llx%%\n", n, n, n / 4.0f, 255ull); }'
    wg.compile(source, "cpp")["k"](-2, size=1)
    wg.synchronize()
    assert capfd.readouterr().out == "-2 |4294967294 -00.5 ff%\n"


def test_printf_of_short_integers_and_chosen_strings(device, capfd, tmp_path):
    body = r"""printf("%hhu %hd %02hhx|%s%s%d\n", n, n << 14, n, n < 0 ? "!" : "", n & 1 ? "a" : n ? "b" : "cd", n);
    printf(n++ > 0 ? "more\n" : "less\n"); printf("%d\n", n);"""
    wg.compile(f"__global__ void k(int n) {{ {body} }}", "cpp")["k"](-2, size=1)
    wg.synchronize()
    assert capfd.readouterr().out == run_with_gcc(f"#include <cstdio>\nint main() {{ int n = -2; {body} }}", tmp_path)


def test_a_const_reference_follows_its_element(device):
    prelude = """__device__ int read(const int& x) { return x; }
    __device__ int after(const int& x, int* a) { a[0] = 5; return read(x); }"""
    body = """int a[1] = {1}; long b[1] = {2};
    return after(a[0], a) * 1000 + after(seven, a) * 100 + after(b[0], a) * 10 + after(3, a);"""
    assert evaluate("cpp", body, 0, prelude) == 5723
