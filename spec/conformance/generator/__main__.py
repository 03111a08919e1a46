"""Writes the cases: `python -m generator [FOLDER]`, from `spec/conformance`."""

import sys
from pathlib import Path

import numpy as np

from . import (
    arithmetic,
    atomics,
    control,
    faults,
    memory,
    registers,
    roles,
    sync,
    tile_access,
    tile_compute,
    tile_faults,
    waves,
)

folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent.parent / "cases"
folder.mkdir(exist_ok=True)
with np.errstate(all="ignore"):
    for module in (
        arithmetic,
        atomics,
        control,
        faults,
        memory,
        registers,
        roles,
        sync,
        tile_access,
        tile_compute,
        tile_faults,
        waves,
    ):
        for case in module.cases():
            case.write(folder)
