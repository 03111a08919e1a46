"""Compiles an operator's samples, runs them forward and backward, and compares them with eager."""

import contextlib
import functools
import itertools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import wave_gpu as wg
import wave_gpu.torch

from .database import OPERATORS, Sample, refused_samples, samples
from .verdicts import Finding, Settings, Verdict

_TOLERANCES = {torch.float16: 2e-3, torch.bfloat16: 2e-2, torch.float64: 1e-9}
_TOLERANCE = 2e-5
_UNINITIALISED = "empty", "resize", "_attention_forward"
"""Parts of the names of operators that leave a result unwritten. CUDA's attention does so with its seeds."""
_NEED_HOST_TENSORS = ("tensor_split",)
_SLACK = 4
"""Past the tolerance, a result may be this many times as far from the one in `float64` as eager's is."""


def judge(name: str, settings: Settings) -> Finding:
    if settings.device == "wave":
        wave_gpu.torch.device()
    with warnings.catch_warnings(action="ignore"), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        results = (_of_sample(name, each, settings) for each in samples(name, settings))
        findings = list(itertools.islice(filter(None, results), settings.samples))
        refusals = refused_samples(name, settings)[: settings.samples] if findings else []
        findings += filter(None, (_of_refusal(name, each, settings) for each in refusals))
    order = list(Verdict)
    return min(findings, key=lambda each: order.index(each.verdict), default=Finding(Verdict.NO_SAMPLES))


def _compiled(name: str, settings: Settings, backend: str = "wave") -> Callable[..., Any]:
    function: Callable[..., Any] = OPERATORS[name].op
    wave_gpu.torch.report(clear=True)
    if settings.device == "wave":
        return function

    def call(*args: Any, **kwargs: Any) -> Any:
        return function(*args, **kwargs)

    torch.compiler.reset()
    options = {"reproducible": True} if settings.reproducible and backend == "wave" else None
    compiled: Callable[..., Any] = torch.compile(
        call, backend=backend, fullgraph=True, dynamic=settings.dynamic, options=options
    )
    return compiled


def _of_sample(name: str, sample: Sample, settings: Settings) -> Finding | None:
    """`None` if eager cannot run it."""
    states, on_wave = _generator_states(settings), settings.device == "wave"
    try:
        expected = _outcome(OPERATORS[name].op, sample)
    except Exception:
        return None
    if on_wave and (name in _NEED_HOST_TENSORS or any(map(_is_sparse, expected.values()))):
        return None
    is_arbitrary = states != _generator_states(settings) or any(each in name for each in _UNINITIALISED)
    try:
        got = _outcome(_compiled(name, settings), sample, on_wave=on_wave)
        wg.synchronize()
    except Exception as error:
        if settings.reproducible and isinstance(error, wave_gpu.torch.FallbackError):
            return Finding(Verdict.FALLS_BACK, _summary(error))
        try:
            _outcome(_compiled(name, settings, "aot_eager"), sample)
        except Exception as theirs:
            return Finding(Verdict.UNTRACED, _summary(theirs))
        return Finding(Verdict.FAILED, f"{sample.label}: {_summary(error)}")
    fallbacks = dict.fromkeys(f"{each.operator} ({each.reason})" for each in wave_gpu.torch.report().fallbacks)
    got = _with_their_statistics(name, got, expected) if on_wave else got
    if difference := next(_differences(got, expected, is_arbitrary, lambda: _exact(OPERATORS[name].op, sample)), None):
        return Finding(Verdict.WRONG, f"{sample.label}: {difference}")
    if on_wave and not is_arbitrary and (fault := next(_faults_of_variants(name, sample), None)):
        return fault
    if fallbacks:
        return Finding(Verdict.FALLS_BACK, "; ".join(fallbacks))
    return Finding(Verdict.COMPILES_UNCOMPARED if is_arbitrary else Verdict.COMPILES)


def _with_their_statistics(name: str, got: dict[str, Any], expected: dict[str, Any]) -> dict[str, Any]:
    """What a norm saves for its gradient is a GPU's here. The CPU's is empty in evaluation, and may be in halves."""
    saved = ("result 1", "result 2") if "native" in name and "_norm" in name else ()
    return got | {key: expected[key] for key in saved if _form(got.get(key)) != _form(expected[key])}


