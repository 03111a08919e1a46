"""An editor can complete everything that a kernel can call."""

import functools
import inspect

import pytest

import wave_gpu as wg
from wave_gpu import _intrinsics, _maths, _native

INTRINSICS = sorted(_native.intrinsic_names())


def test_the_stubs_are_the_compilers_intrinsics():
    stubs = [
        prefix + name
        for prefix, module in (("", _intrinsics), ("", _maths), ("random.", wg.random))
        for name, value in vars(module).items()
        if inspect.isfunction(value) and value.__module__ == module.__name__
    ]
    assert sorted(stubs) == INTRINSICS


def test_each_stub_is_documented_and_refuses_the_host():
    for name in set(INTRINSICS) - {"cdiv"}:
        stub = functools.reduce(getattr, name.split("."), wg)
        assert stub.__doc__
        with pytest.raises(wg.WaveError, match=rf"wave_gpu\.{name}\(\) works only inside a kernel"):
            stub(*[0] * len(inspect.signature(stub).parameters))


def test_the_compiler_knows_each_stubs_keywords():
    def message(name, keyword):
        try:
            wg.compile(f"def k(a: f32[:]):\n    wg.{name}({keyword}=0)\n")
        except wg.CompileError as error:
            return str(error).splitlines()[0].replace(keyword, "KEYWORD")
        return "compiles"

    for name in INTRINSICS:
        for keyword in inspect.getfullargspec(functools.reduce(getattr, name.split("."), wg)).args:
            unknown = message(name, "nonsense").replace("KEYWORD", keyword).replace(keyword, "KEYWORD")
            assert message(name, keyword) != unknown, (name, keyword)


def test_a_star_import_hides_nothing_of_pythons():
    import builtins

    assert all(hasattr(wg, name) and not hasattr(builtins, name) for name in wg.__all__)


def test_cdiv_on_the_host():
    assert [wg.cdiv(36, 5), wg.cdiv(35, 5), wg.cdiv(-36, 5), wg.cdiv(36, -5), wg.cdiv(0, 5)] == [8, 7, -7, -7, 0]
