"""AMD's Vulkan compiler, which takes our SPIR-V with no GPU. `WAVE_REQUIRE=radv` makes its absence a failure."""

import re

import pytest
import radv
import stand_ins
from mock_drivers import present

CASES = {path.stem for path in (stand_ins.ROOT / "spec/conformance/cases").glob("*.wave")}
PRODUCTS = """
    import wave_gpu as wg
    from wave_gpu import ops

    for dtype in ("f32", "f16", "bf16"):
        print("gemm", dtype)
        a = wg.zeros((1024, 1024), dtype)
        ops.matmul(a, a)
    for head in (64, 128):
        print("attention", head)
        q = wg.zeros((1, 8, 512, head), "f16")
        ops.attention(q, q, q, causal=True)
"""
ROUNDINGS = """
    import wave_gpu as wg

    def scaled(a, out):
        out[wg.thread_id()] = wg.f16(a[wg.thread_id()] * 1.1)

    def added(a, out):
        out[wg.thread_id()] = wg.f16(a[wg.thread_id()] + a[0])

    def fused(a, out):
        out[wg.thread_id()] = wg.f16(wg.fma(wg.f32(a[wg.thread_id()]), wg.f32(a[0]), wg.f32(a[1])))

    # The longer launch is coarsened, which lets the compiler pack pairs of halves.
    for function in (scaled, added, fused):
        for dtype, length in [("f32", 64), ("f16", 64), ("f32", 2**20), ("f16", 2**20)]:
            print(function.__name__, dtype, length)
            wg.kernel(function)(wg.empty(length, dtype), wg.empty(length, "f16"))
"""


def merged_roundings(pipelines):
    """By label, an instruction that computes and rounds straight to `f16`, where WAVE rounds to `f32` first."""
    computing = r"[sv]_(?:pk_)?(?:add|sub|mul|fma|mad|mac)\w*_f16(?:_\w+)?"
    # Times one, plus negative zero: this is how RADV converts.
    converting = r"v_fma_mix\w+ v\d+, 1\.0, [-|]*[sv]\d+\|?, neg\(0\)"
    found = ((each.label, line) for each in pipelines for line in each.instructions(computing))
    return {label: line for label, line in found if not re.match(converting, line)}


@pytest.fixture(params=radv.CHIPS)
def chip(request, vendors):
    present("radv", stand_ins.installed, "radv")
    return request.param


def test_the_conformance_suite_compiles(chip):
    done = radv.run(chip, "-m", "wave_gpu", "wave-conformance", "--verbose")
    # Checks fail, since nothing executes. But no launch may be refused, and no case skipped.
    assert done.output.endswith(" checks failed\n"), done.output[-2000:]
    assert not re.findall(r"^(?:SKIP|FAIL \w+, launch \d+:).*", done.output, re.MULTILINE)
    assert {pipeline.label for pipeline in done.pipelines} >= CASES
    assert merged_roundings(done.pipelines) == {}


def test_gemm_and_attention_compile(chip, tmp_path):
    pipelines = radv.pipelines(chip, PRODUCTS, tmp_path)
    with_products = {each.label for each in pipelines if each.instructions(r"v_(?:wmma|(?:dual_)?fma|dot2)\w*")}
    assert with_products == {"gemm f32", "gemm f16", "gemm bf16", "attention 64", "attention 128"}
    assert merged_roundings(pipelines) == {}


def test_no_f16_rounding_is_merged(chip, tmp_path):
    pipelines = radv.pipelines(chip, ROUNDINGS, tmp_path)
    assert len(pipelines) == 12 and merged_roundings(pipelines) == {}


def test_kernels_stay_off_the_queue_for_graphics(chip):
    script = "import ctypes, os, wave_gpu as wg; wg.zeros(1); loader = ctypes.CDLL(os.environ['WAVE_VULKAN_LOADER'])"
    # RADV lists its queue for graphics first, and then the one that only computes.
    assert radv.run(chip, "-c", f"{script}; print(loader.queue_family())").output == "1\n"
