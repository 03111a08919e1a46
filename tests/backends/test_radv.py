"""AMD's Vulkan compiler, which takes our SPIR-V with no GPU. `WAVE_REQUIRE=radv` makes its absence a failure."""

import re

import pytest
import radv
import stand_ins
from conftest import absent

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


@pytest.fixture(params=radv.CHIPS)
def chip(request, vendors):
    try:
        stand_ins.installed("radv")
    except stand_ins.AbsentError as error:
        absent("radv", str(error))
    return request.param


def test_the_conformance_suite_compiles(chip):
    done = radv.run(chip, "-m", "wave_gpu", "wave-conformance", "--verbose")
    # Checks fail, since nothing executes. But no launch may be refused, and no case skipped.
    assert done.output.endswith(" checks failed\n"), done.output[-2000:]
    assert not re.findall(r"^(?:SKIP|FAIL \w+, launch \d+:).*", done.output, re.MULTILINE)
    assert {pipeline.label for pipeline in done.pipelines} >= CASES


def test_gemm_and_attention_compile(chip, tmp_path):
    pipelines = radv.pipelines(chip, PRODUCTS, tmp_path)
    with_products = {each.label for each in pipelines if each.instructions(r"v_(?:wmma|(?:dual_)?fma|dot2)\w*")}
    assert with_products == {"gemm f32", "gemm f16", "gemm bf16", "attention 64", "attention 128"}


def test_kernels_stay_off_the_queue_for_graphics(chip):
    script = "import ctypes, os, wave_gpu as wg; wg.zeros(1); loader = ctypes.CDLL(os.environ['WAVE_VULKAN_LOADER'])"
    # RADV lists its queue for graphics first, and then the one that only computes.
    assert radv.run(chip, "-c", f"{script}; print(loader.queue_family())").output == "1\n"
