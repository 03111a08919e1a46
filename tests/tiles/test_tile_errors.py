"""Whole error messages."""

import math
import operator
import pickle

import numpy as np
import pytest
from tile_support import Column, K, M, Matrix, N, Row, gemm_of, normal

import wave_gpu as wg
import wave_gpu.lang as wl

i, j = wl.IndexMapping.iterator(0), wl.IndexMapping.iterator(1)


def failure(body, constraints=(), **options):
    """The error for a kernel whose body is a function of a matrix and a column, less its place and excerpt."""

    def kernel(x: Matrix, y: Column):
        body(x, y)

    with pytest.raises(wg.CompileError) as caught:
        wl.wave(constraints, **options)(kernel).compile()
    error = caught.value
    assert error.file == __file__
    return str(error).splitlines()[0].partition(": ")[2] + (f" | {error.hint}" if error.hint else "")


def test_an_error_shows_the_users_line():
    @wl.wave
    def kernel(x: Matrix, y: Column):
        wl.write(2 * wl.sum(wl.read(x), dim=K), y)

    with pytest.raises(wg.CompileError) as caught:
        kernel.compile()
    line = kernel.function.__code__.co_firstlineno + 2
    assert str(pickle.loads(pickle.dumps(caught.value))) == (
        f"{__file__}:{line}:22: sum is along K, which f32[M, N] does not have\n"
        "   |\n"
        f"{line} |         wl.write(2 * wl.sum(wl.read(x), dim=K), y)\n"
        "   |                      ^^^^^^^^^^^^^^^^^^^^^^^^^"
    )
    assert (caught.value.line, caught.value.column) == (line, 22)


def escapes(x, y):
    inside = []
    wl.iterate(N)(lambda: inside.append(wl.read(y)))
    wl.write(inside[0], y)


def mixes(x, y):
    whole = wl.read(x)
    wl.iterate(N)(lambda: wl.write(whole, x))


def moves_in_a_branch(x, y):
    @wl.iterate(N, [0], condition=wl.GET_ITER_ARG(0) < 3)
    def _(count):
        wl.conditional(count > 1)(lambda: wl.set_symbol(N, 5))
        return count + 1


def row_sums(x, y):
    wl.write(wl.sum(wl.read(x), dim=N), y)


