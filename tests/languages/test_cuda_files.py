"""Whole CUDA files: headers, macros from outside, host code, template kernels and the limits on all of those."""

import numpy as np
import pytest

import wave_gpu as wg

STORE = "__global__ void k(int* out) { *out = VALUE; }"


def value_of(module, name="k"):
    out = np.zeros(1, np.int32)
    module[name](out)
    return out[0]


@pytest.fixture
def tree(tmp_path):
    def write(**files):
        for name, text in files.items():
            path = tmp_path / name.replace("__", "/").replace("_", ".")
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path

    return write


def test_quotes_look_beside_the_file_first_and_angles_never_do(emulator, tree):
    root = tree(
        a_h="#define A 1", b_h="#define B 2", far__a_h="#define A 3", far__b_h='#include "c.h"', far__c_h="#define B 4"
    )
    source = f'#define NAME <b.h>\n#include "a.h"\n#include NAME\n#define VALUE A * 10 + B\n{STORE}'
    assert value_of(wg.compile(source, "cuda", filename=root / "k.cu", include_dirs=[root / "far"])) == 14


def test_the_toolkits_own_folder_is_passed_over(emulator, tree):
    root = tree(cuda_h="#error this needs nvcc", crt__other_h="")
    (root / "crt/host_config.h").touch()
    assert value_of(wg.compile(f"#include <cuda.h>\n{STORE}", "cuda", include_dirs=[root], defines={"VALUE": 2})) == 2


def test_a_header_as_people_save_it(emulator, tree):
    once = "#pragma once\r\n// Größe\r\n__global__ void other() {}\r\n#define VALUE \\ \r\n 5".encode("latin-1")
    root = tree(
        once_h=once,
        wide_h='#include "./once.h"'.encode("utf-16"),
        sub__marked_h='#include "../once.h"'.encode("utf-8-sig"),
    )
    source = f'#include "once.h"\n#include "wide.h"\n#include "sub\\marked.h"\n{STORE}'
    assert value_of(wg.compile(source, "cuda", filename=root / "k.cu")) == 5


def test_a_header_that_changes_or_appears_is_never_served_from_the_cache(emulator, tree):
    source = f"#include <value.h>\n#ifndef VALUE\n#define VALUE 0\n#endif\n{STORE}"
    values = [value_of(wg.compile(source, "cuda", include_dirs=[tree()]))]
    values += [value_of(wg.compile(source, "cuda", include_dirs=[tree(value_h=f"#define VALUE {n}")])) for n in (1, 2)]
    assert values == [0, 1, 2]


@pytest.mark.parametrize(
    ("defines", "value"), [({"VALUE": 3}, 3), ({"VALUE": None}, 1), ({"F(x)": "x * 2", "VALUE": "F(4)"}, 8)]
)
def test_defines(emulator, defines, value):
    assert value_of(wg.compile(STORE, "cuda", defines=defines)) == value


def test_a_define_cannot_add_a_directive_or_reach_our_headers(emulator):
    with pytest.raises(wg.CompileError, match="expected `;`, not `#`"):
        wg.compile(STORE, "cuda", defines={"VALUE": "1\n#define out 0"})
    assert value_of(wg.compile(STORE, "cuda", defines={"VALUE": "__popc(7)", "T": "float", "x": "?"})) == 3


@pytest.mark.parametrize("option", ["include_dirs", "instantiate"])
def test_one_text_is_not_a_list(option):
    with pytest.raises(TypeError, match="are lists"):
        wg.compile(STORE, "cuda", **{option: "k<1>"})


def test_other_languages_take_no_defines():
    with pytest.raises(wg.CompileError, match="only for C"):
        wg.compile("def k(a: f32[:]): pass", defines={"N": 1})


def test_the_command_lists_the_headers_and_the_binary_holds_no_folder(python, tree):
    source = '#include "value.h"\ntemplate <int N> __global__ void k(int* out) { *out = value() + N + M; }'
    root = tree(k_cu=source, **{"my dir__value_h": "__device__ int value() { assert(threadIdx.x == 0); return 1; }"})
    flags = ["-I", "my dir", "-DM=20", "--instantiate", "k<300>", "-o", "k.wbin", "--depfile", "k.d"]
    python("from wave_gpu._tools import wave_compiler; wave_compiler()", "k.cu", *flags)
    module = wg.load(root / "k.wbin")
    assert value_of(module, "k<300>") == 321
    assert b"value.h" in module.to_bytes() and b"my dir" not in module.to_bytes()
    assert (root / "k.d").read_text() == f"{root}/k.wbin: {root}/my\\ dir/value.h {root}/k.cu\n"


HOST_CODE = """
#include <vector>
#include <thrust/device_vector.h>
#include "torch/extension.h"
using namespace at::native;
template <class... Ts> struct Visitor# : virtual Base<Ts>... { using Base<Ts>::operator()...; ~Visitor#() override; };
static std::map<std::string, std::vector<int>> table# = {{"a'", {1, 2}}}, other#(3);
const char* text# = R"x(} __global__ void no() { ")x";
extern "C" { int legacy#(a, b) int a; char* b; { return a < *b ? 'x' : L'}'; } }
auto Thing#::method() const& noexcept(sizeof(int) > 2) -> decltype(auto)
try { throw 1; } catch (...) { goto end; end:; }
Thing#::Thing#() : first{1}, second(std::move(first)) { std::cout << [&]<class T>(T) { return new T[2]; }(1) << 1e+3; }
UNKNOWN_MACRO(a, b)
PYBIND11_MODULE(name, m) { m.def("f", &f); k<<<1, dim3(1, 2)>>>(nullptr); }
enum class Mode# : std::uint8_t { A, B }; bool operator<(Mode# a, Mode# b) { return a > b; }
"""


