"""Binaries: compiling text to one, saving, loading and launching."""

import functools
import operator
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, TypedDict, Unpack, overload

from . import _array, _dtypes, _native
from ._devices import current_handle
from ._dtypes import DTypeLike, as_dtype

if TYPE_CHECKING:
    from ._array import WaveArray


class Settings(TypedDict, total=False):
    """How a kernel is compiled."""

    threads: int | tuple[int, ...] | None
    fast_math: bool
    bounds_check: bool
    max_registers: int | None
    opt_level: int
    index_type: "DTypeLike | None"
    default_float: "DTypeLike | None"


def options_of(
    *,
    threads: int | tuple[int, ...] | None = None,
    fast_math: bool = False,
    bounds_check: bool = True,
    max_registers: int | None = None,
    opt_level: int = 2,
    index_type: "DTypeLike | None" = None,
    default_float: "DTypeLike | None" = None,
    **unknown: object,
) -> _native.Options:
    """Checks the settings."""
    if unknown:
        raise TypeError(f"'{next(iter(unknown))}' is not a setting; they are {', '.join(Settings.__annotations__)}")
    _require_in("opt_level", opt_level, range(4))
    if max_registers is not None:
        _require_in("max_registers", max_registers, range(8, 257))
    if index_type is not None and index_type not in (_dtypes.i32, _dtypes.i64):
        raise ValueError(f"index_type must be i32 or i64, not {index_type!r}")
    wide = None if index_type is None else as_dtype(index_type) is _dtypes.i64
    default = None if default_float is None else as_dtype(default_float).name
    if default not in (None, "f32", "f64"):
        raise ValueError(f"default_float must be f32 or f64, not {default_float!r}")
    return _native.Options(threads, bool(fast_math), bool(bounds_check), max_registers, opt_level, wide, default)


def _require_in(name: str, value: int, allowed: range) -> None:
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if value not in allowed:
        raise ValueError(f"{name} must be from {allowed[0]} to {allowed[-1]}, not {value}")


class Launchable(_native.Launcher):
    """What a kernel with source and one without have in common: a call launches it."""

    def __getitem__(self, brackets: Any) -> Callable[..., None]:
        """`k[g, w](...)` is `k(..., grid=g, workgroup=w)`. A stream may come third, and `shared_bytes` fourth."""
        if not isinstance(brackets, tuple):
            brackets = (brackets,)
        elif not 1 <= len(brackets) <= 4:
            raise ValueError(
                "a launch is written kernel[grid, workgroup] or kernel[grid, workgroup, stream, shared_bytes]"
            )
        return functools.partial(self._launch_with, brackets)

    # Without this, the brackets would make it an endless sequence.
    __iter__ = None


class CompiledKernel(Launchable):
    """One kernel of a `Module`. It takes arguments of the types that it was compiled for, and of any length."""

    module: "Module"
    name: str
    parameters: tuple[str, ...]

    def __new__(cls, module: "Module", position: int) -> Self:
        self = super().__new__(cls, module._handle, position)
        self.module = module
        self.name, parameters = module._signatures[position]
        self.parameters = tuple(parameters)
        return self

    def _wider(self, arguments: tuple[Any, ...]) -> "CompiledKernel | None":
        """What to launch in place of a tile kernel whose 32 bits are too few for these arguments. A binary has none."""
        return None

    def __repr__(self) -> str:
        return f"<CompiledKernel {self.name}({', '.join(self.parameters)})>"

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (self.module, self.name)


