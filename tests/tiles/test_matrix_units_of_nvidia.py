"""The schedules that NVIDIA GPUs get, from a stand-in for their driver, assembled by the real ptxas.

What this code computes is checked by the other tests of this folder, where a GPU is present.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
STAND_IN = HERE.parents[1] / "crates/wave-sdk/tests/sdk/stand_in_cuda.c"
LAUNCHES = """
import wave_gpu as wg
from test_random_tile_programs import run
from test_tile_faults import expert
from test_tile_lowering import product_stored_to_many_arrays

def half(*shape):
    return wg.empty(shape, "f16")

wg.ops.matmul(half(4096, 512), half(512, 4096))
wg.ops.matmul(half(96, 4096), half(4096, 4095))
wg.ops.attention(*[half(2, 1024, 128)] * 3, causal=True)
expert(half(4096, 512), wg.zeros((), "i32"), half(2, 4096, 512), wg.empty((4096, 4096)))
for seed in range(12):
    run(seed)
product_stored_to_many_arrays()
wg.ops.transpose(half(1, 1)).astype("f32")
"""
ATTENTION = """
import wave_gpu as wg
from wave_gpu.ops import _attention

for head, length, causal, dropout in (64, 197, False, 0.1), (96, 512, False, 0), (256, 512, True, 0):
    q, k = (wg.empty((4, heads, length, head), "bf16") for heads in (8, 2))
    arguments = q, k, k, None, 0, causal, None, True, dropout, False, True
    _attention.backward(q, *_attention.forward_for_training(*arguments), False, *arguments)
"""
MISALIGNED = """
import wave_gpu as wg

wg.ops.matmul(wg.empty((1000, 1001), "bf16"), wg.empty((1001, 1003), "bf16"))
"""
DOUBLES = """
import wave_gpu as wg

for size in 2048, 1001:
    wg.ops.matmul(*[wg.empty((size, size), "f64")] * 2)
"""
BYTES = """
import wave_gpu as wg
from test_eight_bit_products import in_two_bytes, product_of

a, sums = wg.empty((4096, 4096), "i8"), wg.empty((4096, 4096), "i32")
product_of(wg.i8)(a, a, sums)
product_of(wg.i8)(a.T, a.T, sums)
in_two_bytes(a, a, a, wg.empty(a.shape))
wg.ops.matmul(wg.empty((1000, 1001), "i8"), wg.empty((1001, 1003), "i8"))
"""
FLOAT8 = """
import wave_gpu as wg

a, b = wg.empty((4096, 4096), "f8e5m2"), wg.empty((4096, 4096), "f8e4m3fn").T
wg.ops.scaled_matmul(a, b, wg.empty(4096), wg.empty(4096), out_dtype="bf16")
wg.ops.scaled_matmul(a, b, wg.empty((4096, 32)), wg.empty((32, 32)), out_dtype="bf16")
"""
RESIDUAL = """
import wave_gpu as wg
import wave_gpu.lang as wl

M, N, K = wl.sym.M, wl.sym.N, wl.sym.K
Result = wl.Memory[M, N, wl.f16]

@wl.wave([wl.WorkgroupConstraint(M, wl.AUTO), wl.WorkgroupConstraint(N, wl.AUTO)])
def residual(a: wl.Memory[M, K, wl.f16], b: wl.Memory[N, K, wl.f16], r: Result, out: Result):
    @wl.iterate(K, init_args=[wl.Register[M, N, wl.f32](0)])
    def total(partial):
        return wl.mma(wl.read(a), wl.read(b), partial)

    wl.write(total + wl.cast(wl.read(r), wl.f32), out)

residual(*(wg.empty((4096, 4096), "f16") for _ in range(4)))
"""
FOR_RTX = """
import wave_gpu as wg

wg.ops.matmul(*[wg.empty((4096, 4096), "f16")] * 2)
wg.ops.attention(*[wg.empty((8, 8, 1024, 256), "f16")] * 3, causal=True)
"""
GENERATION = """
import wave_gpu as wg

for batch in 1, 40:
    for keys in [*range(1, 140), 1000, 5000]:
        k = wg.empty((batch, 2, keys, 64), "f16")
        wg.ops.attention(wg.empty((batch, 8, 1, 64), "f16"), k, k, enable_gqa=True)
"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("the stand-in driver needs Linux and a C compiler")
    folder = tmp_path_factory.mktemp("driver")
    subprocess.run(["cc", "-shared", "-fPIC", "-w", STAND_IN, "-o", folder / "libcuda.so.1"], check=True)
    return folder


def log_of(script, driver, folder, sm, **more):
    """The schedules that a script gets. Each module that it loads is left in the folder."""
    settings = {"LD_LIBRARY_PATH": driver, "STAND_IN_PTX": folder, "WAVE_PTX_SM": sm, "WAVE_BACKEND": "ptx"}
    settings |= {"WAVE_LOG_TILES": 1, "WAVE_CACHE_SIZE": 0, "PYTHONPATH": os.pathsep.join([str(HERE), *sys.path])}
    settings["STAND_IN_VERSION"] = 13000
    environment = os.environ | {name: str(value) for name, value in (settings | more).items()}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


