"""The `wave` decorator, compiling and calling."""

import functools
import inspect
import os
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Final, NamedTuple, NoReturn, TypeVar, overload

from .. import _capture
from .._dtypes import DType, as_dtype, bool as boolean, f32, f64, i32, i64, is_element_type, u64
from .._errors import CompileError
from .._kernel import _enclosing_scope
from .._module import CompiledKernel, Module
from .._resolve import annotations_of
from ._constraints import Constraint
from ._control import drop_spent_symbols
from ._graph import Body, Buffer, KernelBody, prune, record, recording
from ._guards import guards_of
from ._location import Location, here, mistake, placed
from ._lowering import Lowering
from ._options import WaveCompileOptions
from ._program import LEAST, MOST, Program
from ._reliance import moves
from ._schedule import Schedule
from ._signature import Annotation, Signature
from ._supplied import Supplier
from ._symbols import Expr, is_index, names
from ._tiles import Tile, is_float
from ._types import MOST_AXES, GenericMemory, MemoryType, Plain, SymbolBind, unbound

_REMEMBERED: Final = 1024
"""The most compilations of a kernel that are kept."""


_Types = tuple[tuple[TypeVar, str], ...]
_Pairs = frozenset[tuple[int, int]]
"""The positions of arguments that are one array."""


class _Binary(NamedTuple):
    kernel: CompiledKernel
    signature: Signature
    supplier: Supplier | None
    apart: list[tuple[int, int]]
    """The positions of arrays between which it moves elements, so that it would have a race if they were one."""


class _Widening(CompiledKernel):
    """Launches a tile kernel's binary, or its twin with 64-bit indices if the arguments need that."""

    owner: "CompiledTileKernel"

    def _wider(self, arguments: tuple[Any, ...]) -> CompiledKernel | None:
        return self.owner._wider(arguments)


