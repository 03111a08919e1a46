"""Indices that come from memory, and operations that can fail, are checked wherever an element is used."""

import operator

import numpy as np
import pytest
from tile_support import K, M, N, close, instructions, normal, run

import wave_gpu as wg
import wave_gpu.lang as wl

Table, Integers = wl.Memory[K, N, wl.f32], wl.Memory[M, wl.i32]


def test_a_loaded_index_is_checked(device):
    @wl.wave
    def embed(table: wl.Memory[K, N, wl.f32], ids: wl.Memory[M, wl.i32], y: wl.Memory[M, N, wl.f32]):
        wl.write(wl.read(table, at={K: wl.read(ids)}), y)

    with pytest.raises(IndexError):
        embed(np.ones((3, 2), np.float32), np.int32([2, 3]), np.zeros((2, 2), np.float32))


ACCESSES = {
    "read": lambda table, y, **options: wl.write(wl.read(table, **options), y),
    "write": lambda table, y, **options: wl.write(wl.read(y), table, **options),
    "atomic": lambda table, y, **options: wl.atomic_add(wl.read(y), table, **options),
}


@pytest.mark.parametrize("access", ACCESSES)
@pytest.mark.parametrize(
    ("dtype", "bad"), [(np.int32, -1), (np.uint8, 200), (np.uint32, 2**31), (np.int64, 2**32 + 1), (np.uint64, 2**63)]
)
def test_the_error_names_the_array_the_index_and_the_line(device, access, dtype, bad):
    @wl.wave
    def kernel(table: Table, ids: wl.Memory[M, dtype], y: wl.Memory[M, N, wl.f32]):
        ACCESSES[access](table, y, at={K: wl.read(ids)})

    table, ids, y = normal(70, 3), np.arange(70, dtype=dtype), normal(70, 3)
    kernel(table, ids, y)
    ids[66] = bad
    with pytest.raises(wg.KernelIndexError) as caught:
        kernel(table, ids, y)
    error = caught.value
    assert (error.array, error.axis, error.index, error.extent) == ("table", 0, bad, 70)
    assert (error.file, error.line) == ("test_tile_faults.py", ACCESSES[access].__code__.co_firstlineno)


def through_a_symbol(ids):
    wl.set_symbol(wl.sym.ROW, wl.read(ids))
    return wl.sym.ROW - 1


def through_a_loop(ids):
    first = wl.Register[M, wl.i32](0)
    return wl.iterate(wl.sym.TWICE, [first, first])(lambda a, b: (wl.read(ids) - 1, a))[1]


@pytest.mark.parametrize(
    "index",
    [lambda ids: wl.read(ids) - 1, lambda ids: wl.i64(wl.f32(wl.read(ids)) - 1), through_a_symbol, through_a_loop],
    ids=["sum", "floats", "symbol", "loop"],
)
def test_whatever_is_computed_from_loaded_data_is_checked_but_not_padding(device, index):
    @wl.wave([wl.TilingConstraint(wl.sym.TWICE, 1)], subs={"TWICE": 2})
    def kernel(table: wl.Memory[K, wl.f32], ids: Integers, y: wl.Memory[M, wl.f32]):
        wl.write(wl.read(table, at=[index(ids)]), y)

    table = normal(3)
    close(run(kernel, table, np.int32([3, 1, 2]), shape=(3,)), table[[2, 0, 1]])
    with pytest.raises(IndexError, match="index 3 is out of bounds"):
        run(kernel, table, np.int32([3, 4, 2]), shape=(3,))


def test_masks_conditions_and_edges_are_not_errors(device):
    @wl.wave
    def kernel(table: wl.Memory[K, wl.f32], ids: Integers, y: wl.Memory[3, M, wl.f32]):
        rows = wl.read(ids)
        wl.write(wl.read(table, at=[rows], mask=rows >= 0), y, at={3: 0})
        wl.conditional((rows >= 0) & (rows < K))(lambda: wl.write(wl.read(table, at=[rows]), y, at={3: 1}))
        wl.write(wl.read(table, at=[wl.self_index(M) + 1]), y, at={3: 2})

    y = np.zeros((3, 3), np.float32)
    kernel(np.float32([5, 6]), np.int32([-1, 1, 7]), y)
    assert y.tolist() == [[0, 6, 0], [0, 6, 0], [6, 0, 0]]


