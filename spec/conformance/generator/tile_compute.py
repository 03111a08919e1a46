"""Tile instructions that compute, and their control flow."""

from collections.abc import Iterator

import numpy as np

from .case import Case, float_type, noise
from .numbers import FLOAT8, FORMATS, fused
from .tile_case import TileCase, packed, patterns, scrambled, small


def apply() -> Case:
    case = TileCase(
        "tile_apply",
        "Operands meet by the names of their axes.",
        a="f32[:, :]",
        b="f32[:, :]",
        c="i8[:]",
        sums="f32[:, :, :]",
        wide="i64[:, :]",
        tests="bool[:, :]",
    )
    case.spread("M", "a, 0", 2)
    case.spread("N", "a, 1", "prefer 4")
    case.spread("K", "b, 0", "prefer 8")
    case.emit("""
        %a: f32[M, N] = tile_load a[M(%m0), N(%n0)]
        %b: f32[M, K] = tile_load b[K(%k0), M(%m0)]
        %c: i8[K] = tile_load c[K(%k0)]
        %real: f32[K] = cvt_f32_i32 %c
        %sums: f32[M, N, K] = fma %a, %b, %real
        tile_store sums[M(%m0), N(%n0), K(%k0)], %sums
        %whole: i64[M, K] = cvt_i64_f32 %b
        %large: i64 = tile_constant 1000000000001
        %wide: i64[M, K] = lmul %whole, %large
        tile_store wide[M(%m0), K(%k0)], %wide
        %less: bool[M, K] = fcmp_lt %b, %real
        %positive: bool[K] = icmp_gt %c, 0
        %tests: bool[M, K] = pxor %less, %positive
        tile_store tests[K(%k0), M(%m0)], %tests
    """)
    a, b, c = small(1, 3, 5), small(2, 6, 3), small(3, 6)
    run = case.launch(a=a, b=b, c=c)
    run.writes("tile_apply", "sums", a[:, :, None] * b.T[:, None, :].astype(float) + c, "on three axes")
    run.writes("tile_apply", "wide", b.T * 1000000000001, "on 64 bits")
    run.writes("tile_apply", "tests", (b < c[:, None]) ^ (c[:, None] > 0), "on predicates")
    return case


def functions() -> Case:
    case = TileCase(
        "tile_map",
        "Functions with a loop, a table, a private array and narrow types.",
        a="i32[:]",
        b="u8[:]",
        divisors="i32[:, :]",
        looked_up="f16[:]",
        picked="i8[:, :]",
    )
    case.spread("M", "a, 0", 8)
    case.spread("N", "b, 0", "auto")
    case.declare("""
        .function gcd
        .param out, i32[]
        .param x, i32
        .param y, u8
            param r0, x, i32
            param r1, y, u8
            loop
                icmp_eq p0, r1, r9
                break p0
                umod r2, r0, r1
                mov r0, r1
                mov r1, r2
            endloop
            store out, r9, r0
            halt
        .end
        .function look_up
        .param out, f16[]
        .param y, u8
        .constant table, f16, 0.5, -3, 1000, 0.25
            param r0, y, u8
            mov_imm r1, 3
            and r0, r0, r1
            load r0, table, r0
            store out, r9, r0
        .end
        .function pick
        .param out, i8[]
        .param x, i32
        .param y, u8
        .private pair, i32[2]
        .spill_slots 1
            param r0, x, i32
            param r1, y, u8
            mov_imm r2, 1
            store pair, r9, r0
            store pair, r2, r1
            and r3, r0, r2
            spill_load r4, 0
            spill_store 0, r0
            load r0, pair, r3
            iadd r0, r0, r4
            store out, r9, r0
        .end
    """)
    case.emit("""
        %a: i32[M] = tile_load a[M(%m0)]
        %b: u8[N] = tile_load b[N(%n0)]
        %divisors: i32[M, N] = tile_map gcd, %a, %b
        tile_store divisors[M(%m0), N(%n0)], %divisors
        %looked_up: f16[N] = tile_map look_up, %b
        %first: bool = icmp_eq %m0, 0
        tile_store looked_up[N(%n0)] where %first, %looked_up
        %picked: i8[M, N] = tile_map pick, %a, %b
        %negative: bool[M, N] = icmp_lt %picked, 0
        tile_store picked[M(%m0), N(%n0)] where %negative, %picked
    """)
    a, b = small(4, 11, 1, low=0, high=999), scrambled(5, "u8", 13)
    picked = np.where(a % 2, b, a).astype(np.int8)
    run = case.launch(a=a[:, 0], b=b)
    run.writes("tile_map", "divisors", np.gcd(a, b), "with a loop")
    run.writes("tile_map", "looked_up", np.array([0.5, -3, 1000, 0.25])[b % 4], "with a table")
    run.writes("tile_map", "picked", picked, "starts afresh for each element, and narrows its result", picked < 0)
    return case


