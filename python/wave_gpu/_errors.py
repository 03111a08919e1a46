"""The exceptions. Each keeps its details in plain attributes, so all of them pickle."""


class WaveError(RuntimeError):
    """The base of every error that WAVE defines."""


class CompileError(WaveError):
    """Source that cannot be compiled. The text shows the line, a caret under the cause, and a hint."""

    problem: str = ""
    """What is wrong, without the place or the hint."""
    file: str | None = None
    line: int | None = None
    column: int | None = None
    hint: str | None = None


class ArgumentError(CompileError, TypeError):
    """A kernel cannot be compiled for one of its arguments, such as a number where it indexes an array."""


class GradientError(WaveError):
    """A tape cannot give a gradient. The text names the line that stands in the way, and the way out."""


class FormatError(WaveError):
    """Bytes that are not a valid `.wbin`."""


class DeviceError(WaveError):
    """A device that is absent, or that cannot do what was asked."""


class OutOfMemoryError(DeviceError, MemoryError):
    """A device has too little free memory. It stays usable."""


class KernelError(WaveError):
    """A thread of a kernel failed, or the checker found a fault. The device stays usable."""

    kernel: str | None = None
    file: str | None = None
    line: int | None = None
    thread: tuple[int, int, int] | None = None


class KernelIndexError(KernelError, IndexError):
    """A kernel used an index outside an array."""

    array: str | None = None
    axis: int | None = None
    index: int | None = None
    extent: int | None = None


class KernelAssertionError(KernelError, AssertionError):
    """An `assert` in a kernel failed."""


def outside_kernel(name: str) -> WaveError:
    """The error for an intrinsic that the host called."""
    return WaveError(
        f"wave_gpu.{name}() works only inside a kernel made with @wave_gpu.kernel; "
        "a tile kernel uses the functions of wave_gpu.lang"
    )
