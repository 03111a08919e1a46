"""Compares seeded random kernels on the current device with the emulator, compiling them in one batch.

python tests/backends/stand_ins.py sycl-16 python tests/backends/random_sample.py COUNT SEED
"""

import itertools
import re
import sys
from pathlib import Path
from unittest import mock

import wave_gpu as wg

sys.path.append(str(Path(__file__).parents[1] / "random_kernels"))

import compare
from cooperating import WORKGROUP
from search import FAMILIES

SAMPLED = ["plain", "cooperating"]


def main(count, seed):
    device, runs, modules = wg.device(), [], []
    has_f64 = "f64" in device.capabilities
    if not has_f64:
        compare.TYPES = compare.TYPES | {"f64": compare.TYPES["f32"]}
    for family in SAMPLED:
        stream, _ = FAMILIES[family]
        launch = {"size": 2 * WORKGROUP, "threads": WORKGROUP} if family == "cooperating" else {"size": compare.THREADS}
        drawn = itertools.islice(stream(seed), count // len(SAMPLED))
        for source, settings in zip(drawn, itertools.cycle(compare.SETTINGS)):
            runs.append((source if has_f64 else re.sub(r"\bf64\b", "f32", source), launch | settings))

    def construct_and_note(module, handle, construct=wg.Module.__init__):
        construct(module, handle)
        modules.append(module)

    with (
        wg.device("emulator", wave_width=device.wave_width),
        mock.patch.object(wg.Module, "__init__", construct_and_note),
    ):
        expected = [compare.run_compiled(source, **options) for source, options in runs]
    device.precompile(*modules)
    faults = 0
    for (source, options), wanted in zip(runs, expected, strict=True):
        try:
            compare.require_same(compare.run_compiled(source, **options), wanted, options)
        except (compare.Mismatch, wg.WaveError) as error:
            print(f"{source}# {error}\n", flush=True)
            faults += 1
    print(f"{len(runs) - faults} of {len(runs)} kernels agree on {device.backend}")
    return faults > 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2]))