def product(name: str, dtype: str, total: str, extents: tuple[int | str, ...], right: str = "") -> TileCase:
    right = right or dtype
    factors, sums = {"a": f"{dtype}[:, :]", "b": f"{right}[:, :]"}, f"{total}[:, :]"
    case = TileCase(name, f"A product of {dtype} matrices.", **factors, bias=f"{total}[:]", out=sums)
    case.spread("M", "a, 0", extents[0])
    case.spread("N", "b, 1", extents[1])
    case.axis("K", "a, 1", extents[2])
    case.emit(f"""
        %bias: {total}[N] = tile_load bias[N(%n0)]
        %first: {total}[M, N] = tile_broadcast %bias
        %total: {total}[M, N] = tile_for 0, %k, %bk, %first (%k0: i32, %sum: {total}[M, N]) {{
            %a: {dtype}[M, K] = tile_load a[M(%m0), K(%k0)]
            %b: {right}[N, K] = tile_load b[K(%k0), N(%n0)]
            %next: {total}[M, N] = tile_mma %a, %b, %sum
            yield %next
        }}
        tile_store out[M(%m0), N(%n0)], %total
    """)
    return case


def mma(dtype: str) -> Case:
    total = "f64" if dtype == "f64" else "f32" if float_type(dtype) else "i32"
    case = product(f"tile_mma_{dtype}", dtype, total, ("auto", "prefer 16", "auto"))
    for m, n, k in (17, 19, 35), (1, 2, 3), (2, 2, 0):
        a, b = scrambled(6, dtype, m, k), scrambled(7, dtype, k, n)
        bias = small(8, n, low=1, high=9)
        run = case.launch(a=a, b=b, bias=bias)
        if k == 3:
            run.view("b", patterns(b.T, dtype), b.shape, packed(b.T.shape)[::-1])
        run.writes("tile_mma", "out", a.astype(object) @ b.astype(object) + bias if k else np.tile(bias, (m, 1)))
    return case


def mma_of_float8(left: str, right: str) -> Case:
    case = product(f"tile_mma_{left}_{right}", left, "f32", ("auto", "prefer 16", "auto"), right)
    a, b, bias = small(6, 17, 35, low=-7, high=7) / 2, small(7, 35, 19, low=-7, high=7), small(8, 19)
    case.launch(a=a, b=b, bias=bias).writes("tile_mma", "out", a @ b + bias)
    return case


def mma_in_order() -> Case:
    case = product("tile_mma_reproducible", "f16", "f32", (16, 16, 16))
    case.declare(".reproducible")
    half, single = FORMATS["f16"], FORMATS["f32"]
    a, b = (np.array([half.round(bits / 2**29 - 4) for bits in noise(seed, 200)]) for seed in (9, 10))
    a, b = a.reshape(5, 40), b.reshape(40, 5)
    out = np.ones((5, 5))
    for m, n, k in np.ndindex(5, 5, 40):
        out[m, n] = single.round(fused(float(a[m, k]), float(b[k, n]), float(out[m, n])))
    case.launch(a=a, b=b, bias=np.ones(5)).writes("tile_mma", "out", out, "is one fma for each step, ascending")
    return case


