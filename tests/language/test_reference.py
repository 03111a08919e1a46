"""The language reference is complete."""

import re
from pathlib import Path

from wave_gpu import _native

REFERENCE = (Path(__file__).parents[2] / "docs" / "language.md").read_text()


def test_it_names_every_intrinsic():
    words = set(re.findall(r"[\w.]+", REFERENCE.replace("wg.", "")))
    # The original WAVE's spellings work, but are not advertised.
    names = [name for name in _native.intrinsic_names() if not name.endswith(("_x", "_y", "_z"))]
    assert [name for name in names if name not in words and "_" + name.rpartition("_")[2] not in words] == []
