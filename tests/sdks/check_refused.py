"""Compares Cargo's JSON messages, on standard input, with the rows of carets in refused.rs."""

import json
import re
import sys
from pathlib import Path

Place = tuple[int, int, int]


def expected_errors() -> dict[Place, str]:
    lines = Path(__file__).with_name("refused.rs").read_text().splitlines()
    rows = ((above, re.fullmatch(r" *// *(\^+) (.*)", line)) for above, line in enumerate(lines))
    return {(above, row.start(1) + 1, row.end(1) + 1): row[2] for above, row in rows if row}


def reported_errors() -> dict[Place, str]:
    messages = [entry["message"] for entry in map(json.loads, sys.stdin) if entry["reason"] == "compiler-message"]
    return {
        (span["line_start"], span["column_start"], span["column_end"]): message["message"]
        for message in messages
        for span in message["spans"]
        if message["level"] == "error" and span["is_primary"]
    }


def main() -> None:
    expected, reported = expected_errors(), reported_errors()
    if expected.keys() != reported.keys() or any(words not in reported[place] for place, words in expected.items()):
        sys.exit(f"expected {expected}\nreported {reported}")
    print(f"{len(expected)} errors are on their tokens")


if __name__ == "__main__":
    main()
