"""Compares seeded random kernels on the current device with the emulator, compiling them in one batch.

python tests/backends/stand_ins.py sycl-16 python tests/backends/random_sample.py COUNT SEED
"""

import itertools
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import wave_gpu as wg

sys.path.append(str(Path(__file__).parents[1] / "random_kernels"))

import compare
from cooperating import WORKGROUP
from search import FAMILIES

SAMPLED = ["plain", "cooperating"]


class Run(NamedTuple):
    source: str
    options: dict
    expected: compare.Result
    modules: list


def run_on_emulator(source, options, wave_width):
    modules = []

    def construct_and_note(module, handle, construct=wg.Module.__init__):
        construct(module, handle)
        modules.append(module)

    with wg.device("emulator", wave_width=wave_width), mock.patch.object(wg.Module, "__init__", construct_and_note):
        return Run(source, options, compare.run_compiled(source, **options), modules)


def runs_for(device, family, seed):
    """An endless stream of kernels at the device's wave width."""
    stream, _ = FAMILIES[family]
    launch = {"size": 2 * WORKGROUP, "threads": WORKGROUP} if family == "cooperating" else {"size": compare.THREADS}
    for source, settings in zip(stream(seed), itertools.cycle(compare.SETTINGS)):
        yield run_on_emulator(source, launch | settings, device.wave_width)


def main(count, seed):
    device = wg.device()
    runs = [
        run for family in SAMPLED for run in itertools.islice(runs_for(device, family, seed), count // len(SAMPLED))
    ]
    device.precompile(*(module for run in runs for module in run.modules))
    faults = 0
    for source, options, expected, _ in runs:
        try:
            compare.require_same(compare.run_compiled(source, **options), expected, options)
        except (compare.Mismatch, wg.WaveError) as error:
            print(f"{source}# {error}\n", flush=True)
            faults += 1
    print(f"{len(runs) - faults} of {len(runs)} kernels agree on {device.backend}")
    return faults > 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]), sys.argv[2]))
