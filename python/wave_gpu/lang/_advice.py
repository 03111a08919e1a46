"""What to write here in place of the names that Triton, NumPy and PyTorch have."""

from typing import Final

_INSTEAD: Final = {
    "to astype float half int": "use `wl.cast(x, dtype)`",
    "where": "use `wl.select(cond, a, b)`",
    "dot matmul": "use `wl.mma(a, b, acc)`",
    "load": "use `wl.read(memory)`",
    "store": "use `wl.write(x, memory)`",
    "arange": "use `wl.self_index(dim)`",
    "program_id": "a kernel is maths on whole dimensions; `wl.tile_start(dim)` is where the present tile begins",
    "zeros full": "use `wl.Register[M, N, wl.f32](0.0)`",
    "T trans transpose expand_dims unsqueeze": "operands meet by the names of their dimensions, so leave it out",
    "mean": "use `wl.sum(x, dim=N) / N`",
    "associative_scan": "use `wl.scan(combine, tiles, dim=N)`",
    "device_print print": "use `wl.debug_log(x, label)`",
    "clamp": "use `wl.clip(x, low, high)`",
    "pow": "use `x ** y`",
    "jit": "use `@wl.wave`",
    "constexpr": "use a Python variable, or a symbol with a value in `subs`",
    "float16 bfloat16 float32 float64 int32 int64": "the types are `wl.f16`, `wl.bf16`, `wl.f32`, `wl.i32` and so on",
}


def missing(owner: str, name: str) -> AttributeError:
    """The error for a name that a tile, or the package, does not have."""
    advice = next((advice for known, advice in _INSTEAD.items() if name in known.split()), None)
    if advice is None and not name.startswith("_") and owner == "a tile":
        advice = "its operations are functions, such as `wl.sum(x, dim=N)`"
    return AttributeError(f"{owner} has no `{name}`" + (f": {advice}" if advice else ""))
