"""Mandelbrot in ISPC, with the instructions that WAVE uses here and two vectors for each value."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

from problems import STEPS, Array, Call, Setup

import wave_gpu as wg

TARGETS = {"avx2": "avx2-i32x16", "avx512": "avx512skx-i32x16", "neon": "neon-i32x8"}
SOURCE = """
export void mandelbrot(uniform float reals[], uniform float imaginaries[], uniform int result[], uniform int side) {
    for (uniform int i = 0; i < side; i++) {
        foreach (j = 0 ... side) {
            float real = reals[j], imaginary = imaginaries[i], x = 0, y = 0;
            int steps = 0;
            while (steps < STEPS && x * x + y * y <= 4) {
                float following = x * x - y * y + real;
                unmasked { y = 2 * x * y + imaginary; x = following; }
                steps++;
            }
            result[i * side + j] = steps;
        }
    }
}
"""


def mandelbrot(*arrays: Array) -> Call:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "row.ispc").write_text(SOURCE)
        options = ["-O2", "--pic", "--woff", f"--target={TARGETS[wg.device().architecture]}", f"-DSTEPS={STEPS}"]
        subprocess.run(["ispc", *options, "row.ispc", "-o", "row.o"], cwd=folder, check=True)
        subprocess.run(["cc", "-shared", "row.o", "-o", "row.so"], cwd=folder, check=True)
        function = ctypes.CDLL(f"{folder}/row.so").mandelbrot
    pointers = [ctypes.c_void_p(each.ctypes.data) for each in arrays]
    return Call(lambda: function(*pointers, len(arrays[0])), lambda: arrays[-1])


ROWS: dict[str, Setup] = {"mandelbrot": mandelbrot}