def assembled(ptxas, path, level="-O3"):
    """What ptxas says of a module."""
    target = re.search(r"\.target (\w+)", path.read_text())[1]
    command = [ptxas, f"-arch={target}", level, "-v", path, "-o", path.with_suffix(".cubin")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("sm", "units"), [(75, ["Turing"] * 3), (80, ["Ampere"] * 3), (90, ["Hopper", "Ampere", "Hopper"])]
)
def test_each_generation_gets_its_units(driver, ptxas, tmp_path, sm, units):
    assert re.findall(r"(\w+) matrix units", log_of(LAUNCHES, driver, tmp_path, sm))[:3] == units
    files = sorted(tmp_path.glob("*.ptx"), key=lambda path: int(path.stem))
    assert len(files) >= 15
    for at, path in enumerate(files):
        report = assembled(ptxas, path, "-O3" if at < 3 else "-O1")
        if at < 3 and units[at] == "Hopper":
            assert " 0 bytes spill stores" in report
            assert "serialized" not in report


def test_misaligned_rows_stay_on_hoppers_units(driver, tmp_path):
    assert re.findall(r"product: .* (\w+) matrix units", log_of(MISALIGNED, driver, tmp_path, 90)) == ["Hopper"]


@pytest.mark.parametrize(("sm", "shape"), [(80, "m8n8k4"), (90, "m16n8k8")])
def test_doubles_get_matrix_units(driver, ptxas, tmp_path, sm, shape):
    log_of(DOUBLES, driver, tmp_path, sm)
    aligned, odd = tmp_path.glob("*.ptx")
    for path in aligned, odd:
        assert f"mma.sync.aligned.{shape}.row.col.f64" in path.read_text()
        assert " 0 bytes spill stores" in assembled(ptxas, path)


@pytest.mark.parametrize(
    ("sm", "instructions"), [(75, ["m8n8k16"] * 4), (90, ["m64n256k32", "m16n8k32", "m64n128k32", "m64n64k32"])]
)
def test_bytes_get_matrix_units(driver, ptxas, tmp_path, sm, instructions):
    log_of(BYTES, driver, tmp_path, sm)
    paths = [path for path in sorted(tmp_path.glob("*.ptx")) if "mma" in path.read_text()]
    assert [re.search(r"(m\d+n\d+k\d+)\S*s32.s8.s8", path.read_text())[1] for path in paths] == instructions
    for path in paths:
        report = assembled(ptxas, path, "-O3" if sm == 90 else "-O1")
        assert sm != 90 or (" 0 bytes spill stores" in report and "serialized" not in report)


@pytest.mark.parametrize(
    ("sm", "instruction"),
    [(80, "m16n8k16.row.col.f32.f16.f16"), (89, "m16n8k32.row.col.f32.e5m2.e4m3"), (90, "m64n128k32.f32.e5m2.e4m3")],
)
def test_8_bit_floats_get_matrix_units(driver, ptxas, tmp_path, sm, instruction):
    log_of(FLOAT8, driver, tmp_path, sm)
    by_rows, by_blocks = tmp_path.glob("*.ptx")
    for path in by_rows, by_blocks:
        report = assembled(ptxas, path, "-O3" if sm == 90 else "-O1")
        assert instruction in path.read_text()
        assert sm != 90 or (" 0 bytes spill stores" in report and "serialized" not in report)


def test_an_rtx_card_holds_two_workgroups_and_spills_nothing(driver, ptxas, tmp_path):
    # Its multiprocessor has 100 KiB, and the driver keeps 1 KiB of that for each workgroup.
    log = log_of(FOR_RTX, driver, tmp_path, 86, STAND_IN_SHARED_BYTES=99 << 10)
    assert re.search(r"product: N=128 M=128 K=32 .* threads=128 stages=3, Ampere", log)
    gemm, attention = (assembled(ptxas, path) for path in sorted(tmp_path.glob("*.ptx")))
    assert " 0 bytes spill stores" in gemm and " 0 bytes spill stores" in attention


def test_a_residual_is_prefetched_and_spills_nothing(driver, ptxas, tmp_path):
    log_of(RESIDUAL, driver, tmp_path, 90)
    (path,) = tmp_path.glob("*.ptx")
    assert "cp.async.bulk.prefetch.tensor" in path.read_text()
    assert " 0 bytes spill stores" in assembled(ptxas, path)


def test_attention_and_its_gradients_stay_on_hoppers_units(driver, tmp_path):
    log = log_of(ATTENTION, driver, tmp_path, 90)
    assert re.findall(r"attention(?:_grad_\w+)?: .* (\w+) matrix units", log) == ["Hopper"] * 10


def test_a_growing_cache_of_keys_compiles_nothing(driver, tmp_path):
    log = log_of(GENERATION, driver, tmp_path, 90)
    assert set(re.findall(r"attention_decode: .* (\w+) matrix units", log)) == {"Hopper"}
    # The small batch has its keys cut, and so a second kernel.
    assert sum("attention" in path.read_text() for path in tmp_path.glob("*.ptx")) == 3
