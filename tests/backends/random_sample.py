"""Compares seeded random kernels on the current device with the emulator, compiling them in one batch.

python tests/backends/stand_ins.py sycl-16 python tests/backends/random_sample.py COUNT SEED
"""

import itertools
import re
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


def needs_f64(module):
    """Metal has none, so its translator refuses just these."""
    try:
        module.translate("metal")
    except ValueError as error:
        if "needs the capability f64" not in str(error):
            raise
        return True
    return False


def runs_for(device, family, seed):
    """An endless stream of kernels that the device can run."""
    stream, _ = FAMILIES[family]
    launch = {"size": 2 * WORKGROUP, "threads": WORKGROUP} if family == "cooperating" else {"size": compare.THREADS}
    has_f64 = "f64" in device.capabilities
    for source, settings in zip(stream(seed), itertools.cycle(compare.SETTINGS)):
        source = source if has_f64 else re.sub(r"\bf64\b", "f32", source)
        run = run_on_emulator(source, launch | settings, device.wave_width)
        if has_f64 or not any(map(needs_f64, run.modules)):
            yield run
        else:
            # A typed 64-bit integer gives an f64 when it meets a plain float, or is divided.
            assert re.search(r"[iu]64|wave_ballot", source), f"{source}# needs f64 for 32-bit data"


def main(count, seed):
    device = wg.device()
    if "f64" not in device.capabilities:
        compare.TYPES = compare.TYPES | {"f64": compare.TYPES["f32"]}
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
