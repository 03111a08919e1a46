"""A kernel that is launched on tensors leaves autograd right, or is refused."""

import contextlib

import pytest
import torch

import wave_gpu as wg
import wave_gpu.lang as wl
from wave_gpu import ops
from wave_gpu.torch import custom_op

N = wl.sym.N


@wg.kernel
def square(x, y):
    i = wg.thread_id()
    y[i] = x[i] * x[i]


@wl.wave
def square_tiles(x: wl.Memory[N, wl.f32], y: wl.Memory[N, wl.f32]):
    wl.write(wl.read(x) * wl.read(x), y)


@wg.kernel
def square_pair(scale, pair):
    i = wg.thread_id()
    pair[1][i] = pair[0][i] * pair[0][i] * scale


class Subclass(torch.Tensor):
    pass


def loaded(x, y):
    wg.load(square.compile(wg.zeros(1), wg.zeros(1)).to_bytes())["square"](y=y, x=x)


LAUNCHES = {
    "threads": square,
    "tiles": square_tiles,
    "loaded": loaded,
    "tuple": lambda x, y: square_pair(1.0, (x, y)),
    "views": lambda x, y: square(x[:2], y[1:]),
    "subclass": lambda x, y: square(x.as_subclass(Subclass), y.as_subclass(Subclass)),
    "asarray": lambda x, y: square(wg.asarray(x), wg.asarray(y, copy=False)),
    "from_dlpack": lambda x, y: square(wg.from_dlpack(x)[1:], wg.from_dlpack(y, copy=False).reshape(1, 3)[0, 1:]),
}


@pytest.fixture(params=LAUNCHES)
def launch(request, device, torch_device):
    if request.param in ("asarray", "from_dlpack") and device.backend != "emulator" and torch_device == "cpu":
        pytest.skip("this backend cannot share a tensor's memory")
    return LAUNCHES[request.param]


def test_autograd_sees_a_kernels_write(device):
    p, w = torch.ones(3, requires_grad=True), torch.full((3,), 2.0)
    loss = (p * w).sum()
    square(w, w)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_a_gradient_is_not_dropped(device):
    p, y = torch.ones(3, requires_grad=True), torch.zeros(3)
    with contextlib.suppress(RuntimeError):
        square(p, y)
        (y + p).sum().backward()
        assert p.grad.tolist() == [3, 3, 3]


def test_only_a_written_tensor_gets_a_new_version(launch, torch_device):
    x, y = torch.full((3,), 2.0, device=torch_device), torch.zeros(3, device=torch_device)
    for _ in range(2):
        before = x._version, y._version
        launch(x[:], y)
        assert (x._version, y._version > before[1], y[2].item()) == (before[0], True, 4)


@pytest.mark.parametrize("launch", ["tiles", "loaded", "asarray", "from_dlpack"], indirect=True)
def test_a_tracked_tensor_is_refused_until_it_is_detached(launch, torch_device):
    p, y = torch.full((3,), 2.0, device=torch_device, requires_grad=True), torch.zeros(3, device=torch_device)
    for tracked in (p, p * 1, torch.nn.Parameter(p)):
        with pytest.raises(RuntimeError, match=r"detach\(\).*custom_op"):
            launch(tracked, y)
    assert not y.any()
    launch(p.detach(), y)
    assert y[2] == 4
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            launch(p, fresh := torch.zeros(3, device=torch_device))
            assert fresh[2] == 4


@pytest.mark.parametrize("launch", ["threads", "tuple", "views", "subclass"], indirect=True)
def test_a_launch_joins_autograd(launch, torch_device):
    def run(p, q):
        launch(p * 1, y := q * 3)
        return y

    p, q = (torch.rand(3, dtype=torch.float64, device=torch_device, requires_grad=True) for _ in range(2))
    assert torch.autograd.gradcheck(run, (p, q))


@wg.kernel
def compound(rates, rows, steps, again):
    i = wg.thread_id()
    for _ in range(steps[i]):
        rows[i, 0] = rows[i, 0] * rates[i] + again[i, 1] * again[i, 0]


