"""How a tile kernel is compiled."""

import graphlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .._dtypes import DType, DTypeLike, as_dtype
from .._module import options_of
from ._constraints import AUTO
from ._symbols import Expr, Symbol, as_expr, is_index
from ._types import AddressSpace

_IN_KEY = ("use_fast_math", "reproducible", "use_bound_check", "index_type", "waves", "stages", "multi_buffer_count")
_REFUSED = {
    "run_bench": "time the call itself",
    **dict.fromkeys(["compile_to_mlir", "print_ir_after", "dump_schedule"], "the result's `.asm` is its assembly"),
    "dump_intermediates": "the result's `.module.translate(target)` is its code for a GPU",
    "create_vmfb_file": "the result's `.save(path)` writes a `.wbin`",
    **dict.fromkeys(["override_mlir", "postprocess"], "the result's `.asm` can be edited and assembled"),
}


@dataclass(kw_only=True, slots=True)
class WaveCompileOptions:
    """The settings of `wave_compile`."""

    subs: Mapping[Any, Any] = field(default_factory=dict)
    """By symbol or name: sizes and tile sizes, as integers, expressions or `AUTO`, and address spaces. Also the element
    type of each `TypeVar`."""
    dynamic_symbols: Sequence[Expr] = ()
    """Sizes to take from the arguments at each call, as every symbol without a value in `subs` is."""
    use_fast_math: bool = False
    """Use the device's approximations, whose bits differ between devices."""
    reproducible: bool = False
    """Give the same bits on every device and in any batch, without matrix units."""
    use_bound_check: bool = False
    """Make any index outside its array an `IndexError`, unless the access has a `mask`. Padding is not checked."""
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
    use_buffer_ops: bool = False
    use_global_to_shared: bool = False
    use_scheduling_barriers: bool = False
    wave_runtime: bool = False
    waves_per_eu: int | None = None
    allow_noncontiguous_runtime_buffers: object = None
    backend: object = None
    benchmark_batch_size: object = None
    benchmark_repetitions: object = None
    benchmark_results_file: object = None
    cluster_barrier_delay: object = None
    coalescing_strategy_hint: object = None
    enable_mark_hardware_transpose_candidates: object = None
    enable_swizzle: object = None
    enforce_locations: object = None
    iree_launch_async: object = None
    iree_preprocessing_pass_pipeline: object = None
    linearize_reads: object = None
    linearize_shared_access: object = None
    location_capture_config: object = None
    minimize_shared_allocs: object = None
    optimization_level: object = None
    override_schedule: object = None
    scalarize_packed_math: object = None
    specialize: object = None
    target: object = None
    use_water_backend: object = None
    use_water_leak_check: object = None

    # These must stay off.
    run_bench: bool = False
    compile_to_mlir: bool = False
    print_ir_after: Sequence[str] = ()
    create_vmfb_file: object = None
    dump_intermediates: object = None
    dump_schedule: object = None
    override_mlir: object = None
    postprocess: object = None

    def _values(self) -> dict[Expr, Any]:
        """Checks the options, and gives each symbol's value: an expression, `AUTO` or an address space."""
        options_of(index_type=self.index_type)
        for name in ("waves", "stages", "multi_buffer_count"):
            if (hint := getattr(self, name)) is not None and (not isinstance(hint, int) or hint not in range(1, 65)):
                raise ValueError(f"{name} must be from 1 to 64, not {hint!r}")
        if not isinstance(self.reproducible, bool):
            raise TypeError(
                f"a tile kernel's reproducible must be True or False, not {self.reproducible!r}: "
                'only wave_gpu.ops and the torch backend have "fast"'
            )
        if self.reproducible and self.use_fast_math:
            raise ValueError("use_fast_math gives different bits on each device, so it cannot be reproducible")
        for name in (name for name in _REFUSED if getattr(self, name)):
            raise ValueError(f"{name} has no meaning here: {_REFUSED[name]}")
        dynamic = {_symbol("dynamic_symbols", each) for each in self.dynamic_symbols}
        values: dict[Expr, Any] = {}
        for key, value in self.subs.items():
            if isinstance(key, TypeVar) or (isinstance(key, AddressSpace) and key is value):
                continue
            if not (is_index(value) or value is AUTO or isinstance(value, AddressSpace)):
                raise TypeError(
                    f"subs[{key}] must be an integer, an expression, AUTO or an address space, not {value!r}"
                )
            if (symbol := _symbol("subs", key)) not in dynamic:
                values[symbol] = as_expr(value) if is_index(value) else value
        _require_acyclic(values)
        return values

    def _types(self) -> dict[TypeVar, DType]:
        """What each `TypeVar` stands for."""
        types = {key: as_dtype(value) for key, value in self.subs.items() if isinstance(key, TypeVar)}
        for variable, dtype in types.items():
            if (allowed := list(map(as_dtype, variable.__constraints__))) and dtype not in allowed:
                raise TypeError(f"{variable.__name__} is one of {', '.join(map(str, allowed))}, not {dtype}")
        return types

    def _key(self) -> Hashable:
        types = frozenset((variable, dtype.name) for variable, dtype in self._types().items())
        return frozenset(self._values().items()), types, *(getattr(self, name) for name in _IN_KEY)


def _symbol(option: str, key: object) -> Expr:
    if isinstance(key, str):
        return Symbol(key)
    if not is_index(key) or as_expr(key).op != "symbol":
        raise TypeError(f"{option} takes symbols, not {key!r}")
    return as_expr(key)


def _require_acyclic(values: dict[Expr, Any]) -> None:
    needs = {symbol: list(value.leaves()) for symbol, value in values.items() if isinstance(value, Expr)}
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        raise ValueError(f"subs defines {error.args[1][0]} in terms of itself") from None


def set_default_run_config(options: WaveCompileOptions) -> WaveCompileOptions:
    """Returns the options as they are: one binary runs on every device."""
    return options