class Globals(Mapping[str, "WaveArray"]):
    """The arrays that a module's kernels share, such as CUDA's `__device__` variables, on the current device."""

    def __init__(self, handle: _native.Module) -> None:
        self._handle = handle
        self._names = handle.global_names()

    def __getitem__(self, name: str) -> "WaveArray":
        if name not in self._names:
            raise KeyError(f"the module has no global {name!r}; it has {self._names}")
        return _array._wrap(self._handle.global_array(current_handle(), name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<Globals {self._names}>"


class Module(Mapping[str, CompiledKernel]):
    """A `.wbin`: compiled kernels by name, which run on any device."""

    def __init__(self, handle: _native.Module) -> None:
        self._handle = handle
        self._signatures = handle.signatures()
        self._positions: dict[str, int] = {}
        self._kernels: dict[str, CompiledKernel] = {}
        self._descriptions: dict[str, Any] = {}
        """What tapes have found out about each kernel."""
        for position, (name, _) in enumerate(self._signatures):
            self._positions.setdefault(name, position)

    def __getitem__(self, name: str) -> CompiledKernel:
        if name not in self._kernels:
            if name not in self._positions:
                raise KeyError(f"the module has no kernel {name!r}; it has {list(self)}")
            self._kernels[name] = CompiledKernel(self, self._positions[name])
        return self._kernels[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)

    @property
    def globals(self) -> Globals:
        """Its globals by name. Each device has its own, which keep their contents between launches."""
        return Globals(self._handle)

    def to_bytes(self) -> bytes:
        """The contents of the `.wbin`."""
        return self._handle.to_bytes()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the `.wbin`."""
        self._handle.save(path)

    def with_backward(self) -> "Module":
        """These kernels, and a backward kernel `NAME_backward` for each that writes floats."""
        return Module(self._handle.with_backward())

    def disassemble(self) -> str:
        """Assembly text that assembles to the same bytes."""
        return self._handle.disassemble()

    @overload
    def translate(self, target: Literal["spirv"], architecture: str | None = None) -> bytes: ...
    @overload
    def translate(self, target: Literal["ptx", "hip", "metal", "sycl"], architecture: str | None = None) -> str: ...
    def translate(self, target: str, architecture: str | None = None) -> str | bytes:
        """The module in a backend's language, for an architecture such as `sm_90`. No GPU is needed."""
        return self._handle.translate(target, architecture)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Module) and self.to_bytes() == other.to_bytes()

    def __hash__(self) -> int:
        return hash(self.to_bytes())

    def __repr__(self) -> str:
        return f"<Module {list(self)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return load, (self.to_bytes(),)


def compile(
    source: str,
    lang: str = "python",
    *,
    filename: str | os.PathLike[str] = "<source>",
    include_dirs: Sequence[str | os.PathLike[str]] = (),
    defines: Mapping[str, object] | None = None,
    instantiate: Sequence[str] = (),
    **settings: Unpack[Settings],
) -> Module:
    """Compiles every kernel in annotated source. A kernel's own decorator overrides `settings`.

    C++ finds its headers beside `filename` and in `include_dirs`, has the macros of `defines`, and gives the template
    kernels that `instantiate` names, such as `"sum<int, 32>"`.
    """
    if not isinstance(source, str):
        raise TypeError(f"source must be text, not {type(source).__name__}; a kernel has its own compile method")
    if isinstance(include_dirs, str | os.PathLike) or isinstance(instantiate, str):
        raise TypeError("include_dirs and instantiate are lists, even of one item")
    macros = [(name, _macro_text(value)) for name, value in (defines or {}).items()]
    options = options_of(**settings).for_cpp(include_dirs, macros, instantiate)
    return Module(_native.Module.compile(source, os.fspath(filename), lang, options))


def _macro_text(value: object) -> str:
    return str(int(value)) if isinstance(value, bool) else "1" if value is None else str(value)


def load(source: str | os.PathLike[str] | bytes | bytearray | memoryview) -> Module:
    """Reads and validates a `.wbin`, from its path or its bytes."""
    if isinstance(source, bytes | bytearray | memoryview):
        return Module(_native.Module.from_bytes(bytes(source)))
    return Module(_native.Module.load(source))


def clear_cache() -> None:
    """Empties the disk cache of compiled code."""
    _native.clear_cache()
