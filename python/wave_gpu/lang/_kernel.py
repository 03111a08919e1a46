"""The `wave` decorator, compiling and calling."""

import functools
import inspect
import operator
import os
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Final, NoReturn, overload

from .._dtypes import DType, as_dtype, bool as boolean, f32, f64, i32, i64, is_element_type
from .._errors import CompileError
from .._interop import borrow
from .._kernel import _enclosing_scope
from .._module import CompiledKernel, Module, compile as compile_source
from .._resolve import annotations_of
from ._constraints import Constraint
from ._graph import Body, Buffer, prune, record, recording
from ._location import Location, here, mistake
from ._lowering import Lowering
from ._options import WaveCompileOptions
from ._program import Program, header
from ._schedule import Schedule
from ._signature import Annotation, Signature
from ._tiles import Tile
from ._types import MOST_AXES, MemoryType, SymbolBind

_REMEMBERED: Final = 1024
"""The most compilations of a kernel, and checked shapes of a compilation, that are kept."""


class CompiledTileKernel:
    """A tile kernel's binary. A call checks the arguments' shapes and launches it, and may give `stream=`."""

    module: Module
    """The `.wbin`."""
    kernel: CompiledKernel
    """The module's kernel. Calling it skips the check of shapes, and is still safe for memory."""
    asm: str
    """The assembly text."""

    def __init__(self, signature: Signature, binder: inspect.Signature, code: str, options: WaveCompileOptions) -> None:
        self._signature, self._binder, self._code = signature, binder, code
        self._count, self._shaped, self._bound = len(signature.parameters), signature.shaped(), signature.bound()
        self._checked: set[Hashable] = set()
        self._widens = options.index_type is None
        self.asm = self._text(is_wide=options.index_type == i64)
        self.module = compile_source(self.asm, "asm", filename=f"<{signature.name}>")
        self.kernel = self.module[signature.name]

    def _text(self, is_wide: bool) -> str:
        parameters = {
            name: (
                each if isinstance(each, DType) else each.dtype,
                len(each.dims) if isinstance(each, MemoryType) else None,
            )
            for name, each in self._signature.parameters.items()
        }
        return header(self._signature.name, parameters, is_wide) + self._code

    @functools.cached_property
    def _wide(self) -> CompiledKernel:
        return compile_source(self._text(is_wide=True), "asm")[self._signature.name]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the `.wbin`."""
        self.module.save(path)

    def __call__(self, /, *arguments: Any, stream: Any = None, **keywords: Any) -> None:
        if keywords or len(arguments) != self._count:
            arguments = self._bind(arguments, keywords)
        try:
            key = (*[arguments[at].shape for at in self._shaped], *[arguments[at] for at in self._bound])
            is_checked = key in self._checked
        except (AttributeError, TypeError):
            key, is_checked = (), False
        if not is_checked:
            self._check(arguments, key)
        try:
            self.kernel(*arguments) if stream is None else self.kernel(*arguments, stream=stream)
        except ValueError as error:
            # Only the launch sees the strides, on which the need for wider indices also depends.
            if not self._widens or "too large for i32 indices" not in str(error):
                raise
            self._wide(*arguments, stream=stream)

    def _bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        try:
            bound = self._binder.bind(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(
                f"kernel '{self._signature.name}' takes ({', '.join(self._binder.parameters)}): {error}"
            ) from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def _check(self, arguments: tuple[Any, ...], key: Hashable) -> None:
        names, shapes, numbers = list(self._signature.parameters), {}, {}
        for at in [*self._shaped, *self._bound]:
            try:
                if at in self._bound:
                    numbers[names[at]] = operator.index(arguments[at])
                else:
                    shapes[names[at]] = _shape_of(arguments[at])
            except TypeError as error:
                raise TypeError(f"kernel '{self._signature.name}': argument '{names[at]}': {error}") from None
        self._signature.check(shapes, numbers)
        if len(self._checked) == _REMEMBERED:
            self._checked.clear()
        self._checked.add(key)

    def __repr__(self) -> str:
        return f"<CompiledTileKernel {self._signature.name}({', '.join(self._signature.parameters)})>"


def _shape_of(value: Any) -> Sequence[int]:
    if isinstance(value, int | float):
        raise TypeError(f"expected an array, not {type(value).__name__}")
    return tuple(value.shape if hasattr(value, "shape") else borrow(value, None)[0]._shape)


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
            self._compiled[key] = self._build(options)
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

    def _build(self, options: WaveCompileOptions) -> CompiledTileKernel:
        name = getattr(self.function, "__name__", "kernel")
        signature = Signature(name, self._parameters, options._values())
        body = self._trace(signature)
        reads = any(node.kind == "read" for node in body.walk())
        users = prune(body)
        schedule = Schedule(body, users, self.constraints, signature, options.reproducible)
        program = Program(self._location, options.use_fast_math)
        Lowering(program, signature, schedule, users).body(body)
        if reads and not schedule.written:
            raise self._location.error(f"kernel '{name}' writes nothing", "store its result with `wl.write`")
        code = program.text(bool(options.reproducible), options.waves, options.stages or options.multi_buffer_count)
        try:
            return CompiledTileKernel(signature, self._binder, code, options)
        except CompileError as error:
            problem = str(error).partition("\n")[0].partition(": ")[2]
            raise self._location.error(f"kernel '{name}' cannot be assembled: {problem}") from error

    def _trace(self, signature: Signature) -> Body:
        with recording(is_kernel=True) as body:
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
                    values[name] = Tile(record("parameter", (), dtype, detail=name))
            bound = inspect.BoundArguments(self._binder, values)
            if self.function(*bound.args, **bound.kwargs) is not None:
                raise self._location.error("a kernel returns nothing", "store its result with `wl.write`")
        return body

    def __repr__(self) -> str:
        return f"<TileKernel {getattr(self.function, '__name__', 'kernel')}({', '.join(self._parameters)})>"


def _parameters(function: Any, binder: inspect.Signature, location: Location) -> Mapping[str, Annotation]:
    is_plain = inspect.isfunction(function) and not hasattr(function, "__signature__")
    evaluated = annotations_of(function, _enclosing_scope(function)) if is_plain else {}
    annotations = {name: evaluated.get(name, each.annotation) for name, each in binder.parameters.items()}
    has_doubles = any(isinstance(each, MemoryType) and each.dtype is f64 for each in annotations.values())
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
            found[name] = {int: i32, float: f64 if has_doubles else f32, bool: boolean}[given]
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
