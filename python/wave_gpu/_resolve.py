"""Turns a live function, and everything that it refers to, into the plain data that the compiler takes.

Each look-up leaves a guard, which the launch path checks before it reuses what was compiled.
"""

import ast
import builtins
import cmath
import dataclasses
import enum
import functools
import inspect
import itertools
import math
import operator
import sys
import weakref
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _native, _structs
from ._dtypes import ArrayType, NarrowFloat, as_dtype, const, is_element_type
from ._errors import CompileError
from ._gradients.helpers import CustomGradient
from ._gradients.launches import Variable
from ._interop import refuse_masked
from ._source import Source, parse_definition, source_of
from ._vectors import Vector, VectorType

Constant: TypeAlias = "bool | int | float | str | tuple[Any, ...] | None"
"""A plain value, or a tuple whose first item names a variant of the compiler's `Constant`."""

_MISSING: Any = object()
_LIBRARIES = (
    "wave_gpu",
    "wave_gpu.random",
    "math",
    "numpy",
    "builtins",
    "cmath",
    "itertools",
    "dataclasses",
    "operator",
)
_DEEPEST_TUPLE = 32
_MOST_WRAPPERS = 32

_parsed: dict[tuple[int, bool], _native.Function] = {}
"""By the id of a living code object, and whether its first parameter is bound."""


class Closure(NamedTuple):
    """A function with the values of its free names, and of each parameter's default and annotation."""

    function: _native.Function
    globals: list[Constant]
    defaults: dict[str, Constant]
    annotations: dict[str, Constant]


