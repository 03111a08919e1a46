"""What eager refuses is refused, and what tracing got wrong is not believed."""

import pytest
import torch
import torch.nn.functional as F
from eager import agrees, compiled, home

import wave_gpu as wg
import wave_gpu.torch
from wave_gpu import ops

pytestmark = pytest.mark.usefixtures("device", "fresh_compiler")

INDEXED = {
    "index_add": lambda x, i: x.index_add(0, i, x[:2]),
    "index_copy": lambda x, i: x.index_copy(0, i, x[:2]),
    "index_select": lambda x, i: x.index_select(0, i)[:1],
    "gather": lambda x, i: x.gather(0, i[:, None]),
    "scatter": lambda x, i: x.scatter(0, i[:, None], 1.0),
    "scatter_add": lambda x, i: x.scatter_add(0, i[:, None], x),
    "embedding": lambda x, i: F.embedding(i, x).sum(1),
    "cross_entropy": lambda x, i: F.cross_entropy(x[:2], i),
    "one_hot": lambda x, i: F.one_hot(i, 4),
    "index": lambda x, i: x[i],
    "index_put": lambda x, i: x.index_put((i,), x[0]),
    "index_fill": lambda x, i: x.index_fill(0, i, 1.0),
    "take": lambda x, i: x[0].take(i),
}


@pytest.mark.parametrize("follows_a_product", [False, True])
@pytest.mark.parametrize("name", INDEXED)
def test_an_index_is_refused_just_where_eager_refuses_it(name, follows_a_product):
    def function(x, index):
        return INDEXED[name](x @ x if follows_a_product else x, index)

    x = torch.randn(4, 4)
    ours = compiled(function, fallback=False)
    for index in (3, -1, 4, -5, 2**32):
        arguments = x, torch.tensor([0, index])
        try:
            expected = function(*arguments)
        except (IndexError, RuntimeError):
            with pytest.raises(wg.KernelError, match="out of range"):
                ours(*(each.to(home()) for each in arguments))
        else:
            torch.testing.assert_close(ours(*(each.to(home()) for each in arguments)).cpu(), expected)


def test_labels_are_checked_before_the_work_that_they_score():
    def loss(x, labels):
        return F.cross_entropy((x @ x)[:-1], labels[1:])

    # The first label is never read.
    (graph,) = agrees(loss, torch.randn(4, 4), torch.tensor([99, 3, -100, 0])).graphs
    checking = [count for count, kernel in enumerate(graph.kernels) if "out of range" in kernel.source]
    assert checking == [0]
    assert any("aten.mm" in kernel.operators for kernel in graph.kernels[1:])


def test_index_add_refuses_a_negative_index():
    with pytest.raises(wg.KernelError):
        compiled(lambda x, i, s: x.index_add(0, i, s))(torch.zeros(4), torch.tensor([-1]), torch.ones(1))


def test_an_integer_zero_divisor_is_an_error():
    with pytest.raises(wg.KernelError):
        compiled(lambda a, b: a // b)(torch.tensor([5]), torch.tensor([0]))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a: (7 % a).sum(), "division by zero"),
        (lambda a: a.fmod(a)[1:], "division by zero"),
        (lambda a: a.div(a, rounding_mode="trunc").float().softmax(0), "division by zero"),
        (lambda a: a.div(0, rounding_mode="floor"), "division by zero"),
        (lambda a: a.byte() % 256, "division by zero"),
        (lambda a: F.binary_cross_entropy(a / 10, a / 40), "not from 0 to 1"),
        (lambda a: F.binary_cross_entropy(a / 40, a / 10), "not from 0 to 1"),
        (lambda a: torch.bernoulli(a / 10), "not from 0 to 1"),
    ],
)
def test_a_bad_value_is_an_error(function, message):
    with pytest.raises(RuntimeError):
        function(torch.arange(40))
    with pytest.raises(wg.KernelError, match=message):
        compiled(function)(torch.arange(40, device=home()))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.half().masked_fill(x > 0, -1e9), "without overflow"),
        (lambda x: torch.full_like(x, 300, dtype=torch.int8), "without overflow"),
        (lambda x: x.char().clamp(max=300), "without overflow"),
        (lambda x: (x > 0) - 1, "bool"),
        (lambda x: F.one_hot(x.int(), 3), "LongTensor"),
        (lambda x: x[:0].max(), "numel"),
        (lambda x: x.long().softmax(0), "not implemented for"),
        (lambda x: F.logsigmoid(x.long()), "not implemented for"),
        (lambda x: x.long().var(), "float"),
        (lambda x: x.bool()[:, None] @ x.bool()[None], "not implemented for"),
        (lambda x: x.bool() @ x.bool(), "not implemented for"),
        (lambda x: x.bool().argmax(), "bool"),
        (lambda x: torch.addcdiv(x, x.long(), x.long()), "Integer division"),
        (lambda x: torch.normal(x.long()), "not implemented for"),
        (lambda x: F.interpolate(x.int()[None, None], 5, mode="linear"), "not implemented for"),
    ],
)
def test_a_bad_number_or_type_is_refused_as_in_eager(function, message):
    for each in (function, compiled(function)):
        with pytest.raises(RuntimeError, match=message):
            each(torch.ones(3))


def test_the_greatest_half_is_a_bound_that_eager_takes():
    x = torch.tensor([-torch.inf, 1, torch.inf], dtype=torch.float16)
    assert compiled(lambda x: x.clamp(-65504, 65504), fallback=False)(x).tolist() == [-65504, 1, 65504]


@pytest.mark.staging
def test_as_strided_follows_the_storage_offset():
    base, window = torch.arange(12.0), compiled(lambda x: x.as_strided((2,), (1,), 4) * 1)
    assert [window(base[start : start + 6]).tolist() for start in (2, 3)] == [[4, 5], [4, 5]]


