"""`wave_gpu.ops` beside PyTorch's own operators: values, gradients, compiling, autocast and CUDA graphs."""

import functools
import re
from pathlib import Path

import pytest

import wave_gpu as wg
from wave_gpu import ops

torch = pytest.importorskip("torch")
functional = torch.nn.functional
sdpa = functional.scaled_dot_product_attention


def linear_case(activation, theirs):
    ours = functools.partial(ops.linear, activation=activation)
    return ours, lambda *given: theirs(functional.linear(*given)), [(2, 5, 6), (7, 6), (7,)]


def attention_case(shapes, causal=False, **options):
    ours = functools.partial(ops.attention, causal=causal, **options)
    return ours, functools.partial(sdpa, is_causal=causal, **options), shapes


def norm_case(name, shape, *shapes):
    ours, theirs = (lambda x, *rest, of=of: getattr(of, name)(x, shape, *rest, eps=1e-3) for of in (ops, functional))
    return ours, theirs, shapes


def plain_case(name, *arguments, shape=(3, 4, 5)):
    return lambda x: getattr(ops, name)(x, *arguments), lambda x: getattr(torch, name)(x, *arguments), [shape]


CASES = {
    "matmul": (ops.matmul, torch.matmul, [(2, 1, 5, 6), (3, 6, 7)]),
    "matmul of a stack": (ops.matmul, torch.matmul, [(2, 5, 6), (6, 7)]),
    "matmul of vectors": (ops.matmul, torch.matmul, [(6,), (6,)]),
    "matmul of a vector": (ops.matmul, torch.matmul, [(6,), (2, 6, 3)]),
    "linear": (ops.linear, functional.linear, [(6,), (7, 6)]),
    **{name: linear_case(name, getattr(functional, name)) for name in ("relu", "gelu", "silu", "sigmoid", "tanh")},
    "gelu_tanh": linear_case("gelu_tanh", functools.partial(functional.gelu, approximate="tanh")),
    "attention": attention_case([(2, 70, 16), (2, 90, 16), (2, 90, 8)], scale=0.3),
    "causal attention": attention_case([(1, 150, 16), (1, 140, 16), (1, 140, 16)], causal=True),
    "attention with wide heads": attention_case([(1, 200, 128)] * 3, causal=True),
    "masked attention": attention_case([(2, 9, 8), (2, 11, 8), (2, 11, 8), (9, 11)]),
    "grouped attention": attention_case([(4, 9, 8), (2, 11, 8), (2, 11, 8)], enable_gqa=True),
    "attention with one key head": attention_case([(2, 3, 20, 8), (2, 1, 11, 8), (1, 1, 11, 8)], causal=True),
    "deep attention": attention_case([(1, 9, 300), (1, 11, 300), (1, 11, 20)], causal=True),
    "softmax": plain_case("softmax", 1),
    "long softmax": plain_case("softmax", -1, shape=(2, 9000)),
    "layer_norm": norm_case("layer_norm", (4, 5), (3, 4, 5), (4, 5), (4, 5)),
    "tall layer_norm": norm_case("layer_norm", (130,), (300, 130), (130,)),
    "long layer_norm": norm_case("layer_norm", (9000,), (2, 9000)),
    "rms_norm": norm_case("rms_norm", (5,), (3, 4, 5), (5,)),
    "sum": plain_case("sum", (0, 2)),
    "mean": plain_case("mean", (0, 2)),
    "max": (lambda x: ops.max(x, (0, 2)), lambda x: x.amax((0, 2)), [(3, 4, 5)]),
    "min with ties": (lambda x: ops.min(x.relu(), 1, True), lambda x: x.relu().amin(1, True), [(3, 4, 5)]),
    "argmax": (lambda x: x[ops.argmax(x, 0)], lambda x: x[x.argmax(0)], [(3, 4)]),
    "nonzero": (lambda x: x[ops.nonzero(x.relu(), as_tuple=True)], lambda x: x[x > 0], [(3, 4)]),
    "dot": (ops.dot, torch.dot, [(6,), (6,)]),
    "cumsum": plain_case("cumsum", 1),
    "long cumsum": plain_case("cumsum", 0, shape=(9000,)),
    "transpose": plain_case("transpose", 0, 2),
    "sort": (lambda x: ops.sort(x, 1).values, lambda x: x.sort(1).values, [(3, 4, 5)]),
    "topk": (lambda x: ops.topk(x, 2).values, lambda x: x.topk(2).values, [(3, 4, 5)]),
}
HALF_CASES = ["matmul", "gelu", "attention", "causal attention", "attention with wide heads", "softmax", "layer_norm"]