class Resolver:
    """Collects the functions of one program, and the guards that say whether it is still current."""

    def __init__(self, instance: object = None) -> None:
        """`instance` is the `self` of a kernel that is a method."""
        self.arrays: set[str] = set()
        """The attributes that hold device arrays, such as `self.grid.mass`, which each launch must pass."""
        self._paths: dict[int, str] = {} if instance is None else {id(instance): "self"}
        self._open: set[int] = set()
        self.closures: list[Closure] = []
        self.guards = _native.Guards()
        self._positions: dict[FunctionType | MethodType, int] = {}
        self._kernel: FunctionType | None = None
        self._unresolved: deque[Callable[[], None]] = deque()

    def add(self, target: FunctionType | MethodType, annotations: Mapping[str, object] | None = None) -> int:
        """Adds a function and all that it reaches, and gives its position. A kernel brings its own annotations."""
        if target in self._positions:
            return self._positions[target]
        function: Any = getattr(target, "__func__", target)
        self._kernel = self._kernel or function
        closure = Closure(_parse(function, self._kernel, bound=target is not function), [], {}, {})
        self._positions[target] = len(self.closures)
        self.closures.append(closure)
        # A queue and not recursion, since helpers may form a chain of any length.
        self._unresolved.append(functools.partial(self._resolve, closure, target, annotations))
        if len(self._unresolved) == 1:
            while self._unresolved:
                self._unresolved[0]()
                self._unresolved.popleft()
        return self._positions[target]

    def _resolve(
        self, closure: Closure, target: FunctionType | MethodType, annotations: Mapping[str, object] | None
    ) -> None:
        function: Any = getattr(target, "__func__", target)
        code = function.__code__
        self.guards.attribute(function, "__code__", code)
        if annotations is None:
            annotations = annotations_of(function, {})
            if defaults := defaults_of(function):
                self.guards.attribute(function, "__defaults__", function.__defaults__)
                self.guards.attribute(function, "__kwdefaults__", function.__kwdefaults__)
                for name in function.__kwdefaults__ or ():
                    self.guards.item(function.__kwdefaults__, name)
                closure.defaults.update({name: self.constant(value) for name, value in defaults.items()})
        closure.annotations.update({name: self.constant(value) for name, value in annotations.items()})

        roots = {code.co_varnames[0]: target.__self__} if isinstance(target, MethodType) else {}
        for dotted in closure.function.free_names:
            root, *attributes = dotted.split(".")
            if root not in roots:
                roots[root] = look_up(function, root, self.guards)
            closure.globals.append(self._follow(roots[root], attributes))

    def _follow(self, value: Any, attributes: list[str]) -> Constant:
        if value is _MISSING:
            return ("Undefined",)
        for position, name in enumerate(attributes):
            if type(value) is dict or (isinstance(value, np.ndarray) and callable(getattr(value, name, None))):
                return ("Attributes", self.constant(value), attributes[position:])
            holder, value = value, getattr(value, name, _MISSING)
            if (isinstance(value, MethodType) and isinstance(holder, Vector)) or (
                value is _MISSING and isinstance(holder, Vector)
            ):
                return ("Attributes", self.constant(holder), attributes[position:])
            if isinstance(holder, ModuleType) and holder.__name__ in _LIBRARIES:
                if value is _MISSING or _is_known_by_path(value):
                    return ("Builtin", ".".join([holder.__name__, *attributes[position:]]))
            elif value is _MISSING:
                self.guards.check(_unchanged(holder, name, _MISSING))
                return ("Unsupported", f"an attribute that {_describe(holder)} does not have")
            elif (
                id(holder) in self._paths
                and _holds_device_array(value)
                and not (attributes[position + 1 :] and _structs.is_instance(value))
            ):
                self.arrays.add(path := f"{self._paths[id(holder)]}.{name}")
                self.guards.check(functools.partial(_still_holds_array, holder, name))
                return ("Attributes", ("Captured", path), attributes[position + 1 :])
            elif getattr(holder, name) is value:
                if id(holder) in self._paths:
                    self._paths.setdefault(id(value), f"{self._paths[id(holder)]}.{name}")
                self.guards.attribute(holder, name, value)
            else:
                self.guards.check(_unchanged(holder, name, value))
        return self.constant(value)

    def constant(self, value: Any) -> Constant:
        """What the compiler should know of a value."""
        if isinstance(value, NarrowFloat):
            return ("Scalar", value.element, _native.float_bits(value, value.element))
        if isinstance(value, complex | np.complexfloating):
            return ("Tensor", "complex", [self.constant(value.real), self.constant(value.imag)])
        if isinstance(value, Vector):
            return ("Tensor", value.type._layout, [self.constant(part) for part in value._parts])
        if isinstance(value, np.generic | np.ndarray) and not isinstance(value, str):
            return self._numbers(value)
        if value is None or isinstance(value, bool | float | str):
            return value
        if isinstance(value, int):
            return value if value.bit_length() < 128 else ("Unsupported", "an integer of more than 127 bits")
        if isinstance(value, enum.Enum) and not isinstance(value, enum.Flag):
            properties = [(name, self.constant(get), True) for name, get in _properties_of(type(value)).items()]
            record: Constant = ("Record", type(value).__name__, "Frozen", ["Enum"], ("_position_",), [], [], properties)
            return ("Named", record, [list(type(value)).index(value)])
        if isinstance(value, ArrayType):
            return ("ArrayType", self.constant(value.element), value.rank)
        if value is NotImplemented:
            return ("Builtin", "builtins.NotImplemented")
        if is_element_type(value):
            return ("DType", as_dtype(value).name)
        if isinstance(value, tuple | list | range):
            return self._sequence(value)
        if isinstance(value, dict) or _structs.is_instance(value):
            return self._collection(value)
        if path := _library_path(value):
            return ("Builtin", path)
        if isinstance(value, VectorType | type | np.dtype) and (compound := _structs.compound_type(value)):
            if isinstance(compound, type):
                return self.record(compound)
            return ("TensorType", compound._layout, compound._part and compound._part.name)
        if isinstance(value, FunctionType) and value.__globals__.get("__package__") == "wave_gpu.lang":
            return ("Unsupported", "a function of tiles (use those of `wave_gpu`, or decorate with `@wl.wave`)")
        try:
            if isinstance(value, CustomGradient) and (helper := unwrap(value.function)):
                return ("CustomGradient", self.add(helper))
            if function := unwrap(value):
                return ("Function", self.add(function))
        except CompileError as error:
            # It may never be called, so the compiler reports it where it is.
            reason = "; ".join(filter(None, [str(error).partition("\n")[0], error.hint]))
            return ("Unsupported", f"a function that cannot be compiled ({reason})")
        return ("Unsupported", _describe(value))

    def record(self, struct: Any) -> Constant:
        """The class of a named tuple or a dataclass."""
        if id(struct) in self._open:
            return ("Unsupported", "a class that holds itself")
        self._open.add(id(struct))
        annotations = [self.constant(each) for each in _structs.annotations_of(struct).values()]
        defaults = [self.constant(each) for each in _structs.defaults_of(struct)]
        self._open.remove(id(struct))
        methods = []
        for owner in struct.__mro__:
            for name, member in vars(owner).items():
                function = member.fget if isinstance(member, property) else member
                function = getattr(function, "__func__", function) if name == "__new__" else function
                if isinstance(function, FunctionType) and not _is_generated(function):
                    self.guards.attribute(owner, name, getattr(owner, name))
                    methods.append((name, self.constant(function), isinstance(member, property)))
        is_frozen = not issubclass(struct, tuple) and struct.__dataclass_params__.frozen
        kind = "NamedTuple" if issubclass(struct, tuple) else "Frozen" if is_frozen else "Dataclass"
        ancestors = [owner.__name__ for owner in struct.__mro__[1:]]
        return (
            "Record",
            struct.__name__,
            kind,
            ancestors,
            _structs.field_names(struct),
            annotations,
            defaults,
            methods,
        )

    def _collection(self, value: Any) -> Constant:
        """A dictionary, or an instance of a dataclass."""
        if (
            id(value) in self._open
            or len(self._open) > _DEEPEST_TUPLE
            or (isinstance(value, dict) and len(value) > _native.TUPLE_ITEMS)
        ):
            return ("Unsupported", f"{_describe(value)} that is too long or too deeply nested")
        is_plain = type(value).__getitem__ is dict.__getitem__ if isinstance(value, dict) else True
        if not is_plain or hasattr(value, "__missing__"):
            return ("Unsupported", _describe(value))
        found: Constant
        self._open.add(id(value))
        if isinstance(value, dict):
            self.guards.entries(value)
            found = ("Dict", [(self.constant(key), self.constant(item)) for key, item in value.items()])
        else:
            found = (
                "Named",
                self.record(type(value)),
                [self._follow(value, [name]) for name in _structs.field_names(type(value))],
            )
        self._open.remove(id(value))
        return found

    def _sequence(self, value: tuple[Any, ...] | list[Any] | range) -> Constant:
        if not _is_within_limits(value):
            return ("Unsupported", f"{_describe(value)} that is too long or too deeply nested")
        if isinstance(value, list):
            self.guards.items(value)
        items = [self.constant(item) for item in value]
        return ("Named", self.record(type(value)), items) if hasattr(value, "_fields") else ("Tuple", items)

    def _numbers(self, value: np.generic | np.ndarray[Any, Any]) -> Constant:
        refuse_masked(value)
        try:
            compound = _structs.compound_type(value.dtype) if value.ndim else None
        except TypeError:
            compound = None
        if compound is None and not is_element_type(value.dtype):
            return ("Unsupported", f"NumPy data of type {value.dtype}")
        if value.nbytes > _native.CONSTANT_BYTES:
            return ("Unsupported", f"an array of more than {_native.CONSTANT_BYTES} bytes (pass it as an argument)")
        if isinstance(value, np.ndarray):
            self.guards.check(functools.partial(_is_unchanged, value, snapshot(value)))
        if compound is not None:
            return ("CompoundTable", self.constant(compound), value.ndim, _table_of(value))
        return _table_of(value)


