"""How a tile kernel is compiled."""

import graphlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from .._dtypes import DTypeLike
from .._module import options_of
from ._constraints import AUTO
from ._symbols import Expr, Symbol, as_expr, is_index
from ._types import AddressSpace

_NOT_IN_KEY = ("subs", "dynamic_symbols", "print_ir_after")


@dataclass(kw_only=True)
class WaveCompileOptions:
    """The settings of `wave_compile`."""

    subs: Mapping[Any, Any] = field(default_factory=dict)
    """By symbol or name: sizes and tile sizes, as integers, expressions or `AUTO`, and address spaces."""
    dynamic_symbols: Sequence[Expr] = ()
    """Sizes to take from the arguments at each call, as every symbol without a value in `subs` is."""
    use_fast_math: bool = False
    """Use the device's approximations, whose bits differ between devices."""
    reproducible: bool = False
    """Give the same bits on every device, without matrix units."""
    index_type: "DTypeLike | None" = None
    """`i32` or `i64`. Unless given, it is `i64` only for a call that needs it."""
    waves: int | None = None
    """A hint: the waves of a workgroup."""
    stages: int | None = None
    """A hint: how many trips' loads are in flight."""
    multi_buffer_count: int | None = None
    """Another name for `stages`."""

    # These are accepted, and change nothing.
    schedule: object = None
    canonicalize: bool = True
    use_bound_check: bool = False
    use_buffer_ops: bool = False
    use_global_to_shared: bool = False
    use_scheduling_barriers: bool = False
    wave_runtime: bool = False
    waves_per_eu: int | None = None

    # These must stay off.
    run_bench: bool = False
    compile_to_mlir: bool = False
    print_ir_after: Sequence[str] = ()

    def _values(self) -> dict[Expr, Any]:
        """Checks the options, and gives each symbol's value: an expression, `AUTO` or an address space."""
        options_of(index_type=self.index_type)
        for name in ("waves", "stages", "multi_buffer_count"):
            if (hint := getattr(self, name)) is not None and (not isinstance(hint, int) or hint not in range(1, 65)):
                raise ValueError(f"{name} must be from 1 to 64, not {hint!r}")
        if self.reproducible and self.use_fast_math:
            raise ValueError("use_fast_math gives different bits on each device, so it cannot be reproducible")
        if self.run_bench or self.compile_to_mlir or self.print_ir_after:
            raise ValueError("run_bench, compile_to_mlir and print_ir_after have no meaning here: see `.asm`")
        dynamic = {_symbol("dynamic_symbols", each) for each in self.dynamic_symbols}
        values: dict[Expr, Any] = {}
        for key, value in self.subs.items():
            if not (is_index(value) or value is AUTO or isinstance(value, AddressSpace)):
                raise TypeError(
                    f"subs[{key}] must be an integer, an expression, AUTO or an address space, not {value!r}"
                )
            if (symbol := _symbol("subs", key)) not in dynamic:
                values[symbol] = as_expr(value) if is_index(value) else value
        _require_acyclic(values)
        return values

    def _key(self) -> Hashable:
        rest = (getattr(self, each.name) for each in fields(self) if each.name not in _NOT_IN_KEY)
        return frozenset(self._values().items()), *rest


def _symbol(option: str, key: object) -> Expr:
    if isinstance(key, str):
        return Symbol(key)
    if not isinstance(key, Expr) or key.op != "symbol":
        raise TypeError(f"{option} takes symbols, not {key!r}")
    return key


def _require_acyclic(values: dict[Expr, Any]) -> None:
    needs = {symbol: list(value.leaves()) for symbol, value in values.items() if isinstance(value, Expr)}
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        raise ValueError(f"subs defines {error.args[1][0]} in terms of itself") from None


def set_default_run_config(options: WaveCompileOptions) -> WaveCompileOptions:
    """Returns the options as they are: one binary runs on every device."""
    return options
