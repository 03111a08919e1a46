"""Uses an installed wave-gpu from an empty folder: the main example, a tile kernel, and every command."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import wave_gpu

ROOT = Path(__file__).resolve().parents[2]
SCRIPTS = Path(sysconfig.get_path("scripts"))
ARRAYS = "--param a=1,2 --param b=10,20 --param out=zeros:2 --param n=2"
# Each command, and words that it must print.
STEPS = [
    ("python vector_add.py", "[3.0, 3.0, 3.0, 3.0]"),
    ("python tiled_attention.py", ""),
    ("wave-compiler vector_add.cpp -o first.wbin", ""),
    ("wave-dis first.wbin -o second.wave", ""),
    ("wave-asm second.wave", ""),
    (f"wave-emu second.wbin {ARRAYS} --dump out", "11\n22\n"),
    ("wave-emu --detect", "emulator"),
    ("wave-ptx second.wbin", ".entry"),
    ("wave-hip second.wbin", "__global__"),
    ("wave-metal second.wbin", "metal_stdlib"),
    ("wave-sycl second.wbin", "sycl::"),
    ("wave-spirv second.wbin -o second.spv", ""),
    ("wave-conformance --backend emulator", "total"),
    ("wave-report --backend emulator --quick --case f16", "| agrees |"),
]


def main():
    assert Path(wave_gpu.__file__).is_relative_to(sys.prefix), f"{wave_gpu.__file__} is not an installed copy"
    assert b"WAVE_METAL_STAND_IN" not in Path(wave_gpu._native.__file__).read_bytes(), "it has the tests' stand-in"
    points = importlib.metadata.distribution("wave-gpu").entry_points.select(group="console_scripts")
    assert points.names == {command.split()[0] for command, _ in STEPS} - {"python"}

    with tempfile.TemporaryDirectory(prefix="a stranger ") as folder:
        for name in ("vector_add.py", "tiled_attention.py", "kernels/vector_add.cpp"):
            shutil.copy(ROOT / "examples" / name, folder)
        env = os.environ | {"WAVE_CACHE_DIR": os.path.join(folder, "cache")}
        for command, expected in STEPS:
            name, *arguments = command.split()
            program = sys.executable if name == "python" else SCRIPTS / name
            done = subprocess.run([program, *arguments], cwd=folder, env=env, capture_output=True, encoding="utf-8")
            assert done.returncode == 0 and expected in done.stdout, f"{command}\n{done.stdout}{done.stderr}"
        assert Path(folder, "second.spv").read_bytes()[:4] == b"\x03\x02\x23\x07"
    print(f"wave-gpu {wave_gpu.__version__} works in {sys.prefix}")


if __name__ == "__main__":
    main()
