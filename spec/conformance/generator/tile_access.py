"""Tile instructions that place a workgroup, and that read and write arrays."""

from collections.abc import Iterator

import numpy as np

from .case import Case, float_type
from .numbers import DTYPES, FLOAT8
from .tile_case import Array, TileCase, packed, patterns, scrambled, small


def elements(dtype: str) -> Case:
    matrix = f"{dtype}[:, :]"
    case = TileCase(
        f"tile_elements_{dtype}",
        f"Moves {dtype} elements through ragged tiles.",
        a=matrix,
        fill=dtype,
        **dict.fromkeys(["turned", "padded", "chosen", "repeated"], matrix),
    )
    constant = 1 if dtype == "bool" else 100 if dtype[0] == "u" else -100
    case.spread("M", "a, 0", 4)
    case.spread("N", "a, 1", 8)
    case.emit(f"""
        %x: {dtype}[M, N] = tile_load a[M(%m0), N(%n0)]
        tile_store turned[N(%n0), M(%m0)], %x
        %fill: {dtype} = tile_param fill
        %padded: {dtype}[M, N] = tile_pad N(%n0, 9), %x, %fill
        tile_store padded[M(%m0), N(%n0)], %padded
        %constant: {dtype}[N] = tile_constant {constant}
        %row: i32[M] = tile_coordinate M
        %early: bool[M] = icmp_lt %row, 1
        %chosen: {dtype}[M, N] = select %early, %constant, %x
        tile_store chosen[M(%m0), N(%n0)], %chosen
        %column: {dtype}[M] = tile_load a[M(%m0), 2]
        %repeated: {dtype}[M, N] = tile_broadcast %column
        tile_store repeated[M(%m0), N(%n0)], %repeated
    """)
    a, fill = scrambled(1, dtype, 5, 11), scrambled(2, dtype, 1)
    rows, columns = np.indices(a.shape)
    run = case.launch(a=a, fill=fill)
    run.writes("tile_load tile_store", "turned", a.T)
    run.writes("tile_pad tile_param", "padded", np.where(columns < 9, a, fill))
    run.writes("tile_constant tile_apply", "chosen", np.where(rows % 4 < 1, constant, a))
    run.writes("tile_broadcast", "repeated", a[rows, 2])
    return case


