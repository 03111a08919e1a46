"""What is asked of a worker, and what it answers. Nothing here imports PyTorch, which takes seconds."""

import enum
from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    device: str = "cpu"
    dtype: str = "float32"
    samples: int = 3
    seed: int = 0
    dynamic: bool = False
    reproducible: bool = False

    @property
    def reference(self) -> str:
        """Where eager gives the expected results."""
        return "cpu" if self.device == "wave" else self.device


class Verdict(enum.StrEnum):
    """From the worst to the best. An operator gets the worst of its samples' verdicts."""

    WRONG = "wrong"
    """A result, a gradient or a changed input differs from eager's, or a call that eager refuses is accepted."""
    FAILED = "failed"
    """WAVE raised an error, or the process died, where eager gives a result."""
    UNTRACED = "untraced"
    """PyTorch cannot trace it as one graph, even with no backend."""
    FALLS_BACK = "falls back"
    COMPILES_UNCOMPARED = "compiles, random"
    """Its values are random or uninitialised, so only their shapes and types are compared."""
    COMPILES = "compiles"
    NO_SAMPLES = "no samples"
    """The database has none that eager runs on this device."""


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    detail: str = ""

    @property
    def compiles(self) -> bool:
        return self.verdict in (Verdict.COMPILES, Verdict.COMPILES_UNCOMPARED)

    @property
    def is_fault(self) -> bool:
        return self.verdict in (Verdict.WRONG, Verdict.FAILED)
