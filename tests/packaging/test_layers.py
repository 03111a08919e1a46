"""Which crates may depend on which."""

import tomllib
from pathlib import Path

CRATES = Path(__file__).resolve().parents[2] / "crates"


def needs(crate):
    """The WAVE crates that a crate is built from, on any system and with any features."""
    manifest = tomllib.loads((CRATES / crate / "Cargo.toml").read_text())
    tables = [manifest, *manifest.get("target", {}).values()]
    names = {
        name for table in tables for kind in ("dependencies", "build-dependencies") for name in table.get(kind, ())
    }
    own = {name for name in names if name.startswith("wave-")}
    return own.union(*map(needs, own))


def test_the_runtime_depends_on_no_parser():
    parsers = {"wave-asm", "wave-compiler"}
    assert parsers <= needs("wave-py")
    assert not parsers & needs("wave-runtime")