def _written_through(x):
    y = x.as_strided((2,), (1,), 4)
    y += 100
    return x.as_strided((4,), (2,), 1) * 1


def _with_gaps(x):
    y = x.new_empty_strided((3,), (2,)).copy_(x[:3])
    return y.as_strided((2,), (2,), 2) * 1


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x.as_strided((3,), (2,), x.storage_offset() + 1) * 1,
        lambda x: torch.as_strided(x[1:], (9,), (1,)) + x.as_strided((9,), (1,), 0),
        lambda x: x.as_strided_scatter(-x[:2], (2,), (1,), 3) * 1,
        lambda x: (x * 2)[2:].as_strided((2,), (1,), 1) + torch.as_strided_copy(x, (2,), (1,), 1),
        _written_through,
        _with_gaps,
    ],
)
@pytest.mark.staging
def test_the_kin_of_as_strided_follow_the_storage(function, dynamic):
    ours = torch.compile(function, backend="wave", dynamic=dynamic)
    for start in (2, 3, 0):
        got, expected = (each(torch.arange(16.0, device=home())[start : start + 6]) for each in (ours, function))
        assert got.tolist() == expected.tolist()


@pytest.mark.staging
def test_the_gradient_of_as_strided_follows_the_offset():
    window = compiled(lambda x: x.as_strided((2,), (1,), 4).sum())
    for start in (2, 3):
        base = torch.zeros(12, device=home(), requires_grad=True)
        window(base[start : start + 6]).backward()
        assert base.grad.nonzero().flatten().tolist() == [4, 5]


def test_a_size_that_depends_on_data():
    """The gradient holds `unique`, which some versions of PyTorch trace as one element."""
    value, weights = torch.tensor(2.0, requires_grad=True), torch.tensor([1.0, 10, 100, 1000])
    filled = compiled(lambda x, i, v: x.index_fill(0, i, v))(torch.zeros(4), torch.tensor([1, 1, 2]), value)
    (filled * weights).sum().backward()
    assert value.grad == 110


def test_a_size_that_depends_on_data_within_one_graph():
    index = torch.tensor([1, 1, 2, 5, 7], device=home())
    assert compiled(lambda i: (torch._unique(i)[0] * 2).sum())(index) == 30


@torch.library.custom_op("wave_tests::misdescribed", mutates_args=())
def misdescribed(x: torch.Tensor, lie: str) -> torch.Tensor:
    return x.clone()


@misdescribed.register_fake
def _(x, lie):
    match lie:
        case "shape":
            return x.new_empty(1)
        case "type":
            return torch.empty_like(x, dtype=torch.int32)
    return x.new_empty_strided(x.shape, (0, 1) if lie == "overlap" else (1, len(x)))


@pytest.mark.parametrize("lie", ["shape", "type", "overlap"])
def test_a_result_that_is_not_as_traced_is_not_computed_with(lie):
    with pytest.raises(wave_gpu.torch.FallbackError, match=r"misdescribed gave .* but was traced as"):
        compiled(lambda x: misdescribed(x, lie).sum())(torch.randn(2, 3, device=home()))


def test_a_result_with_other_strides_is_rearranged():
    agrees(lambda x: misdescribed(x, "order") * 2, torch.randn(2, 3), options={"fallback": True})


def test_a_saved_result_is_taken_as_it_is():
    class Picked(torch.autograd.Function):
        @staticmethod
        def forward(ctx, value, index):
            places = misdescribed(index, "shape")
            ctx.save_for_backward(places)
            return value.expand(4).clone(), places

        @staticmethod
        def backward(ctx, gradient, _):
            return gradient.index_select(0, *ctx.saved_tensors).sum(), None

    value, weights = torch.tensor(2.0, requires_grad=True), torch.tensor([1.0, 10, 100, 1000])
    picked, places = compiled(lambda v, i: Picked.apply(v, i))(value, torch.tensor([1, 2]))
    (picked * weights).sum().backward()
    assert (value.grad, places.tolist()) == (110, [1, 2])


def test_reproducible_mode_does_not_slip_into_eager():
    model = torch.nn.LSTM(8, 16)
    with pytest.raises(wave_gpu.torch.FallbackError, match="would run in PyTorch"):
        compiled(lambda x: model(x)[0].square().mean(), reproducible=True)(torch.randn(5, 2, 8))


def _loop_that_breaks(x):
    for _ in range(2):
        x = x.sin()
        torch._dynamo.graph_break()
    return x


@pytest.mark.parametrize(
    "function",
    [
        torch.nn.GRU(8, 4),
        _loop_that_breaks,
        lambda x: torch.compiler.disable(torch.sin)(x * 2) * 2,
        lambda x: torch.compiler.disable(ops.softmax)(x * 2),
    ],
)
def test_no_frame_that_dynamo_skips_computes_in_reproducible_mode(function):
    with pytest.raises(wave_gpu.torch.FallbackError, match="would run in PyTorch"):
        compiled(function, reproducible=True)(torch.randn(5, 8))
    assert torch.ones(1).sin() > 0


def test_reproducible_mode_allows_breaks_in_which_nothing_is_computed(capsys):
    weight = torch.ones(3, device=home(), requires_grad=True)
    optimizer = wave_gpu.torch.optim.Adam([weight], lr=0.25)

    def step(x):
        optimizer.zero_grad()
        y = (weight * x).exp()
        print(y)
        loss = (y * weight).sum()
        loss.backward()
        optimizer.step()
        return loss.item()

    assert compiled(step, reproducible=True)(torch.zeros(3, device=home())) == 3
    assert weight.tolist() == pytest.approx([0.75] * 3)
    assert "1., 1., 1." in capsys.readouterr().out
