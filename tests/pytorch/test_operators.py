"""Each rule, forward and backward. Small cases share a graph, since tracing takes most of the time."""

import math

import pytest
import torch
import torch.nn.functional as F
from eager import agrees, home, leaf

pytestmark = pytest.mark.usefixtures("device", "fresh_compiler")

SPECIAL = torch.tensor([0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -3.5, 1e-3, 90.0, -90.0, math.inf, -math.inf, math.nan])


def test_functions_of_one_number():
    names = """abs acos acosh asin asinh atan atanh ceil cos cosh erf erfc exp exp2 expm1 floor isinf isnan log log10
        log1p log2 neg reciprocal relu round rsqrt sigmoid sign sin sinh sqrt tan tanh trunc logical_not"""
    functions = {name: getattr(torch, name) for name in names.split()}
    agrees(lambda x: [function(x[:8] if name == "sinh" else x) for name, function in functions.items()], SPECIAL)


def test_functions_of_two_numbers():
    names = (
        "add sub mul div atan2 copysign hypot maximum minimum fmax fmin eq ne lt le gt ge pow logical_and logical_xor"
    )
    functions = [getattr(torch, name) for name in names.split()]
    agrees(lambda a, b: [function(a, b) for function in functions], SPECIAL[:, None], SPECIAL)


@pytest.mark.parametrize("dtype", [torch.int8, torch.int64, torch.float32])
def test_division_rounds_as_pytorch_does(dtype):
    def divided(a, b):
        return a // b, a % b, torch.fmod(a, b), torch.div(a, b, rounding_mode="trunc"), a / b, a // 3, 7 - a, a**2

    agrees(divided, torch.arange(-9, 10).to(dtype)[:, None], torch.tensor([-4, -1, 2, 3]).to(dtype))


def test_integers_and_truth_values():
    def logic(a, b, p, q):
        whole = a & b, a | 5, a ^ b, ~a, a << 2, a >> 1, a * 100, a.abs(), a.sign(), a.clamp(-2, 3), a + 0.5, a > 2.5
        return *whole, p & q, p | q, p ^ q, ~p, p + q, p * q, p * a, torch.where(p, a, 7), p.float(), a.bool(), p == 1

    a = torch.arange(-4, 4, dtype=torch.int8)
    agrees(logic, a, a.flip(0).int(), a > 0, a % 2 == 0)


def test_conversions_round_when_they_are_asked_for():
    x = torch.tensor([259.0, 257.0, 3.14, -2.7, 0.1, 70000.0])
    agrees(lambda x: (x.bfloat16().float(), x.half().double(), x.long(), x[2:5].to(torch.int8)), x, tolerance=0)
    agrees(lambda x: (x == 0.1, x < 0.1), x.half(), tolerance=0)


def test_activations():
    functions = [F.relu, F.gelu, F.silu, F.elu, F.leaky_relu, F.softplus, F.hardswish, F.relu6, F.mish, torch.tanh]
    functions += [torch.sigmoid, F.logsigmoid, F.glu, lambda x: F.gelu(x, approximate="tanh")]
    agrees(lambda *xs: [each(x * 3) for each, x in zip(functions, xs, strict=True)], *(leaf(5, 8) for _ in functions))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_activations_of_every_16_bit_number_are_within_a_unit_in_the_last_place(dtype):
    def activated(x):
        back = [torch.ops.aten.gelu_backward(torch.ones_like(x), x, approximate=each) for each in ("none", "tanh")]
        return F.gelu(x), F.gelu(x, approximate="tanh"), F.silu(x), x.sigmoid(), *back

    x = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(dtype)
    x = x[x.abs() < 1e9]
    got = [each.cpu().double() for each in torch.compile(activated, backend="wave")(x.to(home()))]
    torch.testing.assert_close(got, activated(x.double()), rtol=torch.finfo(dtype).eps, atol=2e-6)


