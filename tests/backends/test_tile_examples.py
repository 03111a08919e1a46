"""Wave Lang's examples and a saved GEMM, on each backend that runs without its GPU."""

from pathlib import Path

import lavapipe
import pytest
import stand_ins
from conftest import absent

TILES = Path(__file__).parents[1] / "tiles"
TESTS = [f"{TILES}/test_wave_lang_examples.py", f"{TILES}/test_tile_workloads.py::test_saved_gemm_runs_anywhere"]


def environment(name):
    if name == "vulkan":
        if not lavapipe.DRIVER.exists():
            absent("lavapipe", "lavapipe is not installed: run .ci/toolchains")
        return lavapipe.ENVIRONMENT
    try:
        return stand_ins.environment(name)
    except stand_ins.AbsentError as error:
        absent("cfamily", str(error))


# Without AVX-512, Intel's CPU runtime takes minutes to compile attention for wider sub-groups.
@pytest.mark.parametrize("name", ["vulkan", "hip-gfx942", "hip-gfx1100", "metal", "sycl-8"])
def test_tile_kernels(name, python, vendors):
    options = ["--backend", name.partition("-")[0], "-q", "-p", "no:cacheprovider", "-k", "ragged or saved"]
    done = python(None, "-m", "pytest", *TESTS, *options, env=environment(name), check=False)
    assert done.returncode == 0 and "\n4 passed" in done.stdout, done.stdout + done.stderr
