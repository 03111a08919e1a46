"""g++, which gives the tests of C++ their expected values."""

import shutil
import subprocess

import pytest


def run_with_gcc(source, folder):
    """What a program prints. Its integers wrap, its casts may pun, and no product is fused with a sum."""
    if not shutil.which("g++"):
        pytest.skip("g++ is not installed")
    (folder / "main.cpp").write_text(source)
    flags = ["-std=gnu++20", "-w", "-fwrapv", "-fno-strict-aliasing", "-ffp-contract=off", "-fsigned-char"]
    subprocess.run(["g++", *flags, "main.cpp", "-o", "main"], cwd=folder, check=True)
    return subprocess.check_output([folder / "main"], text=True)
