"""The same four kernels in each language."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import wave_gpu as wg

ROOT = Path(__file__).parents[2]
SUFFIXES = {"rust": "rs", "cpp": "cpp", "typescript": "ts"}
pytestmark = pytest.mark.parametrize("lang", SUFFIXES)


def text_of(name, lang):
    return (ROOT / "examples/kernels" / f"{name}.{SUFFIXES[lang]}").read_text()


def python_kernel(example, name):
    return runpy.run_path(str(ROOT / "examples" / f"{example}.py"))[name]


def floats(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def test_vector_add(device, lang):
    a, b = floats(2, 1000)
    ours, pythons = np.zeros((2, 1000), np.float32)
    wg.compile(text_of("vector_add", lang), lang)["vector_add"](a, b, ours, 990)
    python_kernel("vector_add", "vector_add")(a, b, pythons, 990)
    assert ours.tobytes() == pythons.tobytes()
    np.testing.assert_array_equal(ours, np.where(np.arange(1000) < 990, a + b, 0))


def test_reduction(device, lang):
    values = floats(5000)
    ours, pythons = np.zeros((2, 3), np.float32)
    wg.compile(text_of("reduction", lang), lang)["block_sums"](values, ours, grid=3)
    python_kernel("reduction", "block_sums")(values, pythons, grid=3)
    assert ours.tobytes() == pythons.tobytes()
    assert ours.sum() == pytest.approx(values.sum(dtype=np.float64), abs=1e-3)


def test_histogram(device, lang):
    data = np.random.default_rng(0).integers(0, 256, 5000, np.uint8)
    ours, pythons = np.zeros((2, 256), np.uint32)
    wg.compile(text_of("histogram", lang), lang)["count_bytes"](data, ours, grid=3)
    python_kernel("histogram", "count_bytes")(data, pythons, grid=3)
    assert ours.tolist() == pythons.tolist() == np.bincount(data, minlength=256).tolist()


def test_matmul(device, lang):
    a, b = floats(37, 45), floats(45, 21)
    ours, pythons = np.zeros((2, 37, 21), np.float32)
    product = wg.compile(text_of("matmul", lang), lang)["tiled_product"]
    product(a.ravel(), b.ravel(), ours.reshape(-1), 37, 45, 21, size=(21, 37))
    python_kernel("matmul", "tiled_product")(a, b, pythons, size=(21, 37))
    assert ours.tobytes() == pythons.tobytes()
    np.testing.assert_allclose(ours, a.astype(np.float64) @ b, atol=1e-4)


def test_the_originals_forms(device, lang):
    file, name, expected = {
        "rust": ("cc_rust_hypot", "hypot", [5, 13, 0]),
        "cpp": ("cc_cpp_product", "product", [12, 60, 0]),
        "typescript": ("cc_ts_difference", "difference", [-1, -7, 0]),
    }[lang]
    source = (ROOT / "tests/corpus" / f"{file}.kernel.{SUFFIXES[lang]}").read_text()
    x, y, out = np.array([[3, 5, 1], [4, 12, 1], [0, 0, 0]], np.float32)
    wg.compile(source, lang)[name](x, y, out, 2)
    assert out.tolist() == expected


def test_line_endings_and_a_byte_order_mark_change_nothing(lang):
    source = text_of("reduction", lang)
    windows = "\ufeff" + source.replace("\n", "\r\n")
    assert wg.compile(windows, lang).to_bytes() == wg.compile(source, lang).to_bytes()
