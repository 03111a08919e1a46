"""Writes each code block of a page to the file that its first line names: `extract_code.py PAGE FOLDER`."""

import re
import sys
from pathlib import Path


def main(page: Path, folder: Path) -> None:
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL):
        if language == "sh":
            continue
        named = re.match(r"(?://|#) ([\w/]+\.\w+)\n", code)
        if named is None:
            sys.exit(f"{page}: a block names no file, so nothing would run it:\n{code}")
        file = folder / named[1]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(code)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