@functools.lru_cache(256)
def _properties_of(members: type[enum.Enum]) -> dict[str, Callable[[Any], object]]:
    """A kernel holds a member as its position, which paths can join whatever its name and its value are."""
    names, values = tuple(each.name for each in members), tuple(each.value for each in members)

    def name(member: Any) -> object:
        return names[member._position_]

    def value(member: Any) -> object:
        return values[member._position_]

    return {"name": name, "value": value}


def _table_of(value: Any) -> Constant:
    """A complex number's parts become a last axis, and records give a table for each field."""
    if value.dtype.names:
        return ("Tuple", [_table_of(value[name]) for name in value.dtype.names])
    if value.dtype.kind == "c":
        value = np.stack([value.real, value.imag], -1)
    name, data = as_dtype(value.dtype).name, value.astype(value.dtype.newbyteorder("<")).tobytes()
    return ("Table", name, value.shape, data) if value.ndim else ("Scalar", name, int.from_bytes(data, "little"))


def look_up(function: FunctionType, name: str, guards: _native.Guards) -> object:
    """The value of one of a function's free names, which is then guarded."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    if name in cells:
        try:
            value = cells[name].cell_contents
        except ValueError:
            guards.check(lambda: False)
            return _MISSING
        guards.attribute(cells[name], "cell_contents", value)
        return value
    guards.item(function.__globals__, name)
    return function.__globals__.get(name, vars(builtins).get(name, _MISSING))


def unwrap(value: Any) -> FunctionType | MethodType | None:
    """The Python function behind a callable, looking through wrappers that leave its meaning alone."""
    for _ in range(_MOST_WRAPPERS):
        if isinstance(value, MethodType):
            inner = unwrap(value.__func__)
            return inner and MethodType(inner, value.__self__)
        if isinstance(value, FunctionType):
            if (forwarded := _forwards_to(value)) is None:
                return value
            value = forwarded
        elif callable(value) and hasattr(value, "__wrapped__"):
            value = value.__wrapped__
        else:
            break
    return None


def _is_within_limits(sequence: Sequence[Any]) -> bool:
    """Counts the items at every depth, since a list that repeats its rows is far larger than its memory."""
    rows, room = [sequence], _native.TUPLE_ITEMS
    for _ in range(_DEEPEST_TUPLE + 1):
        items = list(itertools.islice(itertools.chain.from_iterable(rows), room + 1))
        if (room := room - len(items)) < 0:
            return False
        if not (rows := [item for item in items if isinstance(item, tuple | list | range)]):
            return True
    return False


def _is_generated(method: FunctionType) -> bool:
    """Whether every named tuple, or every dataclass with these settings, has this method."""
    module, code = method.__globals__.get("__name__", ""), getattr(method, "__wrapped__", method).__code__
    is_made = code.co_filename == "<string>" and code.co_qualname.startswith("__create_fn__")
    return bool(is_made or module in ("collections", "typing", "dataclasses") or module.startswith("namedtuple_"))


def _holds_device_array(value: Any, depth: int = _DEEPEST_TUPLE) -> bool:
    if depth and (isinstance(value, tuple) or _structs.is_instance(value)):
        members = (
            value if isinstance(value, tuple) else [getattr(value, it.name, None) for it in dataclasses.fields(value)]
        )
        return any(_holds_device_array(member, depth - 1) for member in members[: _native.PARAMS])
    is_array = hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__")
    return isinstance(value, Variable) or (is_array and not isinstance(value, np.ndarray | type))


def _still_holds_array(holder: object, name: str) -> bool:
    return _holds_device_array(getattr(holder, name, None))


def _is_unchanged(value: object, before: object) -> bool:
    return snapshot(value) == before


def _forwards_to(function: FunctionType) -> object:
    """The `f` of a wrapper whose whole body is `return f(*args, **kwargs)`."""
    code = function.__code__
    if not is_variadic(function) or len(code.co_freevars) != 1:
        return None
    if (definition := parse_definition(source_of(function))) is None:
        return None
    body = definition.body[1:] if ast.get_docstring(definition) else definition.body
    if [ast.unparse(each) for each in body] != [f"return {code.co_freevars[0]}({ast.unparse(definition.args)})"]:
        return None
    return function.__closure__ and function.__closure__[0].cell_contents


def is_variadic(function: FunctionType) -> bool:
    """Whether it has `*args` or `**kwargs`."""
    return bool(function.__code__.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS))


def defaults_of(function: FunctionType) -> dict[str, object]:
    """The default of each parameter that has one."""
    positional = function.__code__.co_varnames[: function.__code__.co_argcount]
    by_position = zip(reversed(positional), reversed(function.__defaults__ or ()), strict=False)
    return dict(by_position) | (function.__kwdefaults__ or {})


def annotations_of(function: FunctionType, scope: Mapping[str, object]) -> dict[str, object]:
    """The annotations, evaluated. Text that means nothing at run time is only a hint for editors, and is left out."""
    evaluated = {}
    for name, annotation in function.__annotations__.items():
        try:
            evaluated[name] = eval(annotation, function.__globals__, scope) if type(annotation) is str else annotation
        except (NameError, SyntaxError):
            continue
    return evaluated


def _parse(function: FunctionType, kernel: FunctionType | None, bound: bool) -> _native.Function:
    key = id(function.__code__), bound
    if key not in _parsed:
        source = source_of(function, kernel)
        _parsed[key] = _native.Function(*(_without_first_parameter(source) if bound else source))
        weakref.finalize(function.__code__, _parsed.pop, key, None).atexit = False
    return _parsed[key]


def _without_first_parameter(source: Source) -> Source:
    """Blanks out a method's `self`, which makes it a free name."""
    definition = parse_definition(source)
    if definition is None or not (first := [*definition.args.posonlyargs, *definition.args.args][:1]):
        return source
    lines = source.text.encode().splitlines(keepends=True)
    row = first[0].lineno - definition.lineno
    before, after = lines[row][: first[0].col_offset], lines[row][first[0].end_col_offset :].lstrip(b", ")
    if len(definition.args.posonlyargs) == 1:
        after = after.lstrip(b"/, ")
    lines[row] = before + after
    return source._replace(text=b"".join(lines).decode())


