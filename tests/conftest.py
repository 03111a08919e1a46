"""The fixtures of every test.

`WAVE_REQUIRE` lists what must be present, such as `ptx,ptxas`: without it, what is absent is a visible skip.
"""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from ptxas_check import PtxasCheck, find_ptxas

import wave_gpu as wg

BACKENDS = ["emulator", "ptx"]


def absent(name, reason):
    if name in os.environ.get("WAVE_REQUIRE", "").replace(",", " ").split():
        pytest.fail(f"WAVE_REQUIRE lists {name}, but {reason}", pytrace=False)
    pytest.skip(reason)


def use(backend):
    """Makes a backend current for a test, which must leave no kernel error unseen."""
    try:
        chosen = wg.device(backend)
    except wg.DeviceError as error:
        absent(backend, str(error))
    with chosen:
        yield chosen
        wg.synchronize()


@pytest.fixture(params=BACKENDS)
def device(request):
    """Runs the test on each backend."""
    yield from use(request.param)


@pytest.fixture
def emulator():
    yield from use("emulator")


@pytest.fixture
def cuda():
    """Runs the test on an NVIDIA GPU alone."""
    yield from use("ptx")


@pytest.fixture(scope="session")
def ptxas():
    """The path of the real ptxas."""
    return find_ptxas() or absent("ptxas", "ptxas is not installed: set WAVE_PTXAS to its path")


@pytest.fixture
def python(tmp_path):
    """Runs a script, or with `script=None` just `args`, in a new interpreter whose backend is this one's."""

    def run(script, *args, env=None, check=True, **options):
        if script is not None:
            (tmp_path / "script.py").write_text(textwrap.dedent(script))
            args = ("script.py", *args)
        path = os.pathsep.join([str(Path(wg.__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])])
        env = {**os.environ, "PYTHONPATH": path, "WAVE_BACKEND": wg.detect_backend(), **(env or {})}
        done = subprocess.run(
            [sys.executable, *args], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=300, **options
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    return run


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keeps the tests out of the user's cache, and the user's cache out of the tests."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WAVE_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session", autouse=True)
def every_binary_assembles(tmp_path_factory):
    """Gives the PTX of every module that the tests compile or load to the real ptxas."""
    program = find_ptxas()
    if program is None:
        yield
        return
    # xdist gives each worker a folder inside the run's own.
    base = tmp_path_factory.getbasetemp()
    check = PtxasCheck(program, (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "ptx")
    construct = wg.Module.__init__

    def construct_and_note(module, handle):
        construct(module, handle)
        check.note(module, os.environ.get("PYTEST_CURRENT_TEST", "a fixture"))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(wg.Module, "__init__", construct_and_note)
        yield
    if failures := check.run():
        pytest.fail("\n\n".join(failures), pytrace=False)
