"""Forms of a kernel's PTX in which only what a GPU would notice can differ."""

import functools
import re
import struct
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

# A failing thread claims a record with two exchanges. The second word that it stores is its place in the `.wbin`.
_REPORTED_PLACE = re.compile(
    r"atom\S+\.exch\.b32 .*\n.*\n.*\n\s*atom\S+\.exch\.b32 .*\n(?:(?!\s*st\.).*\n)*"
    r"\s*st\..*\n(?:(?!\s*st\.).*\n)*\s*st\.global\.u32 \[.*\], (\S+);"
)
_NUMBERED = re.compile(r"(%(?:p|r|d|base)|\$[a-z_]+)\d+\b")


class MachineCode(NamedTuple):
    sections: dict[str, bytes]
    """The instructions and their constants."""
    summary: str


def _numbering() -> Callable[[str], int]:
    """Numbers things in the order in which they are first seen."""
    seen: dict[str, int] = {}
    return lambda key: seen.setdefault(key, len(seen))


def anonymous(ptx: str) -> str:
    """Valid PTX, without the kernel's name or the places that its failures report."""
    for entry in re.findall(r"\.entry ([\w$]+)", ptx):
        ptx = re.sub(rf"(?<=\.entry ){re.escape(entry)}(?=\()|(?<![\w$]){re.escape(entry)}(?=\$)", "kernel", ptx)
    number = _numbering()
    for store in reversed(list(_REPORTED_PLACE.finditer(ptx))):
        if store[1].isdigit():
            ptx = f"{ptx[: store.start(1)]}{number(store[1])}{ptx[store.end(1) :]}"
    for register in (each for each in _REPORTED_PLACE.findall(ptx) if not each.isdigit()):
        ptx = re.sub(rf"(?<=mov\.b32 {re.escape(register)}, )\d+(?=;)", lambda place: str(number(place[0])), ptx)
    return ptx


def canonical(ptx: str) -> list[str]:
    """Its lines, with registers, labels and arrays numbered in the order of their first use."""
    text = re.sub(r"(?m)//.*|^\s*\.reg [^;]*;|^\s*\.(?:loc|file) .*", "", anonymous(ptx))
    number = _numbering()
    text = _NUMBERED.sub(lambda name: f"{name[1]}{number(name[0])}", text)
    return [line.strip() for line in text.splitlines() if line.strip()]


def unnumbered(line: str) -> str:
    return _NUMBERED.sub(r"\1", line)


def instruction_count(lines: list[str]) -> int:
    return sum(line.count(";") for line in lines if not line.startswith("."))


@functools.cache
def assemble(ptxas: str, ptx: str) -> MachineCode:
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
        source.write_text(anonymous(ptx))
        [target] = re.findall(r"\.target (\w+)", ptx)
        done = subprocess.run([ptxas, "-v", f"-arch={target}", source, "-o", cubin], capture_output=True, text=True)
        if done.returncode:
            raise ValueError(f"ptxas refused a kernel: {done.stderr}")
        sections = _sections(cubin.read_bytes())
    [registers] = re.findall(r"Used (\d+) registers", done.stderr)
    [spilled] = re.findall(r"(\d+) bytes spill stores", done.stderr)
    summary = f"{len(sections['.text.kernel']) // 16} instructions, {registers} registers, {spilled} bytes spilled"
    kept = ".text", ".nv.constant", ".nv.global.init"
    return MachineCode({name: data for name, data in sections.items() if name.startswith(kept)}, summary)


def _sections(elf: bytes) -> dict[str, bytes]:
    table, entry_bytes, count, of_names = struct.unpack_from("<Q10xHHH", elf, 0x28)
    headers = [struct.unpack_from("<I20xQQ", elf, table + entry_bytes * index) for index in range(count)]
    names = elf[headers[of_names][1] :]
    return {names[name : names.index(0, name)].decode(): elf[start : start + size] for name, start, size in headers}
