"""Branches and loops. Most of these functions are simply run as Python too."""

import functools

import numpy as np
import pytest
import rowwise
from rowwise import NUMPY, agrees_with_python, apply, both_ways, column, zeros

import wave_gpu as wg


def branches(n):
    if n < 0:
        kind = -1
    elif n == 0:
        kind = 0.5
    elif 1 <= n < 5 != n + 1:
        kind = n * 2
    else:
        kind = 100 if n % 2 else 200 if n % 4 else 300
    return kind


def boolean_operands(n):
    return (n and 7) + 10 * (n or 3) + 100 * ((n > 2 and n - 5) or -1) + 1000 * (not n) + (n in (1, 4)) - (n not in [3])


def collatz(n):
    steps = 0
    while n > 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def break_and_continue(n):
    total = 0
    for i in range(n):
        if i % 3 == 0:
            continue
        j = 0
        while True:
            j += 1
            if j == 2:
                continue
            if j > i:
                break
            total += i * j
        if total > 150:
            break
    return total


def loop_else(n):
    found = 0
    for candidate in range(2, n):
        for divisor in range(2, candidate):
            if candidate % divisor == 0:
                break
        else:
            found += candidate
            if candidate > 6:
                break
            continue
        found += 100
    else:
        found = -found
    while n > 3:
        n -= 2
        if n == 5:
            break
    else:
        found += 1000
    return found


def return_from_loops(n):
    for i in range(5):
        for j in range(5):
            if i * j == n:
                return 10 * i + j
    return -0.5


def early_returns(n):
    if n < 0:
        return -1
    n *= 2
    if n < 6:
        n += 1
    else:
        return n
    if n == 3:
        if n > 0:
            return 0.25
        return 7
    return n * 100


def assigning_the_loop_variable(n):
    total = 0
    for i in range(n):
        total += i
        i += 10
        n -= 1
        total += i
    return total


def swaps(n):
    a, b, (c, d) = 0, 1, (2, 3)
    for _ in range(n):
        a, b = b, a + b
        c, d = d, c
    x = y = a + c
    return x + y * d


def unrolled(n):
    total = 0
    for weight, offset in [(1, 2), (0.5, n), (3, -1), (n, n)]:
        if offset == 3:
            continue
        if total > 9:
            break
        total += weight * offset
    else:
        total = -total
    return total + weight


def walrus(n):
    total = 0
    while (n := n - 2) > 0:
        if n % 3 and (square := n * n) > 10:
            total += square
    if n:
        unused = n + 1
    return total + (n < 0 and (unused := 5))  # noqa: F841


def literal_until_changed(n):
    is_first, position, total = True, 5, 0
    for i in range(n):
        if is_first:
            total, is_first = 0.5, False
        if i > 0:
            total += (10, 20)[position]
        position = i % 2
    return total


def reused_names(n):
    total = 0
    for _ in range(n):
        item = (n, 1)
        total += item[0]
    for _ in range(n):
        item = 0.5
        total += item
    return total


def sequences(n):
    total = len(range(n, 20, 3)) + sum(range(n)) + sum((n, 1, 2), 5) + max((n, 3)) + any((0, n)) + all((1, n))
    for i, value in enumerate(range(n, 0, -2), 1):
        total += i * value
    for a, b in zip(reversed(range(n)), range(1, 9, 2), strict=False):
        total = total * 2 + a * b
    for a, b in zip((1, 2, 3), range(n), strict=False):
        total += a * b
    return total


@pytest.mark.parametrize("opt_level", [0, 2])
@pytest.mark.parametrize(
    "function",
    [
        branches,
        boolean_operands,
        collatz,
        break_and_continue,
        loop_else,
        return_from_loops,
        early_returns,
        assigning_the_loop_variable,
        swaps,
        unrolled,
        walrus,
        literal_until_changed,
        reused_names,
        sequences,
    ],
)
def test_means_what_python_means(device, function, opt_level):
    agrees_with_python(function, list(range(-2, 14)), opt_level=opt_level)


@pytest.mark.parametrize("function", [branches, collatz, loop_else, return_from_loops, early_returns, unrolled, walrus])
def test_constants_mean_the_same(device, function):
    assert both_ways(function, [(0,), (3,), (9,)], "i32", "f64") == [function(n) for n in (0, 3, 9)]


def test_and_and_or_short_circuit(device):
    @wg.kernel
    def starts(out, a):
        i = wg.thread_id()
        out[i] = i == 0 or a[i - 1] != a[i]
        assert not (i + 1 < len(a) and a[i + 1] < 0)
        assert not 0 <= i - 1 < -a[i - 1]

    out = np.zeros(3, np.int32)
    starts(out, column([5, 5, 7], "i32"))
    assert out.tolist() == [1, 0, 1]


def test_the_loop_variable_outlives_its_loop(device):
    def last(n):
        i = -1
        for i in range(n):  # noqa: B007
            pass
        return i

    assert both_ways(last, [(4,), (0,)], "i32") == [3, -1]


def test_a_variable_that_only_a_loop_assigns_is_checked_when_it_is_read(device):
    def last(n):
        for i in range(n):
            square = i * i
        return i + square

    assert both_ways(last, [(4,), (1,)], "i32") == [12, 0]
    with pytest.raises(wg.KernelError, match="`i` is read before it is assigned"):
        apply(last, column([0], "i32"), out="i32")


