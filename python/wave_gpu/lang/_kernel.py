"""The `wave` decorator, compiling and calling."""

import functools
import inspect
import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Final, NamedTuple, NoReturn, overload

from .._dtypes import DType, as_dtype, bool as boolean, f32, f64, i32, i64, is_element_type, u64
from .._errors import CompileError
from .._kernel import _enclosing_scope
from .._module import CompiledKernel, Module
from .._resolve import annotations_of
from ._constraints import Constraint
from ._graph import Body, Buffer, prune, record, recording
from ._guards import guards_of
from ._location import Location, here, mistake, placed
from ._lowering import Lowering
from ._options import WaveCompileOptions
from ._program import LEAST, MOST, Program
from ._schedule import Schedule
from ._signature import Annotation, Signature
from ._symbols import is_index, names
from ._tiles import Tile, is_float
from ._types import MOST_AXES, MemoryType, Plain, SymbolBind

_REMEMBERED: Final = 1024
"""The most compilations of a kernel that are kept."""


class _Binary(NamedTuple):
    kernel: CompiledKernel
    signature: Signature


class _Widening(CompiledKernel):
    """Launches a tile kernel's binary, or its twin with 64-bit indices if the arguments need that."""

    owner: "CompiledTileKernel"

    def _wider(self, arguments: tuple[Any, ...]) -> CompiledKernel | None:
        return self.owner._wider(arguments)


class CompiledTileKernel:
    """A tile kernel under some options. A call launches it, and may give `stream=`.

    It is traced again when a global, a closure's variable or anything else that the function refers to has changed.
    """

    def __init__(self, source: "TileKernel", options: WaveCompileOptions) -> None:
        self._source, self._options, self._count = source, options, len(source._parameters)
        self._build(None)

    def _build(self, earlier: _Binary | None) -> None:
        source = self._source
        self._binary = source._build(self._options, source._parameters, earlier)
        self._launch = _Widening(self._binary.kernel.module, 0)
        self._launch.owner = self
        self._widened: dict[bool, CompiledKernel] = {}
        self._guards = guards_of(source.function, *(getattr(each, "apply_fn", None) for each in source.constraints))

    def _current(self) -> _Binary:
        if not self._guards.hold():
            self._build(self._binary)
        return self._binary

    @property
    def kernel(self) -> CompiledKernel:
        """The module's kernel, which stays as it is now."""
        return self._current().kernel

    @property
    def module(self) -> Module:
        """The `.wbin`."""
        return self.kernel.module

    @property
    def asm(self) -> str:
        """The assembly text."""
        return self.module.disassemble()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the `.wbin`."""
        self.module.save(path)

    def __call__(self, /, *arguments: Any, stream: Any = None, **keywords: Any) -> None:
        if keywords or len(arguments) != self._count:
            arguments = self._bind(arguments, keywords)
        if not self._guards.hold():
            self._build(self._binary)
        try:
            self._launch(*arguments) if stream is None else self._launch(*arguments, stream=stream)
        except ValueError:
            self._require_ranks(arguments)
            raise

    def _bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        binder, name = self._source._binder, self._binary.signature.name
        try:
            bound = binder.bind(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"kernel '{name}' takes ({', '.join(binder.parameters)}): {error}") from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def _require_ranks(self, arguments: tuple[Any, ...]) -> None:
        """The binary has refused a wrong rank, but does not know the dimensions' names."""
        signature = self._binary.signature
        for (name, wanted), given in zip(signature.parameters.items(), arguments, strict=True):
            if isinstance(wanted, MemoryType) and len(shape := getattr(given, "shape", wanted.dims)) != len(
                wanted.dims
            ):
                complaint = f"has shape {tuple(shape)}, but its dimensions are {names(wanted.dims)}"
                raise ValueError(f"kernel '{signature.name}': argument '{name}' {complaint}") from None

    def _wider(self, arguments: tuple[Any, ...]) -> CompiledKernel | None:
        """The kernel with 64-bit indices, and perhaps `int` arguments, for a launch that 32 bits do not suit."""
        parameters, options = self._source._parameters, self._options
        integers = {
            name: each for name, each in zip(parameters, arguments, strict=True) if parameters[name] == Plain(i32)
        }
        is_long = any(is_index(each) and not LEAST <= each <= MOST for each in integers.values())
        if not is_long and options.index_type is not None:
            return None
        if is_long not in self._widened:
            parameters = {**parameters, **dict.fromkeys(integers if is_long else (), Plain(i64))}
            options = replace(options, index_type=options.index_type or i64)
            self._widened[is_long] = self._source._build(options, parameters).kernel
        return self._widened[is_long]

    def __repr__(self) -> str:
        return f"<CompiledTileKernel {self._binary.signature.name}({', '.join(self._source._parameters)})>"


