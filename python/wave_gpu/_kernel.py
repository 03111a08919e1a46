"""The `kernel` decorator."""

import contextlib
import functools
import operator
import sys
from collections import ChainMap
from collections.abc import Callable, Mapping
from types import FrameType, FunctionType, MethodType
from typing import Any, NamedTuple, Self, Unpack, overload

from . import _capture, _native
from ._blame import blame_argument
from ._dtypes import ArrayType, as_dtype, const, is_element_type
from ._errors import CompileError
from ._module import Launchable, Module, Settings, options_of
from ._resolve import Closure, Resolver, annotations_of, defaults_of, is_variadic, unwrap
from ._source import Source, remember
from ._vectors import VectorType

_Origin = FunctionType | MethodType | list[Closure]
"""The live function, or after a trip through pickle its resolved program."""


class Parameter(NamedTuple):
    """What the launch path knows of a parameter."""

    name: str
    positional: bool
    keyword: bool
    default: list[object]
    """Empty if there is none."""
    is_const: bool
    element: str | None
    rank: int | None


class _Definition(NamedTuple):
    name: str
    parameters: list[Parameter]
    settings: Settings


class Kernel(Launchable):
    """A function that runs on a device. It is compiled at its first call with each combination of argument types.

    `k(a, b)` runs one thread for each element of the largest array, `k(a, b, size=n)` that many threads, and
    `k(a, b, grid=g, workgroup=w)` or `k[g, w](a, b)` that many workgroups. Each form also takes `stream=`
    and `shared_bytes=`.
    """

    _definition: _Definition
    _origin: _Origin
    _annotations: Mapping[str, object]
    _key: str
    _attribute: str | None = None
    """Its name in a class, if it is a method."""

    def __new__(
        cls,
        definition: _Definition,
        origin: _Origin,
        annotations: Mapping[str, object],
    ) -> Self:
        self = super().__new__(cls, options_of(**definition.settings), (definition.name, definition.parameters))
        if not isinstance(origin, list):
            functools.update_wrapper(self, origin, updated=())
        vars(self).update(_definition=definition, _origin=origin, _annotations=annotations, _key=_capture.key_for(self))
        return self

    def compile(self, /, *examples: Any, **keywords: Any) -> Module:
        """The binary that a launch with these arguments would run. Only their types and constants matter."""
        module: Module = self._compile(examples, keywords)
        return module

    def _resolve(self) -> Resolver:
        resolver = Resolver(getattr(self._origin, "__self__", None))
        if isinstance(self._origin, list):
            resolver.closures += self._origin
        else:
            resolver.add(self._origin, self._annotations)
        return resolver

    def _explain(self, error: BaseException, resolver: Resolver, ranks: dict[str, int]) -> BaseException:
        return blame_argument(error, Source(*resolver.closures[0].function.source), ranks)

    def __set_name__(self, owner: type, name: str) -> None:
        code = getattr(self._origin, "__code__", None)
        if isinstance(self._origin, FunctionType) and code and code.co_varnames[:1] == ("self",):
            self._attribute = name

    def __get__(self, instance: object, owner: type | None = None) -> "Kernel":
        """In a class, a kernel whose first parameter is `self` is a method, and reads the instance."""
        if instance is None or self._attribute is None or not isinstance(self._origin, FunctionType):
            return self
        bound = getattr(instance, "__dict__", {}).setdefault("_wave_gpu_methods", _BoundKernels())
        if bound.instance is not instance:
            bound = getattr(instance, "__dict__", {})["_wave_gpu_methods"] = _BoundKernels(instance)
        found: _Method | None = bound.kernels.get(self)
        if found is None or not found._guards.hold():
            bound.kernels[self] = found = _Method.of(self, MethodType(self._origin, instance), found)
        return found

    def __repr__(self) -> str:
        return f"<Kernel {self._definition.name}({', '.join(each.name for each in self._definition.parameters)})>"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, _: object) -> Self:
        return self

    def __reduce__(self) -> str | tuple[Any, ...]:
        """By name if another process can import it, and otherwise with its source and present constants."""
        name: str = getattr(self, "__qualname__", "")
        found: object = None if self.__module__ == "__main__" else sys.modules.get(self.__module__)
        if functools.reduce(lambda holder, part: getattr(holder, part, None), name.split("."), found) is self:
            return name
        return Kernel, (self._definition, self._resolve().closures, {})


