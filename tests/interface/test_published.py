"""What has been published stays: the Python names and signatures, and the C header."""

import pytest
from published import HEADER, MODULES, broken, present, recorded

pytestmark = pytest.mark.pytorch


@pytest.mark.parametrize("part", [HEADER, *MODULES])
def test_the_interface_is_as_recorded(part):
    if ".torch" in part:
        pytest.importorskip("torch")
    lines, promises = present(part), recorded(part)
    assert broken(promises, lines) == [], "programs may rely on these"
    assert sorted(lines - promises) == [], "to publish these for good, run tests/interface/published.py"


@pytest.mark.parametrize(
    ("new", "is_kept"),
    [
        ("f(a, b=1, *, c=2, d=3)", True),
        ("f(a=0, b=1, c=2)", True),
        ("g(a, b=1, *, c=2)", False),
        ("f(x, b=1, *, c=2)", False),
        ("f(a, b=2, *, c=2)", False),
        ("f(a, b, *, c=2)", False),
        ("f(a, *, b=1, c=2)", False),
        ("f(a, /, b=1, *, c=2)", False),
        ("f(a, x=0, b=1, *, c=2)", False),
        ("f(a, b=1)", False),
        ("f(a, b=1, *, c=2, d)", False),
        ("f", False),
    ],
)
def test_what_counts_as_a_break(new, is_kept):
    assert (broken({"f(a, b=1, *, c=2)"}, {new}) == []) == is_kept
