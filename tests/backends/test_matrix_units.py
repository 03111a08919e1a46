"""AMD's and Apple's matrix instructions, which run as the models in `stand_in/cpu`.

`test_tile_examples.py` takes attention through them too.
"""

import re

import pytest
import stand_ins
from test_cfamily import on, present, succeed  # noqa: F401

TILES = stand_ins.ROOT / "tests/tiles"
SAVED_GEMM = f"""
    import sys
    sys.path.append({str(TILES)!r})

    from tile_support import close, gemm_of, operands, run, wg, wl

    gemm_of(getattr(wl, sys.argv[1])).compile().save("gemm.wbin")
    saved = wg.load("gemm.wbin")
    a, b, exact = operands(70, 90, 100, sys.argv[1])
    close(run(saved["gemm"], a, b, shape=exact.shape), exact, 1e-4)
"""


@pytest.mark.parametrize("name", ["hip-gfx942", "hip-gfx1100", "hip-gfx1201", "metal"])
def test_gemm_of_each_type(name, on):  # noqa: F811
    options = ["--backend", name.partition("-")[0], "-q", "-p", "no:cacheprovider", "-k", "test_gemm and 23"]
    assert "3 passed" in on(name, None, "-m", "pytest", str(TILES / "test_tile_workloads.py"), *options)


@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize(
    ("architecture", "unit"), [("gfx90a", "mfma"), ("gfx942", "mfma"), ("gfx1100", "wmma"), ("gfx1201", "wmma")]
)
def test_amd_machine_code_of_a_saved_gemm_has_matrix_instructions(architecture, unit, dtype, on, tmp_path):  # noqa: F811
    on(f"hip-{architecture}", SAVED_GEMM, dtype, env={"WAVE_STAND_IN_CODE": "code", "WAVE_CACHE_SIZE": "0"})
    code = succeed(present(stand_ins.program, "llvm-objdump-22"), "-d", "code", folder=tmp_path)
    assert re.search(f"v_{unit}_f32_16x16x16_?{dtype}", code)


BYTES = f"""
    import os
    import sys
    sys.path.append({str(TILES)!r})

    from test_eight_bit_products import FLOATS, check_floats, check_integers, wl

    check_integers(wl.i8, 80, 48, 136, "CF")
    os.rename("code", "integers")
    check_floats(FLOATS[1], 80, 48, 136, "CC")
"""


@pytest.mark.parametrize(
    ("architecture", "for_integers", "for_floats"),
    [
        ("gfx90a", "mfma_i32_16x16x16i8", "mfma_f32_16x16x16f16"),
        ("gfx942", "mfma_i32_16x16x32_i8", "mfma_f32_16x16x16_f16"),
        ("gfx1100", "wmma_i32_16x16x16_iu8", "wmma_f32_16x16x16_f16"),
        ("gfx1201", "wmma_i32_16x16x16_iu8", "wmma_f32_16x16x16_fp8_bf8"),
    ],
)
def test_bytes_take_amds_units(architecture, for_integers, for_floats, on, tmp_path):  # noqa: F811
    on(f"hip-{architecture}", BYTES, env={"WAVE_STAND_IN_CODE": "code", "WAVE_CACHE_SIZE": "0"})
    for file, instruction in ("integers", for_integers), ("code", for_floats):
        assert f"v_{instruction}" in succeed(present(stand_ins.program, "llvm-objdump-22"), "-d", file, folder=tmp_path)


@pytest.mark.parametrize(
    ("target", "family"),
    [
        (["metal"], "other"),
        (["hip", "gfx1151"], "other"),
        (["hip", "gfx1170"], "rdna4"),
        (["hip", "gfx1201"], "rdna4"),
        (["hip", "gfx908"], None),
        (["hip", "gfx1250"], None),
    ],
)
def test_only_known_units_are_used(target, family, python):
    script = SAVED_GEMM + f"    print(saved.translate(*{target}))"
    source = python(script, "f16", env={"WAVE_BACKEND": "emulator"}).stdout
    assert ("wave::mma_f16(" in source, "#define WAVE_RDNA4" in source) == (family is not None, family == "rdna4")