def _faults_of_variants(name: str, sample: Sample) -> Iterator[Finding]:
    """In place, and with `out=`. Tracing replaces those, so only the device has code for them."""
    operator = OPERATORS[name]

    def with_out(*args: Any, **kwargs: Any) -> Any:
        out = tree_map_only(torch.Tensor, lambda each: each.new_empty(0), operator.op(*args, **kwargs))
        operator.op(*args, **kwargs, out=tuple(out) if isinstance(out, tuple) else out)
        return out

    for kind, variant in ("in place", operator.inplace_variant), ("with out=", operator.supports_out and with_out):
        if not variant:
            continue
        variant, label = torch.no_grad()(variant), f"{sample.label}, {kind}"
        try:
            expected = _outcome(variant, sample.detached())
        except Exception:
            continue
        try:
            got = _with_their_statistics(name, _outcome(variant, sample.detached(), on_wave=True), expected)
        except Exception as error:
            yield Finding(Verdict.FAILED, f"{label}: {_summary(error)}")
        else:
            exact = functools.partial(_exact, variant, sample.detached())
            yield from (
                Finding(Verdict.WRONG, f"{label}: {each}") for each in _differences(got, expected, False, exact)
            )


def _of_refusal(name: str, sample: Sample, settings: Settings) -> Finding | None:
    def refusal(function: Callable[..., Any], on_wave: bool = False) -> Exception | None:
        try:
            args, kwargs = sample.copied(on_wave=on_wave)
            function(*args, **kwargs)
            wg.synchronize()
        except Exception as error:
            return error
        return None

    if (error := refusal(OPERATORS[name].op)) and not refusal(_compiled(name, settings), settings.device == "wave"):
        return Finding(Verdict.WRONG, f"{sample.label} is accepted, where eager says: {_summary(error)}")
    return None


def _generator_states(settings: Settings) -> list[bytes]:
    states = [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if settings.device == "cuda" else [])]
    return [each.numpy().tobytes() for each in states]


def _outcome(
    function: Callable[..., Any], sample: Sample, as_double: bool = False, on_wave: bool = False
) -> dict[str, Any]:
    """The results, the inputs afterwards, and the gradients of a fixed random combination of the results."""
    args, kwargs = sample.copied(as_double, on_wave)
    inputs = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
    results = tree_leaves(function(*args, **kwargs))
    wanted = [each for each in inputs if each.requires_grad]
    traced = [each for each in results if isinstance(each, torch.Tensor) and each.requires_grad]
    traced = [each for each in traced if each.layout == torch.strided]
    generator = torch.Generator().manual_seed(1)
    seeds = [torch.randn(each.shape, generator=generator).to(each) for each in traced]
    gradients = [None] * len(wanted)
    if traced and wanted:
        gradients = torch.autograd.grad(traced, wanted, seeds, allow_unused=True)
    gradients = [torch.zeros_like(x) if each is None else each for x, each in zip(wanted, gradients, strict=True)]
    kinds = {"result": results, "input": inputs, "gradient": gradients}
    named = {f"{kind} {number}": each for kind, values in kinds.items() for number, each in enumerate(values)}
    return dict(tree_map_only(torch.Tensor, torch.Tensor.cpu, named)) if on_wave else named


def _exact(function: Callable[..., Any], sample: Sample) -> dict[str, Any]:
    with contextlib.suppress(Exception):
        return _outcome(function, sample, as_double=True)
    return {}


def _differences(
    got: dict[str, Any], expected: dict[str, Any], is_arbitrary: bool, exact: Callable[[], dict[str, Any]]
) -> Iterator[str]:
    if got.keys() != expected.keys():
        yield f"it gives {list(got)}, and eager {list(expected)}"
        return
    for key, theirs in expected.items():
        ours = got[key]
        if _form(ours) != _form(theirs):
            yield f"{key} is {_form(ours)}, and eager's {_form(theirs)}"
        elif not isinstance(theirs, torch.Tensor):
            if ours != theirs:
                yield f"{key} is {ours}, and eager's {theirs}"
        elif not is_arbitrary:
            try:
                tolerance = _tolerance(theirs)
                torch.testing.assert_close(ours, theirs, rtol=tolerance, atol=tolerance, equal_nan=True)
            except AssertionError as error:
                if not _is_as_accurate(ours, theirs, exact().get(key)):
                    yield f"{key}: {_summary(error)}"


def _is_sparse(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and value.layout != torch.strided


def _tolerance(tensor: torch.Tensor) -> float:
    return _TOLERANCES.get(tensor.dtype, _TOLERANCE) if tensor.is_floating_point() or tensor.is_complex() else 0


def _is_as_accurate(ours: torch.Tensor, theirs: torch.Tensor, exact: torch.Tensor | None) -> bool:
    if exact is None or not theirs.is_floating_point() or theirs.layout != torch.strided or exact.shape != theirs.shape:
        return False
    their_error = (theirs - exact).abs().nan_to_num(0, 0).max().item()
    tolerance = _tolerance(theirs)
    is_close = torch.isclose(ours.double(), exact.double(), tolerance, tolerance + _SLACK * their_error, equal_nan=True)
    return bool((is_close | torch.isclose(ours, theirs, tolerance, tolerance, equal_nan=True)).all())


def _form(value: Any) -> Any:
    return (list(value.shape), value.dtype, value.device.type) if isinstance(value, torch.Tensor) else type(value)


def _summary(error: Exception) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split()):.240}"
