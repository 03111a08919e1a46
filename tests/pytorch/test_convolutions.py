"""Each form of convolution, with both gradients, beside eager PyTorch in float64."""

import math

import pytest
import torch
from eager import compiled, home

import wave_gpu.torch

pytestmark = pytest.mark.usefixtures("device", "fresh_compiler")

INF = math.inf


class Case:
    def __init__(self, image, filters, taps, stride=1, padding=0, dilation=1, groups=1, *, last=False, back=False):
        self.image, self.is_last = image, last
        rank, channels = len(image) - 2, image[1]
        taps, *settings = (
            [each] * rank if isinstance(each, int) else each for each in (taps, stride, padding, dilation)
        )
        self.weights = (channels, filters // groups, *taps) if back else (filters, channels // groups, *taps)
        self.filters, self.settings = (
            filters,
            (*settings, back, [each - 1 if back else 0 for each in settings[0]], groups),
        )

    def laid_out(self, shape):
        tensor = torch.randn(shape)
        return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if self.is_last else tensor

    def operands(self, more=0):
        image = [size if axis == 1 else size + more for axis, size in enumerate(self.image)]
        x, weights, bias = self.laid_out(image), self.laid_out(self.weights), torch.randn(self.filters)
        return [x, weights, bias, self.laid_out(torch.convolution(x, weights, bias, *self.settings).shape)]

    def results(self, x, weights, bias, gradient):
        back = torch.ops.aten.convolution_backward(gradient, x, weights, None, *self.settings, [True, True, False])
        return [torch.convolution(x, weights, bias, *self.settings), *back[:2]]


CASES = {
    "depthwise, last": Case((2, 12, 17, 5), 12, 5, 1, 2, groups=12, last=True),
    "depthwise, strided": Case((2, 3, 9, 8), 3, 3, 2, 1, groups=3),
    "depthwise, small": Case((2, 6, 9), 6, 3, 1, 1, groups=6, last=True),
    "depthwise, one axis": Case((3, 4, 9), 8, 4, 1, 3, 2, groups=4),
    "narrow groups, transposed": Case((1, 6, 3, 4), 4, (2, 3), (3, 2), (0, 1), (2, 1), groups=2, last=True, back=True),
    "one tap, last": Case((2, 16, 3, 5), 24, 1, last=True),
    "one tap": Case((2, 16, 4, 4), 24, 1),
    "one tap, ragged": Case((2, 16, 3, 3), 8, 1),
    "one tap, strided": Case((2, 16, 6, 5), 8, 1, 2, last=True),
    "patches": Case((2, 3, 9, 8), 16, 3, 2, 1),
    "patches, last": Case((2, 3, 8, 8), 8, 4, 4, last=True),
    "padded rows": Case((3, 20, 5, 18), 18, 3, 1, (0, 2), (1, 2)),
    "gathered rows, grouped": Case((2, 32, 7, 6), 24, 3, 2, 1, groups=2, last=True),
    "boxes of samples": Case((60, 24, 3, 5), 16, 3, (1, 2), 1, last=True),
    "boxes of columns": Case((1, 16, 3, 64), 24, 3, 1, 1),
    "strided and dilated": Case((1, 16, 9), 8, 3, 2, 1, 2),
    "three axes, transposed": Case((1, 16, 2, 3, 2), 16, (2, 3, 1), (2, 1, 1), back=True),
}


def check(cases, operands, dtype):
    """All the cases are one graph, since tracing takes longer than they do."""

    def run(operands):
        return [case.results(*each) for case, each in zip(cases.values(), operands, strict=True)]

    operands = [[tensor.to(dtype) for tensor in each] for each in operands]
    found = compiled(run, fallback=False)([[tensor.to(home()) for tensor in each] for each in operands])
    expected = run([[tensor.double() for tensor in each] for each in operands])
    for name, ours, theirs in zip(cases, found, expected, strict=True):
        for part, got, wanted in zip(("result", "gradient", "weights' gradient"), ours, theirs, strict=True):
            close = {"rtol": 2 * torch.finfo(dtype).eps, "atol": 2e-4}
            torch.testing.assert_close(
                got.cpu().double(),
                wanted,
                **close,
                equal_nan=True,
                msg=lambda text, where=(name, part): f"{where}: {text}",
            )


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
def test_every_form(dtype):
    cases = {name: case for name, case in CASES.items() if dtype == torch.bfloat16 or name.endswith(("last", "rows"))}
    check(cases, [case.operands() for case in cases.values()], dtype)


@pytest.mark.parametrize("spoilt", [0, 1, 3], ids=["image", "weights", "gradient"])
def test_infinities_spread_as_in_eager(spoilt):
    """They are in the corners, where padding, strides and the ends of tiles leave terms out."""
    cases = {name: case for name, case in CASES.items() if not name.startswith(("one tap", "patches"))}
    operands = [case.operands() for case in cases.values()]
    for tensor in (each[spoilt] for each in operands):
        tensor[(0,) * tensor.dim()], tensor[(-1,) * tensor.dim()] = INF, -INF
    check(cases, operands, torch.bfloat16)


def test_reproducible_sums_do_not_depend_on_the_layout():
    case = CASES["gathered rows, grouped"]
    operands, run = [each.to(home()) for each in case.operands()], compiled(case.results, reproducible=True)
    torch.testing.assert_close(run(*operands), run(*(each.contiguous() for each in operands)), rtol=0, atol=0)


def test_one_compilation_serves_other_sizes():
    cases = [CASES[name] for name in ("depthwise, last", "one tap, last", "patches", "gathered rows, grouped")]

    def run(operands):
        return [case.results(*each) for case, each in zip(cases, operands, strict=True)]

    function = torch.compile(run, backend="wave", options={"fallback": False})
    for more in 0, 2, 4:
        operands = [case.operands(more) for case in cases]
        wave_gpu.torch.report(clear=True)
        found = function([[tensor.to(home()) for tensor in each] for each in operands])
        expected = run([[tensor.double() for tensor in each] for each in operands])
        torch.testing.assert_close(found, expected, rtol=1e-5, atol=2e-4, check_dtype=False, check_device=False)
    assert not wave_gpu.torch.report().graphs


def test_a_filter_of_one_tap_takes_an_epilogue():
    for case in CASES["one tap"], CASES["one tap, last"]:
        wave_gpu.torch.report(clear=True)
        layer = compiled(lambda x, weights, bias, other: (torch.conv2d(x, weights, bias) + other).relu())
        layer(*(each.to(home()) for each in case.operands()))
        assert len(wave_gpu.torch.report().kernels) == 1
