"""Finds the Python values that tracing a function may have read, and guards each.

A traced function is any Python, so this reads bytecode and errs on the safe side: it follows, on every object that the
code can reach, each attribute that the code names anywhere. The code of other installed packages is not read.
"""

import dis
import functools
import inspect
import sys
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from types import CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any, Final

import numpy as np

from .._native import Guards
from .._resolve import look_up, snapshot

_FIXED: Final = sys.stdlib_module_names | {"wave_gpu"}
_INSTALLED: Final = {"site-packages", "dist-packages"}
_ATTRIBUTES: Final = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
_VARIABLES: Final = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF")
_CONSTANTS: Final = ("LOAD_CONST", "LOAD_SMALL_INT")
_MEASURES: Final = ("shape", "dtype", "ndim", "size")
_CONSTRUCTORS: Final = ("__init__", "__new__", "__post_init__")
_MISSING: Final = object()


def guards_of(function: object, *others: object) -> Guards:
    """Conditions that hold while a function, and others that tracing it called, would trace as they just did."""
    search = _Search(_package(getattr(function, "__module__", None)))
    search.follow([function, *others])
    search.run()
    return search.guards


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def _is_subscript(step: dis.Instruction) -> bool:
    return step.opname == "BINARY_SUBSCR" or (step.opname, step.argrepr) == ("BINARY_OP", "[]")


def _entry(whole: Any, key: Any) -> Any:
    try:
        return whole[key]
    except LookupError:
        return _MISSING


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)


