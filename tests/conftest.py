"""The fixtures of every test.

`WAVE_REQUIRE` lists what must be present, such as `ptx,ptxas`: without it, what is absent is a visible skip.
"""

import hashlib
import importlib.util
import os
import re
import subprocess
import sys
import textwrap
from collections import Counter
from pathlib import Path

import pytest
from ptxas_check import PtxasCheck, find_ptxas

import wave_gpu as wg

BACKENDS = list(dict.fromkeys(["emulator", "ptx", wg.detect_backend()]))


def pytest_addoption(parser):
    parser.addoption("--backend", help="run only the tests that take a device, and only on this backend")
    parser.addoption("--modules", type=Path, help="precompile the binaries in this folder, and add the run's own")


def backend_of(item):
    if "cuda" in item.fixturenames:
        return "ptx"
    return item.callspec.params.get("device") if hasattr(item, "callspec") else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if "vendors" in item.fixturenames:
            item.add_marker("vendors")
        if item.path.parent.name == "pytorch" or hasattr(item.module, "torch"):
            item.add_marker("pytorch")
    if backend := config.getoption("backend"):
        items[:] = [item for item in items if backend_of(item) == backend]


class NeedsPyTorch(pytest.Module):
    def collect(self):
        absent("torch", "PyTorch is not installed: `.ci/run pytorch` installs it and runs these tests")


def pytest_pycollect_makemodule(module_path, parent):
    if module_path.parent.name == "pytorch" and importlib.util.find_spec("torch") is None:
        return NeedsPyTorch.from_parent(parent, path=module_path)
    return None


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip. `-rs` lists the places."""
    reasons = Counter(each.longrepr[2].removeprefix("Skipped: ") for each in terminalreporter.stats.get("skipped", ()))
    if reasons:
        terminalreporter.section("reasons to skip")
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{count:5} {' '.join(reason.split())}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Skips a test whose kernel needs a capability that its device says it lacks, such as atomics_64 on Metal."""
    try:
        return (yield)
    except pytest.skip.Exception as skip:
        if "could not import 'torch'" in str(skip) and not item.get_closest_marker("pytorch"):
            pytest.fail("this needs the marker `pytorch`, or CI would never run it", pytrace=False)
        raise
    except wg.DeviceError as error:
        needed = re.search(r"needs the capability (\w+)", str(error))
        if needed and "device" in item.funcargs and needed[1] not in item.funcargs["device"].capabilities:
            pytest.skip(f"this backend lacks {needed[1]}")
        raise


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


@pytest.fixture(params=["best", "avx2"])
def native(request, monkeypatch, capfd):
    """Fails the test if a kernel is left to the interpreter."""
    if request.param == "avx2":
        if wg.device("emulator").architecture != "avx512":
            pytest.skip("AVX2 is the default here, or absent")
        monkeypatch.setenv("WAVE_EMU_ISA", "avx2")
    monkeypatch.setenv("WAVE_LOG_NATIVE", "1")
    with wg.device(engine="native") as device:
        yield device
    assert "interpreted" not in capfd.readouterr().err


@pytest.fixture
def cuda():
    """Runs the test on an NVIDIA GPU alone."""
    yield from use("ptx")


@pytest.fixture
def vendors(request):
    """For a test that waits on the HIP, Metal or SYCL compilers. Together these take longer than all the rest."""
    if "vendors" not in request.config.getoption("markexpr"):
        pytest.skip("this needs the HIP, Metal or SYCL compilers: `make test-vendors` runs it, after .ci/toolchains")


@pytest.fixture
def torch_device(device):
    """Where tensors for this backend live. Those on the CPU run on the current device."""
    return "cuda" if device.backend == "ptx" and pytest.importorskip("torch").cuda.is_available() else "cpu"


@pytest.fixture
def fresh_compiler():
    """Lets a test of `torch.compile` compile for itself, from a known random state."""
    import torch

    import wave_gpu.torch

    torch.compiler.reset()
    torch.manual_seed(0)
    wave_gpu.torch.report(clear=True)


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
            [sys.executable, *args], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=900, **options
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
def precompiled_modules(request, private_cache):
    """Lets a run on the emulator gather what a slow compiler then takes in a few batches."""
    if (folder := request.config.getoption("modules")) is None:
        yield
        return
    folder = folder.resolve()
    folder.mkdir(exist_ok=True)
    wg.device().precompile(*map(wg.load, sorted(folder.glob("*.wbin"))))
    construct = wg.Module.__init__

    def construct_and_save(module, handle):
        construct(module, handle)
        module.save(folder / f"{hashlib.sha256(module.to_bytes()).hexdigest()}.wbin")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(wg.Module, "__init__", construct_and_save)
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
