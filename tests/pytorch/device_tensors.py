"""Tensors on the `wave` device, against the same code on the CPU. `test_device.py` runs this in a new process."""

import copy
import io
import pickle

import pytest
import torch
import torch.nn.functional as F

import wave_gpu as wg
import wave_gpu.torch

WAVE = wave_gpu.torch.device()


@pytest.fixture(autouse=True)
def fresh_report():
    torch.manual_seed(0)
    wave_gpu.torch.report(clear=True)
    yield
    wg.synchronize()


def on_the_host():
    return {each.operator for each in wave_gpu.torch.report().fallbacks}


def grid(device):
    return torch.arange(24.0).view(2, 3, 4).to(device)


def through_views(x):
    row, flipped = x[1, 1], x.transpose(0, 2)
    flipped[0].mul_(0.3)
    x.add_(x.flip(2), alpha=1.7)
    row.fill_(-1)
    x[:, ::2, 1:3].zero_()
    x[0, 1] = 5
    return x, row, flipped


def with_out(x):
    grown, strided, wider = x.new_empty(0), x.new_zeros(4, 6).t(), x.new_empty(0, dtype=torch.int64)
    torch.mul(x, x, out=grown)
    torch.add(x.view(6, 4), 1, out=strided)
    torch.sum(x.int(), 0, out=wider)
    return grown, strided, wider, *torch.max(x, 1, out=(x.new_empty(0), wider.clone().resize_(0)))


def with_masks(x):
    picked, places = x[x % 5 == 0], (x > 20).nonzero()
    x[x < 3] = -1
    x[:, torch.tensor([True, False, True])] = x.new_ones(4)
    return picked, places, x, x[torch.tensor([1, 0])], x[x > 99]


def at_other_widths(x):
    raw = x.view(torch.uint8)
    raw[0, 0, 3] = 64
    x.view(torch.int64)[1, 0] = -1 << 32
    return raw.clone(), x.view(torch.int16), x[0] + 1


def with_many_axes(x):
    x = x.view(2, 1, 3, 1, 1, 2, 1, 1, 2).permute(*range(8, -1, -1))
    return x.contiguous(), x[1:].clone().fill_(3), x + 1


def resized(x):
    return x.clone().resize_(50)[:24], x.clone().resize_(2, 2), x.new_empty(0).set_(x).add_(1), x


@pytest.mark.parametrize("case", [through_views, with_out, with_masks, at_other_widths, with_many_axes, resized])
def test_it_does_what_the_cpu_does(case):
    got = case(grid(WAVE))
    assert all(each.device == WAVE for each in got)
    torch.testing.assert_close(got, case(grid("cpu")), check_device=False)
    assert not on_the_host()


@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16, torch.int64, torch.complex128, torch.float8_e5m2])
def test_every_type_goes_there_and_back(dtype):
    x = grid("cpu").to(dtype).permute(2, 0, 1)[1:]
    back = x.to(WAVE).contiguous().cpu()
    assert back.dtype == dtype and back.view(torch.uint8).equal(x.contiguous().view(torch.uint8))


@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_the_gradient_of_upsampling(mode):
    x, seed = torch.randn(2, 2, 3, 4), torch.randn(2, 2, 7, 6)
    ours, theirs = (
        torch.autograd.grad(F.interpolate(each, (7, 6), mode=mode), each, seed.to(each))
        for each in (x.to(WAVE).requires_grad_(), x.requires_grad_())
    )
    torch.testing.assert_close(ours, theirs, check_device=False)
    assert not on_the_host()


def test_an_operator_is_compiled_once_for_all_sizes_and_numbers():
    def work(x):
        return F.layer_norm(torch.sub(x, x[0], alpha=len(x) / 101), x.shape[1:]).softmax(1)

    for size in range(5, 25):
        x = torch.randn(size, size + 3)
        torch.testing.assert_close(work(x.to(WAVE)).cpu(), work(x))
    assert [graph.kind for graph in wave_gpu.torch.report().graphs] == ["eager"] * 3


def test_a_convolution_of_integers_whose_sizes_do_not_cancel():
    x, weights = torch.randint(-9, 9, (4, 8)), torch.randint(-9, 9, (2, 2, 3))
    got = F.conv1d(x.to(WAVE), weights.to(WAVE), None, 3, 1, 2, 2)
    assert got.cpu().equal(F.conv1d(x, weights, None, 3, 1, 2, 2))


def test_every_trip_through_the_host_is_reported():
    for _ in range(2):
        got = torch.fft.fft(grid(WAVE)).conj()
        assert got.device == WAVE and "aten._fft_r2c" in on_the_host()
        torch.testing.assert_close(got.cpu(), torch.fft.fft(grid("cpu")).conj())
        assert "PyTorch    aten._fft_r2c: WAVE lacks" in str(wave_gpu.torch.report(clear=True))


