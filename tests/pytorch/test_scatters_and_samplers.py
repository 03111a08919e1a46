"""Reducing scatters, pads, `grid_sample` and `embedding_bag`, forward and backward."""

import itertools
import math

import pytest
import torch
import torch.nn.functional as F
from eager import agrees, compiled, home, leaf

import wave_gpu as wg

pytestmark = pytest.mark.usefixtures("device", "fresh_compiler")
either_mode = pytest.mark.parametrize("options", [None, {"reproducible": True}], ids=["atomics", "reproducible"])

REDUCTIONS = "sum", "prod", "mean", "amin", "amax"


@either_mode
def test_scatter_reduce(options):
    def reduced(index, x, source):
        settings = itertools.product(REDUCTIONS, (True, False))
        return [x.scatter_reduce(0, index, source, how, include_self=own) for how, own in settings]

    agrees(reduced, torch.randint(4, (7, 3)), leaf(5, 3), leaf(7, 3), options=options)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64, torch.int8, torch.int64])
def test_reducing_scatters_keep_special_values(dtype):
    def reduced(index, x, source):
        return [x.index_reduce(0, index, source, how, include_self=False) for how in REDUCTIONS[1:]] + [
            x.scatter_reduce(0, index, source, how) for how in REDUCTIONS
        ]

    special = [math.nan, 1, -math.inf, -math.inf, math.inf, 0, -math.nan, -2]
    source = torch.tensor([-3, -4, 5, 2, *(special if dtype.is_floating_point else [-1, 0] * 4)]).to(dtype)
    agrees(reduced, torch.arange(12) // 2, torch.arange(-3, 4).to(dtype), source, tolerance=1e-3)


def test_a_long_scattered_product():
    source = (1 + torch.randn(300) / 10) * torch.randn(300).sign()
    source[:4], index = torch.tensor([0, math.inf, 0, math.inf]), torch.arange(300) % 6
    index[3] = 2
    agrees(lambda x, index, source: x.scatter_reduce(0, index, source, "prod"), torch.randn(7), index, source)


def test_gathers_and_scatters_with_no_axes():
    def indexed(x, y, i):
        return x.gather(0, i), x.index_select(0, i), x.scatter(0, i, y), x.index_add(0, i, y), x.max(0), x.take(i)

    agrees(indexed, leaf(), leaf(), torch.tensor(0))


def test_masked_scatter_put_and_unpooling():
    def moved(x, mask, source, index):
        pooled, places = F.max_pool2d(x[None], 2, return_indices=True)
        return x.masked_scatter(mask, source), x.put(index, source[:3], True), F.max_unpool2d(pooled, places, 2)

    agrees(moved, leaf(4, 6), torch.rand(6) > 0.5, leaf(30), torch.tensor([3, -1, 3]))


@pytest.mark.parametrize("mode", ["reflect", "replicate"])
def test_pads_of_every_rank(mode):
    def padded(a, b, c, d):
        pairs = zip((a, b, c, d), [(3, 2), (3, -2), (1, 0, 2, 2), (1, 2, 0, 1, 2, -1)], strict=True)
        return [F.pad(x, widths, mode) for x, widths in pairs]

    images = torch.randn(2, 3, 3, 4).to(memory_format=torch.channels_last).requires_grad_()
    agrees(padded, leaf(2, 4), leaf(1, 2, 5), images, leaf(2, 4, 2, 3), options={"reproducible": True})


@pytest.mark.parametrize(
    ("mode", "shape", "options"),
    [
        ("bilinear", (4, 5), None),
        ("bilinear", (3, 1, 4), {"reproducible": True}),
        ("nearest", (4, 5), None),
        ("bicubic", (4, 5), None),
    ],
    ids=str,
)
def test_grid_sample(mode, shape, options):
    def sampled(x, grid):
        settings = ("zeros", False), ("border", True), ("reflection", False), ("reflection", True)
        return [F.grid_sample(x, grid * 1.5, mode, *each) for each in settings]

    agrees(sampled, leaf(2, 3, *shape), leaf(2, *[3] * len(shape), len(shape)), options=options, tolerance=1e-4)


def test_a_grid_far_outside_reads_nothing():
    grid = torch.tensor([1e30, -1e30, math.inf, -math.inf, math.nan, 3e9], device=home()).view(1, 1, 6, 1)
    x = torch.full((1, 1, 2, 2), math.inf, device=home())
    sample = compiled(lambda x, grid: F.grid_sample(x, grid, align_corners=False), fallback=False)
    assert sample(x, grid.repeat(1, 1, 1, 2)).flatten().tolist() == [0] * 6


@either_mode
def test_embedding_bag(options):
    def embedded(rows, offsets, table, weights):
        found = [F.embedding_bag(rows, table, offsets, mode=mode, padding_idx=2) for mode in ("sum", "mean", "max")]
        return (
            *found,
            F.embedding_bag(rows, table, offsets, mode="sum", per_sample_weights=weights, include_last_offset=True),
            F.embedding_bag(rows.view(10, 4).int(), table),
        )

    offsets = torch.cat([torch.tensor([0, 0, 1]), torch.randint(1, 40, (17,)).sort().values, torch.tensor([40])])
    agrees(embedded, torch.randint(6, (40,)), offsets, leaf(6, 5), leaf(40), options=options)


@pytest.mark.parametrize(
    ("function", "index"),
    [
        (lambda x, i: F.embedding_bag(i, x, i[:1] * 0), [0, 4]),
        (lambda x, i: F.embedding_bag(i, x, i[:1] * 0), [0, -1]),
        (lambda x, i: F.embedding_bag(i * 0, x, i, mode="sum"), [1, 2]),
        (lambda x, i: F.embedding_bag(i * 0, x, i, mode="sum"), [0, 3]),
        (lambda x, i: x[0].scatter_reduce(0, i, x[1], "amax"), [0, -1]),
        (lambda x, i: x.index_reduce(0, i, x[:2], "prod"), [0, 4]),
        (lambda x, i: x[:1].index_add(0, i, x[:2]), [0, 1]),
        (lambda x, i: x[:1].index_put((i,), x[0]), [0, 1]),
        (lambda x, i: x[:2, 0].masked_scatter(i > 0, x[0, :1]), [1, 1]),
        (lambda x, i: F.max_unpool2d(x[:2, :1, None], i.view(2, 1, 1), 2), [4, 0]),
    ],
)
def test_a_bad_position_is_an_error(function, index):
    with pytest.raises((RuntimeError, IndexError)):
        function(torch.ones(4, 4), torch.tensor(index))
    with pytest.raises(wg.KernelError):
        compiled(function)(torch.ones(4, 4, device=home()), torch.tensor(index, device=home()))


@pytest.mark.parametrize("p", [0, 0.5, 1, 2, 3, math.inf])
def test_distances(p):
    agrees(lambda a, b: torch.cdist(a, b, p), leaf(2, 1, 3, 70 if p == 2 else 4), leaf(2, 5, 70 if p == 2 else 4))


def indices(limit, *shape):
    return torch.randint(limit, shape)


AT_ANY_SIZE = {
    "scatter_reduce": (
        lambda i, x, s: [x.scatter_reduce(0, i, s, how, include_self=False) for how in ("amax", "mean")],
        lambda n: (indices(n, n + 7), leaf(n), leaf(n + 7)),
    ),
    "pads": (
        lambda x: [F.pad(x, (2, 3, 1, 0), mode) for mode in ("reflect", "replicate")],
        lambda n: [leaf(2, n, n + 1)],
    ),
    "adaptive_pool": (lambda x: F.adaptive_avg_pool1d(x, 7), lambda n: [leaf(2, 3, n)]),
    "grid_sample": (
        lambda x, grid: F.grid_sample(x, grid, padding_mode="reflection", align_corners=False),
        lambda n: (leaf(2, 3, n, n + 1), leaf(2, n + 2, n + 3, 2)),
    ),
    "embedding_bag": (
        lambda rows, offsets, table: [F.embedding_bag(rows, table, offsets, mode=mode) for mode in ("mean", "max")],
        lambda n: (indices(n + 1, 3 * n), torch.arange(0, 3 * n, 3), leaf(n + 1, 4)),
    ),
}


@pytest.mark.parametrize("name", AT_ANY_SIZE)
def test_one_compilation_serves_other_sizes(name):
    function, arguments = AT_ANY_SIZE[name]
    reports = [agrees(function, *arguments(n), dynamic=True, tolerance=1e-4) for n in (10, 11, 13)]
    assert [len(each.graphs) for each in reports] == [2, 0, 0]
