"""`wave_gpu.torch.custom_op`."""

import pytest

import wave_gpu as wg
import wave_gpu.lang as wl

torch = pytest.importorskip("torch")
from wave_gpu.torch import custom_op  # noqa: E402


@wg.kernel
def wave_forward(x, gain, frequency, out):
    i = wg.thread_id()
    out[i] = gain[0] * wg.sin(frequency * x[i])


@wg.kernel
def wave_backward(x, gain, frequency, grad_out, grad_x, grad_gain):
    i = wg.thread_id()
    grad_x[i] = grad_out[i] * gain[0] * frequency * wg.cos(frequency * x[i])
    wg.atomic_add(grad_gain, 0, grad_out[i] * wg.sin(frequency * x[i]))


@custom_op("tests::wave", forward=wave_forward, backward=wave_backward, autocast=torch.float32)
def wave(x: torch.Tensor, gain: torch.Tensor, frequency: float = 2.0) -> torch.Tensor:
    return torch.empty_like(x)


@wg.kernel
def split_forward(x, shift, powers, first, second):
    i = wg.thread_id()
    value = x[i] + (shift[i] if len(shift) else 0)
    first[i], second[i] = value ** powers[0], wg.exp(powers[1] * value)


@wg.kernel
def split_backward(x, powers, second, grad_first, grad_second, grad_x):
    i = wg.thread_id()
    grad_x[i] = grad_first[i] * powers[0] * x[i] ** (powers[0] - 1) + grad_second[i] * powers[1] * second[i]


def launch_split(x, shift, powers, first, second):
    split_forward(
        x.view(-1), x.new_empty(0) if shift is None else shift, tuple(powers), first.view(-1), second.view(-1)
    )


def launch_split_backward(x, powers, second, grad_first, grad_second, grad_x):
    flat = [each.view(-1) for each in (second, grad_first, grad_second, grad_x)]
    split_backward(x.view(-1), tuple(powers), *flat)


@custom_op("tests::split", forward=launch_split, backward=launch_split_backward, autocast="lower")
def split(
    x: torch.Tensor, shift: torch.Tensor | None = None, *, powers: list[int]
) -> tuple[torch.Tensor, torch.Tensor]:
    return torch.empty_like(x), torch.empty_like(x)


@pytest.fixture
def leaf(torch_device):
    torch.manual_seed(0)
    return lambda *shape, dtype=torch.float32: torch.rand(shape, dtype=dtype, device=torch_device).requires_grad_()


def test_gradcheck(leaf):
    x, gain = leaf(7, dtype=torch.float64), leaf(1, dtype=torch.float64)
    assert torch.autograd.gradcheck(wave, (x, gain, 3.0), nondet_tol=1e-12)
    assert torch.autograd.gradcheck(lambda x: split(x, powers=[3, 2]), leaf(2, 3, dtype=torch.float64))


def test_opcheck(leaf):
    torch.library.opcheck(wave, (leaf(7), leaf(1)))
    torch.library.opcheck(split, (leaf(2, 3),), {"powers": [3, 2]})


def test_it_compiles_whole(leaf):
    x, gain = leaf(300), leaf(1)
    ours = torch.compile(lambda x, gain: wave(x + 1, gain).sum(), fullgraph=True, backend="aot_eager")(x, gain)
    theirs = (gain * torch.sin(2 * (x + 1))).sum()
    torch.testing.assert_close(ours, theirs)
    gradients = [torch.autograd.grad(loss, (x, gain)) for loss in (ours, theirs)]
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-5)


def test_autocast(leaf, torch_device):
    half, gain, full = leaf(5, dtype=torch.bfloat16), leaf(1), leaf(5)
    with torch.autocast(torch_device, dtype=torch.bfloat16):
        widened, (narrowed, _) = wave(half, gain), split(full, powers=[2, 1])
        assert split(full.double(), powers=[2, 1])[0].dtype == torch.float64
    torch.testing.assert_close(widened, gain * torch.sin(2 * half.float()))
    torch.testing.assert_close(narrowed, full.bfloat16() ** 2)
    (widened.sum() + narrowed.sum()).backward()
    assert half.grad.dtype == torch.bfloat16
    torch.testing.assert_close(full.grad, 2 * full.bfloat16().float())


@wl.wave
def square_forward(x: wl.Memory[wl.sym.N, wl.f32], y: wl.Memory[wl.sym.N, wl.f32]):
    wl.write(wl.read(x) * wl.read(x), y)


@wg.autotune(GAIN=[2], workgroup=[32, 64])
@wg.kernel
def square_backward(x, grad_y, grad_x, GAIN: wg.const):
    i = wg.thread_id()
    grad_x[i] += GAIN * x[i] * grad_y[i]


@pytest.mark.parametrize("is_compiled", [False, True])
def test_tile_kernels_and_tuned_ones(leaf, is_compiled):
    forward = square_forward.compile() if is_compiled else square_forward

    @custom_op("tests::square", forward=forward, backward=square_backward, autocast="lower")
    def square(x: torch.Tensor) -> torch.Tensor:
        return torch.empty_like(x)

    result = square(x := leaf(100))
    result.sum().backward()
    torch.testing.assert_close((result, x.grad), (x * x, 2 * x))


def test_a_missing_gradient_is_an_error_and_not_zero(leaf):
    with pytest.raises(RuntimeError, match="no gradient for 'shift'"):
        split(leaf(3), leaf(3), powers=[2, 1])[0].sum().backward()


def test_kernels_that_do_not_fit_are_refused():
    def like(x: torch.Tensor) -> torch.Tensor:
        return torch.empty_like(x)

    with pytest.raises(TypeError, match=r"returns 1 tensors, but .* \['gain', 'frequency', 'out'\]"):
        custom_op("tests::bad", forward=wave_forward)(like)
    with pytest.raises(TypeError, match="takes 'dy'"):
        custom_op("tests::bad", forward=lambda x, y: None, backward=lambda dy, grad_x: None)(like)
    with pytest.raises(TypeError, match="should take grad_x"):
        custom_op("tests::bad", forward=lambda x, y: None, backward=lambda grad_y: None)(like)
    with pytest.raises(ValueError, match="library::operator"):
        custom_op("bad", forward=wave_forward)
