"""Each error of the tile language, and the kernel that doing as it says leads to.

A case is a piece of the message, and a function whose `ok` chooses between the mistake and its repair.
"""

import ast
import functools
import math
import operator
import re
import traceback
from pathlib import Path
from typing import TypeVar

import numpy as np
import pytest
from tile_support import B, Column, K, M, Matrix, N

import wave_gpu as wg
import wave_gpu.lang as wl
from wave_gpu.lang import IndexMapping, Memory, Register, TilingConstraint, WorkgroupConstraint, read, self_index, write

T, BLOCK, ROW = TypeVar("T"), wl.sym.BLOCK, wl.sym.row
i, j, given = IndexMapping.iterator(0), IndexMapping.iterator(1), IndexMapping.dynamic_val(0)
same, gather = IndexMapping(1, {M: i}, {M: i}), IndexMapping(1, {M: given}, {M: i})
Bytes = Memory[M, N, wl.i8]
arrays = {}


def x():
    return read(arrays["x"])


def y():
    return read(arrays["y"])


def ids():
    return read(arrays["ids"])


def zeros(*dims, dtype=wl.f32):
    return Register[*dims, dtype](0)


def compiled(body, constraints=(), **options):
    """Compiles a kernel that writes the sum of what `body` gives."""

    def kernel(x: Matrix, y: Column, ids: Memory[M, wl.i32], bytes: Bytes, out: Column):
        arrays.update(x=x, y=y, ids=ids, bytes=bytes, out=out)
        if (found := body()) is not None:
            write(wl.sum(found, dim=[dim for dim in found.shape if dim not in [M]]), out)

    return wl.wave(constraints, **options)(kernel).compile()


def with_parameter(annotation, body=lambda a: None, **options):
    def kernel(a: annotation):
        return body(a)

    return wl.wave(**options)(kernel).compile()


def along(dim, body, *initial, **bounds):
    return wl.iterate(dim, initial, **bounds)(body)


def escaping(ok):
    inside = []
    returned = along(N, lambda old: inside.append(y()) or inside[-1], zeros(M))
    return returned if ok else inside[0]


def from_before(ok, use):
    whole = x()
    return along(N, lambda total: use(x() if ok else whole, total), zeros(M))


def after_the_loop(ok, use):
    carried = along(N, lambda old: old + x(), zeros(M, N))
    return use(wl.sum(carried, dim=N) if ok else carried)


def stepping(ok):
    if ok:
        wl.set_symbol(K, wl.select(K > 1, K + 2, K + 1))
    else:
        wl.set_symbol(K, K + 1)
        wl.conditional(K > 1)(lambda: wl.set_symbol(K, K + 1))


def of_another_kernel(ok):
    stray = wl.Expr(wg._native.Index.symbol("node", "a tile", 2**62))
    return read(arrays["y"], at=[ids() if ok else stray])


def a_bound_that_varies(ok):
    carried = along(N, lambda old: old + 1, zeros(N, dtype=wl.i32))
    wl.set_symbol(K, wl.sum(carried) if ok else carried)


def grouped(*dims):
    weights = wl.broadcast(x(), [B, M, N])
    return wl.mma(x(), weights, zeros(*dims))


def product(a, b):
    return a * b