def test_broadcasting_and_views():
    def mixed(a, b, c):
        first, second = (a * b).transpose(0, 2).reshape(10, 6).split([4, 2], 1)
        return (
            first[1::3] + c,
            second.t().flip(1).exp(),
            (a + 1).diagonal(1, 1, 2) * 2,
            b.expand(2, 4, 1) ** 3,
            a[1, -1],
        )

    agrees(mixed, leaf(3, 4, 5), leaf(4, 1), leaf())


@pytest.mark.staging
def test_inputs_of_any_strides():
    base = torch.randn(6, 40)
    arguments = base.t()[3:23], base[:, ::2].t(), base[2, 4:10].expand(20, 6), base.unfold(1, 6, 1)[0, :20]
    agrees(lambda a, b, c, d: (a * b + c - d, b.sum(0), a.t() @ d, c.softmax(0)), *arguments)


def test_joins_and_pads():
    def joined(a, b):
        x = torch.cat([a, b * 2, a[:, :0], a[:, :1]], 1)
        y = x.clone()
        y[1] = 3
        y[:, 1::3] = a[:, :2] * 5
        y[:, ::2].t()[1:].mul_(2)
        pads = (
            F.pad(x, (2, -1, 0, 1), value=0.5),
            F.pad(x[None], (2, 1), "reflect"),
            F.pad(x[None], (1, 2), "replicate"),
        )
        return y, *pads, torch.stack([a, a + 1], -1), b.repeat(2, 1, 3), x.roll(2, 1), x.tril(1), x.triu(-1)

    agrees(joined, leaf(3, 4), leaf(3, 2))


def test_new_tensors():
    def made(x):
        counted = torch.arange(2, 20, 3, device=x.device), torch.arange(0, 1, 0.25, device=x.device)
        constant = torch.tensor([1.0, 2.0, 4.0], device=x.device)
        return *counted, torch.eye(3, device=x.device) + x, x.new_full((2,), 7), torch.ones_like(x), constant * x

    agrees(made, leaf(3))


@pytest.mark.parametrize("options", [None, {"reproducible": True}], ids=["atomics", "reproducible"])
@pytest.mark.staging
def test_gathers_and_scatters(options):
    def indexed(x, rows, columns):
        gathered = F.embedding(rows, x[0], padding_idx=1), x.gather(2, columns), x.index_select(1, rows[0])
        advanced = x[:, rows], x[rows[0] % 3, :, rows[1] - 5], x[:, rows, rows]
        scattered = (
            x.scatter_add(2, columns, x[:, :4, :2] * 2),
            x.index_add(1, rows[0], x[:, :4]),
            x.scatter(2, columns, 1.5),
        )
        return *gathered, *advanced, *scattered, x.masked_fill(x > 1, -2)

    rows = torch.tensor([[0, 1, 4, 4], [2, 2, 3, 0]])
    agrees(indexed, leaf(3, 5, 6), rows, torch.randint(6, (3, 4, 2)), options=options)


@pytest.mark.parametrize(("index", "size"), [(5, 5), (-1, 5), (2**32, 5), (1, 1)])
def test_a_bad_index_is_an_error(index, size):
    lookup = torch.compile(lambda rows, table: F.embedding(rows, table).sum(1), backend="wave")
    with pytest.raises(AssertionError, match=f"index {index} is out of range for size {size}"):
        lookup(torch.tensor([0, index], device=home()), torch.ones(size, 40, device=home()))


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((5, 7), 1),
        ((5, 300), 1),
        ((3, 64), 1),
        ((300, 37), 0),
        ((3, 50, 20), 1),
        ((20, 3, 5, 6), (0, 2, 3)),
        ((20011,), 0),
        ((2, 9000), 1),
    ],
    ids=str,
)
def test_reductions(shape, axes):
    def reduced(x):
        return x.sum(axes), x.mean(axes, keepdim=True), x.amax(axes), torch.var_mean(x, axes), (x > 3).any(axes)

    agrees(reduced, leaf(*shape), tolerance=1e-4)