def mma_shapes() -> Case:
    case = TileCase(
        "tile_mma_shapes",
        "Products with a shared axis, with a vector, with a scalar result, and of a product.",
        a="f32[:, :, :]",
        b="f32[:, :, :]",
        batched="f32[:, :, :]",
        vector="f32[:, :]",
        dot="f32[]",
        again="f32[:, :, :]",
    )
    for axis, size, extent in ("B", "a, 0", 2), ("M", "a, 1", 4), ("K", "a, 2", 8), ("N", "b, 2", 8):
        case.axis(axis, size, extent)
    case.emit("""
        %x: f32[B, M, K] = tile_load a[B(0), M(0), K(0)]
        %y: f32[B, K, N] = tile_load b[B(0), K(0), N(0)]
        %ones: f32[B, M, N] = tile_constant 1
        %batched: f32[B, M, N] = tile_mma %x, %y, %ones
        tile_store batched[B(0), M(0), N(0)], %batched
        %v: f32[K] = tile_load b[0, K(0), 0]
        %twos: f32[B, M] = tile_constant 2
        %vector: f32[B, M] = tile_mma %v, %x, %twos
        tile_store vector[B(0), M(0)], %vector
        %dot: f32 = tile_mma %v, %v, 3.0
        tile_store dot[], %dot
        %again: f32[B, M, K] = tile_mma %batched, %y, %x
        tile_store again[B(0), M(0), K(0)], %again
    """)
    a, b = small(11, 2, 3, 7, low=1), small(12, 2, 7, 5, low=1)
    v = b[0, :, 0]
    run = case.launch(a=a, b=b)
    run.writes("tile_mma", "batched", a @ b + 1, "with a shared axis")
    run.writes("tile_mma", "vector", a @ v + 2, "with a vector")
    run.writes("tile_mma", "dot", v @ v + 3, "of two vectors")
    run.writes("tile_mma", "again", (a @ b + 1) @ b.transpose(0, 2, 1) + a, "of a product")
    return case


def reductions(dtype: str) -> Case:
    matrix, row = f"{dtype}[:, :]", f"{dtype}[:]"
    case = TileCase(
        f"tile_reduce_{dtype}",
        f"Reductions and scans of {dtype} along each axis.",
        a=matrix,
        fills=row,
        **dict.fromkeys(["rows", "columns"], matrix),
        all=row,
        **dict.fromkeys(["across", "down"], matrix),
    )
    case.axis("M", "a, 0", 8)
    case.axis("N", "a, 1", 64)
    case.emit(f"%x: {dtype}[M, N] = tile_load a[M(0), N(0)]")
    for at, name in enumerate(["add", "min", "max"]):
        case.emit(f"""
            %{name}.fill: {dtype} = tile_load fills[{at}]
            %{name}.part: {dtype}[M, N] = tile_pad M(0, %m), %x, %{name}.fill
            %{name}: {dtype}[M, N] = tile_pad N(0, %n), %{name}.part, %{name}.fill
            %{name}.rows: {dtype}[M] = tile_reduce_{name} N, %{name}
            %{name}.columns: {dtype}[N] = tile_reduce_{name} M, %{name}
            %{name}.all: {dtype} = tile_reduce_{name} M, %{name}.rows
            tile_store rows[{at}, M(0)], %{name}.rows
            tile_store columns[{at}, N(0)], %{name}.columns
            tile_store all[{at}], %{name}.all
        """)
    case.emit(f"""
        %across: {dtype}[M, N] = tile_scan N, %x
        tile_store across[M(0), N(0)], %across
        %down: {dtype}[M, N] = tile_scan M, %x
        tile_store down[M(0), N(0)], %down
    """)
    every = "tile_reduce_add tile_reduce_min tile_reduce_max"
    for shape in (3, 51), (7, 3):
        a = scrambled(13, dtype, *shape)
        if float_type(dtype):
            a += 0.125
            fills = np.array([0, np.nan, np.nan])
            if shape == (7, 3):
                a[4], a[6, 1] = np.nan, np.nan
        else:
            fills = np.array([0, np.iinfo(a.dtype).max, np.iinfo(a.dtype).min], a.dtype)
        run = case.launch(a=a, fills=fills)
        for name, axis in ("rows", 1), ("columns", 0), ("all", None):
            results = [ufunc.reduce(a, axis, a.dtype) for ufunc in (np.add, np.fmin, np.fmax)]
            run.writes(every, name, np.array(results), "and the others")
        run.writes("tile_scan", "across", a.cumsum(1, a.dtype))
        run.writes("tile_scan", "down", a.cumsum(0, a.dtype))
    return case