TRACING = "use `wl.select` or `wl.conditional`, and `&`, `|` and `~` for `and`, `or` and `not`"
NAMES = "use `wl.select` or `wl.conditional`; `{} in [{}]` compares their names"
MMA = "the accumulator has all the operands' dimensions but one, which both of them have"
BY_NAME = "dimensions go by name, as in `dim=N`"
MISTAKES = [
    (
        lambda x, y: wl.write(wl.read(x), y),
        "f32[M, N] does not fit `y`, which is accessed along [M] | reduce it over N first, or give a mapping",
    ),
    (lambda x, y: wl.write(x, y), "`x` is in memory, and a tile is needed | use `wl.read(x)`"),
    (lambda x, y: x[0], "`x` is in memory, and cannot be indexed | use `wl.read(x)`"),
    (
        lambda x, y: wl.read(x)[0],
        "a tile cannot be indexed | read the elements that you need with `wl.read(memory, at=...)`",
    ),
    (
        lambda x, y: wl.write(y, wl.read(y)),
        "expected a parameter that is annotated with `wl.Memory`, not the tile f32[M]",
    ),
    (lambda x, y: wl.read(x) + "1", "expected a tile or a number, not str"),
    (lambda x, y: wl.read(x) & 1, "`&` needs integers, not an f32"),
    (lambda x, y: wl.read(x) > 0 and 1, f"a tile has no value while the kernel is traced | {TRACING}"),
    (lambda x, y: 1 if N == 3 else 0, f"`N == 3` has no value while the kernel is traced | {TRACING}"),
    (lambda x, y: 1 if 0 != N % 2 else 0, f"`(N % 2) != 0` has no value while the kernel is traced | {TRACING}"),
    (lambda x, y: 1 if wl.eq(N, 3) else 0, f"`N == 3` has no value while the kernel is traced | {TRACING}"),
    (lambda x, y: range(N), "`N` has no value while the kernel is traced | loop along a dimension with `wl.iterate`"),
    (lambda x, y: 2 * wl.read(x), "kernel 'kernel' writes nothing | store its result with `wl.write`"),
    (lambda x, y: wl.f16(x), "`x` is in memory, and a tile is needed | use `wl.read(x)`"),
    (lambda x, y: int(wl.read(x)), "a tile has no value while the kernel is traced | use `wl.cast(x, wl.i32)`"),
    (lambda x, y: round(wl.read(x)), "a tile has no value while the kernel is traced | use `wl.roundeven(x)`"),
    (
        lambda x, y: np.where(wl.read(x) > 0, 1, 0),
        "NumPy cannot work on a tile | use the functions of `wl`, such as `wl.select`",
    ),
    (lambda x, y: 2 * x, "`x` is in memory, and a tile is needed | use `wl.read(x)`"),
    (lambda x, y: operator.setitem(y, 0, 1), "`y` is in memory, and cannot be indexed | use `wl.write(value, y)`"),
    (lambda x, y: wl.read(x) @ wl.read(y), "`@` does not say which dimension to sum over | use `wl.mma(a, b, acc)`"),
    (lambda x, y: wl.sum(wl.read(x), 1), f"this 1 is not an axis | {BY_NAME}; or for a start, write `init=1`"),
    (lambda x, y: wl.cumsum(wl.read(x), 0), f"this 0 is not an axis | {BY_NAME}; or for a start, write `init=0`"),
    (lambda x, y: wl.max(wl.read(x), axis=1), f"max has no `axis` | {BY_NAME}"),
    (lambda x, y: wl.min(wl.read(x), dim=1), f"min is along 1, which f32[M, N] does not have | {BY_NAME}"),
    (lambda x, y: 1 if N > 3 else 0, f"`N > 3` has no value while the kernel is traced | {TRACING}"),
    (
        lambda x, y: math.sqrt(N),
        "`N` has no value while the kernel is traced | use the functions of `wl`, such as `wl.sqrt`",
    ),
    (
        lambda x, y: wl.elementwise(lambda a: a, wl.read(x), 2),
        "`lambda` takes at most 1 positional argument, but was given 2",
    ),
    (lambda x, y: wl.elementwise(lambda a: a.size, wl.read(x)), "an f32 has no attribute `size`"),
    (
        lambda x, y: wl.elementwise("def f(a):\n    print(a)\n    return a", wl.read(x)),
        "a function of elements cannot print",
    ),
    (lambda x, y: 1 if M == N else 0, f"`M == N` has no value while the kernel is traced | {NAMES.format('M', 'N')}"),
    (
        lambda x, y: 1 if x.shape[1] != y.shape[0] else 0,
        f"`N != M` has no value while the kernel is traced | {NAMES.format('N', 'M')}",
    ),
    (
        lambda x, y: wl.iterate(N)(lambda: wl.write(wl.sum(wl.self_index(N / 2)), y)),
        "`N / 2` is a dimension of its own, which does not follow the tiles of `iterate(N)`"
        " | index it with `at=`, from `wl.self_index(N)`",
    ),
    (lambda x, y: wl.exp(wl.read(x), 2), "exp takes 1 operand, not 2"),
    (
        lambda x, y: wl.select(wl.read(x), 1, 2),
        "a condition is a bool, not f32[M, N] | compare it, or use `wl.cast(x, wl.i1)`",
    ),
    (
        lambda x, y: wl.broadcast(wl.read(x), [M, K]),
        "f32[M, N] cannot be broadcast to [M, K], which lacks one of its dimensions"
        " | list all of [M, N], or reduce it first",
    ),
    (
        lambda x, y: wl.permute(wl.read(x), [N]),
        "[N] is not an order of the dimensions of f32[M, N] | name each of them once",
    ),
    (
        lambda x, y: wl.Register[M, M, wl.f32](0),
        "[M, M] names a dimension twice | give each its own symbol, even if the sizes are equal",
    ),
    (lambda x, y: wl.Register[M, N], "a Register ends with its element type | write `wl.Register[M, N, wl.f32](0.0)`"),
    (
        lambda x, y: wl.max(wl.read(x), wl.read(x), dim=N),
        "max gives f32[M], which cannot take in an init of f32[M, N] | to compare each element, use `wl.maximum`",
    ),
    (
        lambda x, y: wl.min(wl.read(x), 0),
        f"this 0 is not an axis | {BY_NAME}; or to compare each element, use `wl.minimum`",
    ),
    (
        lambda x, y: wl.mma(wl.read(x), wl.read(y), wl.read(y)),
        f"mma cannot add f32[M, N] times f32[M] to f32[M], which lacks [N] | {MMA}",
    ),
    (
        lambda x, y: wl.mma(wl.read(x), wl.cast(wl.read(x), wl.f16), wl.read(y)),
        "mma takes operands of one type, not f32 and f16 | convert one with `wl.cast`",
    ),
    (
        lambda x, y: wl.mma(wl.read(x), wl.read(x), wl.Register[M, wl.f16](0)),
        "mma of f32 accumulates in f32, not f16 | start the accumulator with `wl.f32`",
    ),
    (
        lambda x, y: wl.read(x, mapping=wl.IndexMapping(1, {M: i}, {M: i})),
        "the mapping's inputs are [M], but `x` has [M, N] | give `inputs` an index for each of the array's dimensions",
    ),
    (
        lambda x, y: wl.read(y, mapping=wl.IndexMapping(1, {M: i}, {M: i + 1})),
        "the mapping's outputs name the tile's dimensions, so each needs an iterator of its own",
    ),
    (lambda x, y: wl.IndexMapping(1, {M: j}, {M: i}), "the mapping has 1 iterators, but uses iterator(1)"),
    (
        lambda x, y: wl.read(y, mapping=wl.IndexMapping(1, {M: wl.IndexMapping.dynamic_val(0)}, {M: i})),
        "the mapping uses dynamic_val(0), but mapping_dynamic_vals has 0 values",
    ),
    (
        lambda x, y: wl.read(x, at={N: wl.read(y)}),
        "an index is an integer, not f32[M] | convert it with `wl.cast(x, wl.i32)`",
    ),
    (lambda x, y: wl.read(y, at={N: 0}), "`at` names N, but `y` has [M]"),
    (
        lambda x, y: wl.iterate(N, [0.0])(lambda: 0.0),
        "the body must take one parameter for each of the 1 init_args",
    ),
    (lambda x, y: wl.iterate(N, [0.0])(lambda a: (a, a)), "the body returns 2 values, but init_args has 1"),
    (
        lambda x, y: wl.iterate(N, [0.0])(lambda a: wl.read(y)),
        "the body returns f32[M], but init_args[0] is f32"
        " | make that a `wl.Register[M, wl.f32]`, or reduce the result over [M]",
    ),
    (
        lambda x, y: wl.iterate(N, condition=N < 3)(lambda: None),
        "this loop never moves on | call `wl.set_symbol(N, next)` in its body",
    ),
    (
        lambda x, y: wl.iterate(N)(lambda: wl.iterate(N)(lambda: None)),
        "this loop is inside another along N | go along another dimension",
    ),
    (
        escapes,
        f"this tile was made on line {escapes.__code__.co_firstlineno + 2}, in a body that has ended"
        " | return it from that `iterate` or `conditional`",
    ),
    (
        mixes,
        "this mixes a tile of `iterate(N)` with a value that has all of N"
        " | read that value inside the loop, or reduce the loop's result over N first",
    ),
    (moves_in_a_branch, "a loop's `set_symbol(N, ...)` must stand directly in its body | choose with `wl.select`"),
    (
        lambda x, y: wl.write(K, y),
        "K has no value | give it one in `subs`, make it a dimension of an argument, or `set_symbol` it",
    ),
    (
        lambda x, y: wl.write(wl.WORKGROUP_2, y),
        "WORKGROUP_2 has no value here: it needs a WorkgroupConstraint on that axis",
    ),
    (lambda x, y: wl.elementwise("lambda a: (a, a)", wl.read(x)), "a function of elements must return one number"),
]