@pytest.mark.parametrize("length", [6, 40])
def test_extremes_keep_nan_and_take_the_first_position(length):
    x = torch.randint(4, (5, length)).float()
    x[1, 3:5], x[2] = math.nan, -math.inf
    agrees(
        lambda x: (x.max(1), x.min(1), x.argmax(), x.t().argmin(0), x.max(), x.nan_to_num(0, 0, 0).long().amin(1)), x
    )


def test_other_reductions():
    def reduced(x, n):
        whole = n.sum(), n.cumsum(1), (n > 0).all(1), (n > 1).sum(0), n[:, :3].prod(1)
        return *whole, x.cumsum(0), x.logsumexp(1), x.std(0), x.norm(), F.normalize(x), x.t().sum(0), x[0, 0].sum()

    agrees(reduced, leaf(5, 33), torch.randint(100, (3, 20), dtype=torch.uint8))


@pytest.mark.parametrize(("shape", "axis"), [((4, 10), 1), ((6, 100), 1), ((2, 30, 9), 1), ((2, 8200), 1)], ids=str)
def test_softmax(shape, axis):
    agrees(lambda x: (x.softmax(axis), (x * 20).log_softmax(axis)), leaf(*shape), tolerance=1e-4)


def test_losses():
    def losses(x, target, weight):
        weighted = F.cross_entropy(x, target, weight, ignore_index=2, label_smoothing=0.1)
        spatial = F.cross_entropy(x.view(2, 20, 3), target.view(2, 3), reduction="none")
        others = F.mse_loss(x, x.detach() * 2), F.binary_cross_entropy_with_logits(x, x.detach().sigmoid() ** 2)
        return F.cross_entropy(x, target), weighted, spatial, F.nll_loss(x[0], target[0], reduction="sum"), *others

    agrees(losses, leaf(6, 20), torch.tensor([3, 2, 19, 0, 2, 7]), torch.rand(20))


@pytest.mark.parametrize(
    "sizes", [(33, 70, 19), (1, 40, 50), (40, 50, 1), (5, 1, 6), (9, 2048, 12), (3, 0, 4)], ids=str
)
def test_matrix_products(sizes):
    rows, depth, columns = sizes
    arguments = leaf(rows, depth), leaf(columns, depth), leaf(columns)
    agrees(lambda x, w, b: F.linear(x, w, b).tanh() + (x * 2) @ w.t(), *arguments, tolerance=3e-4)


def test_batched_products():
    def products(a, b, v):
        scaled = torch.baddbmm(v[:7], a[0], b[0].transpose(1, 2), beta=0.5, alpha=2)
        return a @ b.transpose(2, 3), torch.einsum("bhik,hjk->bij", a, b[0]), scaled, a[0, 0] @ v, v @ v

    agrees(products, leaf(2, 3, 5, 18), leaf(1, 3, 7, 18), leaf(18))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_other_floats(dtype):
    def layer(x, w):
        return F.layer_norm(F.gelu(x @ w / 4), (24,)).softmax(1)

    tolerance = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float64: 1e-12}[dtype]
    agrees(layer, leaf(20, 32, dtype=dtype), leaf(32, 24, dtype=dtype), tolerance=tolerance)


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (lambda: torch.nn.Conv2d(3, 5, 3, padding=1), (2, 3, 6, 7)),
        (lambda: torch.nn.Conv2d(4, 6, (3, 2), (2, 3), (2, 0), (2, 1), groups=2, bias=False), (2, 4, 9, 10)),
        (lambda: torch.nn.Conv2d(4, 4, 3, groups=4), (2, 4, 6, 6)),
        (lambda: torch.nn.Conv2d(3, 4, 1).to(memory_format=torch.channels_last), (1, 3, 4, 4)),
        (lambda: torch.nn.Conv1d(2, 3, 4, 2), (2, 2, 15)),
        (lambda: torch.nn.Conv3d(2, 2, 2), (1, 2, 3, 4, 3)),
        (lambda: torch.nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2), (2, 4, 3, 4)),
        (lambda: torch.nn.BatchNorm2d(3), (4, 3, 5, 5)),
        (lambda: torch.nn.BatchNorm1d(6).eval(), (20, 6)),
        (lambda: torch.nn.LayerNorm(50), (3, 7, 50)),
        (lambda: torch.nn.RMSNorm(50), (21, 50)),
        (lambda: torch.nn.GroupNorm(2, 4), (3, 4, 5, 5)),
        (lambda: torch.nn.Upsample(scale_factor=2), (1, 2, 3, 3)),
    ],
    ids=lambda each: type(each()).__name__ if callable(each) else "x".join(map(str, each)),
)
def test_layers(layer, shape):
    agrees(layer(), leaf(*shape))


