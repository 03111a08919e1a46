"""8-bit floats as tensors, and `torch._scaled_mm`."""

import pytest
import torch
import torch.nn.functional as F
from eager import compiled, home

import wave_gpu as wg
import wave_gpu.torch
from wave_gpu import ops

pytestmark = pytest.mark.usefixtures("fresh_compiler")

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2


def same(found, expected):
    assert found.dtype == expected.dtype
    torch.testing.assert_close(found.cpu().float(), expected.cpu().float(), rtol=0, atol=0, equal_nan=True)


def matrices(left, right, depth=256):
    a, b = (torch.randint(-4, 5, (rows, depth), device=home()) for rows in (48, 144))
    return a.to(left), b.to(right).T


def quarters(*shape):
    return torch.randint(1, 9, shape, device=home()) / 4


@pytest.mark.parametrize(("dtype", "name"), [(E4M3, "f8e4m3fn"), (E5M2, "f8e5m2")])
def test_tensors_pass_both_ways(device, dtype, name):
    every = torch.arange(256, dtype=torch.uint8, device=home()).view(dtype)
    array = wg.asarray(every)
    assert array.dtype == name and array.dtype == dtype
    same(torch.from_numpy(array.astype("f32").numpy()), every.float())
    if device.backend in ("emulator", "ptx"):
        same(torch.from_dlpack(array), every)


@pytest.mark.parametrize("dtype", [E4M3, E5M2])
def test_a_fused_conversion_still_rounds(device, dtype):
    def quantised(x):
        narrow = (x * 3).to(dtype)
        return narrow, narrow.float() / 4

    x = torch.arange(-(2**15), 2**15, 5, dtype=torch.int16).view(torch.bfloat16)
    x = x[x.abs() < 140]
    for found, expected in zip(compiled(quantised, fallback=False)(x.to(home())), quantised(x), strict=True):
        same(found, expected)


@pytest.mark.parametrize(("left", "shapes"), [(E4M3, [(), ()]), (E5M2, [(48, 1), (1, 144)])])
def test_a_scaled_product_is_one_kernel_with_its_tail(device, left, shapes):
    def layer(a, b, scale_a, scale_b, bias):
        return torch._scaled_mm(a, b, scale_a, scale_b, bias, out_dtype=torch.bfloat16).relu()

    (a, b), scales, bias = matrices(left, E4M3), [quarters(*each) for each in shapes], quarters(144).bfloat16()
    expected = (a.double() @ b.double() * scales[0] * scales[1] + bias).bfloat16().relu()
    same(compiled(layer, fallback=False)(a, b, *scales, bias), expected)
    assert len(wave_gpu.torch.report(clear=True).kernels) == 1


def test_the_operation_takes_tensors_and_compiles(device):
    def layer(a, b, scale):
        return ops.scaled_matmul(a, b, scale, 0.5, out_dtype=torch.float16)

    (a, b), scale = matrices(E4M3, E4M3), quarters(48, 2)
    expected = ((a.double() * scale.repeat_interleave(128, 1)) @ b.double() / 2).half()
    same(layer(a, b, scale), expected)
    same(torch.compile(layer, backend="wave", fullgraph=True)(a, b, scale), expected)


def test_scales_for_blocks(device):
    def layer(a, b, scale_a, scale_b):
        return torch._scaled_mm(a, b, scale_a, scale_b, out_dtype=torch.float32)

    (a, b), scale_a, scale_b = matrices(E4M3, E4M3, 512), quarters(4, 48).T, quarters(2, 4).T
    of_b = scale_b.repeat_interleave(128, 0).repeat_interleave(128, 1)[:, :144]
    expected = (a.double() * scale_a.repeat_interleave(128, 1)) @ (b.double() * of_b)
    same(compiled(layer, fallback=False)(a, b, scale_a, scale_b), expected.float())


def test_the_public_function_at_any_length(device):
    def layer(a, b, scale_a, scale_b):
        by_row = F.ScalingType.RowWise
        return F.scaled_mm(a, b, scale_a, by_row, scale_b, by_row, output_dtype=torch.bfloat16)

    (a, b), scale_a, scale_b, run = (
        matrices(E4M3, E4M3),
        quarters(48, 1),
        quarters(1, 144),
        compiled(layer, fallback=False),
    )
    for rows in 48, 32, 17:
        expected = a[:rows].double() @ b.double() * scale_a[:rows] * scale_b
        same(run(a[:rows], b, scale_a[:rows], scale_b), expected.bfloat16())