E = wl.sym.E


@wl.wave
def expert(
    a: wl.Memory[M, K, wl.f16], which: wl.Memory[wl.i32], b: wl.Memory[E, N, K, wl.f16], c: wl.Memory[M, N, wl.f32]
):
    @wl.iterate(K, [wl.Register[M, N, wl.f32](0)])
    def product(total):
        return wl.mma(wl.read(a), wl.read(b, at={E: wl.read(which)}), total)

    wl.write(product, c)


def test_a_gather_that_feeds_a_product(device):
    @wl.wave
    def kernel(a: wl.Memory[E, K, wl.f16], ids: Integers, b: wl.Memory[N, K, wl.f16], c: wl.Memory[M, N, wl.f32]):
        @wl.iterate(K, [wl.Register[M, N, wl.f32](0)])
        def product(total):
            return wl.mma(wl.read(a, at={E: wl.read(ids)}), wl.read(b), total)

        wl.write(product, c)

    a, b, ids = (
        normal(130, 128, dtype=np.float16),
        normal(2, 136, 128, dtype=np.float16),
        np.arange(130, dtype=np.int32)[::-1],
    )
    exact = a.astype(np.float64) @ b[1].T.astype(np.float64)
    close(run(kernel, a, ids, b[1], shape=(130, 136)), exact[::-1], 1e-4)
    close(run(expert, a, np.array(1, np.int32), b, shape=(130, 136)), exact, 1e-4)
    with pytest.raises(IndexError, match="index 130 is out of bounds for axis 0 of 'a'"):
        run(kernel, a, ids + 1, b[1], shape=(130, 136))
    with pytest.raises(IndexError, match="index 2 is out of bounds for axis 0 of 'b'"):
        run(expert, a, np.array(2, np.int32), b, shape=(130, 136))


def test_a_large_product_goes_on_after_a_fault(cuda):
    a, b, c = wg.array(normal(4096, 512), wg.f16), wg.array(normal(2, 4096, 512), wg.f16), wg.zeros((4096, 4096))
    with pytest.raises(IndexError, match="index -1 is out of bounds for axis 0 of 'b'"):
        expert(a, np.array(-1, np.int32), b, c)
    expert(a, np.array(1, np.int32), b, c)
    close(c.numpy()[-5:], a.numpy()[-5:].astype(np.float64) @ b.numpy()[1].T.astype(np.float64), 1e-3)


def quotient(a, b):
    return a // b


DIVISIONS = [operator.floordiv, operator.mod, wl.cdiv, lambda a, b: wl.elementwise(quotient, a, b)]


@pytest.mark.parametrize("divide", DIVISIONS, ids=["//", "%", "cdiv", "elementwise"])
@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.int64])
def test_a_zero_divisor_is_an_error_only_where_it_is_used(device, divide, dtype):
    Array = wl.Memory[M, N, dtype]

    def kernel_of(use):
        @wl.wave
        def kernel(a: Array, b: Array, y: Array):
            use(divide(wl.read(a), wl.read(b)), wl.read(b) != 0, y)

        return kernel

    def spared(result, is_fine, y):
        wl.write(result + 1, y, mask=is_fine)
        wl.conditional(is_fine)(lambda: wl.write(result, y))
        wl.write(wl.select(is_fine, result, 0) + wl.select(~is_fine, 7, result * 0), y)

    a, b = np.full((3, 5), 12, dtype), np.full((3, 5), 4, dtype)
    plain, right = kernel_of(lambda result, _, y: wl.write(result, y)), 0 if divide is operator.mod else 3
    assert (run(plain, a, b, shape=a.shape, dtype=dtype) == right).all()
    b[2, 4] = 0
    with pytest.raises(wg.KernelError, match="by zero") as caught:
        run(plain, a, b, shape=a.shape, dtype=dtype)
    assert caught.value.file == "test_tile_faults.py"
    np.testing.assert_array_equal(run(kernel_of(spared), a, b, shape=a.shape, dtype=dtype), np.where(b, right, 7))