class _Method(Kernel):
    """A kernel that is bound to an instance. Each launch passes the device arrays that it reads from there."""

    _arrays: dict[str, Callable[[object], object]]
    _guards: _native.Guards
    """They hold while it reads the same attributes."""

    @classmethod
    def of(cls, unbound: Kernel, method: MethodType, earlier: "_Method | None") -> "_Method":
        resolver = Resolver(method.__self__)
        with contextlib.suppress(CompileError):  # The launch reports it.
            resolver.add(method, unbound._annotations)
        if earlier is None or earlier._arrays.keys() != resolver.arrays:
            paths = sorted(resolver.arrays)
            parameters = unbound._definition.parameters[1:] + [
                Parameter(it, False, True, [], False, None, None) for it in paths
            ]
            earlier = cls(unbound._definition._replace(parameters=parameters), method, unbound._annotations)
            earlier._arrays = {path: operator.attrgetter(path.removeprefix("self.")) for path in paths}
        earlier._guards = resolver.guards
        return earlier

    def _present(self) -> dict[str, object]:
        return {path: get(self._origin.__self__) for path, get in self._arrays.items()}  # type: ignore[union-attr]

    def __call__(self, /, *arguments: Any, **keywords: Any) -> None:
        super().__call__(*arguments, **keywords, **self._present())

    def _launch_with(self, brackets: tuple[Any, ...], /, *arguments: Any, **keywords: Any) -> None:
        super()._launch_with(brackets, *arguments, **keywords, **self._present())

    def compile(self, /, *examples: Any, **keywords: Any) -> Module:
        return super().compile(*examples, **keywords, **self._present())


class _BoundKernels:
    """An instance's kernels. They are not copied or pickled with it."""

    def __init__(self, instance: object = None) -> None:
        self.instance = instance
        self.kernels: dict[Kernel, _Method] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _BoundKernels, ()


@overload
def kernel(function: Callable[..., Any], /, **settings: Unpack[Settings]) -> Kernel: ...
@overload
def kernel(**settings: Unpack[Settings]) -> Callable[[Callable[..., Any]], Kernel]: ...
def kernel(function: Any = None, /, **settings: Unpack[Settings]) -> Any:
    """Makes a function a kernel: `@kernel`, or `@kernel(threads=128)`.

    - `threads`: the size of a workgroup; a tuple for more than one axis. Unless given it is 256, and a kernel that
      cannot tell gets whatever shape suits each launch.
    - `fast_math`: use the device's approximations, whose bits differ between devices.
    - `bounds_check`: check every index and integer divisor; true unless given.
    - `max_registers`: spill whatever does not fit in this many.
    - `opt_level`: 0 to 3, and 2 unless given. Results do not depend on it.
    - `index_type`: `i32` or `i64`. Unless given, it is `i64` only for a launch that needs it.
    - `default_float`: the type of a plain float that meets no other. Unless given, `f64` if any array holds those.
    """
    if function is None:
        options_of(**settings)
        return functools.partial(kernel, **settings)
    origin = unwrap(function)
    if origin is None:
        raise TypeError(f"a kernel is made from a Python function, not {type(function).__name__}")
    plain: Any = getattr(origin, "__func__", origin)
    remember(plain)
    if is_variadic(plain):
        raise CompileError(f"a kernel cannot take `*args` or `**kwargs`, as {plain.__name__} does: name each parameter")
    annotations = annotations_of(plain, _enclosing_scope(plain))
    parameters = _parameters(plain, annotations)[origin is not plain :]
    return Kernel(_Definition(plain.__code__.co_name, parameters, settings), origin, annotations)


def _enclosing_scope(function: FunctionType) -> Mapping[str, object]:
    """The variables of the functions that are defining this one, which annotations kept as text may name."""
    scopes = []
    if any(type(annotation) is str for annotation in function.__annotations__.values()):
        frame: FrameType | None = sys._getframe()
        while frame := frame and frame.f_back:
            if function.__code__.co_qualname.startswith(f"{frame.f_code.co_qualname}."):
                scopes.append(frame.f_locals)
    return ChainMap(*scopes)


def _parameters(function: FunctionType, annotations: Mapping[str, object]) -> list[Parameter]:
    code, defaults = function.__code__, defaults_of(function)
    parameters = []
    for position, name in enumerate(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]):
        annotation = annotations.get(name)
        element, rank = annotation if isinstance(annotation, ArrayType) else (annotation, None)
        if isinstance(element, VectorType) and rank is not None:
            rank, element = rank + len(element.shape), element.part
        parameters.append(
            Parameter(
                name,
                positional=position < code.co_argcount,
                keyword=position >= code.co_posonlyargcount,
                default=[defaults[name]] if name in defaults else [],
                is_const=annotation is const,
                element=as_dtype(element).name if is_element_type(element) else None,
                rank=rank,
            )
        )
    return parameters