def leaves(shapes, device, dtype=torch.float32):
    torch.manual_seed(0)
    return [torch.randn(shape).to(device, dtype).requires_grad_() for shape in shapes]


def value_and_gradients(function, inputs):
    result = function(*inputs)
    weights = torch.randn(result.shape, generator=torch.Generator().manual_seed(1)).bfloat16().to(result)
    return [result, *torch.autograd.grad(result, inputs, weights)]


def compare(ours, theirs, inputs, tolerance):
    wide = [each.detach().cpu().double().requires_grad_() for each in inputs]
    for found, expected in zip(value_and_gradients(ours, inputs), value_and_gradients(theirs, wide), strict=True):
        assert found.dtype == inputs[0].dtype and found.device == inputs[0].device
        torch.testing.assert_close(found.cpu().double(), expected, rtol=0, atol=tolerance * expected.abs().max().item())


@pytest.mark.parametrize("name", CASES)
def test_values_and_gradients(torch_device, name):
    ours, theirs, shapes = CASES[name]
    compare(ours, theirs, leaves(shapes, torch_device), 2e-5)


@pytest.mark.parametrize("name", HALF_CASES)
def test_gradients_of_halves(torch_device, name):
    ours, theirs, shapes = CASES[name]
    compare(ours, theirs, leaves(shapes, torch_device, torch.bfloat16), 2e-2)


@pytest.mark.parametrize("batch", [110, 200])
def test_gradients_of_shared_keys_in_a_large_batch(torch_device, batch):
    """A workgroup then takes several heads, or a whole group."""
    ours, theirs, shapes = attention_case([(batch, 8, 3, 4), *[(batch, 2, 3, 4)] * 2], causal=True, enable_gqa=True)
    compare(ours, theirs, leaves(shapes, torch_device), 2e-5)


def test_gradients_of_attention_with_dropout(torch_device):
    inputs = leaves([(4, 70, 16), (2, 80, 16), (2, 80, 16), (70, 80)], torch_device, torch.float16)
    dropping = functools.partial(ops.attention, causal=True, enable_gqa=True, dropout=0.25, seed=5)
    # With the identity for values, the result is the weights.
    zeros = [torch.zeros_like(each) for each in inputs]
    kept = dropping(*zeros[:2], torch.eye(80).to(zeros[2])[None]).cpu() != 0

    def theirs(q, k, v, mask):
        scores = q @ k.repeat_interleave(2, 0).mT / 4 + mask + torch.full_like(mask, -torch.inf).triu(1)
        return (scores.softmax(-1) * kept / 0.75) @ v.repeat_interleave(2, 0)

    compare(dropping, theirs, inputs, 4e-3)


def test_the_gradient_of_a_row_masked_by_a_large_number(device):
    v = torch.arange(4.0).view(4, 1).requires_grad_()
    ops.attention(torch.zeros(1, 8), torch.zeros(4, 8), v, torch.full((1, 4), -1e9)).sum().backward()
    assert v.grad.flatten().tolist() == [0.25] * 4


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
def test_gradients_under_a_mask_of_the_least_number(torch_device, dtype):
    mask = torch.zeros(20, 70, dtype=dtype)
    mask[3], mask[5, :66], mask[7] = torch.finfo(dtype).min, torch.finfo(dtype).min, -torch.inf
    ours = functools.partial(ops.attention, mask=mask.to(torch_device))
    inputs = leaves([(20, 16), (70, 16), (70, 16)], torch_device, dtype)
    compare(ours, functools.partial(sdpa, attn_mask=mask.double()), inputs, max(4 * torch.finfo(dtype).eps, 2e-5))


