"""The command line. The exit status is 1 if an operator is wrong or fails, or if too few compile."""

import argparse
import dataclasses
import fnmatch
import random
import sys
from collections import Counter

from . import __doc__ as description
from .verdicts import Settings, Verdict
from .workers import Workers


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ValueError(text)
    return number


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m tools.opinfo", description=description)
    parser.add_argument("patterns", nargs="*", metavar="operator", help="a name, or a pattern such as 'masked.*'")
    parser.add_argument("-j", "--jobs", type=positive, default=1, help="how many processes")
    parser.add_argument("--device", choices=["cpu", "cuda", "wave"], help="where the tensors are; wave runs eagerly")
    parser.add_argument("--dtype", choices="float32 float64 float16 bfloat16 int64 int32 uint8 bool".split())
    parser.add_argument("--samples", type=positive, help="for each operator, and as many that eager refuses")
    parser.add_argument("--shard", type=positive, metavar="COUNT", help="only so many of the operators")
    parser.add_argument("--seed", type=int, help="chooses the shard, the samples and their values")
    parser.add_argument("--dynamic", action="store_true", help="trace with symbolic sizes")
    parser.add_argument("--reproducible", action="store_true", help="compile in reproducible mode")
    parser.add_argument("--at-least", type=int, default=0, metavar="COUNT", help="so many must compile")
    parser.add_argument("--all", action="store_true", help="list the operators that compile too")
    parser.set_defaults(**dataclasses.asdict(Settings()))
    return parser


def main() -> int:
    parser = command_line()
    options = parser.parse_args()
    settings = Settings(**{each.name: getattr(options, each.name) for each in dataclasses.fields(Settings)})
    workers = Workers(options.jobs)
    matches = {pattern: fnmatch.filter(workers.names, pattern) for pattern in options.patterns or ["*"]}
    if unknown := [pattern for pattern, found in matches.items() if not found]:
        parser.error(f"the database has no operator {', '.join(unknown)}")
    names = sorted({name for found in matches.values() for name in found})
    random.Random(settings.seed).shuffle(names)
    findings = []
    for name, finding in workers.findings(names[: options.shard], settings):
        findings.append(finding)
        if options.all or not finding.compiles:
            print(f"{finding.verdict:16} {name}  {finding.detail}".rstrip(), flush=True)
    counts, compiled = Counter(each.verdict for each in findings), sum(each.compiles for each in findings)
    print("; ".join(f"{each}: {counts[each]}" for each in Verdict))
    print(f"{compiled} of {len(findings)} operators compile with no fallback")
    return int(compiled < options.at_least or any(each.is_fault for each in findings))


if __name__ == "__main__":
    sys.exit(main())
