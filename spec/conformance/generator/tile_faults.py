"""Tile instructions that refuse a launch or fault. After a fault the workgroup goes on."""

from collections.abc import Iterator

import numpy as np

from .case import Case
from .tile_case import TileCase


def requirements() -> Case:
    case = TileCase("tile_require", "The length of out must be the square of n.", n="i32", out="i32[:]")
    case.declare('.message square, "out has ", i32, " elements, not ", i64')
    case.spread("M", "out, 0", 4)
    case.emit("""
        %n: i32 = tile_param n
        %wide: i64 = cvt_i64_i32 %n
        %square: i64 = lmul %wide, %wide
        %low: i32 = tile_narrow %square
        tile_store out[M(%m0)], %low
        %length: i64 = cvt_i64_i32 %m
        %same: bool = lcmp_eq %square, %length
        tile_require square, %same, %m, %square
    """)
    case.launch(n=[3]).writes("tile_require tile_narrow", "out", np.full(9, 9))
    for n, length in (2, 9), (65536, 0):
        run = case.launch(n=[n])
        if length:
            run.writes("tile_require", "out", np.zeros(length, int), "runs nothing", where=False)
        else:
            run.give(out=[])
        run.claim("tile_require", refusal=f"out has {length} elements, not {n * n}")
    return case


def checks() -> Case:
    case = TileCase(
        "tile_checks", "Checks the first few indices.", table="i32[:, :]", narrow="i32[:]", wide="i64[:]", out="i32[:]"
    )
    case.axis("M", "narrow, 0", 64)
    case.emit("""
        %ids: i32[M] = tile_load narrow[M(0)]
        %long: i64[M] = tile_load wide[M(0)]
        %all: bool[M] = tile_constant 1
        %place: i32[M] = tile_coordinate M
        %used: bool[M] = icmp_lt %place, 40
        tile_check table, 0, %used, %ids
        tile_check table, 1, %all, %long
        %total: i32 = tile_reduce_add M, %ids
        tile_store out[0], %total
    """)
    for axis, at, index in (0, 40, 3), (0, 39, 3), (0, 0, -1), (1, 49, 2**32 + 1):
        indices = np.ones((2, 50), np.int64)
        indices[axis, at] = index
        run = case.launch(table=np.zeros((3, 5), int), narrow=indices[0], wide=indices[1])
        run.writes("tile_check", "out", [indices[0].sum()], "goes on")
        if at != 40:
            fault = {"array": "table", "axis": axis, "index": str(index), "extent": (3, 5)[axis]}
            run.claim("tile_check", f"index {index}", fault=fault)
    return case


def assertions() -> Case:
    case = TileCase("tile_assert", "A function that asserts, and checks an index.", a="i32[:]", out="i32[:]")
    case.spread("M", "a, 0", 8)
    case.declare("""
        .function entry
        .param out, i32[]
        .param x, i32
        .constant primes, i32, 2, 3, 5, 7
        .spill_slots 1
        .message small, "too small: ", i32
            param r0, x, i32
            mov_imm r1, 1
            icmp_ge p0, r0, r1
            spill_store 0, r0
            assert p0, small
            mov_imm r2, 4
            check_i32 r0, r2, primes, 0
            load r3, primes, r0
            store out, r1, r3
        .end
    """)
    case.emit("""
        %x: i32[M] = tile_load a[M(%m0)]
        %within: i32[M] = tile_coordinate M
        %place: i32[M] = iadd %m0, %within
        %inside: bool[M] = icmp_lt %place, %m
        tile_assert entry, %inside, %x
        %y: i32[M] = tile_map entry, %x
        tile_store out[M(%m0)], %y
    """)
    a = np.arange(11) % 3 + 1
    case.launch(a=a).writes("tile_assert tile_map", "out", np.array([2, 3, 5, 7])[a], "not in padding")
    for last, fault in (
        (-2, {"message": "too small: -2"}),
        (9, {"array": "primes", "axis": 0, "index": "9", "extent": 4}),
    ):
        run = case.launch(a=[*a[:-1], last])
        run.claim("tile_assert", f"of {last}", fault=fault)
        run.writes("tile_map", "out", np.array([2, 3, 5, 7, 0])[[*a[:-1], 4]], "gives 0 where it fails")
    return case


def cases() -> Iterator[Case]:
    yield from (requirements(), checks(), assertions())
