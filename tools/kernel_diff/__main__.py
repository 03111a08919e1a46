"""The command line. The exit status is 1 if any kernel differs or any workload fails."""

import argparse
import importlib.util
import os
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import __doc__ as description
from .builds import ROOT, Kernel, build, record
from .compare import Verdict, difference, judge, pairs


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m tools.kernel_diff", description=description)
    parser.add_argument("before", help="a commit, or a folder that holds a built wave_gpu")
    parser.add_argument("after", nargs="?", help="the same; unless given, the working tree is built")
    parser.add_argument("-k", dest="words", action="append", default=[], help="only workloads with this in their names")
    parser.add_argument("--all", action="store_true", help="list the kernels that are the same too")
    parser.add_argument("--diff", action="store_true", help="show how the PTX differs")
    parser.add_argument(
        "--ptxas",
        default=shutil.which(os.environ.get("WAVE_PTXAS") or "ptxas"),
        help="compares machine code where the PTX differs; unless given, WAVE_PTXAS or the one on the path",
    )
    parser.add_argument("--cache", type=Path, default=ROOT / "target/kernel-diff", help="for builds and recordings")
    return parser.parse_args()


def findings(
    workload: str, before: list[Kernel] | str, after: list[Kernel] | str, options: argparse.Namespace
) -> Iterator[tuple[Verdict, str, list[str]]]:
    """Verdicts, each with a title and its details."""
    for side, kernels in ("before", before), ("after", after):
        if isinstance(kernels, str) or not kernels:
            yield Verdict.FAILED, f"{workload}, {side}", str(kernels or "it launched nothing").splitlines()
    if isinstance(before, list) and isinstance(after, list):
        for old, new in pairs(before, after):
            verdict, notes = judge(old, new, options.ptxas)
            if options.diff and old and new and verdict is Verdict.DIFFERS:
                notes += difference(old, new)
            names = dict.fromkeys(each.name for each in (old, new) if each)
            yield verdict, f"{workload}: {' -> '.join(names)}", notes


def main() -> int:
    options = parse()
    (cache := options.cache.resolve()).mkdir(parents=True, exist_ok=True)
    packages = [build(side, cache) for side in (options.before, options.after)]
    with ThreadPoolExecutor() as pool:
        before, after = pool.map(lambda package: record(package, options.words, cache), packages)
    if not before:
        raise ValueError(f"no workload's name holds {' or '.join(options.words)}")
    counts: Counter[Verdict] = Counter()
    for workload in before:
        for verdict, title, notes in findings(workload, before[workload], after[workload], options):
            counts[verdict] += 1
            if options.all or verdict is not Verdict.SAME:
                print(f"{verdict:18} {title}", *notes, sep="\n    ", flush=True)
    print(f"{len(before)} workloads:", ", ".join(f"{counts[each]} {each}" for each in Verdict if counts[each]))
    if importlib.util.find_spec("torch") is None:
        print("Gradients and torch.compile were left out, since this Python has no PyTorch.")
    return int(not counts.keys() <= {Verdict.SAME, Verdict.SAME_MACHINE_CODE})


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (ValueError, subprocess.CalledProcessError) as error:
        print(f"kernel_diff: {error}", file=sys.stderr)
        sys.exit(2)