IN_THE_BODY = [
    ("use `wl.read(x)`", lambda ok: (x() if ok else arrays["x"]) * 2),
    ("cannot be indexed", lambda ok: x() if ok else arrays["x"][0]),
    ("use `wl.write(value, y)`", lambda ok: write(1, arrays["y"]) if ok else operator.setitem(arrays["y"], 0, 1)),
    ("annotated with `wl.Memory`", lambda ok: write(1, arrays["out"] if ok else y())),
    ("`wl.read(memory, at=...)`", lambda ok: read(arrays["x"], at={N: 0}) if ok else x()[0]),
    ("this is one tile", lambda ok: x() if ok else [*x()]),
    ("a tile or a number", lambda ok: x() + (1 if ok else "1")),
    ("`&` needs integers", lambda ok: (ids() if ok else y()) & 1),
    ("`&`, `|` and `~`", lambda ok: (y() > 0) & (y() < 1) if ok else y() > 0 and y() < 1),
    ("use `wl.select`", lambda ok: wl.select(N > 3, y(), 0) if ok else y() if N > 3 else 0),
    ("use `wl.select`", lambda ok: wl.select(N == 3, y(), 0) if ok else y() if N == 3 else 0),
    ("`M in [N]`", lambda ok: y() if (M in [N] if ok else M == N) else x()),
    ("such as `wl.sqrt`", lambda ok: y() * (wl.sqrt if ok else math.sqrt)(N)),
    ("such as `wl.exp`", lambda ok: (wl.exp if ok else math.exp)(y())),
    ("such as `wl.select`", lambda ok: (wl.select if ok else np.where)(y() > 0, 1, 0)),
    ("with `wl.iterate`", lambda ok: along(N, lambda: None) if ok else range(N)),
    ("`wl.cast(x, wl.i32)`", lambda ok: wl.cast(y(), wl.i32) if ok else int(y())),
    ("`wl.roundeven(x)`", lambda ok: (wl.roundeven if ok else round)(y())),
    ("`wl.mma(a, b, acc)`", lambda ok: wl.mma(x(), x(), zeros(M)) if ok else x() @ x()),
    ("takes 1 operand", lambda ok: wl.exp(*[y()] * (1 if ok else 2))),
    ("`wl.cast(x, wl.i1)`", lambda ok: wl.select(wl.cast(y(), wl.i1) if ok else y(), 1, 2)),
    ("cannot be broadcast", lambda ok: wl.broadcast(y(), [M, N] if ok else [N])),
    ("is not an order", lambda ok: wl.permute(x(), [N, M] if ok else [N])),
    ("its own symbol", lambda ok: zeros(M, N if ok else M)),
    ("`wl.Register[M, N, wl.f32](0.0)`", lambda ok: (Register[M, N, wl.f32] if ok else Register[M, N])(0.0)),
    ("does not fit in a tile", lambda ok: Register[M, wl.f32](y() if ok else x())),
    ("is not an element type", lambda ok: wl.cast(y(), wl.f16 if ok else "half float")),
    ("a symbol or an integer", lambda ok: self_index(N if ok else "N")),
    ("takes a function first", lambda ok: wl.elementwise(*([math.exp, y()] if ok else [3, y()]))),
    ("cannot apply", lambda ok: wl.elementwise(math.exp if ok else functools.partial(print), y())),
    ("invalid syntax", lambda ok: wl.elementwise("lambda a: a + 1" if ok else "lambda a: a +", y())),
    ("too few for", lambda ok: wl.apply_expr(ids(), lambda a: a + 2 ** (62 if ok else 64))),
    ("fit in 64 bits", lambda ok: wl.apply_expr(ids(), lambda a: a + 2 ** (62 if ok else 200))),
    ("divide with `//`", lambda ok: read(arrays["y"], at=[(N // 2 if ok else N / 2) & 1])),
    ("`wl.self_index(dim)`", lambda ok: wl.scalar(self_index(M) if ok else wl.THREAD_0, wl.i32)),
    ("`wl.self_index(dim)`", lambda ok: read(arrays["y"], at=[self_index(M) if ok else wl.THREAD_0])),
    ("`set_symbol` it", lambda ok: (wl.set_symbol(K, 3) if ok else None) or y() + K),
    ("only in an IndexMapping", lambda ok: read(arrays["y"], mapping=same) if ok else y() + i),
    ("of another kernel", of_another_kernel),
    ("the same way everywhere", lambda ok: self_index(N // 2) + self_index(N // 2 if ok else N / 2)),
    ("divide with `//`, or", lambda ok: read(arrays["y"], at=[self_index(M) + (M // 2 if ok else M / 2)])),
    # Reductions, scans and products.
    ("as in `dim=N`", lambda ok: wl.sum(x(), **({"dim": N} if ok else {"axis": 1}))),
    ("write `init=1`", lambda ok: wl.sum(x(), init=1) if ok else wl.sum(x(), 1)),
    ("use `wl.maximum`", lambda ok: wl.maximum(x(), x()) if ok else wl.max(x(), x(), dim=N)),
    ("does not have", lambda ok: wl.min(x(), dim=N if ok else 1)),
    ("as in `dim=N`", lambda ok: wl.argmax(x(), dim=N if ok else None)),
    ("needs a dimension", lambda ok: wl.cumsum(x() if ok else wl.sum(x()))),
    ("a new symbol", lambda ok: wl.topk(x(), 2 if ok else M, N)[0]),
    ("`wl.scan(combine, (a, b), dim=N)`", lambda ok: wl.scan(*([product, x()] if ok else [x(), product]), dim=N)),
    ("`def combine(earlier, later)`", lambda ok: wl.scan(product if ok else lambda a, b, c, d: a, x(), dim=N)),
    ("one for each", lambda ok: wl.reduce(product, x(), dim=N, init=1 if ok else (1, 1))),
    ("reduce it over N", lambda ok: wl.scan(product, x(), dim=N, init=wl.sum(x(), dim=N) if ok else x())),
    (
        "pass it among the tiles",
        lambda ok: (
            wl.scan(lambda a, b: (a[0] + b[0] * b[1], b[1]), (x(), y()), dim=N)[0]
            if ok
            else wl.scan(lambda a, b: a + b * y(), x(), dim=N)
        ),
    ),
    ("divide by a constant", lambda ok: wl.scan(lambda a, b: (a + b) % (7 if ok else b), ids())),
    ("which both of them have", lambda ok: wl.mma(x(), x() if ok else y(), zeros(M))),
    ("convert one with `wl.cast`", lambda ok: wl.mma(x(), wl.cast(wl.f16(x()), wl.f32 if ok else wl.f16), zeros(M))),
    ("up to 32 bits", lambda ok: wl.mma(*[wl.cast(x(), wl.i32 if ok else wl.i64)] * 2, zeros(M, dtype=wl.i32))),
    ("with `wl.f32`", lambda ok: wl.scaled_mma(x(), 2, x(), 2, zeros(M, dtype=wl.f32 if ok else wl.i32))),
    ("in place of N", lambda ok: wl.scaled_mma(x(), self_index(N / 32 if ok else K, wl.i32), x(), 2, zeros(M))),
    ("accumulates in f32", lambda ok: wl.mma(x(), x(), zeros(M, dtype=wl.f32 if ok else wl.f16))),
    # Bitcasts.
    ("convert it with `wl.cast`", lambda ok: (wl.cast if ok else wl.bitcast)(x(), wl.i1)),
    ("for another kernel to read", lambda ok: wl.bitcast(y() if ok else wl.sum(x(), dim=N), wl.i8)),
    ("which the kernel writes", lambda ok: wl.bitcast(read(arrays["y" if ok else "out"]), wl.f16)),
    ("its own symbol", lambda ok: wl.bitcast(wl.broadcast(y(), [N if ok else M * 2, M]), wl.f16)),
    (
        "along the result's last dimension",
        lambda ok: along(N * 2 if ok else N, lambda total: wl.sum(wl.bitcast(x(), wl.f16), total, dim=N * 2), zeros(M)),
    ),
    # Accesses.
    ("reduce it over N first", lambda ok: write(wl.sum(x(), dim=N) if ok else x(), arrays["out"])),
    ("convert it with", lambda ok: read(arrays["x"], at={N: wl.cast(y(), wl.i32) if ok else y()})),
    ("an index is an integer, not float", lambda ok: read(arrays["x"], at={N: 0 if ok else 0.0})),
    ("`at` names N", lambda ok: read(arrays["y"], at={M if ok else N: 0})),
    ("`at` has 1 indices", lambda ok: read(arrays["x"], at=[0, 0] if ok else [0])),
    ("or a list", lambda ok: read(arrays["y"], at=[0] if ok else 0)),
    ("a mask is a bool", lambda ok: read(arrays["y"], mask=ids() > 0 if ok else ids())),
    ("16 bits or more", lambda ok: wl.atomic_add(1, arrays["ids" if ok else "bytes"])),
    ("name one of those", lambda ok: wl.scatter_add(1, ids(), M if ok else N, arrays["out"])),
    ("must be an IndexMapping", lambda ok: read(arrays["y"], mapping=same if ok else {M: i})),
    ("and not both", lambda ok: read(arrays["y"], mapping=same, at=None if ok else [0])),
    ("needs a mapping", lambda ok: read(arrays["y"], mapping=gather if ok else None, mapping_dynamic_vals=[ids()])),
    ("has 0 values", lambda ok: read(arrays["y"], mapping=gather, mapping_dynamic_vals=[ids()] * ok)),
    ("its mapping has [M]", lambda ok: read(arrays["y"], None, gather, [self_index(M if ok else N)])),
    ("inputs are [M]", lambda ok: read(arrays["y" if ok else "x"], mapping=same)),
    (
        "an iterator of its own",
        lambda ok: read(arrays["y"], mapping=IndexMapping(1, {M: i - 1}, {M: i + (not ok) * 1})),
    ),
    ("has 1 iterators", lambda ok: read(arrays["x"], mapping=IndexMapping(1 + ok, {M: i, N: j}, {M: i, N: j}))),
    ("of dictionaries", lambda ok: read(arrays["y"], mapping=IndexMapping(1, {M: i} if ok else [i], {M: i}))),
    # Logs.
    ("give each its own", lambda ok: [wl.debug_log(y(), label) for label in ("a", "b" if ok else "a")] and None),
    ("leave out `extra_iteration_dimensions`", lambda ok: wl.debug_log(y(), "a", None if ok else [(K, N, 4)])),
    # Control flow.
    ("one parameter for each", lambda ok: along(N, (lambda a: a) if ok else lambda: 0, zeros(M))),
    ("returns 2 values", lambda ok: along(N, lambda a: [a] * (1 if ok else 2), zeros(M))),
    ("`wl.Register[M, wl.f32]`", lambda ok: along(N, lambda a: a + y(), zeros(M) if ok else 0.0)),
    ("`wl.cast(x, wl.f32)`", lambda ok: along(N, lambda a: wl.cast(ids(), wl.f32) if ok else ids(), zeros(M))),
    ("cast it", lambda ok: along(N, lambda a: wl.u64(a) + 1, wl.cast(-1, wl.u64) if ok else -1)),
    ("a positive integer", lambda ok: along(N, lambda: None, step=2 if ok else 0)),
    ("takes no `step`", lambda ok: along(K, lambda: stepping(True), condition=K < 3, step=1 if ok else 2)),
    ("`wl.set_symbol(K, next)`", lambda ok: along(K, lambda: wl.set_symbol(K, K + 1) if ok else None, condition=K < 3)),
    ("choose with `wl.select`", lambda ok: along(K, lambda: stepping(ok), condition=K < 9)),
    ("an integer or a bool", lambda ok: along(K, lambda a: a + 1, 0 if ok else 0.0, condition=wl.GET_ITER_ARG(0) < 3)),
    ("inside another", lambda ok: along(N, lambda: along(M if ok else N, lambda: None))),
    ("return it from", escaping),
    ("inside the loop", lambda ok: from_before(ok, lambda tile, total: wl.sum(tile, total, dim=N))),
    ("reduce the loop's result", lambda ok: after_the_loop(ok, lambda tile: tile + x())),
    ("reduce the loop's result", lambda ok: after_the_loop(ok, lambda tile: write(tile, arrays["bytes"]))),
    (
        "from `wl.self_index(N)`",
        lambda ok: along(
            N,
            lambda total: total + wl.sum(read(arrays["y"], at=[self_index(N) // 2] if ok else [self_index(N / 2)])),
            zeros(M),
        ),
    ),
    (
        "carry nothing that has N",
        lambda ok: along(N, lambda a, b: (a + x(), b), zeros(M), zeros(M) if ok else zeros(N))[0],
    ),
    ("takes a symbol first", lambda ok: wl.set_symbol(*([K, 3] if ok else [3, K]))),
    ("one number is needed", a_bound_that_varies),
    ("the condition varies", lambda ok: wl.conditional(y() > 0, zeros(M) if ok else 0.0)(lambda: 1.0)),
    ("no parameters, or one", lambda ok: wl.conditional(N > 0, y())((lambda a: a) if ok else lambda a, b: a)),
]


def summed(*constraints, **options):
    return compiled(x, constraints, **options)


def pinned(ok):
    def body():
        (wl.atomic_add if ok else write)(wl.sum(x(), dim=N), arrays["out"])

    compiled(body, [WorkgroupConstraint(N, 32, 0, iters=2)])


def scaled_by_block(ok):
    def body():
        top = wl.max(x(), dim=N)
        write(x() / top, arrays["bytes"])
        write(top, arrays["x"], at={N: wl.tile_start(N) // 32})

    if ok:
        compiled(lambda: along(N, body), [TilingConstraint(N, 32)])
    else:
        compiled(body, [WorkgroupConstraint(N, 32)])


def bounded_by_ids(*constraints):
    compiled(lambda: along(N, lambda total: wl.sum(x(), total, dim=N), zeros(M), end=ids()), constraints)


def bounded_and_summed(ok):
    def body():
        wl.set_symbol(K, wl.sum(ids()) if ok else ids())
        write(wl.sum(y()) + K, arrays["out"])

    compiled(body)


def many_axes(count, constraints=()):
    dims = [wl.Symbol(f"D{at}") for at in range(count)]

    def kernel(a: Memory[*dims[:5], wl.f32], b: Memory[*dims[5:], wl.f32]):
        write(0, a)
        write(0, b)

    wl.wave([WorkgroupConstraint(dim, 1) for dim in dims] if constraints else [])(kernel).compile()


def streaming(ok):
    def first(stream: wl.f32): ...
    def second(flow: wl.f32): ...

    wl.wave(second if ok else first).compile()


def bound(**access):
    compiled(lambda: read(arrays["y"], **access), [wl.IteratorBindings({ROW: M})])


def with_scratch(dims, lengths, constraints=None, around=lambda use: use(), **options):
    def body():
        own = wl.allocate(dims, lengths, wl.f32)
        around(lambda: write(1, own))
        return y()

    compiled(body, [WorkgroupConstraint(M, 8)] if constraints is None else constraints, **options)


def scratch_in_a_loop(ok):
    constraints = [WorkgroupConstraint(M, 8), *[TilingConstraint(N, 32)] * ok]
    with_scratch([N], [32], constraints, functools.partial(along, N))


ELSEWHERE = [
    ("go together", lambda ok: bound(source=[M - 1 - ROW], target=[ROW] if ok else None)),
    ("`wl.IteratorBindings({m: M})`", lambda ok: bound(source=[0], target=[ROW if ok else K])),
    ("or `source` and `target`", lambda ok: bound(source=[ROW], target=[ROW], mapping=None if ok else same)),
    ("`wl.WorkgroupConstraint(N, 256)`", lambda ok: with_scratch([M], [8], [WorkgroupConstraint(M, 8)] * ok)),
    (
        "`wl.WorkgroupConstraint(N, 256)`",
        lambda ok: with_scratch([M], [8], [WorkgroupConstraint(M, BLOCK)], subs={BLOCK: 8 if ok else wl.AUTO}),
    ),
    ("`wl.TilingConstraint(N, 32)`", scratch_in_a_loop),
    ("a length for each of [M, N]", lambda ok: with_scratch([M, N], [8, N] if ok else [8])),
    ("values in `subs`", lambda ok: with_scratch([M], [BLOCK], subs={BLOCK: 8} if ok else {})),
    ("8 is the most", lambda ok: with_scratch(*[range(1, 8 if ok else 9)] * 2)),
    ("with `@wl.wave`", lambda ok: compiled(lambda: zeros(M)) if ok else zeros(M)),
    ("use `wl.Memory[M, N, wl.f32]`", lambda ok: with_parameter(Memory[M, N, wl.f32] if ok else list)),
    ("write `wl.Memory[M, N, wl.f32]`", lambda ok: with_parameter(Memory[M, N, wl.f32] if ok else Memory[M, N])),
    ("at most 8 axes", lambda ok: with_parameter(Memory[*[2] * (8 if ok else 10), wl.f32])),
    ("than the 8 of an array", lambda ok: with_parameter(Memory[*[2] * (8 if ok else 9), wl.f32])),
    ("the layout has", lambda ok: with_parameter(Memory[M, wl.f32, wl.MemoryLayout([4] if ok else [4, 4])])),
    ("a symbol is an integer", lambda ok: with_parameter(wl.SymbolBind[wl.i32 if ok else wl.f32])),
    ("cannot have the parameter", streaming),
    ("`subs={T: wl.f32}`", lambda ok: with_parameter(Memory[M, T], subs={T: wl.f32} if ok else {})),
    ("`subs={T: wl.f32}`", lambda ok: compiled(lambda: wl.cast(y(), T), subs={T: wl.f32} if ok else {})),
    ("returns nothing", lambda ok: with_parameter(Column, lambda a: write(read(a), a) if ok else read(a))),
    ("writes nothing", lambda ok: with_parameter(Column, lambda a: write(read(a), a) if ok else [read(a), None][1])),
    ("can nest at most", lambda ok: compiled(functools.reduce(nested, range(15 if ok else 16), lambda: None))),
    ("a list of constraints", lambda ok: summed(WorkgroupConstraint(M, 8) if ok else (M, 8))),
    ("a tile size is an integer", lambda ok: summed(WorkgroupConstraint(M, 8 if ok else 8.0))),
    ("must be positive", lambda ok: summed(WorkgroupConstraint(M, 8 if ok else 0))),
    ("from 0 to 7", lambda ok: summed(WorkgroupConstraint(M, 8, 0 if ok else 8))),
    ("a power of two", lambda ok: summed(wl.HardwareConstraint(64 if ok else 48))),
    ("is a condition", lambda ok: summed(wl.Assumption(N % 4 == 0 if ok else N % 4))),
    ("is false for", lambda ok: summed(wl.Assumption(N % 4 == 0), subs={N: 8 if ok else 6})),
    ("or `wl.AUTO`", lambda ok: summed(WorkgroupConstraint(M, BLOCK), subs={BLOCK: wl.AUTO} if ok else {})),
    (
        "`wl.tile_size(dim)`",
        lambda ok: compiled(lambda: y() + (wl.tile_size(M) if ok else BLOCK), subs={BLOCK: wl.AUTO}),
    ),
    ("has another", lambda ok: summed(*[WorkgroupConstraint(M, 8) for _ in range(1 if ok else 2)])),
    ("no WorkgroupConstraint", lambda ok: summed(wl.WaveConstraint(M, 8), *[WorkgroupConstraint(M, 8)] * ok)),
    ("does not divide", lambda ok: summed(WorkgroupConstraint(M, 8), wl.WaveConstraint(M, 4 if ok else 3))),
    ("no primary", lambda ok: summed(WorkgroupConstraint(M, 8, 0, primary=ok))),
    (
        "pass `primary=False`",
        lambda ok: compiled(y, [WorkgroupConstraint(M, 8, 0), WorkgroupConstraint(N, 8, 0, primary=not ok)]),
    ),
    ("give it in `subs`", lambda ok: summed(WorkgroupConstraint(K, 8), subs={K: 8} if ok else {})),
    (
        "needs a WorkgroupConstraint",
        lambda ok: compiled(lambda: y() + wl.WORKGROUP_2, [WorkgroupConstraint(M, 8, 2 * ok)]),
    ),
    ("the grid has at most", lambda ok: many_axes(8 if ok else 9, constraints=True)),
    ("more than the grid's", lambda ok: many_axes(8 if ok else 9)),
    ("with an atomic", pinned),
    ("`wl.iterate(N)` and a TilingConstraint", scaled_by_block),
    ("at most 65536 elements", lambda ok: compiled(y, [WorkgroupConstraint(M, 2 ** (16 if ok else 17), iters=1)])),
    (
        "with `wl.iterate(N)`",
        lambda ok: compiled(
            (lambda: along(N, lambda total: wl.sum(x(), total, dim=N), zeros(M))) if ok else x, subs={N: 70000}
        ),
    ),
    ("a tile has 4 along M", lambda ok: bounded_by_ids(WorkgroupConstraint(M, 1 if ok else 4, iters=3))),
    (
        "`wl.WorkgroupConstraint(M, 1)`",
        lambda ok: bounded_by_ids(WorkgroupConstraint(N, 8) if not ok else WorkgroupConstraint(M, 1)),
    ),
    ("reduce it over M", bounded_and_summed),
    (
        "`wl.TilingConstraint(N, 1)`",
        lambda ok: compiled(lambda: along(N, lambda h: h / 2 + x(), zeros(M)), [TilingConstraint(N, 1 if ok else 8)]),
    ),
    (
        "start the accumulator as `wl.Register[B, M, wl.f32](0)`",
        lambda ok: compiled(lambda: grouped(B, M) if ok else grouped(M), subs={B: 2}),
    ),
]


def nested(inner, _):
    return lambda: wl.conditional(N > 0)(inner)


def in_a_kernel(body):
    return lambda ok: compiled(functools.partial(body, ok))


CASES = [(text, in_a_kernel(body)) for text, body in IN_THE_BODY] + ELSEWHERE


def error_of(case):
    with pytest.raises(wg.CompileError) as caught:
        case(False)
    return caught.value


@pytest.mark.parametrize(("text", "case"), CASES, ids=[text for text, _ in CASES])
def test_doing_as_an_error_says_leads_to_a_kernel(text, case):
    error = error_of(case)
    assert text in f"{error.problem} | {error.hint}"
    case(True)


HABITS = [
    (wl, "where", lambda: wl.select(y() > 0, y(), 0)),
    (wl, "dot", lambda: wl.mma(x(), x(), zeros(M))),
    (wl, "load", x),
    (wl, "store", lambda: write(y(), arrays["out"])),
    (wl, "arange", lambda: self_index(M)),
    (wl, "program_id", lambda: y() + wl.tile_start(M)),
    (wl, "zeros", lambda: Register[M, N, wl.f32](0.0)),
    (wl, "associative_scan", lambda: wl.scan(product, x(), dim=N)),
    (wl, "device_print", lambda: wl.debug_log(y(), "y")),
    (wl, "clamp", lambda: wl.clip(y(), 0, 1)),
    (x, "to", lambda: wl.cast(x(), wl.f16)),
    (x, "mean", lambda: wl.sum(x(), dim=N) / N),
    (x, "sum", lambda: wl.sum(x(), dim=N)),
]


@pytest.mark.parametrize(("owner", "name", "repair"), HABITS, ids=[name for _, name, _ in HABITS])
def test_a_name_from_another_language_leads_to_one_that_exists(owner, name, repair):
    with pytest.raises(AttributeError, match=r"`wl\.\w+") as caught:
        compiled(lambda: getattr(wl if owner is wl else owner(), name))
    assert all(hasattr(wl, each) for each in re.findall(r"`wl\.(\w+)", str(caught.value)))
    compiled(repair)


def test_every_error_has_a_case():
    """Those of SymPy's expressions are tested where it is installed."""
    places = [traceback.extract_tb(error_of(case).__traceback__)[-1] for _, case in CASES]
    reached, missed = {(Path(place.filename).name, place.lineno) for place in places}, []
    for path in Path(wl.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Raise) and node.exc and path.name != "_sympy.py":
                is_about_source = not any(name in ast.unparse(node.exc) for name in ("Error(", "missing("))
                missed += [f"{path.name}:{node.lineno}"] * (is_about_source and (path.name, node.lineno) not in reached)
    assert missed == []
