"""Runs in a build's own process, on the mock driver: `record FOLDER [WORD...]`.

Each workload whose name has one of the words leaves its launches in the folder, unless they are there already. One
that fails leaves its traceback. The names are printed.
"""

import contextlib
import io
import os
import sys
import traceback
from pathlib import Path

from .workloads import workloads


def main(folder: Path, words: list[str]) -> None:
    log = Path(os.environ["KERNEL_DIFF_LOG"])
    for name, run in workloads():
        if words and not any(word in name for word in words):
            continue
        print(name)
        if (folder / f"{name}.launches").exists():
            continue
        log.write_bytes(b"")
        try:
            with contextlib.redirect_stdout(io.StringIO()):
                run()
        except Exception:
            (folder / f"{name}.error").write_text(traceback.format_exc())
        else:
            log.replace(folder / f"{name}.launches")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
