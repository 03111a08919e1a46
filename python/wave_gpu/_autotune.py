"""Measures a kernel's configurations, and remembers the fastest."""

import functools
import inspect
import itertools
import math
import sys
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from . import _native
from ._array import WaveArray, asarray
from ._devices import Device, current_handle
from ._errors import ArgumentError, CompileError, DeviceError
from ._interop import borrow, is_array, is_tracked
from ._kernel import Kernel
from ._module import Module
from ._streams import Event

if TYPE_CHECKING:
    from .lang import CompiledTileKernel, TileKernel

Config: TypeAlias = Mapping[str, Any]
Key: TypeAlias = Sequence[str] | Callable[..., Hashable] | None

_SETTINGS = ("size", "grid", "workgroup")
_HINTS = ("waves", "stages")
_FEWEST_RUNS, _MOST_RUNS = 3, 25
_MILLISECONDS_EACH = 50.0


class Trial(NamedTuple):
    """What became of one configuration: its median time, or else why it could not run."""

    config: Config
    milliseconds: float
    refusal: Exception | None = None


class _ThreadKernel:
    """A `wave_gpu.kernel`, whose configurations are more keywords for its launch."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self.parameters = [each.name for each in kernel._definition.parameters]
        self.constants = {each.name for each in kernel._definition.parameters if each.is_const}
        self.choices = [*self.parameters, *_SETTINGS]

    def launcher(self, config: Config) -> Callable[..., None]:
        def launch(*arguments: Any, **keywords: Any) -> None:
            self.kernel(*arguments, **_completed(keywords, config))

        return launch

    def compile(self, config: Config, arguments: Sequence[Any], keywords: Config) -> Module:
        return self.kernel.compile(*arguments, **_completed(keywords, config))


class _TileKernel:
    """A `wave_gpu.lang.wave`, whose configurations give symbols their values, and the hints `waves` and `stages`."""

    def __init__(self, kernel: "TileKernel") -> None:
        self.kernel = kernel
        self.parameters = list(kernel._annotations)
        self.constants: set[str] = set()
        sizes = [getattr(constraint, "tile_size", None) for constraint in kernel.constraints]
        leaves = [leaf for size in sizes if hasattr(size, "leaves") for leaf in size.leaves()]  # type: ignore[union-attr]
        self.choices = list(dict.fromkeys([*map(str, [*leaves, *kernel.options.subs]), *_HINTS]))

    def launcher(self, config: Config) -> Callable[..., None]:
        compiled = functools.cache(functools.partial(self._compiled, config))
        types_of = self.kernel._types_of
        return lambda *arguments, **keywords: compiled(types_of(arguments, keywords))(*arguments, **keywords)

    def compile(self, config: Config, arguments: Sequence[Any], keywords: Config) -> Module:
        return self._compiled(config, self.kernel._types_of(tuple(arguments), keywords)).module

    def _compiled(self, config: Config, types: tuple[tuple[Any, str], ...]) -> "CompiledTileKernel":
        given = self.kernel.options.subs.items()
        subs = {key if isinstance(key, TypeVar) else str(key): value for key, value in given} | dict(config)
        hints = {name: subs.pop(name) for name in _HINTS if name in config}
        return self.kernel.compile(subs=subs | dict(types), **hints)


def _target_of(kernel: Any) -> _ThreadKernel | _TileKernel:
    if isinstance(kernel, Kernel):
        return _ThreadKernel(kernel)
    # The tile language is loaded only for those who use it.
    if (lang := sys.modules.get(f"{__package__}.lang")) and isinstance(kernel, lang.TileKernel):
        return _TileKernel(kernel)
    raise TypeError(f"autotune goes above @wave_gpu.kernel or @wave_gpu.lang.wave, not on {kernel!r}")


def _completed(keywords: Config, config: Config) -> dict[str, Any]:
    merged = {**keywords, **config}
    for name in _SETTINGS:
        if callable(merged.get(name)):
            merged[name] = merged[name](config)
    return merged


class TunedKernel:
    """A kernel that runs in whichever of its configurations was fastest for such arguments on this device."""

    configs: list[Config]
    best: Config | None
    """The configuration of the latest launch."""
    trials: list[Trial]
    """The latest measurements that this process made."""

    def __init__(self, kernel: Any, configs: list[Config], key: Key, progress: bool | None) -> None:
        self._target = _target_of(kernel)
        functools.update_wrapper(self, kernel, updated=())
        self._name: str = getattr(kernel, "__name__", "kernel")
        self._tuned = {name for config in configs for name in config}
        _require_known(self._name, "tune", self._tuned, self._target.choices)
        if key is not None and not callable(key):
            key = [key] if isinstance(key, str) else list(key)
            _require_known(self._name, "use as a key", key, [*self._target.parameters, *_SETTINGS])
        self.kernel, self.configs, self.best, self.trials = kernel, configs, None, []
        self._key, self._progress = key, progress
        self._launchers = [self._target.launcher(config) for config in configs]
        self._winners: dict[Hashable, int] = {}

    def __call__(self, /, *arguments: Any, **keywords: Any) -> None:
        """Launches the kernel, having measured its configurations if these arguments are of a new kind."""
        given = dict(zip(self._target.parameters, arguments, strict=False), **keywords)
        if not self._tuned.isdisjoint(given):
            raise TypeError(f"{self._name}: '{min(self._tuned & given.keys())}' is tuned, so it cannot be passed")
        given.pop("stream", None)
        handle, kind = _device_of(given.values()), self._kind(given)
        winner = self._winners.get((handle, kind))
        if winner is None:
            winner = self._winners[handle, kind] = self._choose(Device(handle), kind, arguments, keywords)
        self.best = self.configs[winner]
        self._launchers[winner](*arguments, **keywords)

    def __repr__(self) -> str:
        return f"<TunedKernel {self._name}, {len(self.configs)} configurations>"

    def _kind(self, given: dict[str, Any]) -> Hashable:
        """Calls of one kind share a winner. Types and constants always count, since they make another binary."""
        by_size = self._key is None
        types = tuple(
            _describe(value) if name in self._target.constants else _summary(value, by_size)
            for name, value in given.items()
        )
        if self._key is None:
            return types
        if callable(self._key):
            wanted = inspect.signature(self._key).parameters
            return types, self._key(**{name: given[name] for name in wanted if name in given})
        return types, tuple(_describe(getattr(value, "shape", ()) or value) for value in map(given.get, self._key))

    def _choose(self, device: Device, kind: Hashable, arguments: Sequence[Any], keywords: Config) -> int:
        facts = (device.backend, device.name, device.architecture, device.wave_width, device.compute_units)
        entry = f"autotune {self._fingerprint(arguments, keywords)} {_describe(self.configs)} {facts} {kind!r}"
        remembered = _native.cache_read(entry)
        if remembered is not None:
            return int(remembered)
        if device._handle.is_capturing() or _torch_is_capturing():
            raise DeviceError(f"{self._name} cannot be tuned inside a capture: call it once before the capture")
        with device:
            self.trials = self._measure_all(device, arguments, keywords)
        winner = min(range(len(self.trials)), key=lambda position: self.trials[position].milliseconds)
        if refusal := self.trials[winner].refusal:
            refusal.add_note(f"No configuration of {self._name} can run on {device}. The above is the first's error.")
            raise refusal
        _native.cache_write(entry, str(winner).encode())
        return winner

    def _fingerprint(self, arguments: Sequence[Any], keywords: Config) -> str:
        """Changes when the kernel's code does."""
        import hashlib  # It loads OpenSSL, which would be a fifth of the time to import this package.

        for config in self.configs:
            try:
                return hashlib.sha256(self._target.compile(config, arguments, keywords).to_bytes()).hexdigest()
            except (CompileError, ValueError):
                continue
        return ""

    def _measure_all(self, device: Device, arguments: Sequence[Any], keywords: Config) -> list[Trial]:
        # An earlier kernel's failure must not be taken for a candidate's.
        device.synchronize()
        copies = _Copies(device)
        constants = self._target.constants
        fixed = [position for position, name in enumerate(self._target.parameters) if name in constants]
        arguments = [value if position in fixed else copies.of(value) for position, value in enumerate(arguments)]
        keywords = {name: value if name in constants else copies.of(value) for name, value in keywords.items()}
        keywords.pop("stream", None)
        trials: list[Trial] = []
        for config, launcher in zip(self.configs, self._launchers, strict=True):
            try:
                trials.append(Trial(config, _median_time(functools.partial(launcher, *arguments, **keywords), copies)))
            except ArgumentError:
                raise
            except (CompileError, DeviceError, ValueError) as refusal:
                trials.append(Trial(config, math.inf, refusal.with_traceback(None)))
            if self._progress or (self._progress is None and _is_watched()):
                self._show(trials)
        return trials

    def _show(self, trials: list[Trial]) -> None:
        best, refused = min(trials, key=lambda trial: trial.milliseconds), sum(bool(each.refusal) for each in trials)
        line = f"tuning {self._name}: {len(trials)}/{len(self.configs)}"
        line += f", {refused} skipped" if refused else ""
        if not best.refusal:
            choices = ", ".join(f"{name}={_describe(value)}" for name, value in best.config.items())
            line += f", best {best.milliseconds:.3g} ms with {choices}"
        print(f"\r{line:<79}", end="\n" if len(trials) == len(self.configs) else "", file=sys.stderr, flush=True)