class _Search:
    def __init__(self, package: str) -> None:
        self._package = package
        self.guards = Guards()
        self._pending: deque[tuple[Any, str]] = deque()
        """Values, each with the name that led to it."""
        self._seen: dict[int, object] = {}
        self._attributes: set[str] = set()
        self._holders: list[tuple[object, set[str]]] = []
        """Objects, each with the attributes that have been tried on it."""
        self._arrays: list[tuple[Any, str]] = []
        self._read_whole = {""}
        """The names whose values are asked for more than a shape or a type."""

    def run(self) -> None:
        while self._pending:
            while self._pending:
                self._visit(*self._pending.popleft())
            for holder, tried in self._holders:
                for name in self._attributes - tried:
                    self._attribute(holder, name)
                tried |= self._attributes
        for array in {id(array): array for array, name in self._arrays if name in self._read_whole}.values():
            self._unchanged(array)

    def _is_library(self, module: object) -> bool:
        package = _package(module)
        file = getattr(sys.modules.get(package), "__file__", None) or ""
        return package in _FIXED or (package != self._package and not _INSTALLED.isdisjoint(PurePath(file).parts))

    def follow(self, values: Iterable[object]) -> None:
        self._pending += ((value, "") for value in values)

    def _visit(self, value: Any, name: str) -> None:
        if value is None or type(value) in (bool, int, float, str) or isinstance(value, np.generic):
            return
        if hasattr(type(value), "__dlpack__"):
            self._arrays.append((value, name))
        elif id(value) not in self._seen:
            self._seen[id(value)] = value
            self._contents(value)
            if _package(type(value).__module__) != "wave_gpu":
                self._hold(value)

    def _contents(self, value: Any) -> None:
        if isinstance(value, FunctionType) and not self._is_library(value.__globals__.get("__name__")):
            self._function(value)
        elif isinstance(value, MethodType):
            self.follow([value.__func__, value.__self__])
        elif isinstance(value, functools.partial):
            self.follow([value.func, value.args, value.keywords])
        elif isinstance(value, dict):
            self.guards.entries(value)
            self.follow(value.values())
        elif isinstance(value, list | tuple):
            if isinstance(value, list):
                self.guards.items(value)
            self.follow(value)
        elif isinstance(value, set | deque | bytearray):
            before = value.copy()
            self.guards.check(lambda: bool(value == before))
        if callable(value):
            self.follow([inspect.getattr_static(value, "__wrapped__", None)])

    def _hold(self, value: Any) -> None:
        if isinstance(value, ModuleType) and _package(value.__name__) in _FIXED:
            return
        self._holders.append((value, set()))
        # Operators and calls reach these without naming them.
        for owner in (value if isinstance(value, type) else type(value)).__mro__:
            if not self._is_library(owner.__module__):
                methods = {name: each for name, each in vars(owner).items() if isinstance(each, FunctionType)}
                self.follow(
                    method
                    for name, method in methods.items()
                    if name.startswith("__") and (name not in _CONSTRUCTORS or isinstance(value, type))
                )

    def _function(self, function: FunctionType) -> None:
        self.guards.attribute(function, "__code__", function.__code__)
        for name in ("__defaults__", "__kwdefaults__"):
            if defaults := getattr(function, name):
                self.guards.attribute(function, name, defaults)
                self.follow([defaults])
        keys: dict[str, list[Any]] = {}
        """For each variable, the constant that subscripts it at each use, or `_MISSING`."""
        for code in _codes(function.__code__):
            texts = {each for each in code.co_consts if isinstance(each, str) and each.isidentifier()}
            self._attributes |= texts  # For `getattr`.
            self._read_whole |= texts
            steps = list(dis.get_instructions(code))
            for step, following, third in zip(steps, steps[1:], [*steps[2:], steps[-1]], strict=False):
                if step.opname == "IMPORT_NAME":
                    self.follow(map(sys.modules.get, [step.argval, step.argval.partition(".")[0]]))
                elif step.opname in (*_ATTRIBUTES, *_VARIABLES):
                    if following.opname not in _ATTRIBUTES or following.argval not in _MEASURES:
                        self._read_whole.add(step.argval)
                    if step.opname in _ATTRIBUTES:
                        self._attributes.add(step.argval)
                    elif step.opname != "LOAD_DEREF" or step.argval in function.__code__.co_freevars:
                        is_subscripted = following.opname in _CONSTANTS and _is_subscript(third)
                        keys.setdefault(step.argval, []).append(following.argval if is_subscripted else _MISSING)
        for name, used in keys.items():
            value = look_up(function, name, self.guards)
            if _MISSING in used or not self._parts(value, used):
                self._pending.append((value, name))

    def _parts(self, whole: Any, keys: list[Any]) -> bool:
        """Guards only some entries of a container, if it has them, so that its size costs a call nothing."""
        if type(whole) not in (dict, list, np.ndarray):
            return False
        try:
            parts = {key: whole[key] for key in keys}
        except (LookupError, TypeError):
            return False
        if isinstance(whole, np.ndarray):
            before = {key: snapshot(np.asarray(part)) for key, part in parts.items()}
            self.guards.check(lambda: all(snapshot(np.asarray(whole[key])) == before[key] for key in before))
        else:
            self.guards.check(lambda: all(_entry(whole, key) is part for key, part in parts.items()))
            self.follow(parts.values())
        return True

    def _attribute(self, holder: Any, name: str) -> None:
        """No property is run: the code of the user's own is read instead."""
        value, kind = inspect.getattr_static(holder, name, _MISSING), type(holder)
        if isinstance(value, property | classmethod | staticmethod):
            self.follow([value.fget if isinstance(value, property) else value.__func__])
            return
        if isinstance(value, FunctionType) and (value is getattr(kind, name, None) or isinstance(holder, type)):
            holder = holder if isinstance(holder, type) else kind
        elif isinstance(value, MemberDescriptorType):
            value = getattr(holder, name, _MISSING)
        elif value is _MISSING and _package(getattr(getattr(kind, "__getattr__", None), "__module__", "")) == "torch":
            value = getattr(holder, name, _MISSING)  # A part of a `torch.nn.Module`.
        elif hasattr(type(value), "__get__") and value is not getattr(holder, "__dict__", {}).get(name):
            return
        if value is not _MISSING and getattr(holder, name, None) is value:
            self.guards.attribute(holder, name, value)
            self._pending.append((value, name))

    def _unchanged(self, array: Any) -> None:
        if isinstance(array, np.ndarray):
            before = snapshot(array)
            self.guards.check(lambda: snapshot(array) == before)
        elif hasattr(type(array), "_version") and not array.is_inference():
            version = array._version
            self.guards.check(lambda: bool(array._version == version))
