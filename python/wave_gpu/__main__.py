"""`python -m wave_gpu wave-asm ...` runs a command where pip's scripts are not on the path."""

import sys

from ._tools import run

if len(sys.argv) < 2:
    sys.exit("usage: python -m wave_gpu COMMAND [ARGUMENTS], where COMMAND is one such as wave-asm or wave-emu")
sys.exit(run(sys.argv[1], sys.argv[2:]))