def combining() -> Case:
    matrix = "u32[:, :]"
    case = TileCase(
        "tile_combining",
        "A body that does not commute: it composes maps of the form a * x + b, and carries the earlier flag.",
        **dict.fromkeys(["a", "b", "across", "down"], matrix),
        flags="bool[:, :]",
        rows="u32[:]",
        columns="u32[:]",
        firsts="bool[:]",
    )
    case.axis("M", "a, 0", 4)
    case.axis("N", "a, 1", 128)
    case.emit("""
        %a: u32[M, N] = tile_load a[M(0), N(0)]
        %b: u32[M, N] = tile_load b[M(0), N(0)]
        %flags: bool[M, N] = tile_load flags[M(0), N(0)]
    """)
    ways = [("across", "scan", "N", "MN"), ("down", "scan", "M", "MN")]
    for name, kind, axis, kept in [*ways, ("rows", "reduce", "N", "M"), ("columns", "reduce", "M", "N")]:
        axes, spans = ", ".join(kept), ", ".join(f"{each}(0)" for each in kept)
        results = f"%{name}.a: u32[{axes}], %{name}: u32[{axes}], %{name}.flag: bool[{axes}]"
        taken = "%a0: u32, %b0: u32, %flag0: bool, %a1: u32, %b1: u32, %flag1: bool"
        case.emit(f"""
            {results} = tile_{kind}_with {axis}, %a, %b, %flags ({taken}) {{
                %slope: u32 = imul %a0, %a1
                %offset: u32 = imad %b0, %a1, %b1
                yield %slope, %offset, %flag0
            }}
            tile_store {name}[{spans}], %{name}
        """)
    case.emit("tile_store firsts[N(0)], %columns.flag")

    def composed(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        found = b.copy()
        for row in range(1, len(b)):
            found[row] += a[row] * found[row - 1]
        return found

    a, b, flags = 2 * small(19, 4, 128, low=0) + 1, small(20, 4, 128, low=0), scrambled(21, "bool", 4, 128)
    a, b = a.astype(np.uint32), b.astype(np.uint32)
    run = case.launch(a=a, b=b, flags=flags)
    run.writes("tile_scan_with", "across", composed(a.T, b.T).T)
    run.writes("tile_scan_with", "down", composed(a, b))
    run.writes("tile_reduce_with", "rows", composed(a.T, b.T)[-1])
    run.writes("tile_reduce_with", "columns", composed(a, b)[-1])
    run.writes("tile_reduce_with", "firsts", flags[0], "of bools")
    return case


def loops() -> Case:
    case = TileCase(
        "tile_for",
        "Counters, and carried values that change places.",
        bounds="i32[:, :]",
        out="i32[:, :]",
        pair="i32[:, :]",
    )
    case.axis("N", "pair, 1", 8)
    case.emit("""
        %loops: i32 = tile_dim bounds, 0
        %loop: i32 = tile_group %loops
        %start: i32 = tile_load bounds[%loop, 0]
        %end: i32 = tile_load bounds[%loop, 1]
        %step: i32 = tile_load bounds[%loop, 2]
        %along: i32[N] = tile_coordinate N
        %ones: i32[N] = tile_constant 1
        %count: i32, %last: i32, %a: i32[N], %b: i32[N] = tile_for %start, %end, %step, 0, -7, %along,
                %ones (%i: i32, %seen: i32, %before: i32, %x: i32[N], %y: i32[N]) {
            %more: i32 = iadd %seen, 1
            %sum: i32[N] = tile_for 0, %more, 1, %y (%j: i32, %partial: i32[N]) {
                %next: i32[N] = iadd %partial, %x
                yield %next
            }
            yield %more, %i, %sum, %x
        }
        tile_store out[%loop, 0], %count
        tile_store out[%loop, 1], %last
        %mixed: i32[N] = imad %a, 1000, %b
        tile_store pair[%loop, N(0)], %mixed
    """)
    top = 2**31 - 1
    bounds = [(0, 4, 1), (-5, 6, 3), (3, 3, 1), (4, 0, 1), (0, 4, 0), (4, 0, -1), (top - 5, top, 4), (-top, top, top)]
    out, pair = [], []
    for start, end, step in bounds:
        counters = range(start, end, step) if step > 0 else range(0)
        x, y = np.arange(5), np.ones(5, int)
        for seen in range(len(counters)):
            x, y = y + (seen + 1) * x, x
        out.append([len(counters), counters[-1] if counters else -7])
        pair.append(1000 * x + y)
    run = case.launch(bounds=bounds)
    run.writes("tile_for", "out", out, "counts")
    run.writes("tile_for", "pair", pair, "carries tiles")
    return case


def branches() -> Case:
    case = TileCase(
        "tile_branches",
        "Each workgroup takes its own arms, and leaves its loop in its own time.",
        a="i32[:, :]",
        out="i32[:, :]",
        steps="i32[:]",
        odd="i32[:]",
    )
    case.axis("N", "a, 1", 64)
    case.emit("""
        %rows: i32 = tile_dim a, 0
        %row: i32 = tile_group %rows
        %first: i32[N] = tile_load a[%row, N(0)]
        %final: i32[N], %steps: i32 = tile_for 0, 4, 1, %first, -1 (%i: i32, %x: i32[N], %never: i32) {
            %sum: i32 = tile_reduce_add N, %x
            %enough: bool = icmp_gt %sum, 1000
            %negated: i32[N] = ineg %x
            tile_break %enough, %negated, %i
            %bit: i32 = and %sum, 1
            %is_odd: bool = icmp_eq %bit, 1
            %next: i32[N] = tile_if %is_odd {
                tile_atomic_add odd[%row], 1
                %scanned: i32[N] = tile_scan N, %x
                %inside: i32[N] = tile_pad N(0, %n), %scanned, 0
                yield %inside
            } else {
                %tripled: i32[N] = imul %x, 3
                yield %tripled
            }
            yield %next, %never
        }
        tile_store out[%row, N(0)], %final
        tile_store steps[%row], %steps
    """)
    a = small(14, 8, 6, low=0, high=9) * np.array([[1], [1], [1], [0], [7], [100], [1], [3]])
    out, steps, odd = a.copy(), np.full(8, -1), np.zeros(8, int)
    run = case.launch(a=a, odd=odd)
    for row, x in enumerate(out):
        for step in range(4):
            if x.sum() > 1000:
                x[:], steps[row] = -x, step
                break
            odd[row] += x.sum() % 2
            x[:] = x.cumsum() if x.sum() % 2 else 3 * x
    run.writes("tile_if tile_break", "out", out)
    run.writes("tile_break", "steps", steps)
    run.holds("tile_if", "odd", odd, "runs one arm")
    return case


def extremes(dtype: str) -> Case:
    matrix = f"{dtype}[:, :]"
    case = TileCase(
        f"tile_extremes_{dtype}",
        "Extremes that keep a NaN.",
        a=matrix,
        b=matrix,
        rows=matrix,
        pairs=f"{dtype}[:, :, :]",
    )
    case.axis("M", "a, 0", 4)
    case.axis("N", "a, 1", 64)
    case.emit(f"%x: {dtype}[M, N] = tile_load a[M(0), N(0)]\n%y: {dtype}[N] = tile_load b[0, N(0)]")
    for at, name in enumerate(["minimum", "maximum"]):
        case.emit(f"""
            %{name}.rows: {dtype}[M] = tile_reduce_{name} N, %x
            tile_store rows[{at}, M(0)], %{name}.rows
            %{name}: {dtype}[M, N] = tile_{name} %x, %y
            tile_store pairs[{at}, M(0), N(0)], %{name}
        """)
    a, b = scrambled(17, dtype, 4, 64) + 0.125, scrambled(18, dtype, 1, 64) + 0.125
    a[0, 0], a[1, 37], a[2, 5], b[0, 9] = np.nan, np.nan, np.inf, np.nan
    run = case.launch(a=a, b=b)
    run.writes("tile_reduce_minimum tile_reduce_maximum", "rows", [a.min(1), a.max(1)])
    run.writes("tile_minimum tile_maximum", "pairs", [np.minimum(a, b), np.maximum(a, b)])
    return case


def cases() -> Iterator[Case]:
    yield from (apply(), functions(), mma_in_order(), mma_shapes(), combining(), loops(), branches())
    yield from map(mma, ["i8", "u8", "i16", "i32", "f16", "bf16", "f32", "f64"])
    yield from (mma_of_float8(left, "f8e4m3fn") for left in FLOAT8)
    yield from map(extremes, ["f32", "f64"])
    yield from map(reductions, ["i32", "u32", "i64", "u64", "f32", "f64"])