@pytest.mark.parametrize(
    ("dtype", "head", "kind"),
    [
        (torch.float16, 64, "plain"),
        (torch.bfloat16, 64, "causal"),
        (torch.float16, 128, "bools"),
        (torch.bfloat16, 16, "floats"),
        (torch.float16, 300, "plain"),
        (torch.float32, 24, "plain"),
    ],
    ids=str,
)
def test_gradients_with_large_scores(torch_device, dtype, head, kind):
    """Each query then takes one key's value, and only that has a gradient."""
    q, k, v = leaves([(70, head), (150, head), (150, 16)], "cpu", dtype)
    q, k = (q * torch.logspace(2, 4, 70)[:, None]).to(dtype), k * 1e4
    mask = {"bools": torch.rand(70, 150) < 0.5, "floats": torch.randn(70, 150).to(dtype)}.get(kind)
    wide = [each.detach().double().requires_grad_() for each in (q, k, v)]
    added = mask.double() if kind == "floats" else mask
    expected = value_and_gradients(functools.partial(sdpa, attn_mask=added, is_causal=kind == "causal"), wide)
    ours = functools.partial(
        ops.attention, mask=mask if mask is None else mask.to(torch_device), causal=kind == "causal"
    )
    found = value_and_gradients(ours, [each.to(torch_device) for each in (q, k, v)])
    # What is left of the other gradients is an f32's rounding error, times the size of the keys and queries.
    for got, wanted, slack in zip(found, expected, (0, 0.05, 0.05, 1e-5), strict=True):
        torch.testing.assert_close(got.cpu().double(), wanted, rtol=torch.finfo(dtype).eps if slack else 0, atol=slack)


@pytest.mark.parametrize("activation", ["relu", "gelu", "gelu_tanh", "silu"])
def test_slopes_past_the_range_of_a_half(torch_device, activation):
    x = torch.tensor([[-6e4], [6e4]], dtype=torch.float16, device=torch_device, requires_grad=True)
    ops.linear(x, x.new_full((1, 1), 2), activation=activation).backward(torch.ones_like(x))
    assert x.grad.tolist() == [[0], [2]]


@pytest.mark.parametrize("name", ["matmul", "gelu", "masked attention", "softmax", "layer_norm", "sum", "cumsum"])
def test_gradcheck(torch_device, name):
    ours, _, shapes = CASES[name]
    assert torch.autograd.gradcheck(ours, leaves(shapes, torch_device, torch.float64), fast_mode=True)


@pytest.mark.parametrize(
    ("name", "shapes", "settings"),
    [
        ("matmul", [(2, 5, 6), (6, 7)], [False]),
        ("linear", [(2, 5, 6), (7, 6), (7,)], ["gelu", False]),
        ("attention", [(2, 9, 8), (2, 11, 8), (2, 11, 8), (9, 11)], [None, False, None, False, 0.0, False]),
        ("attention", [(2, 4, 9, 8), (2, 2, 11, 8), (2, 2, 11, 4)], [None, None, True, None, True, 0.0, False, True]),
        ("softmax", [(3, 4, 5)], [1, False]),
        ("norm", [(3, 5)], [[5], None, None, 1e-5, True, False]),
        ("sum", [(3, 4, 5)], [[0, 2], False, torch.float32, False]),
        ("mean", [(3, 4, 5)], [[1], True, torch.float32, False]),
        ("extreme", [(3, 4, 5)], [[0, 2], False, True]),
        ("dot", [(5, 6), (6,)], [False]),
        ("cumsum", [(3, 4, 5)], [1, False, torch.float32, False]),
        ("transpose", [(3, 4, 5)], [0, 2]),
    ],
)
def test_opcheck(torch_device, name, shapes, settings):
    import wave_gpu.torch  # noqa: F401

    torch.library.opcheck(getattr(torch.ops.wave, name).default, (*leaves(shapes, torch_device), *settings))


def block(x, weight, gain):
    hidden = ops.linear(ops.layer_norm(x, 8, gain), weight, activation="gelu")
    mixed = ops.attention(hidden, hidden, hidden, causal=True)
    return ops.sum(ops.cumsum(ops.softmax(ops.matmul(ops.transpose(mixed), ops.rms_norm(x)))), 0)


def their_block(x, weight, gain):
    hidden = functional.gelu(functional.linear(functional.layer_norm(x, (8,), gain), weight))
    mixed = sdpa(hidden, hidden, hidden, is_causal=True)
    return (mixed.mT @ functional.rms_norm(x, (8,))).softmax(-1).cumsum(-1).sum(0)


BLOCK_SHAPES = [(2, 9, 8), (8, 8), (8,)]


def test_they_compile_whole(torch_device):
    compiled = torch.compile(block, fullgraph=True, backend="aot_eager")
    compare(compiled, their_block, leaves(BLOCK_SHAPES, torch_device), 1e-4)


@pytest.mark.parametrize("backend", ["aot_eager", "wave"])
def test_reductions_compile_whole(torch_device, fresh_compiler, backend):
    import wave_gpu.torch

    def function(of, most, x):
        return of.dot(most(x, 0), of.mean(x, 0)) * x[of.argmin(x, 0)]

    backend = wave_gpu.torch.backend if backend == "wave" else backend
    compiled = torch.compile(lambda x: function(ops, ops.max, x), fullgraph=True, backend=backend)
    compare(compiled, functools.partial(function, torch, torch.amax), leaves([(5, 6)], torch_device), 1e-5)


