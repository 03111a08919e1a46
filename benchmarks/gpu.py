"""Checks, then times, WAVE beside its peers. Needs an NVIDIA GPU, nvcc, CuPy, PyTorch and Triton.

Each ratio is a peer's time over WAVE's, so above 1 WAVE is faster. Every module in `rows/` is a family, whose `ROWS`
maps the name of each of its rows to a function that checks the work and gives a `measuring.Row`.
"""

import argparse
import importlib
import pkgutil
from collections.abc import Callable, Iterator
from pathlib import Path

from chart import draw
from measuring import SETTINGS, Row

import wave_gpu as wg

FAMILIES = [module.name for module in pkgutil.iter_modules([str(Path(__file__).with_name("rows"))])]


def rows_of(family: str) -> dict[str, Callable[[], Row]]:
    return importlib.import_module(f"rows.{family}").ROWS


def chosen(names: list[str]) -> Iterator[Callable[[], Row]]:
    """A family is imported only if it is needed, since its peers are slow to load."""
    for name in names or FAMILIES:
        if name in FAMILIES:
            yield from rows_of(name).values()
        elif found := next((rows[name] for rows in map(rows_of, FAMILIES) if name in rows), None):
            yield found
        else:
            raise SystemExit(f"there is no row or family '{name}': --list shows them")


def describe(row: Row) -> str:
    rate = ""
    if row.operations:
        rate = f"{row.operations / row.own / 1e9:.1f} TFLOP/s"
    elif row.moved_bytes:
        rate = f"{row.moved_bytes / row.own / 1e6:.0f} GB/s"
    peers = [
        f"{peer} {time:.4g} {time / row.own:.2f}x"
        + (f" ({time / row.unchecked:.2f}x unchecked)" if row.unchecked else "")
        for peer, time in row.peers.items()
    ]
    return f"{row.title:40}{row.own:8.4g} {row.unit} {rate:>14}   {'   '.join(peers)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", help="rows or families; all of them if none is given")
    parser.add_argument("--list", action="store_true", help="show the names, and run nothing")
    parser.add_argument("--check-only", action="store_true", help="time no kernel, as under compute-sanitizer")
    parser.add_argument("--quick", action="store_true", help="leave out the peers that take seconds to compile")
    parser.add_argument("--chart", type=Path, help="draw each row's ratio to its fastest peer in this SVG file")
    options = parser.parse_args()
    if options.list:
        print("\n".join(f"{family}: {' '.join(rows_of(family))}" for family in FAMILIES))
        return
    if options.check_only and options.chart:
        parser.error("a chart needs times, which --check-only does not take")
    SETTINGS.is_timing, SETTINGS.skips_slow_peers = not options.check_only, options.quick
    measures, rows = list(chosen(options.names)), []
    with wg.device(backend="ptx") as device:
        print(f"{device.name}: WAVE's time, then each peer's with its ratio\n")
        for measure in measures:
            rows.append(measure())
            print(describe(rows[-1]) if SETTINGS.is_timing else f"{rows[-1].title}: correct", flush=True)
    if options.chart:
        options.chart.write_text(draw(rows, device.name))


if __name__ == "__main__":
    main()