def test_autograd_follows_updates_in_place(device, torch_device):
    def run(rates, start):
        rows = (start * 1).T
        for _ in range(2):
            compound(rates[::2], rows, torch.tensor([0, 2, 5], device=torch_device), rows, size=3)
        return rows

    given = [torch.rand(shape, dtype=torch.float64, device=torch_device, requires_grad=True) for shape in (6, (2, 3))]
    assert torch.autograd.gradcheck(run, given)
    with pytest.raises(RuntimeError, match="'y' overlaps 'x'"):
        square((x := given[0] * 1)[:3], x[2:5])


def test_expanded_tensors_and_few_weights_for_many_threads(device, torch_device):
    @wg.kernel
    def weigh(x, weights, y):
        row, column = wg.index()
        y[row, column] = x[row, column] * weights[column % 2, column % 3] ** 2

    x, weights = (torch.rand(shape, device=torch_device, requires_grad=True) for shape in ((900, 1), (3, 2)))
    weigh(x.expand(900, 6), weights.T, y := torch.empty(900, 6, device=torch_device), size=(900, 6))
    expected = x * weights.T[[0, 1] * 3, [0, 1, 2] * 2] ** 2
    torch.testing.assert_close(
        *(torch.autograd.grad(each.sum(), (x, weights)) for each in (y, expected)), rtol=1e-4, atol=0
    )


def test_untyped_pointers_drop_no_gradient(device, torch_device):
    copy = wg.compile("__global__ void copy(void* x, void* y) { *(int*)y = *(int*)x; }", "cpp")["copy"]
    with pytest.raises(wg.CompileError, match="has no gradient"):
        copy(torch.ones(1, device=torch_device, requires_grad=True), torch.ones(1, device=torch_device), size=1)


def test_an_operator_needs_no_backward(device, torch_device, fresh_compiler):
    @wg.kernel
    def power(x, exponents, scale, y):
        i = wg.thread_id()
        y[i] = scale * x[i] ** exponents[i]

    @custom_op("derived::power", forward=power)
    def operator(x: torch.Tensor, exponents: torch.Tensor, scale: float) -> torch.Tensor:
        return torch.empty_like(x)

    for run in (operator, torch.compile(operator, backend="aot_eager", fullgraph=True)):
        x = torch.tensor([2.0, 3.0], device=torch_device, requires_grad=True)
        run(x, torch.tensor([3, 2], device=torch_device), 10.0).sum().backward()
        assert x.grad.tolist() == pytest.approx([120, 60])


def test_integers_and_shapes_have_no_gradient_to_drop(device, torch_device):
    @wg.kernel
    def find_positive(x, found):
        found[wg.thread_id()] = x[wg.thread_id()] > 0

    @wg.kernel
    def measure(x, length):
        length[0] = len(x)

    p = torch.tensor([1.0, -1.0], device=torch_device, requires_grad=True)
    found, length = torch.zeros(2, dtype=torch.int32, device=torch_device), torch.zeros(1, device=torch_device)
    find_positive(p, found)
    measure(p, length)
    assert (found.tolist(), length.item()) == ([1, 0], 2)


def test_a_leaf_may_be_overwritten_and_a_result_loses_its_history(device, torch_device):
    x, p = torch.full((3,), 2.0, device=torch_device), torch.zeros(3, device=torch_device, requires_grad=True)
    square(x, p)
    assert p.tolist() == [4, 4, 4]
    square(x[:2], (result := p * 2)[:2])
    result.sum().backward()
    assert p.grad.tolist() == [0, 0, 2]


@pytest.mark.parametrize(
    "write",
    [
        lambda w: wg.asarray(w).fill(0),
        lambda w: wg.asarray(w).__setitem__(slice(1), [5.0]),
        lambda w: ops.softmax(torch.ones(3), out=w),
        lambda w: ops.softmax(wg.ones(3), out=w),
        lambda w: ops.softmax(wg.ones(3), out=wg.asarray(w)),
    ],
)
def test_autograd_sees_every_other_write(emulator, write):
    p, w = torch.ones(3, requires_grad=True), torch.full((3,), 2.0)
    loss = (p * w).sum()
    write(w)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_an_operation_on_other_arrays_does_not_drop_a_gradient(device):
    p = torch.ones(3, 3, requires_grad=True)
    for drop in (lambda: ops.matmul(wg.ones((3, 3)), p), lambda: ops.softmax(wg.asarray(p))):
        with pytest.raises(RuntimeError, match="custom_op"):
            drop()
