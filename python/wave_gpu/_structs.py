"""Which types have parts, and what those are: vectors, complex numbers, dataclasses, named tuples and records."""

import dataclasses
import functools
import inspect
import sys
from typing import Any, Final, TypeAlias

import numpy as np

from ._dtypes import DType, as_dtype
from ._vectors import VectorType, complex64, complex128, type_of

Compound: TypeAlias = VectorType | type
"""An element type that has parts. A struct's is its class."""

_COMPLEX: Final = {"complex64": complex64, "complex128": complex128}


def is_struct(value: object) -> bool:
    """Whether a value is the class of a dataclass or a named tuple."""
    is_class = isinstance(value, type)
    return is_class and (dataclasses.is_dataclass(value) or (issubclass(value, tuple) and hasattr(value, "_fields")))  # type: ignore[arg-type]


def compound_type(dtype: Any) -> Compound | None:
    """The element type with parts that one of ours, of NumPy's or of PyTorch's stands for, if it has parts."""
    if isinstance(dtype, str):
        return _COMPLEX.get(dtype)
    if dtype is None or isinstance(dtype, DType):
        return None
    if isinstance(dtype, VectorType) or is_struct(dtype):
        found: Compound = dtype
        return found
    if dtype is complex or (isinstance(dtype, type) and issubclass(dtype, np.complexfloating)):
        dtype = np.dtype(dtype)
    if not isinstance(dtype, np.dtype):
        return _COMPLEX.get(str(dtype).removeprefix("torch."))
    if dtype.subdtype is not None and len(dtype.shape) <= 2:
        return type_of(dtype.shape, as_dtype(dtype.base))
    return _class_of(dtype) if dtype.names else _COMPLEX.get(dtype.name)


@functools.cache
def _class_of(record: np.dtype[Any]) -> type:
    fields = [(name, _field_type("the record", name, record[name])) for name in record.names or ()]
    made = dataclasses.make_dataclass("record", fields)
    made.__module__ = __name__
    return made


def _field_type(owner: str, name: str, annotation: object) -> DType | Compound:
    try:
        return compound_type(annotation) or as_dtype(annotation)
    except TypeError:
        raise TypeError(
            f"an array of structs needs an element type for each field, and {name!r} of {owner} has {annotation!r}"
        ) from None


def field_names(struct: Any) -> tuple[str, ...]:
    """Those of a dataclass or a named tuple, in order."""
    return struct._fields if issubclass(struct, tuple) else tuple(field.name for field in dataclasses.fields(struct))


def defaults_of(struct: Any) -> list[object]:
    """Those of the last fields, as far back as each has one."""
    if issubclass(struct, tuple):
        return list(struct._field_defaults.values())
    defaults: list[object] = []
    for field in reversed(dataclasses.fields(struct)):
        if field.default is not dataclasses.MISSING:
            defaults.insert(0, field.default)
        elif field.default_factory is not dataclasses.MISSING:
            # It may give something else each time, so only a kernel's own call of it would be right.
            defaults.insert(0, field.default_factory() if isinstance(field.default_factory, VectorType) else field)
        else:
            break
    return defaults


def is_instance(value: object) -> bool:
    """Whether a value is an instance of a dataclass."""
    return dataclasses.is_dataclass(value) and not isinstance(value, type)


def annotations_of(struct: type) -> dict[str, object]:
    """Each field's annotation, evaluated. One that is missing or means nothing at run time is `None`."""
    found: dict[str, object] = {}
    for owner in reversed(struct.__mro__):
        for name, annotation in inspect.get_annotations(owner).items():
            text = getattr(annotation, "__forward_arg__", annotation)
            try:
                scope = getattr(sys.modules.get(owner.__module__), "__dict__", {})
                found[name] = eval(text, scope) if isinstance(text, str) else annotation
            except (NameError, SyntaxError, AttributeError, TypeError):
                found[name] = None
    return {name: found.get(name) for name in field_names(struct)}


@functools.cache
def field_types(struct: type) -> dict[str, DType | Compound]:
    """The element type of each field, in an array of these."""
    types = {name: _field_type(struct.__name__, name, each) for name, each in annotations_of(struct).items()}
    if not types or struct in types.values():
        raise TypeError(f"an array cannot hold {struct.__name__}, which {'holds itself' if types else 'has no fields'}")
    return types


def numpy_type(element: DType | Compound) -> np.dtype[Any]:
    """NumPy's twin. A struct's is a record whose fields are aligned as C's are."""
    if isinstance(element, type):
        return np.dtype([(name, numpy_type(field)) for name, field in field_types(element).items()], align=True)
    return element.dtype
