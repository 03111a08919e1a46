"""An editor can complete everything that a kernel can call."""

import functools
import inspect

import pytest

import wave_gpu as wg
from wave_gpu import _native

INTRINSICS = sorted(_native.intrinsic_names())


def test_each_stub_is_documented_and_refuses_the_host():
    for name in set(INTRINSICS) - {"cdiv", "matrix", "quaternion", "stop_gradient", "vector"}:
        stub = functools.reduce(getattr, name.split("."), wg)
        assert stub.__doc__
        with pytest.raises(wg.WaveError, match=rf"wave_gpu\.{name}\(\) works only inside a kernel"):
            stub(*[0] * len(inspect.signature(stub).parameters))


def test_a_star_import_hides_nothing_of_pythons():
    import builtins

    assert all(hasattr(wg, name) and not hasattr(builtins, name) for name in wg.__all__)


def test_cdiv_on_the_host():
    assert [wg.cdiv(36, 5), wg.cdiv(35, 5), wg.cdiv(-36, 5), wg.cdiv(36, -5), wg.cdiv(0, 5)] == [8, 7, -7, -7, 0]