def test_channels_last_images():
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 5, 3), torch.nn.BatchNorm2d(5), torch.nn.MaxPool2d(2))
    agrees(model, torch.randn(2, 3, 8, 8).to(memory_format=torch.channels_last).requires_grad_(), tolerance=1e-4)


def test_pooling():
    pools = [
        lambda x: F.max_pool2d(x, 2),
        lambda x: F.max_pool2d(x.round(), 3, 2, 1, ceil_mode=True, return_indices=True),
        lambda x: F.max_pool2d(x, (2, 3), 1, dilation=2),
        lambda x: F.max_pool1d(x[0], 3),
        lambda x: F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        lambda x: F.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
        lambda x: F.avg_pool2d(x, 2, 3, divisor_override=3),
        lambda x: F.avg_pool3d(x, 2),
        lambda x: F.adaptive_avg_pool2d(x, (3, 11)),
        lambda x: F.adaptive_avg_pool2d(x, 1),
        lambda x: F.adaptive_max_pool2d(x, (4, 3)),
    ]
    agrees(lambda *xs: [pool(x) for pool, x in zip(pools, xs, strict=True)], *(leaf(2, 3, 7, 8) for _ in pools))


@pytest.mark.staging
def test_attention():
    def attend(q, k, v, mask):
        plain = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        return plain, F.scaled_dot_product_attention(q, k[:, :1], v[:, :1], mask, scale=0.3, enable_gqa=True)

    mask = torch.rand(20, 20) > 0.3
    mask[3] = False
    agrees(attend, leaf(2, 2, 20, 16), leaf(2, 2, 20, 16), leaf(2, 2, 20, 16), mask)


@pytest.mark.staging
def test_empty_tensors():
    agrees(
        lambda x, y: (x * 2, x.sum(0), x.mean(0), x.softmax(1), torch.cat([x, y]), x @ y.t()), leaf(0, 3), leaf(2, 3)
    )


@pytest.mark.staging
def test_dropout():
    drop = torch.compile(
        lambda x: (F.dropout(x, 0.25), F.dropout(x, 0.25)), backend="wave", options={"fallback": False}
    )
    x = torch.ones(100, 100, device=home(), requires_grad=True)
    torch.manual_seed(3)
    first, second = drop(x)
    first.sum().backward()
    assert torch.equal(first.unique().cpu(), torch.tensor([0, 1 / 0.75]))
    assert torch.equal(x.grad, first)
    later = drop(x)[0]
    # Independent masks both drop one element in sixteen.
    for other, share in ((first, 1 / 4), (second, 1 / 16), (later, 1 / 16)):
        assert ((first == 0) & (other == 0)).float().mean().item() == pytest.approx(share, abs=0.015)
    torch.manual_seed(3)
    assert torch.equal(drop(x)[0], first)


def test_random_tensors():
    draw = torch.compile(
        lambda x: (torch.rand_like(x), torch.randn_like(x)), backend="wave", options={"fallback": False}
    )
    uniform, normal = (each.float() for each in draw(torch.empty(10000, dtype=torch.bfloat16, device=home())))
    assert uniform.min() >= 0 and uniform.max() < 1
    moments = [each.item() for each in (uniform.mean(), uniform.var(), normal.mean(), normal.var())]
    assert moments == pytest.approx([1 / 2, 1 / 12, 0, 1], abs=0.05)