def test_a_negative_step(device):
    assert both_ways(lambda n: sum(range(n, 0, -1)), [(10,), (0,)], "i32") == [55, 0]


def count_and_last(start, stop, step):
    count, last = 0, start
    for i in range(start, stop, step):
        count, last = count + 1, i
    return count, last


@pytest.mark.parametrize("dtype", ["i8", "i32", "u32", "i64", "u64"])
def test_ranges_at_the_limits_of_their_type(device, dtype):
    apply = functools.partial(rowwise.apply, index_type="i64") if dtype == "u32" else rowwise.apply
    info = np.iinfo(NUMPY[dtype])
    low, high, big = info.min, info.max, info.max // 3 + 1
    rows = [(high - 5, high, 1), (high - 9, high, 4), (low, high, big), (high, high, 2), (0, high, high), (5, 2, 3)]
    if low:
        rows += [(low + 5, low, -1), (low + 9, low, -4), (high, low, -big), (high, low, low), (2, 5, -3)]
    columns = [column(values, dtype) for values in zip(*rows, strict=True)]
    assert apply(count_and_last, *columns, out=dtype, width=2).tolist() == [list(count_and_last(*row)) for row in rows]

    def fixed_steps(up, down):
        return count_and_last(up - 9, up, 4) + count_and_last(down + 9, down, -4)

    actual = apply(fixed_steps, column([high], dtype), column([low], dtype), out=dtype, width=4)
    assert actual.tolist() == [list(fixed_steps(high, low))]


def test_a_range_between_a_signed_and_an_unsigned_bound(device):
    actual = apply(lambda a, b: count_and_last(a, b, 1), column([-3], "i32"), column([2], "u32"), out="i32", width=2)
    assert actual.tolist() == [[5, 1]]
    assert apply(lambda n: count_and_last(n, -1, -1), column([3], "u32"), out="i32", width=2).tolist() == [[4, 0]]


def test_a_range_of_an_unsigned_bound_counts_with_signed_numbers(device):
    def offsets(n):
        total = 0.0
        for i in range(n):
            total += i - 3
        return total

    def last_three(n):
        return count_and_last(int(n) - 3, int(n), 1)

    assert apply(offsets, column([5], "u32"), out="f64").tolist() == [offsets(5)]
    assert apply(last_three, column([2**32 - 1], "u32"), out="i64", width=2).tolist() == [[3, 2**32 - 2]]
    past_i32 = apply(lambda n: count_and_last(n - 3, n, 1), column([2**31 + 1], "u32"), out="i64", width=2)
    assert past_i32.tolist() == [[3, 2**31]]


def test_a_zero_step_is_an_error(device):
    with pytest.raises(wg.KernelError, match="step of a range"):
        apply(lambda step: count_and_last(0, 5, step)[0], column([0], "i32"), out="i32")


def test_a_branch_that_a_constant_rules_out_is_not_checked(device):
    @wg.kernel
    def first(out, a):
        if a.ndim == 2:
            out[0] = a[0, 1]
        elif a.dtype == wg.f32:
            out[0] = a[1]
        else:
            raise TypeError

    out = zeros(1)
    for a in [np.float32([1, 2]), np.int8([[1, 2]])]:
        out[0] = 0
        first(out, a, size=1)
        assert out[0] == 2
    with pytest.raises(wg.KernelError, match="TypeError"):
        first(out, np.int8([1]), size=1)


def test_loops_whose_tests_cannot_be_folded_are_not_unrolled():
    def size(depth):
        lines = ["def k(out: wg.f32[:]):"]
        for level in range(depth):
            lines += [" " * (level + 1) + line for line in (f"x{level} = wg.f32(4)", f"while wg.sqrt(x{level}) < 1:")]
            lines += [" " * (level + 2) + f"x{level} += 1; out[{level}] = x{level}"]
        return len(wg.compile("\n".join(lines), fast_math=True).to_bytes())

    assert size(10) < 3 * size(5)


def test_a_variable_that_only_some_arms_assign_is_checked_when_it_is_read(device):
    def chosen(n):
        if n % 3 == 0:
            found = 10, 0.5
        elif n % 3 == 1:
            found = n, n / 4
        return found[0] + found[1]

    agrees_with_python(chosen, [0, 1, 3, 7])
    with pytest.raises(wg.KernelError, match="`found` is read before it is assigned"):
        apply(chosen, column([2], "i32"), out="f64")


def test_a_variable_that_an_earlier_iteration_assigned(device):
    def differences(n):
        total = 0
        for i in range(4):
            for j in range(abs(n)):
                if j > 0 or n < 0:
                    total += j * j - before  # noqa: F821
                before = j * j + i  # noqa: F841
            if i > 0:
                total += 100 * row  # noqa: F821
            row = total % 7  # noqa: F841
        return total

    agrees_with_python(differences, [0, 1, 5])
    with pytest.raises(wg.KernelError, match="`before` is read before it is assigned"):
        apply(differences, column([-1], "i32"), out="f64")


def test_a_later_error_is_not_blamed_on_a_variable_that_an_earlier_iteration_assigned(emulator):
    def wrong(n):
        for i in range(n):
            if i > 0:
                return last[0]  # noqa: F821
            last = i  # noqa: F841
        return 0

    with pytest.raises(wg.CompileError, match="an integer cannot be indexed"):
        apply(wrong, column([3], "i32"), out="f64")
