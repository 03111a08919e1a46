"""Makes or finds a build of `wave_gpu`, and records what it launches. Both are cached."""

import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PROGRAMS = ROOT / "examples", ROOT / "benchmarks"
"""Both builds are given this tree's programs."""


@dataclass(frozen=True)
class Kernel:
    name: str
    ptx: str
    launches: tuple[str, ...]
    """Each shape that it was launched with, and how often."""


Recording = dict[str, list[Kernel] | str]
"""By workload, its kernels in the order of their first launches, or else its traceback."""


def build(side: str | None, cache: Path) -> Path:
    """The folder that holds `wave_gpu`, for a built folder, a commit, or with `None` the working tree."""
    if side is None:
        subprocess.run(["make", "--silent", "extension"], cwd=ROOT, check=True)
        return ROOT / "python"
    for folder in Path(side), Path(side, "python"):
        if any(folder.glob("wave_gpu/_native*.so")):
            return folder.resolve()
    command = ["git", "rev-parse", "--verify", "--quiet", "--end-of-options", f"{side}^{{commit}}"]
    if not (commit := subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True).stdout.strip()):
        raise ValueError(f"'{side}' is neither a commit nor a folder with a built wave_gpu")
    if not (built := cache / commit).exists():
        with tempfile.TemporaryDirectory(dir=cache) as source:
            archive = subprocess.check_output(["git", "archive", commit], cwd=ROOT)
            # Commits share their dependencies' builds. Without new times, Cargo would take one's crates for another's.
            subprocess.run(["tar", "--extract", "--touch"], input=archive, cwd=source, check=True)
            target = f"CARGO_TARGET_DIR={cache / 'cargo'}"
            subprocess.run(["make", "--silent", "extension", target], cwd=source, check=True)
            shutil.move(Path(source, "python"), built)
    return built


def record(package: Path, words: list[str], cache: Path) -> Recording:
    folder = cache / f"launches-{_fingerprint(package)}"
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as work:
        subprocess.run(["cc", "-shared", "-fPIC", HERE / "mock_cuda.c", "-o", f"{work}/libcuda.so.1"], check=True)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("WAVE_")} | {
            "PYTHONPATH": os.pathsep.join(map(str, [package, ROOT, *PROGRAMS])),
            "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [work, os.environ.get("LD_LIBRARY_PATH")])),
            "KERNEL_DIFF_LOG": f"{work}/log",
            "WAVE_BACKEND": "ptx",
            "WAVE_CACHE_DIR": f"{work}/cache",
        }
        # The examples warn of the zeros that they get back.
        command = [sys.executable, "-Wignore", "-m", f"{__package__}.record", str(folder), *words]
        names = subprocess.check_output(command, cwd=work, env=environment, text=True).splitlines()
    logs = {name: folder / f"{name}.launches" for name in names}
    return {
        name: _kernels(log) if log.exists() else log.with_suffix(".error").read_text() for name, log in logs.items()
    }


def _fingerprint(package: Path) -> str:
    """Of everything that a recording depends on."""
    torch = importlib.util.find_spec("torch")
    digest = hashlib.sha256(str(torch and torch.origin).encode())
    for folder in package / "wave_gpu", HERE, *PROGRAMS:
        for path in sorted(each for each in folder.rglob("*") if each.suffix in (".py", ".so", ".c")):
            digest.update(bytes(path.relative_to(folder)) + path.read_bytes())
    return digest.hexdigest()[:16]


def _kernels(log: Path) -> list[Kernel]:
    fields = log.read_text().split("\0")[:-1]
    shapes: dict[tuple[str, str], Counter[str]] = {}
    for name, shape, ptx in zip(fields[::3], fields[1::3], fields[2::3], strict=True):
        shapes.setdefault((name, ptx), Counter())[shape] += 1
    return [
        Kernel(name, ptx, tuple(f"{count} x {shape}" for shape, count in counts.items()))
        for (name, ptx), counts in shapes.items()
    ]