@pytest.mark.parametrize(("body", "message"), MISTAKES, ids=[message[:40] for _, message in MISTAKES])
def test_mistakes_in_the_body(body, message):
    assert failure(body) == message


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (
            [wl.WorkgroupConstraint(M, 64, 0), wl.WaveConstraint(M, 48)],
            "a wave's tile of 48 does not divide the workgroup's 64 along M",
        ),
        ([wl.WaveConstraint(M, 16)], "M has a WaveConstraint, but no WorkgroupConstraint for it to divide"),
        ([wl.WorkgroupConstraint(M, 8, 0), wl.WorkgroupConstraint(M, 8, 1)], "M has another WorkgroupConstraint"),
        (
            [wl.WorkgroupConstraint(M, 8, 0), wl.WorkgroupConstraint(N, 8, 0)],
            "N and M both have workgroup_dim 0 | to share it, pass `primary=False`",
        ),
        (
            [wl.WorkgroupConstraint(M, 8, 0, primary=False)],
            "workgroup_dim 0 has no primary constraint | leave out `primary=False` from one",
        ),
        ([wl.WorkgroupConstraint(M, 0, 0)], "the tile size of M must be positive, not 0"),
        (
            [wl.WorkgroupConstraint(M, wl.sym.BLOCK, 0)],
            "the tile size BLOCK has no value | give it one in `subs`, or `wl.AUTO`",
        ),
        (
            [wl.WorkgroupConstraint(K, 8, 0)],
            "K is split across workgroups, so its size must be known at launch"
            " | give it in `subs`, or make it a dimension of an argument",
        ),
        ([(M, 8)], "expected a list of constraints, but it holds tuple"),
    ],
)
def test_mistakes_in_constraints(constraints, message):
    assert failure(row_sums, constraints) == message


