"""The 8-bit floats, beside `ml_dtypes`."""

import numpy as np
import pytest

import wave_gpu as wg
import wave_gpu.lang as wl
from wave_gpu import ops

ml_dtypes = pytest.importorskip("ml_dtypes")

TWINS = {"f8e4m3fn": ml_dtypes.float8_e4m3fn, "f8e5m2": ml_dtypes.float8_e5m2}
WIDER = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}

pytestmark = [pytest.mark.parametrize("name", TWINS), pytest.mark.filterwarnings("ignore::RuntimeWarning")]


def every(name):
    return np.arange(256, dtype=np.uint8).view(TWINS[name])


def same(found, expected):
    """Bit for bit, but any NaN will do for another."""
    assert found.dtype == expected.dtype
    is_nan = np.isnan(expected.astype(np.float64))
    np.testing.assert_array_equal(np.isnan(found.astype(np.float64)), is_nan)
    np.testing.assert_array_equal(*(each.view(f"u{each.itemsize}")[~is_nan] for each in (found, expected)))


def hard_to_round(name, wide):
    """Every 16-bit float; or else each value and each tie with its neighbours, and the ends of the range."""
    if np.dtype(wide).itemsize == 2:
        return np.arange(2**16, dtype=np.uint16).view(wide)
    values = every(name)[:128].astype(wide)
    values = values[np.isfinite(values)]
    values = np.append(values, 2 * values[-1] - values[-2])
    limits = np.finfo(wide)
    points = np.concatenate([values, (values[1:] + values[:-1]) / 2, np.array([limits.max, limits.tiny, np.nan], wide)])
    points = np.concatenate([points, np.nextafter(points, wide(0)), np.nextafter(points, wide(np.inf))])
    return np.concatenate([points, -points])


def rounded(x, name):
    """Older releases of `ml_dtypes` round an `f64` twice. Rounding to odd first makes that harmless."""
    if x.dtype == np.float64:
        single = x.astype(np.float32)
        single = np.where(np.abs(single) > np.abs(x), np.nextafter(single, np.float32(0)), single)
        x = (single.view(np.uint32) | (single != x)).view(np.float32)
    return x.astype(TWINS[name])


@wg.kernel
def copy(source, out):
    out[wg.thread_id()] = source[wg.thread_id()]


def copy_in_tiles(source, out):
    @wl.wave
    def convert(a: wl.Memory[wl.sym.N, source.dtype], b: wl.Memory[wl.sym.N, out.dtype]):
        wl.write(wl.read(a), b)

    convert(source, out)


@pytest.mark.parametrize("convert", [copy, copy_in_tiles], ids=["threads", "tiles"])
@pytest.mark.parametrize("wide", WIDER.values(), ids=list(WIDER))
def test_conversions(device, name, wide, convert):
    convert(every(name), widened := np.empty(256, wide))
    same(widened, every(name).astype(np.float32).astype(wide))
    source = hard_to_round(name, wide)
    convert(source, narrowed := np.empty(len(source), TWINS[name]))
    same(narrowed, rounded(source, name))


def test_the_host_converts_alike(name):
    dtype, source = getattr(wg, name), hard_to_round(name, np.float64)
    expected = rounded(source, name).astype(np.float32)
    same(np.array([dtype(each) for each in source], np.float32), expected)
    same(wg.array(source.tolist(), dtype).numpy(), expected)
    same(wg.asarray(every(name)).numpy(), every(name).astype(np.float32))
    assert dtype == TWINS[name] and dtype != wg.f32 and wg.asarray(every(name)).dtype is dtype
    with pytest.raises(ValueError, match="would change 1000000"):
        wg.zeros(1, dtype).fill(1e6)


def test_integers_and_the_other_kind(device, name):
    integers = np.arange(-70000, 70000, 7, dtype=np.int32)
    copy(integers, narrowed := np.empty(len(integers), TWINS[name]))
    same(narrowed, integers.astype(np.float32).astype(TWINS[name]))
    (other,) = TWINS.keys() - {name}
    copy(every(name), narrowed := np.empty(256, TWINS[other]))
    same(narrowed, every(name).astype(np.float32).astype(TWINS[other]))


def test_arithmetic_is_in_f32(device, name):
    scale, table = getattr(wg, name)(1.5), every(name)[::-1].copy()

    @wg.kernel
    def compute(a, factor, out, kept):
        i = wg.thread_id()
        x = a[i]
        out[0, i], out[1, i], out[2, i] = x * 1000 + 0.25, x * x, x * factor * scale
        out[3, i], out[4, i], out[5, i] = wg.isnan(x), x < table[i], wg.copysign(1.0, x) if x == x else 0
        kept[i] = wg.bitcast(-x if i % 2 else x, wg.u8)

    x, out, kept = every(name).astype(np.float32), np.empty((6, 256), np.float32), np.empty(256, np.uint8)
    compute(every(name), TWINS[name](3), out, kept, size=256)
    signs = np.where(x == x, np.copysign(1, x), 0)
    same(out, np.array([x * 1000 + 0.25, x * x, x * 4.5, np.isnan(x), x < x[::-1], signs], np.float32))
    np.testing.assert_array_equal(kept, np.arange(256) ^ np.arange(256) % 2 * 128)
    same((wg.array(every(name)) * 1000).numpy(), x * 1000)


def test_operations(device, name):
    x = np.random.default_rng(0).permutation(every(name))
    wide = x.astype(np.float32)
    np.testing.assert_array_equal(ops.argsort(x), np.argsort(wide, kind="stable"))
    x, wide = (each[np.abs(wide) < 16] for each in (x, wide))
    assert float(ops.max(x)) == wide.max() and ops.argmin(x) == wide.argmin()
    np.testing.assert_allclose(ops.sum(x[:50]), wide[:50].sum(), rtol=1e-6, strict=True)
    with pytest.raises(TypeError, match=f"f32 or f64, not {name}"):
        ops.softmax(x)