class _Copies:
    """Stand-ins for the caller's arrays, whose axes lie in memory in the same order."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.pairs: dict[int, tuple[WaveArray, WaveArray]] = {}

    def of(self, value: Any) -> Any:
        if isinstance(value, tuple):
            items = [self.of(item) for item in value]
            return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
        if not _is_argument_array(value):
            return value
        if id(value) not in self.pairs:
            original = asarray(value.detach() if is_tracked(value) else value)
            strides = value.strides if isinstance(value, np.ndarray) else original.strides
            order = sorted(range(original.ndim), key=lambda axis: -abs(strides[axis]))
            self.pairs[id(value)] = original, original.transpose(order).copy().transpose(np.argsort(order))
        return self.pairs[id(value)][1]

    def restore(self) -> None:
        """A kernel may depend on what it writes, as on a counter that starts at zero."""
        for original, copy in self.pairs.values():
            copy[...] = original


def _median_time(launch: Callable[[], None], copies: _Copies) -> float:
    def once() -> float:
        start, end = Event(copies.device), Event(copies.device)
        copies.restore()
        start.record()
        launch()
        return start.elapsed_time(end.record())

    once()
    times: list[float] = []
    while len(times) < _FEWEST_RUNS or (len(times) < _MOST_RUNS and sum(times) < _MILLISECONDS_EACH):
        times.append(once())
    return float(np.median(times))


def _is_argument_array(value: object) -> bool:
    return not isinstance(value, int | float | np.generic | type) and is_array(value)


def _device_of(values: Iterable[Any]) -> _native.Device:
    """Where a launch with these arguments runs."""
    current, found = current_handle(), None
    for value in values:
        if isinstance(value, tuple):
            found = _device_of(value)
        elif not isinstance(value, np.ndarray) and _is_argument_array(value):
            found = getattr(value if isinstance(value, WaveArray) else borrow(value, None)[0], "_device", None)
        if found is not None and found != current and _is_gpu(found):
            return found
    return current


@functools.cache
def _is_gpu(handle: _native.Device) -> bool:
    return Device(handle).backend != "emulator"


def _summary(value: Any, by_size: bool) -> Hashable:
    """An argument's type and, if `by_size`, the power of two at or above each of its extents."""
    if isinstance(value, tuple):
        return tuple(_summary(item, by_size) for item in value)
    if not hasattr(value, "shape"):
        return type(value).__name__
    element = value.format if isinstance(value, memoryview) else str(value.dtype)
    return element, tuple((extent - 1).bit_length() * by_size for extent in value.shape)