class TileKernel:
    """A function of tiles, with its constraints. A call compiles it once, and reads every size from the arguments."""

    def __init__(
        self, function: Callable[..., Any], constraints: Iterable[Constraint], options: WaveCompileOptions
    ) -> None:
        if not callable(function):
            raise TypeError(f"a tile kernel is made from a function, not {type(function).__name__}")
        self.function, self.constraints, self.options = function, tuple(constraints), options
        for each in self.constraints:
            if not isinstance(each, Constraint):
                raise mistake(f"expected a list of constraints, but it holds {type(each).__name__}")
        self._location = here()
        self._binder = inspect.signature(function)
        self._parameters = _parameters(function, self._binder, self._location)
        self._compiled: dict[Hashable, CompiledTileKernel] = {}
        functools.update_wrapper(self, function, updated=())

    def compile(self, options: WaveCompileOptions | None = None, /, **changes: Any) -> CompiledTileKernel:
        """The binary for some options, which default to the decorator's. Keywords replace single ones."""
        options = replace(options or self.options, **changes)
        key = options._key()
        if key not in self._compiled:
            if len(self._compiled) == _REMEMBERED:
                del self._compiled[next(iter(self._compiled))]
            # It may be traced again, after the caller has changed these.
            options = replace(options, subs=dict(options.subs), dynamic_symbols=tuple(options.dynamic_symbols))
            self._compiled[key] = CompiledTileKernel(self, options)
        return self._compiled[key]

    def with_constraints(self, constraints: Iterable[Constraint]) -> "TileKernel":
        """The same maths under other constraints."""
        return TileKernel(self.function, constraints, self.options)

    @functools.cached_property
    def _default(self) -> CompiledTileKernel:
        return self.compile()

    def __call__(self, /, *arguments: Any, **keywords: Any) -> None:
        self._default(*arguments, **keywords)

    def __getitem__(self, _: object) -> NoReturn:
        raise TypeError("a tile kernel takes no grid: call it with its arguments alone")

    def _build(
        self, options: WaveCompileOptions, parameters: Mapping[str, Annotation], earlier: _Binary | None = None
    ) -> _Binary:
        name = getattr(self.function, "__name__", "kernel")
        signature = Signature(name, parameters, options._values())
        body = self._trace(signature)
        reads = any(node.kind == "read" for node in body.walk())
        users = prune(body)
        for node in body.walk():
            if node.kind == "parameter" and node.dtype is f64 and isinstance(parameters[node.detail], Plain):
                signature.parameters[node.detail] = Plain(f64)
        schedule = Schedule(body, users, self.constraints, signature, options.reproducible)
        if reads and not schedule.written:
            raise self._location.error(f"kernel '{name}' writes nothing", "store its result with `wl.write`")
        program = Program(name, signature, self._location, options.use_fast_math, body.default_float)
        try:
            lowering = Lowering(program, signature, schedule, users)
            lowering.body(body)
            program.location = self._location
            lowering.finish()
            hints = options.waves or 0, options.stages or options.multi_buffer_count or 0
            module = Module(program.finish(bool(options.reproducible), options.index_type == i64, *hints))
        except CompileError as error:
            raise placed(error, program.location) from None
        return earlier if earlier and earlier.kernel.module == module else _Binary(module[name], signature)

    def _trace(self, signature: Signature) -> Body:
        with recording(Body(default_float=_default_float(signature.parameters.values()))) as body:
            values: dict[str, Any] = {}
            for name, annotation in signature.parameters.items():
                if isinstance(annotation, MemoryType):
                    if len(annotation.lengths) != len(annotation.dims) or len(annotation.dims) > MOST_AXES:
                        raise self._location.error(
                            f"`{name}` has more axes than its layout, or than the {MOST_AXES} of an array"
                        )
                    values[name] = Buffer(name, annotation)
                else:
                    dtype = annotation if isinstance(annotation, DType) else annotation.dtype
                    is_plain = isinstance(annotation, Plain) or (
                        isinstance(annotation, SymbolBind) and dtype is not u64
                    )
                    dtype = i64 if is_plain and not is_float(dtype) else dtype
                    values[name] = Tile(record("parameter", (), dtype, detail=name, is_plain=is_plain))
            bound = inspect.BoundArguments(self._binder, values)
            if self.function(*bound.args, **bound.kwargs) is not None:
                raise self._location.error("a kernel returns nothing", "store its result with `wl.write`")
        return body

    def __repr__(self) -> str:
        return f"<TileKernel {getattr(self.function, '__name__', 'kernel')}({', '.join(self._parameters)})>"