def snapshot(value: Any) -> object:
    """Something that is equal for two values exactly when a kernel would see no difference."""
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.tobytes()
    if hasattr(value, "__dlpack__"):
        return object()  # Its `==` compares elements.
    if isinstance(value, tuple | list):
        return type(value), [snapshot(item) for item in value]
    return type(value), float(value).hex() if isinstance(value, float | np.floating) else value


def _unchanged(holder: object, name: str, value: object) -> Callable[[], bool]:
    before = snapshot(value)
    return lambda: snapshot(getattr(holder, name, _MISSING)) == before


def _is_known_by_path(value: object) -> bool:
    """Whether the compiler should get the name of this member of a library, and not its value."""
    if isinstance(value, ModuleType):
        return value.__name__ not in _LIBRARIES
    return callable(value) and not is_element_type(value)


def _library_path(value: object) -> str | None:
    """The full name of something imported from one of the libraries that the compiler knows."""
    if value is const:
        return "wave_gpu.const"
    name = getattr(value, "__name__", None)
    if isinstance(name, str) and callable(value):
        ours = sys.modules["wave_gpu"], sys.modules["wave_gpu.random"]
        for library in (builtins, math, np, np.linalg, cmath, itertools, dataclasses, operator, *ours):
            if vars(library).get(name) is value:
                return f"{library.__name__}.{name}"
    return None


def _describe(value: object) -> str:
    if isinstance(value, ModuleType):
        return f"the module `{value.__name__}`"
    if isinstance(value, dataclasses.Field):
        return f"the default factory of `{value.name}` (give that field a value)"
    if isinstance(value, Variable):
        return "a `Variable` that is compiled in, and would have no gradient (pass it as a plain argument)"
    if isinstance(value, type):
        return f"the class `{value.__name__}`"
    if hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__"):
        return "a device array from outside the kernel (pass it as an argument)"
    return f"an object of type `{type(value).__name__}`"
