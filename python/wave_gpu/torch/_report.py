"""What `torch.compile(backend="wave")` has made of each graph."""

from collections import deque
from dataclasses import dataclass, field

from .._errors import WaveError
from .._module import Module

_KEPT = 1024


class FallbackError(WaveError):
    """PyTorch would have to run an operator and the options forbid that, or it gave another result than was traced."""


@dataclass(frozen=True)
class KernelReport:
    """One launch."""

    name: str
    operators: tuple[str, ...]
    """The operators that it computes, after decomposition. Views are left out."""
    module: Module | None = field(default=None, repr=False)
    """Its binary. A custom operator, or an operation of `wave_gpu.ops`, has none here."""

    @property
    def source(self) -> str:
        """The binary's assembly text."""
        return self.module.disassemble() if self.module else ""


@dataclass(frozen=True)
class Fallback:
    """An operator that runs in PyTorch."""

    operator: str
    reason: str


@dataclass(frozen=True)
class GraphReport:
    """One compilation of a graph."""

    kind: str
    """`forward`, `backward`, `inference`, or `eager` for operators on the `wave` device outside any graph."""
    kernels: tuple[KernelReport, ...]
    fallbacks: tuple[Fallback, ...]
    source: str = field(repr=False)
    """The Python function that runs it."""

    def __str__(self) -> str:
        fused = sum(len(kernel.operators) > 1 for kernel in self.kernels)
        lines = [f"{self.kind}: kernels {len(self.kernels)}, fused {fused}, fallbacks {len(self.fallbacks)}"]
        for kernel in self.kernels:
            operators = " ".join(each.rpartition(".")[2] for each in kernel.operators)
            lines.append(f"  {kernel.name.partition('_')[0]:<10} {operators}")
        lines += [f"  {'PyTorch':<10} {each.operator}: {each.reason}" for each in self.fallbacks]
        return "\n".join(lines)


@dataclass(frozen=True)
class Report:
    """Graphs in the order in which they first ran. Printing it gives a line for each kernel and each fallback."""

    graphs: tuple[GraphReport, ...]

    @property
    def kernels(self) -> list[KernelReport]:
        return [kernel for graph in self.graphs for kernel in graph.kernels]

    @property
    def fusions(self) -> list[KernelReport]:
        """The kernels that compute more than one operator."""
        return [kernel for kernel in self.kernels if len(kernel.operators) > 1]

    @property
    def fallbacks(self) -> list[Fallback]:
        return [fallback for graph in self.graphs for fallback in graph.fallbacks]

    def __str__(self) -> str:
        return "\n".join(map(str, self.graphs)) or "no graph has been compiled"


recent: deque[GraphReport] = deque(maxlen=_KEPT)
_on_host: dict[Fallback, None] = {}


def note_host_operator(operator: str, reason: str) -> None:
    """For an eager one, whose tensors have gone from the `wave` device to the host and back."""
    _on_host[Fallback(operator, reason)] = None


def report(*, clear: bool = False) -> Report:
    """The latest graphs that this process has compiled, up to 1,024. With `clear`, the next report leaves them out."""
    result = Report((*recent, *([GraphReport("eager", (), tuple(_on_host), "")] if _on_host else [])))
    if clear:
        recent.clear()
        _on_host.clear()
    return result