def test_host_code_of_any_kind_and_length_is_passed_over(emulator):
    head, _, body = HOST_CODE.partition("using")
    copies = [("using" + body).replace("#", str(number)) for number in range(5000)]
    source = head + "".join(copies[:2500]) + "UNKNOWN_MACRO(c)\n" + STORE + "".join(copies[2500:])
    assert source.count("\n") > 50_000
    module = wg.compile(source, "cuda", defines={"VALUE": 4})
    assert list(module) == ["k"] and value_of(module) == 4


TEMPLATES = """
namespace lib { template <class T, int N = 2> __global__ void fill(int* out) { *out = sizeof(T) * N; } }
template <bool B> __global__ void flag(int* out) { *out = B; }
template <> __global__ void flag<true>(int* out) { *out = 7; }
template __global__ void flag<false>(int*);
__global__ void same(int* out) { *out = 1; }
__global__ void same(int* out, float) { *out = 2; }
template <class T> void launch(int* out) { lib::fill<T><<<1, 1>>>(out); }
int main() {
    using Real = double;
    const int WIDE = 4 * 4;
    for (int n = 0; n < 2; n++) { lib::fill<Real, WIDE><<<1, 1>>>(0); lib::fill<char><<<1, 1>>>(0); }
}"""


def test_templates_are_compiled_as_they_are_named_and_launched(device):
    module = wg.load(wg.compile(TEMPLATES, "cuda", instantiate=["lib::fill< float3,1 + 2 >"]).to_bytes())
    values = {"lib::fill< float3,1 + 2 >": 36, "lib::fill<double, 16>": 128, "lib::fill<char, 2>": 2}
    values |= {"flag<true>": 7, "flag<false>": 0, "same(int*)": 1}
    assert set(module) == {*values, "same(int*, float)"}
    assert {name: value_of(module, name) for name in values} == values


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("flag", "needs a template argument for `B`"),
        ("flag<int>", "must be a value"),
        ("launch<int>", "`launch` is not a kernel"),
        ("flog<1>", "expected the name of a kernel"),
        ("flag<1>; int x", "expected the name"),
        ("", "expected a name"),
    ],
)
def test_a_wrong_instantiation(text, message):
    with pytest.raises(wg.CompileError, match=message):
        wg.compile(TEMPLATES, "cuda", instantiate=[text])


def test_an_error_shows_the_templates_and_the_headers_that_led_to_it(tree):
    inner = "template <class T> struct Box { T item; int get() { return item.x; } };"
    outer = '#include "inner.h"\ntemplate <class T> int open(T x) { return Box<T>{x}.get(); }\n'
    outer += "__global__ void k() { open(1.5f); }"
    root = tree(inner_h=inner, outer_h=outer)
    with pytest.raises(wg.CompileError) as caught:
        wg.compile('\n#include "outer.h"', "cuda", filename=root / "k.cu")
    assert [line for line in str(caught.value).replace(f"{root}/", "").splitlines() if " |" not in line] == [
        "inner.h:1:64: `float` has no members",
        "`Box<float>::get` is called from outer.h:2:43",
        "`open<float>` is called from outer.h:3:23",
        "included from k.cu:2:10",
    ]


def test_a_fault_in_a_built_in_function_is_on_the_users_line(device):
    with pytest.raises(wg.KernelError, match=r"k\.cu:2"):
        value_of(wg.compile("__global__ void k(int* a) {\natomicAdd(a + 1, 1); }", "cuda", filename="k.cu"))


@pytest.mark.parametrize(
    "source",
    [
        '#include "cycle.h"',
        '#include "bomb0.h"',
        "template <int N> struct A { enum { V = A<N + 1>::V }; }; __global__ void k(int* a) { *a = A<0>::V; }",
        "template <class T> void f(T x) { f(&x); } __global__ void k() { f(1); }",
        "template <class T> struct A { A<A<T>> inner; }; __global__ void k(A<int>* a) {}",
        "template <long N> void f() { if constexpr (N < 1L << 40) f<2 * N>(), f<2 * N + 1>(); }"
        + "__global__ void k() { f<1>(); }",
        "constexpr int f() { while (true) {} } __global__ void k() { int a[f()]; }",
        "struct A : A {}; __global__ void k(A* a) {}",
        "struct A { A inner; }; __global__ void k(A* a) {}",
        "__global__ void k(int n) { printf(" + '"%s"' * 40 + ', n ? "a" : "b"' * 40 + "); }",
        "int f0(int a);"
        + "".join(f"int f{n + 1}(int a) {{ return f{n}(a){' + a' * 1900}; }}" for n in range(60))
        + "__global__ void k(int a) { f60(a); }",
        "__global__ void k(int a) { " + "({ a = " * 100 + "1" + (" + a" * 1900 + "; 1; })") * 100 + "; }",
        "__global__ void k(int a) { " + "int2{" * 100 + "1" + (" + a" * 1900 + ", 1}.x") * 100 + "; }",
        "#define F(x) x x\n" + "F(" * 40 + "1" + ")" * 40,
    ],
    ids=range(14),
)
def test_runaway_source_meets_a_limit(source, tree):
    bombs = {f"bomb{n}_h": f'#include "bomb{n + 1}.h"\n' * 2 + "int a; " * 2000 for n in range(40)}
    root = tree(cycle_h='#include "cycle.h"', bomb40_h="", **bombs)
    with pytest.raises(wg.CompileError, match="more than") as caught:
        wg.compile(source, "cuda", filename=root / "k.cu")
    assert len(str(caught.value).splitlines()) < 100