def grid() -> Case:
    case = TileCase(
        "tile_grid", "A grid of four dimensions.", out="i32[:, :, :, :]", facts="i32[:]", first="i32", second="i32"
    )
    case.spread("M", "out, 3", 4)
    case.declare(".axis W, 7, whole")
    case.emit("""
        %first: i32 = tile_param first
        %second: i32 = tile_param second
        %third: i32 = tile_dim out, 2
        %i: i32 = tile_group %first
        %j: i32 = tile_group %second
        %k: i32 = tile_group %third
        %along: i32[M] = tile_coordinate M
        %ij: i32 = imad %i, 10, %j
        %ijk: i32 = imad %ij, 10, %k
        %tile: i32 = imad %ijk, 10, %m.tile
        %place: i32[M] = imad %tile, 10, %along
        tile_atomic_add out[%i, %j, %k, M(%m0)], %place
        %bw: i32 = tile_extent W
        %covers: bool = icmp_ge %bw, 7
        %whole: i32 = select %covers, 1, 0
        tile_atomic_max facts[0], %m
        tile_atomic_max facts[1], %bm
        tile_atomic_max facts[2], %whole
    """)
    i, j, k, m = np.indices((2, 3, 2, 7))
    run = case.launch(out=0 * i, facts=[0, 0, 0], first=2, second=3)
    run.holds("tile_group tile_coordinate", "out", i * 10000 + j * 1000 + k * 100 + m // 4 * 10 + m % 4)
    run.holds("tile_dim tile_extent", "facts", [7, 4, 1])
    for first, second in (0, 3), (-2, -3):
        run = case.launch(out=0 * i, facts=[0, 0, 0], first=first, second=second)
        run.holds("tile_group", "facts", [0, 0, 0], "with a count below 1")
    return case


def taken(a: Array, rows: Array, columns: Array) -> Array:
    """The elements at these positions, and 0 outside the array."""
    inside = (rows >= 0) & (rows < a.shape[0]) & (columns >= 0) & (columns < a.shape[1])
    return np.where(inside, a[rows % a.shape[0], columns % a.shape[1]], 0)


def views() -> Case:
    outputs = ["window", "rows", "points", "masked", "scattered", "clipped"]
    case = TileCase(
        "tile_views",
        "Spans that start and end anywhere, gathers, scatters and masks.",
        a="i32[:, :]",
        at="i32[:]",
        keep="bool[:, :]",
        start="i32",
        end="i32",
        one="i32[]",
        **dict.fromkeys(outputs, "i32[:, :]"),
    )
    case.axis("M", "window, 0", 8)
    case.axis("N", "window, 1", 8)
    case.emit("""
        %start: i32 = tile_param start
        %end: i32 = tile_param end
        %window: i32[M, N] = tile_load a[M(%start), N(%start, %end)]
        tile_store window[M(0), N(0)], %window
        %at: i32[M] = tile_load at[M(0)]
        %rows: i32[M, N] = tile_load a[%at, N(0)]
        tile_store rows[M(0), N(0)], %rows
        %n.at: i32[N] = tile_coordinate N
        %diagonal: i32[M, N] = isub %at, %n.at
        %points: i32[M, N] = tile_load a[%n.at, %diagonal]
        tile_store points[M(0), N(0)], %points
        %keep: bool[M, N] = tile_load keep[M(0), N(0)]
        %masked: i32[M, N] = tile_load a[1, N(0)] where %keep
        tile_store masked[M(0), N(0)], %masked
        %x: i32[M, N] = tile_load a[M(0), N(0)]
        tile_store scattered[%at, N(0)] where %keep, %x
        tile_store clipped[M(%start), N(%start, %end)], %n.at
        %corner: i32 = tile_load a[1, 2]
        tile_store one[], %corner
    """)
    a, keep = small(3, 6, 7, low=1, high=99), scrambled(4, "bool", 8, 8)
    at = np.array([4, -1, 0, 6, 2**31 - 1, 1, -(2**31), 7])
    m, n = np.indices((8, 8))
    scattered, written = np.zeros((8, 8), int), np.zeros((8, 8), bool)
    for row in np.flatnonzero((at >= 0) & (at < 8)):
        scattered[at[row]], written[at[row]] = taken(a, m, n)[row], keep[row]
    for number, (start, end) in enumerate([(0, 8), (-3, 4), (2, 5), (3, -1), (2**31 - 3, 2**31 - 1)]):
        run = case.launch(a=a, at=at, keep=keep, start=start, end=end)
        if number % 2:
            run.view("a", patterns(a.T[::-1], "i32"), a.shape, [1, -6], 36)
        run.writes("tile_load", "window", taken(a, m + start, n + start) * (n + start < end), "of a span")
        run.writes("tile_load", "rows", taken(a, at[m], n), "of gathered rows")
        run.writes("tile_load", "points", taken(a, n, at[m] - n), "of gathered elements")
        run.writes("tile_load", "masked", taken(a, 1 + 0 * m, n) * keep, "with a mask")
        run.writes("tile_store", "scattered", scattered, "of scattered rows", written)
        covered = (m >= start) & (m < start + 8) & (n >= start) & (n < min(start + 8, end))
        run.writes("tile_store", "clipped", n - start, "of a span", covered)
        run.writes("tile_store", "one", a[1, 2], "with no axes")
    return case


def order() -> Case:
    case = TileCase("tile_order", "A workgroup's accesses take effect in order.", a="i32[:, :]", rounds="i32")
    case.axis("M", "a, 0", 32)
    case.axis("N", "a, 1", 32)
    case.emit("""
        %rounds: i32 = tile_param rounds
        tile_for 0, %rounds, 1 (%round: i32) {
            %x: i32[M, N] = tile_load a[M(0), N(0)]
            %below: i32[M, N] = tile_load a[M(1), N(0)]
            %y: i32[M, N] = imad %x, 2, %below
            tile_store a[N(0), M(0)], %y
        }
    """)
    a = small(5, 19, 19)
    run = case.launch(a=a, rounds=3)
    for _ in range(3):
        a = (2 * a + np.pad(a[1:], ((0, 1), (0, 0)))).T
    run.holds("tile_store tile_load", "a", a, "in order")
    return case


ATOMICS = {
    "add": np.add,
    "sub": np.subtract,
    "min": np.minimum,
    "max": np.maximum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}


def atomics(dtype: str) -> Case:
    names = [*list(ATOMICS)[: 4 if float_type(dtype) else None], "exchange"]
    case = TileCase(
        f"tile_atomics_{dtype}",
        f"Each atomic on {dtype}, once for each element, and then where elements collide.",
        x=f"{dtype}[:]",
        at="i32[:]",
        **dict.fromkeys(["apart", "old", "together"], f"{dtype}[:, :]"),
    )
    case.spread("M", "x, 0", 8)
    case.emit(f"%x: {dtype}[M] = tile_load x[M(%m0)]\n%at: i32[M] = tile_load at[M(%m0)]")
    case.emit("%along: i32[M] = tile_coordinate M\n%left: i32 = isub %m, %m0\n%inside: bool[M] = icmp_lt %along, %left")
    for row, name in enumerate(names):
        case.emit(f"%{name}: {dtype}[M] = tile_atomic_{name} apart[{row}, M(%m0, 9)], %x")
        case.emit(f"tile_store old[{row}, M(%m0)], %{name}")
        if name != "exchange":
            case.emit(f"tile_atomic_{name} together[{row}, %at] where %inside, %x")
    x, at = scrambled(6, dtype, 11), small(7, 11, low=-1, high=3)
    apart, together = scrambled(8, dtype, len(names), 11), scrambled(9, dtype, len(names), 3)
    run = case.launch(x=x, at=at, apart=apart, together=together)
    every = " ".join(f"tile_atomic_{name}" for name in names)
    run.writes(every, "old", np.where(np.arange(11) < 9, apart, 0), "and the others give the old values")
    for row, name in enumerate(names):
        inside, kind = (at >= 0) & (at < 3), float_type(dtype)
        apart[row, :9] = ATOMICS[name](apart[row, :9], x[:9]) if name in ATOMICS else x[:9]
        run.expect(f"tile_atomic_{name}", "apart", 11 * row, patterns(apart[row], dtype), float=kind)
        if name in ATOMICS:
            ATOMICS[name].at(together[row], at[inside], x[inside])
            run.expect(f"tile_atomic_{name}", "together", 3 * row, patterns(together[row], dtype), float=kind)
    return case


def fence() -> Case:
    case = TileCase(
        "tile_fence",
        "The workgroup that takes the last ticket sees what the others stored.",
        parts="i32[:, :]",
        ticket="i32[:]",
        total="i32[:]",
    )
    case.axis("N", "parts, 1", 128)
    case.emit("""
        %count: i32 = tile_dim parts, 0
        %part: i32 = tile_group %count
        %along: i32[N] = tile_coordinate N
        %own: i32[N] = imul %along, %part
        tile_store parts[%part, N(0)], %own
        tile_fence
        %before: i32 = tile_atomic_add ticket[0], 1
        %taken: i32 = iadd %before, 1
        %last: bool = icmp_eq %taken, %count
        tile_if %last {
            tile_fence
            %zero: i32[N] = tile_constant 0
            %total: i32[N] = tile_for 0, %count, 1, %zero (%i: i32, %sum: i32[N]) {
                %x: i32[N] = tile_load parts[%i, N(0)]
                %next: i32[N] = iadd %sum, %x
                yield %next
            }
            tile_store total[N(0)], %total
        }
    """)
    shape = (40, 70)
    run = case.launch(ticket=[0])
    run.view("parts", [0] * (shape[0] * shape[1]), shape, packed(shape))
    run.writes("tile_fence", "total", np.prod(np.indices(shape), 0).sum(0))
    run.holds("tile_atomic_add", "ticket", [shape[0]], "of a scalar, once for each workgroup")
    return case


def cases() -> Iterator[Case]:
    yield from map(elements, DTYPES + FLOAT8)
    yield from map(atomics, ["i16", "i32", "u32", "i64", "f16", "f32", "f64"])
    yield from (grid(), views(), order(), fence())