@pytest.mark.parametrize("size", [wl.AUTO, 1, 16])
@pytest.mark.parametrize(
    "step",
    [
        lambda x, whole, total: wl.mma(whole, whole, total),
        lambda x, whole, total: wl.sum(whole, total, dim=N),
        lambda x, whole, total: wl.sum(whole * wl.read(x), total, dim=N),
        lambda x, whole, total: wl.max(wl.cumsum(whole), total, dim=N),
    ],
    ids=["mma", "sum", "product", "scan"],
)
def test_a_loop_cannot_use_what_was_read_before_it(step, size):
    def body(x, y):
        whole = wl.read(x)
        wl.write(wl.iterate(N, [wl.Register[M, wl.f32](0.0)])(lambda total: step(x, whole, total)), y)

    assert failure(body, [wl.TilingConstraint(N, size)]).startswith("this mixes a tile of `iterate(N)` with a value")


def test_each_language_refuses_the_others_functions():
    @wg.kernel
    def threads(a):
        a[0] = wl.exp(a[0])

    with pytest.raises(wg.CompileError, match=r"`wl\.exp` is a function of tiles") as caught:
        threads.compile(normal(3))
    assert caught.value.file == __file__
    with pytest.raises(wg.WaveError, match=r"a tile kernel uses the functions of wave_gpu\.lang"):
        failure(lambda x, y: wg.exp(wl.read(x)))


def test_a_reduction_that_must_stay_split_is_refused():
    pinned = wl.WorkgroupConstraint(N, 32, 0, iters=2)
    assert failure(row_sums, [pinned]) == (
        f"this covers all of N, which line {pinned.location.line} splits across workgroups"
        " | combine the parts with an atomic, or write each to a place that depends on the workgroup"
        "; to use each tile's own result, go along it with `wl.iterate(N)` and a TilingConstraint"
    )


def test_a_whole_dimension_has_a_limit():
    assert failure(row_sums, subs={N: 70000}) == (
        "a workgroup holds all of N, which can then be at most 65536 | go along it with `wl.iterate(N)`"
    )

    @wl.wave
    def kernel(x: Matrix, y: Column):
        row_sums(x, y)

    with pytest.raises(ValueError) as caught:
        kernel(normal(1, 70000), normal(1))
    assert str(caught.value) == (
        "kernel 'kernel': N is 70000, but a workgroup holds all of N, which can then be at most 65536 "
        f"(test_tile_errors.py:{row_sums.__code__.co_firstlineno + 1}): go along it with `wl.iterate(N)`"
    )