class CompiledTileKernel:
    """A tile kernel under some options. A call launches it, and may give `stream=`.

    It is traced again when a global, a closure's variable or anything else that the function refers to has changed.
    """

    def __init__(self, source: "TileKernel", options: WaveCompileOptions, shared: _Pairs = frozenset()) -> None:
        self._shared = shared
        self._source, self._options, self._count = source, options, len(source._annotations)
        self._parameters = _parameters(source._annotations, options._types(), source._location)
        self._key = _capture.key_for(self)
        self._build(None)

    def _build(self, earlier: _Binary | None) -> None:
        source = self._source
        self._binary = source._build(self._options, self._parameters, self._shared, earlier)
        self._launch = _Widening(self._binary.kernel.module, 0)
        self._launch.owner = self
        self._widened: dict[bool, CompiledKernel] = {}
        self._in_place: dict[_Pairs, CompiledTileKernel] = {}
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
        if _capture.is_compiling():
            return _capture.launch(self._key, arguments, keywords if stream is None else {**keywords, "stream": stream})
        logs = None
        if keywords or len(arguments) != self._count:
            logs = None if "debug_logs" in self._parameters else keywords.pop("debug_logs", None)
            arguments = self._source._bind(arguments, keywords)
        if not self._guards.hold():
            self._build(self._binary)
        if self._binary.apart and (twin := self._twin_for(arguments)):
            return twin(*arguments, stream=stream, **({} if logs is None else {"debug_logs": logs}))
        try:
            if self._binary.supplier is not None:
                self._binary.supplier.launch(functools.partial(self._launch, stream=stream), arguments, logs)
            elif stream is None:
                self._launch(*arguments)
            else:
                self._launch(*arguments, stream=stream)
        except ValueError:
            self._require_ranks(arguments)
            raise

    def _twin_for(self, arguments: tuple[Any, ...]) -> "CompiledTileKernel | None":
        """What to call instead if one array is given as both the source and the destination of a move."""
        if not (shared := frozenset((a, b) for a, b in self._binary.apart if arguments[a] is arguments[b])):
            return None
        if shared not in self._in_place:
            self._in_place[shared] = CompiledTileKernel(self._source, self._options, self._shared | shared)
        return self._in_place[shared]

    def _require_ranks(self, arguments: tuple[Any, ...]) -> None:
        """The binary has refused a wrong rank, but does not know the dimensions' names."""
        signature = self._binary.signature
        for (name, wanted), given in zip(signature.parameters.items(), arguments, strict=False):
            if isinstance(wanted, MemoryType) and len(shape := getattr(given, "shape", wanted.dims)) != len(
                wanted.dims
            ):
                complaint = f"has shape {tuple(shape)}, but its dimensions are {names(wanted.dims)}"
                raise ValueError(f"kernel '{signature.name}': argument '{name}' {complaint}") from None

    def _wider(self, arguments: tuple[Any, ...]) -> CompiledKernel | None:
        """The kernel with 64-bit indices, and perhaps `int` arguments, for a launch that 32 bits do not suit."""
        parameters, options = self._parameters, self._options
        integers = {
            name: each for name, each in zip(parameters, arguments, strict=False) if parameters[name] == Plain(i32)
        }
        is_long = any(is_index(each) and not LEAST <= each <= MOST for each in integers.values())
        if not is_long and options.index_type is not None:
            return None
        if is_long not in self._widened:
            parameters = {**parameters, **dict.fromkeys(integers if is_long else (), Plain(i64))}
            options = replace(options, index_type=options.index_type or i64)
            self._widened[is_long] = self._source._build(options, parameters, self._shared).kernel
        return self._widened[is_long]

    def __repr__(self) -> str:
        return f"<CompiledTileKernel {self._binary.signature.name}({', '.join(self._parameters)})>"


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
        self._location, self._name = here(), getattr(function, "__name__", "kernel")
        self._binder = inspect.signature(function)
        self._annotations = _annotations(function, self._binder, self._location)
        generic = [*enumerate(self._annotations.values())][::-1]
        self._deciding = {
            each.variable: at
            for at, each in generic
            if isinstance(each, GenericMemory) and each.variable not in options.subs
        }
        """For each `TypeVar` that a call decides, the position of the first array that has it."""
        self._by_types: dict[_Types, CompiledTileKernel] = {}
        self._compiled: dict[Hashable, CompiledTileKernel] = {}
        self._key = _capture.key_for(self)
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
        if _capture.is_compiling():
            return _capture.launch(self._key, arguments, keywords)
        (self._for(arguments, keywords) if self._deciding else self._default)(*arguments, **keywords)

    def _for(self, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> CompiledTileKernel:
        """The binary for the element types of some arguments."""
        if (types := self._types_of(arguments, keywords)) not in self._by_types:
            self._by_types[types] = self.compile(subs={**self.options.subs, **dict(types)})
        return self._by_types[types]

    def _types_of(self, arguments: tuple[Any, ...], keywords: Mapping[str, Any]) -> _Types:
        if not self._deciding:
            return ()
        if len(arguments) != len(self._annotations):
            arguments = self._bind(arguments, {name: keywords[name] for name in keywords if name in self._annotations})
        try:
            return tuple((variable, as_dtype(arguments[at].dtype).name) for variable, at in self._deciding.items())
        except AttributeError:
            arrays = " and ".join(f"'{list(self._annotations)[at]}'" for at in self._deciding.values())
            raise TypeError(f"kernel '{self._name}' takes its types from {arrays}, so each must be an array") from None

    def _bind(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
        try:
            bound = self._binder.bind(*arguments, **keywords)
        except TypeError as error:
            raise TypeError(f"kernel '{self._name}' takes ({', '.join(self._annotations)}): {error}") from None
        bound.apply_defaults()
        return tuple(bound.arguments.values())

    def __getitem__(self, _: object) -> NoReturn:
        raise TypeError("a tile kernel takes no grid: call it with its arguments alone")

    def _build(
        self,
        options: WaveCompileOptions,
        parameters: Mapping[str, Annotation],
        shared: _Pairs,
        earlier: _Binary | None = None,
    ) -> _Binary:
        name = self._name
        signature = Signature(name, parameters, options._values())
        body = self._trace(signature, options._types())
        reads = any(node.kind == "read" for node in body.walk())
        users = prune(body)
        if any(node.op == "gathers" for node in body.walk()):
            drop_spent_symbols(body, self._symbols_in(body, signature))
            users = prune(body)
        for node in body.walk():
            if node.kind == "parameter" and node.dtype is f64 and isinstance(parameters[node.detail], Plain):
                signature.parameters[node.detail] = Plain(f64)
        order = list(parameters)
        moved = {(order.index(a), order.index(b)): dims for (a, b), dims in moves(body).items() if {a, b} <= {*order}}
        apart = [(a, b) for a, b in moved if a != b and (a, b) not in shared]
        # Along these, one workgroup would overwrite what another has yet to read.
        unsplit = {dim for pair, dims in moved.items() if pair not in apart for dim in dims}
        schedule = Schedule(body, users, self.constraints, signature, options.reproducible, unsplit)
        supplier = Supplier(body, signature)
        if reads and not schedule.written:
            raise self._location.error(f"kernel '{name}' writes nothing", "store its result with `wl.write`")
        program = Program(name, signature, self._location, options.use_fast_math, body.default_float)
        try:
            lowering = Lowering(program, signature, schedule, users, bool(options.use_bound_check))
            lowering.body(body)
            program.location = self._location
            lowering.finish()
            hints = options.waves or 0, options.stages or options.multi_buffer_count or 0
            module = Module(program.finish(options.reproducible, options.index_type == i64, *hints, split=False))
        except CompileError as error:
            raise placed(error, program.location) from None
        kernel = earlier.kernel if earlier and earlier.kernel.module == module else module[name]
        return _Binary(
            kernel, signature, supplier or None, [pair for pair in apart if moved[pair] & schedule.splits.keys()]
        )

    def _symbols_in(self, body: Body, signature: Signature) -> set[Expr]:
        exprs = [each for node in body.walk() for each in (*node.dims, *node.exprs)]
        exprs += [node.detail.dim for node in body.walk() if node.kind == "loop"]
        exprs += [it for each in self.constraints for it in vars(each).values() if isinstance(it, Expr)]
        return {symbol for expr in exprs for symbol in signature.reached(expr)}

    def _trace(self, signature: Signature, types: Mapping[TypeVar, DType]) -> KernelBody:
        default = _default_float(signature.parameters.values())
        body = KernelBody(signature=signature, constraints=self.constraints, default_float=default, types=types)
        with recording(body):
            values: dict[str, Any] = {}
            for name, annotation in signature.parameters.items():
                if isinstance(annotation, MemoryType):
                    if len(annotation.lengths) != len(annotation.dims) or len(annotation.dims) > MOST_AXES:
                        raise self._location.error(
                            f"`{name}` has more axes than its layout, or than the {MOST_AXES} of an array"
                        )
                    values[name] = Buffer(name, annotation)
                    body.declared.update(annotation.dims)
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
        return f"<TileKernel {self._name}({', '.join(self._annotations)})>"


def _default_float(annotations: Iterable[object]) -> DType:
    return f64 if any(isinstance(each, MemoryType) and each.dtype is f64 for each in annotations) else f32


def _annotations(function: Any, binder: inspect.Signature, location: Location) -> Mapping[str, Any]:
    is_plain = inspect.isfunction(function) and not hasattr(function, "__signature__")
    evaluated = annotations_of(function, _enclosing_scope(function)) if is_plain else {}
    annotations = {name: evaluated.get(name, each.annotation) for name, each in binder.parameters.items()}
    for name, parameter in binder.parameters.items():
        given = annotations[name]
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD) or name == "stream":
            raise location.error(
                f"a tile kernel cannot have the parameter `{parameter.replace(annotation=parameter.empty)}`",
                "give each parameter a plain name, other than `stream`",
            )
        is_number = is_element_type(given) or (isinstance(given, type) and given in (int, float, bool))
        if not is_number and not isinstance(given, MemoryType | GenericMemory | SymbolBind | TypeVar):
            raise location.error(
                f"the parameter `{name}` needs an annotation",
                "use `wl.Memory[M, N, wl.f32]`, or a type such as `wl.f32`",
            )
    return annotations


def _parameters(
    annotations: Mapping[str, Any], types: Mapping[TypeVar, DType], location: Location
) -> Mapping[str, Annotation]:
    found = dict(annotations)
    for name, given in annotations.items():
        variable = given.variable if isinstance(given, GenericMemory) else given
        if isinstance(variable, TypeVar):
            if variable not in types:
                raise unbound(variable, location)
            dtype = types[variable]
            found[name] = dtype if given is variable else MemoryType(given.dims, dtype, given.lengths)
    for name, given in found.items():
        if is_element_type(given):
            found[name] = as_dtype(given)
        elif isinstance(given, type):
            found[name] = boolean if given is bool else Plain(i32 if given is int else _default_float(found.values()))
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