def test_numbers_and_text():
    x = grid(WAVE)
    assert (x[1, 2, 3].item(), x[0, 0].tolist(), f"{x[0, 0, 1]:.1f}") == (23, [0, 1, 2, 3], "1.0")
    assert repr(x[0, 0]) == "tensor([0., 1., 2., 3.], device='wave:0')"
    assert not wave_gpu.torch.report().graphs


def test_a_seed_determines_the_draws():
    def draws(seed):
        torch.manual_seed(seed)
        return torch.stack([torch.randn(2000, device=WAVE), torch.empty(2000, device=WAVE).normal_()]).cpu()

    first = draws(1)
    assert first.equal(draws(1)) and not first.equal(draws(2)) and not first[0].equal(first[1])
    assert abs(first.mean()) < 0.1 and abs(first.std() - 1) < 0.1 and not on_the_host()


def saved_and_loaded(value):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()))


def test_copies_keep_shared_storage_and_are_their_own():
    x = grid(WAVE)
    for whole, row in copy.deepcopy((x, x[1])), saved_and_loaded((x, x[1])):
        row.zero_()
        assert whole.device == WAVE and whole.sum().item() == sum(range(12))
    assert pickle.loads(pickle.dumps(x)).equal(x) and x.cpu().equal(grid("cpu"))


def test_kernels_and_arrays_share_a_tensors_memory():
    @wg.kernel
    def double(x):
        x[wg.thread_id()] *= 2

    x = torch.ones(4, device=WAVE)
    array = wg.asarray(x)
    double(x[2:])
    x.add_(1)
    x.view(torch.uint8)[3] = 0
    assert array.to_list() == x.tolist() == copy.deepcopy(x).tolist() == [0, 2, 3, 3]
    with pytest.raises(RuntimeError, match=r"detach\(\)"):
        double(x.requires_grad_())


def test_autocast():
    x = torch.ones(4, 8, device=WAVE)
    with torch.autocast("wave", torch.bfloat16):
        product = F.linear(x, x)
        assert (product.dtype, product.softmax(1).dtype, product[0, 0].item()) == (torch.bfloat16, torch.float32, 8)


def test_mistakes_raise_what_they_do_elsewhere():
    x = grid(WAVE)
    mistakes = {
        "same device": lambda: x + grid("cpu"),
        "must match the size": lambda: x + x[0].t(),
        "can't be cast": lambda: x.long().div_(2),
        "single memory location": lambda: x[0].expand(2, 3, 4).add_(1),
        "doesn't match": lambda: x[0].add_(x),
        "there is no wave:1": lambda: torch.ones(1, device="wave:1"),
        "indices of the input's shape|Expected shape": lambda: F.max_unpool1d(x, x[..., :3].long() * 0, 2),
        "out of range": lambda: x[torch.tensor([2])].cpu(),
    }
    for text, mistake in mistakes.items():
        with pytest.raises(RuntimeError, match=text):
            mistake()
    assert x.cpu().equal(grid("cpu"))


def test_a_lack_of_memory_is_pytorchs_error(monkeypatch):
    x = grid(WAVE).requires_grad_()
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(1 << 48, device=WAVE)
    with pytest.raises(torch.OutOfMemoryError):
        x.detach()[0, 0, :1].expand(1 << 48) + 1
    compiled = torch.compile(torch.sin, backend="wave")
    loss, seed, allocate = compiled(x), torch.ones_like(x), wg._native.Array._empty
    with monkeypatch.context() as patch:
        patch.setattr(wg._native.Array, "_empty", lambda device, _, dtype: allocate(device, (1 << 48,), dtype))
        for work in lambda: x * x, lambda: compiled(x), lambda: loss.backward(seed):
            with pytest.raises(torch.OutOfMemoryError):
                work()
    assert (x * x).sum().item() == 4324


def test_a_hooks_error_ends_only_the_backward_pass():
    doubled = grid(WAVE).requires_grad_() * 2
    doubled.register_hook(lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        doubled.sum().backward()


def test_memory_goes_with_the_last_view():
    before = torch.wave.memory_allocated()
    row = (torch.ones(256, 1024, device=WAVE) * 2)[3]
    assert 1 << 20 <= torch.wave.memory_allocated() - before < 2 << 20
    del row
    assert torch.wave.memory_allocated() <= before


def test_operators_run_where_their_tensors_are():
    x = grid(WAVE)
    with wg.device("emulator", wave_width=8):
        y = x * x
    assert wg.asarray(y).device.backend == wg.detect_backend() and y.cpu().equal(grid("cpu") ** 2)