def test_the_habits_of_other_languages_get_advice():
    with pytest.raises(AttributeError, match=r"wave_gpu.lang has no `where`: use `wl.select"):
        _ = wl.where
    with pytest.raises(AttributeError, match=r"a tile has no `to`: use `wl.cast"):
        failure(lambda x, y: wl.read(x).to(wl.f16))
    with pytest.raises(AttributeError, match="a tile has no `sum`: its operations are functions"):
        failure(lambda x, y: wl.read(x).sum())
    with pytest.raises(TypeError, match="a tile kernel takes no grid"):
        gemm_of(wl.f32)[(1,)]


def test_a_parameter_needs_an_annotation():
    with pytest.raises(wg.CompileError, match="the parameter `x` needs an annotation"):
        wl.wave(lambda x: None)


def test_tiles_exist_only_in_kernels():
    with pytest.raises(wg.CompileError, match="tiles exist only inside a tile kernel"):
        wl.Register[M, wl.f32](0)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(3, 4), (5, 6), (3, 5)], "argument 'b' has length 6 along axis 1, but K is 4 from axis 1 of 'a'"),
        ([(3, 4), (7, 4), (3, 7)], "argument 'b' has length 7 along axis 0, but N is 5 in subs"),
        ([(3, 4), (5, 4), (15,)], "argument 'c' has shape (15,), but its dimensions are [M, N]"),
    ],
)
def test_wrong_shapes(shapes, message):
    gemm = gemm_of(wl.f32, subs={N: 5})
    gemm(normal(3, 4), normal(5, 4), normal(3, 5))
    for _ in range(2):
        with pytest.raises(ValueError) as caught:
            gemm(*(normal(*shape) for shape in shapes))
        assert str(caught.value) == f"kernel 'gemm': {message}"


def test_wrong_arguments():
    gemm, a = gemm_of(wl.f32), normal(2, 2)
    for arguments, message in [
        ((a, a), "kernel 'gemm' takes (a, b, c): missing a required argument: 'c'"),
        ((a, 1.0, a), "kernel 'gemm': argument 'b' must be a 2-d array of f32, not a float"),
        ((a, a.astype(np.float16), a), "kernel 'gemm': argument 'b' must be"),
        ((a, [1], a), "kernel 'gemm': argument 'b': expected an array"),
    ]:
        with pytest.raises(TypeError) as caught:
            gemm(*arguments)
        assert str(caught.value).startswith(message)


def test_assumptions_are_checked():
    assumption = wl.Assumption(N % 4 == 0)

    @wl.wave([assumption])
    def kernel(x: Row):
        wl.write(0, x)

    kernel(normal(8))
    with pytest.raises(ValueError) as caught:
        kernel(normal(6))
    place = f"test_tile_errors.py:{assumption.location.line}"
    assert str(caught.value) == f"kernel 'kernel': N is 6, but the kernel assumes `(N % 4) == 0` ({place})"
    assert (
        failure(row_sums, [assumption], subs={N: 6})
        == "the assumption `(N % 4) == 0` is false for the values in `subs`"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subs": {M: N, N: M + 1}}, "subs defines M in terms of itself"),
        ({"subs": {M: 1.5}}, "subs[M] must be an integer, an expression, AUTO or an address space, not 1.5"),
        ({"subs": {M + 1: 2}}, "subs takes symbols, not M + 1"),
        ({"run_bench": True}, "run_bench has no meaning here: time the call itself"),
        ({"waves": 0}, "waves must be from 1 to 64, not 0"),
        (
            {"reproducible": True, "use_fast_math": True},
            "use_fast_math gives different bits on each device, so it cannot be reproducible",
        ),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises((TypeError, ValueError)) as caught:
        gemm_of(wl.f32).compile(**options)
    assert str(caught.value) == message
