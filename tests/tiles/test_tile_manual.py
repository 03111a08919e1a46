"""The example runs, and the manual names all that the language offers."""

import re
from pathlib import Path

import tiled_attention

import wave_gpu.lang as wl

MANUAL = (Path(__file__).parents[2] / "docs/tile-language.md").read_text()


def test_the_manual_names_every_operation():
    functions = {name for name, value in vars(wl).items() if callable(value) and name.islower() and name[0] != "_"}
    functions -= {name for name in functions if isinstance(getattr(wl, name), type(wl.f32))}
    assert functions - set(re.findall(r"\w+", MANUAL)) == set()


def test_the_example(device, capsys):
    tiled_attention.main()
    assert float(capsys.readouterr().out.split()[-1]) < 2e-3
