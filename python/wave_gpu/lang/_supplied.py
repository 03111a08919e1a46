"""Arrays that a call adds to the user's arguments: scratch memory and logs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._array import zeros
from ._graph import Body, Buffer, kernel_body
from ._location import Location, here, mistake
from ._signature import Signature
from ._symbols import Expr, as_expr, is_index
from ._types import MOST_AXES, MemoryType


class Log(NamedTuple):
    """The arguments of `debug_log` that matter once the kernel has run."""

    label: str | None
    iteration_dims: tuple[Expr, ...]
    printer: Callable[[str, Any], object] | None
    handler: Callable[[dict[str, Any]], object] | None


@dataclass(frozen=True, eq=False)
class SuppliedBuffer(Buffer):
    """A parameter of the binary that the function does not have."""

    location: Location
    log: Log | None


def supplied_buffer(purpose: str, memory: MemoryType, log: Log | None = None) -> SuppliedBuffer:
    """Its name is no identifier, so that no parameter has it."""
    if len(memory.dims) > MOST_AXES:
        raise mistake(f"this {purpose} needs an array of {len(memory.dims)} axes, but {MOST_AXES} is the most")
    return SuppliedBuffer(f"{purpose} {next(kernel_body().serials)}", memory, here(), log)


class Supplier:
    """Adds to a signature the arrays that a traced kernel uses, and makes them for each launch."""

    def __init__(self, body: Body, signature: Signature) -> None:
        self._names = list(signature.parameters)
        self._lengths: dict[SuppliedBuffer, list[Expr]] = {}
        self._labels: dict[str, SuppliedBuffer] = {}
        for buffer in dict.fromkeys(node.detail for node in body.walk() if isinstance(node.detail, SuppliedBuffer)):
            lengths = [length for length in buffer.type.lengths if length is not None]
            for length in (each for each in lengths if not signature.is_known(each)):
                raise buffer.location.error(
                    f"this needs an array of length `{length}`, which must be known at launch",
                    "give its symbols values in `subs`, or make them dimensions of arguments",
                )
            if buffer.log:
                label = buffer.log.label or f"debug_log_output_{len(self._labels)}"
                if self._labels.setdefault(label, buffer) is not buffer:
                    raise buffer.location.error(f"another log has the label {label!r}", "give each its own")
            self._lengths[buffer] = list(map(signature.resolve, lengths))
            signature.parameters[buffer.name] = buffer.type
        self._arrays = [name for name in self._names if isinstance(signature.parameters[name], MemoryType)]

    def __bool__(self) -> bool:
        return bool(self._lengths)

    def launch(self, run: Callable[..., None], arguments: Sequence[Any], logs: Any) -> None:
        """Runs with the arrays after the arguments, and then reports the logs."""
        from ..ops._arrays import accept, device_of, empty  # Most kernels have no need of `ops`.

        given = dict(zip(self._names, arguments, strict=True))
        given |= {name: accept(f"argument '{name}'", given[name]) for name in self._arrays}
        like, made = given[self._arrays[0]] if self._arrays else np.empty(0), {}
        for buffer, lengths in self._lengths.items():
            shape = tuple(max(length.rewrite(lambda leaf: _value(leaf, given)).number or 0, 0) for length in lengths)
            if buffer.log:
                made[buffer] = empty(like, shape, buffer.dtype)
                made[buffer][...] = 0
            else:
                made[buffer] = zeros(shape, buffer.dtype, device=device_of(like))
        run(*arguments, *made.values())
        self._report(made, {} if logs is None else logs)

    def _report(self, made: dict[SuppliedBuffer, Any], logs: dict[str, Any]) -> None:
        handlers = []
        for label, buffer in self._labels.items():
            assert buffer.log is not None
            _, iteration_dims, printer, handler = buffer.log
            logs[label] = {
                "value": made[buffer],
                "symbolic_shape": buffer.shape,
                "iteration_dimensions": list(iteration_dims),
            }
            if printer:
                printer(label, made[buffer])
            handlers += [handler] if handler else []
        for each in handlers:
            each(logs)


def _value(leaf: Expr, given: dict[str, Any]) -> Expr:
    """An argument of the wrong rank or type counts as 0 here, and the binary then refuses it."""
    name, axis = leaf.label
    found = (*given[name].shape, *[0] * MOST_AXES)[axis] if leaf.op == "length" else given[name]
    return as_expr(found if is_index(found) else 0)
