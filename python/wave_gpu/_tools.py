"""The commands that pip installs."""

import signal
import sys

from . import _native


def run(tool: str, arguments: list[str]) -> int:
    """Runs a command such as `wave-asm`, and gives its exit code."""
    # Ctrl-C must end the process, as it does the programs that cargo installs.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if tool == "wave-report":
        from ._survey import main

        return main(arguments)
    return _native.run_tool(tool, arguments)


def __getattr__(name: str) -> object:
    """`wave_asm` is the entry point of `wave-asm`, and so on."""
    if not name.startswith("wave_"):
        raise AttributeError(name)
    return lambda: run(name.replace("_", "-"), sys.argv[1:])