def _describe(value: Any) -> str:
    """Text that is the same in every process, as an address is not."""
    if isinstance(value, Mapping):
        return _describe(sorted(value.items()))
    if isinstance(value, list | tuple):
        return f"({', '.join(map(_describe, value))})"
    return getattr(value, "__qualname__", None) or repr(value)


def _require_known(kernel: str, purpose: str, names: Iterable[str], known: Sequence[str]) -> None:
    if unknown := set(names).difference(known):
        raise ValueError(f"{kernel} has no '{min(unknown)}' to {purpose}; it has {', '.join(known)}")


def _is_watched() -> bool:
    return (sys.stderr is not None and sys.stderr.isatty()) or "ipykernel" in sys.modules


def _torch_is_capturing() -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def autotuned(run: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a function whose tile kernels have the planner's schedules timed, as under `WAVE_AUTOTUNE=1`."""
    return _native.with_effort(True, run, *arguments)


def hastily(run: Callable[..., Any], *arguments: Any) -> Any:
    """Calls a function whose sizes may never come again. Its products reuse schedules that give the same bits."""
    return _native.with_effort(False, run, *arguments)


def autotune(
    configs: Iterable[Mapping[Any, Any]] = ({},),
    *,
    key: Key = None,
    progress: bool | None = None,
    **choices: Iterable[Any],
) -> Callable[[Any], TunedKernel]:
    """Makes a kernel choose its own configuration: `@autotune(workgroup=[64, 256], UNROLL=[1, 4])`.

    - `configs`, `choices`: each dictionary of `configs` is tried with every combination of the `choices`.
    - `key`: which calls share a winner. Unless given, those whose arrays' extents round up to the same powers of two.
      It may list parameters, whose values or shapes must then be equal, or be a function of some of them.
    - `progress`: whether to show a line on standard error. Unless given, only in a terminal or a notebook.
    """
    listed = list(configs) if isinstance(configs, Iterable) else [configs]
    if not all(isinstance(config, Mapping) for config in listed):
        raise TypeError("autotune takes a list of dictionaries, or lists by keyword: @autotune(workgroup=[64, 256])")
    for name, values in choices.items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise TypeError(f"{name} must list the values to try, not be {values!r}")
    combinations = [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]
    by_name = [{str(name): value for name, value in config.items()} for config in listed]
    candidates: list[Config] = [named | combination for named in by_name for combination in combinations]
    if not any(candidates):
        raise ValueError("autotune was given nothing to try")
    return lambda kernel: TunedKernel(kernel, candidates, key, progress)