def _default_float(annotations: Iterable[object]) -> DType:
    return f64 if any(isinstance(each, MemoryType) and each.dtype is f64 for each in annotations) else f32


def _parameters(function: Any, binder: inspect.Signature, location: Location) -> Mapping[str, Annotation]:
    is_plain = inspect.isfunction(function) and not hasattr(function, "__signature__")
    evaluated = annotations_of(function, _enclosing_scope(function)) if is_plain else {}
    annotations = {name: evaluated.get(name, each.annotation) for name, each in binder.parameters.items()}
    found: dict[str, Annotation] = {}
    for name, parameter in binder.parameters.items():
        given = annotations[name]
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) or name == "stream":
            raise location.error(
                f"a tile kernel cannot have the parameter `{parameter.replace(annotation=parameter.empty)}`"
            )
        if isinstance(given, MemoryType | SymbolBind):
            found[name] = given
        elif is_element_type(given):
            found[name] = as_dtype(given)
        elif isinstance(given, type) and given in (int, float, bool):
            found[name] = (
                boolean if given is bool else Plain(i32 if given is int else _default_float(annotations.values()))
            )
        else:
            raise location.error(
                f"the parameter `{name}` needs an annotation",
                "use `wl.Memory[M, N, wl.f32]`, or a type such as `wl.f32`",
            )
    return found


@overload
def wave(constraints: Callable[..., Any], /) -> TileKernel: ...
@overload
def wave(
    constraints: Iterable[Constraint] | None = None, **options: Any
) -> Callable[[Callable[..., Any]], TileKernel]: ...
def wave(constraints: Any = None, **options: Any) -> Any:
    """Makes a function a tile kernel: `@wave`, or `@wave(constraints)`.

    Keywords are fields of `WaveCompileOptions`, which a direct call uses.
    """
    defaults = WaveCompileOptions(**options)
    if callable(constraints):
        return TileKernel(constraints, (), defaults)
    given = [constraints] if isinstance(constraints, Constraint) else list(constraints or ())
    return functools.partial(TileKernel, constraints=given, options=defaults)


def wave_compile(options: WaveCompileOptions, kernel: TileKernel, schedule: object = None) -> CompiledTileKernel:
    """Compiles a kernel to a callable, or finds the one that equal options gave. `schedule` is a hint."""
    if not isinstance(options, WaveCompileOptions) or not isinstance(kernel, TileKernel):
        given = f"{type(options).__name__} and {type(kernel).__name__}"
        raise TypeError(f"wave_compile takes WaveCompileOptions and then a `@wave` kernel, not {given}")
    return kernel.compile(options)
