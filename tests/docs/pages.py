"""The code blocks of the README and the manual. `pages.py PAGE FOLDER` saves those that name a file."""

import re
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", *sorted(path.relative_to(ROOT).as_posix() for path in (ROOT / "docs").rglob("*.md"))]
FENCED = re.compile(r"^[ \t]*(```+|~~~+)(.*)\n((?:.*\n)*?)[ \t]*\1[ \t]*$", re.MULTILINE)


class Block(NamedTuple):
    page: str
    line: int
    language: str
    code: str

    @property
    def file(self):
        """The file that its first line names in a comment."""
        named = re.match(r"(?://|#|;) ([\w/]+\.\w+)\n", self.code)
        return named and named[1]

    def save(self, folder):
        (folder / self.file).parent.mkdir(parents=True, exist_ok=True)
        (folder / self.file).write_text(self.code, encoding="utf-8")

    def __repr__(self):
        return f"{self.page}:{self.line}"


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks_of(page):
    text = text_of(page)
    return [
        Block(page, text.count("\n", 0, found.start()) + 2, found[2].strip(), textwrap.dedent(found[3]))
        for found in FENCED.finditer(text)
    ]


BLOCKS = [block for page in PAGES for block in blocks_of(page)]

if __name__ == "__main__":
    for block in blocks_of(sys.argv[1]):
        if block.file:
            block.save(Path(sys.argv[2]))