def test_a_sum_uses_all_its_terms_but_no_padding(device):
    @wl.wave
    def kernel(b: wl.Memory[M, N, wl.i32], wanted: wl.Memory[M, wl.bool], y: Integers):
        wl.write(wl.sum(12 // wl.read(b), dim=N), y, mask=wl.read(wanted))

    b, y = np.int32([[1, 2, 3], [1, 0, 1], [4, 4, 4]]), np.zeros(3, np.int32)
    kernel(b, np.array([True, False, True]), y)
    assert y.tolist() == [22, 0, 9]
    with pytest.raises(wg.KernelError, match="by zero"):
        kernel(b, np.ones(3, bool), y)


@pytest.mark.parametrize("subs", [{}, {"n": 0}])
def test_a_symbol_that_is_zero(device, subs):
    n = wl.sym.n

    def kernel_of(body):
        @wl.wave(subs=subs)
        def kernel(n: wl.SymbolBind[wl.i32], y: Integers):
            body(y)

        return kernel

    for body in (
        lambda y: wl.write(M // n, y),
        lambda y: wl.write(0 % n, y),
        lambda y: wl.iterate(M, end=wl.cdiv(M, n))(lambda: wl.write(1, y)),
    ):
        with pytest.raises(wg.KernelError, match="by zero"):
            run(kernel_of(body), 0, shape=(3,), dtype=np.int32)
    guarded = kernel_of(lambda y: wl.write(wl.select(n > 0, M // n, 5), y))
    assert run(guarded, 0, shape=(3,), dtype=np.int32).tolist() == [5, 5, 5]


def test_a_divisor_that_cannot_be_zero_costs_no_check():
    @wl.wave
    def kernel(y: Integers):
        wl.write((wl.self_index(M) - 1) % M + wl.read(y) // 3 + M // wl.tile_size(M), y)

    assert not instructions(kernel.compile(), "tile_assert")


def test_a_tile_size_of_zero_is_refused(device):
    @wl.wave([wl.TilingConstraint(M, M // 10, iters=10)])
    def kernel(y: Integers):
        wl.iterate(M)(lambda: wl.write(1, y))

    with pytest.raises(ValueError, match="M is 5, but the tile size of M, `M // 10`, must be positive"):
        kernel(np.zeros(5, np.int32))


PRIMES = np.int32([2, 3, 5, 7])


def prime(n):
    assert n > 0, f"there is no prime number {n}"
    return PRIMES[n - 1]


def test_a_function_of_elements_may_assert_and_index_a_table(device):
    @wl.wave
    def kernel(n: Integers, y: Integers):
        wl.write(wl.elementwise(prime, wl.read(n)), y)

    assert run(kernel, np.int32([4, 1, 2]), shape=(3,), dtype=np.int32).tolist() == [7, 2, 3]
    with pytest.raises(AssertionError, match="there is no prime number -3"):
        run(kernel, np.int32([4, -3, 2]), shape=(3,), dtype=np.int32)
    with pytest.raises(IndexError, match="index 99999 is out of bounds"):
        run(kernel, np.int32([4, 100_000, 2]), shape=(3,), dtype=np.int32)


def test_other_failures_of_the_kernel_language(device):
    @wl.wave
    def kernel(x: wl.Memory[M, wl.f32], n: Integers, y: wl.Memory[M, wl.i64]):
        wl.write(wl.elementwise(lambda x: int(1 / x), wl.read(x)) + 2 ** wl.i64(wl.read(n)), y)

    x, n = np.float32([2**-40, 0.5, 1]), np.int32([0, 1, 40])
    assert run(kernel, x, n, shape=(3,), dtype=np.int64).tolist() == [2**40 + 1, 4, 2**40 + 1]
    for arguments in (0 * x, n), (x, -n):
        with pytest.raises(wg.KernelError):
            run(kernel, *arguments, shape=(3,), dtype=np.int64)
