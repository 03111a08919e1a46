"""Each feature of C++ in features.cpp gives what g++ makes of it."""

import re
from pathlib import Path

import numpy as np
import pytest
from gcc import run_with_gcc

import wave_gpu as wg

SOURCE = Path(__file__).with_name("features.cpp").read_text()


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return dict(map(str.split, run_with_gcc(SOURCE, tmp_path_factory.mktemp("features")).splitlines()))


@pytest.fixture(scope="module")
def module():
    return wg.compile(SOURCE, "cpp")


@pytest.mark.parametrize("name", re.findall(r"^CASE\((\w+)\)", SOURCE, re.MULTILINE))
def test_feature(device, module, expected, name):
    out = np.zeros(1)
    module[name](out, 7, 0.5)
    assert out[0] == float.fromhex(expected[name])