def test_a_wave_array_takes_a_tensor_but_not_its_gradient(torch_device):
    (x,) = leaves([(4,)], torch_device)
    assert (wg.ones(4) * x.detach())[x.detach().argsort()].to_list() == x.sort().values.tolist()
    with pytest.raises(RuntimeError, match="detach"):
        wg.ones(4) * x


def test_the_first_call_may_be_a_compiled_one(python):
    python("""
        import torch
        from wave_gpu import ops

        found = torch.compile(lambda x: ops.softmax(x + 1), fullgraph=True, backend="eager")(torch.zeros(4))
        assert found.tolist() == [0.25] * 4
    """)


def test_autocast(torch_device):
    x, weight = leaves([(5, 8), (8, 8)], torch_device)
    with torch.autocast(torch_device, dtype=torch.bfloat16):
        hidden = ops.linear(x, weight)
        torch.testing.assert_close(hidden, functional.linear(x, weight))
        assert [each(hidden).dtype for each in (ops.softmax, ops.layer_norm, ops.sum)] == [torch.float32] * 3
    hidden.sum().backward()
    assert x.grad.dtype == torch.float32


def test_second_derivatives_are_right_or_refused(torch_device):
    for name in ("matmul", "linear", "sum", "cumsum", "transpose"):
        ours, _, shapes = CASES[name]
        assert torch.autograd.gradgradcheck(ours, leaves(shapes, torch_device, torch.float64), fast_mode=True)
    (x,) = leaves([(4,)], torch_device)
    (slope,) = torch.autograd.grad(ops.softmax(x)[0], x, create_graph=True)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        slope[0].backward()


def test_autograd_notices_what_out_overwrites(torch_device):
    (x,) = leaves([(4,)], torch_device)
    factor = torch.ones_like(x)
    loss = (x * factor).sum()
    ops.softmax(torch.ones_like(x), out=factor)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        assert ops.softmax(factor, out=torch.empty_like(x)).tolist() == [0.25] * 4


def test_out_refuses_to_lose_a_gradient(torch_device):
    (x,) = leaves([(4,)], torch_device)
    with pytest.raises(ValueError, match="out= cannot be differentiated"):
        ops.softmax(x, out=torch.empty_like(x))


def test_a_cuda_graph_reads_its_inputs_afresh(cuda):
    x, weight, gain, long = (each.detach() for each in leaves([*BLOCK_SHAPES, (100_000,)], "cuda"))
    block(x, weight, gain)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found, running = block(x, weight, gain), ops.cumsum(long)
    for value in (1, 2):
        x.normal_()
        long.fill_(value)
        graph.replay()
        torch.testing.assert_close(found, their_block(x, weight, gain), rtol=1e-4, atol=1e-4)
        assert torch.equal(running, long.cumsum(0))


def test_the_manuals_examples_print_what_they_say(python):
    manual = Path(__file__).parents[2] / "docs/ops.md"
    script = "\n".join(re.findall(r"```python\n(.*?)```", manual.read_text(), re.DOTALL))
    assert python(script).stdout.splitlines() == re.findall(r"print\(.*  # (.*)", script)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["make_fx", "vmap"])
def test_pytorchs_other_tracers_see_the_call(emulator, name):
    from torch.fx.experimental.proxy_tensor import make_fx

    def function(x):
        return ops.softmax(ops.layer_norm(x))

    example, x = torch.zeros(3, 5), torch.arange(15.0).view(3, 5).sin()
    transformed = make_fx(function)(example) if name == "make_fx" else torch.vmap(function)
    torch.testing.assert_close(transformed(x), functional.layer_norm(x, (5,)).softmax(-1))


@pytest.mark.filterwarnings("ignore")
def test_forward_mode_and_torchscript_are_refused(emulator):
    x, forward_ad = torch.ones(3), torch.autograd.forward_ad
    with forward_ad.dual_level():
        torch.testing.assert_close(ops.softmax(x), x / 3)
        with pytest.raises(NotImplementedError, match="forward mode"):
            ops.softmax(forward_ad.make_dual(x, x))
    with pytest.raises(NotImplementedError, match="forward mode"):
        torch.func.jvp(ops.softmax, (x,), (x,))
    with pytest.raises(NotImplementedError, match=r"use torch\.compile"):
        torch.jit.trace(lambda x: ops.softmax(x), x)
