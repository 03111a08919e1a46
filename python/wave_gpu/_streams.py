"""Streams, events, and the capture of a sequence of launches."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from . import _native
from ._devices import Device, handle_of
from ._errors import DeviceError
from ._gradients import watching
from ._interop import gpu_of


class Stream:
    """A queue of launches that may run beside other streams' work. A launch takes it as `stream=`.

    Like a blocking CUDA stream, it is ordered with the default stream, on which arrays are filled, copied and read.
    """

    def __init__(self, device: Device | None = None) -> None:
        self.device = Device(handle_of(device))
        self._handle = self.device._handle.new_stream()

    @property
    def handle(self) -> int:
        """The driver's handle, such as a `CUstream`."""
        return self._handle.handle

    def synchronize(self) -> None:
        """Waits for its work, and raises any pending kernel error."""
        self._handle.synchronize()

    def query(self) -> bool:
        """Whether all of its work has finished."""
        return self._handle.is_done()

    def record_event(self) -> "Event":
        """A new event, placed after the work that the stream has now."""
        return Event(self.device).record(self)

    def wait_event(self, event: "Event") -> None:
        """Makes its later work wait for an event."""
        self._handle.wait_for_event(_event_handle(event))

    def wait_stream(self, stream: Any) -> None:
        """Makes its later work wait for the work that another stream has now."""
        self._handle.wait_for_stream(stream_handle(stream, self.device))

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.handle


class Event:
    """A point in a stream, for ordering and timing. It can always be timed, whatever `enable_timing` says."""

    def __init__(self, device: Device | None = None, *, enable_timing: bool = True) -> None:
        self.device = Device(handle_of(device))
        self._handle = self.device._handle.new_event()

    def record(self, stream: Any = None) -> "Event":
        """Places it after the work that a stream, or the default stream, has now."""
        self._handle.record(stream_handle(stream, self.device))
        return self

    def wait(self, stream: Any = None) -> None:
        """Makes the later work of a stream, or of the default stream, wait for it."""
        stream_handle(stream, self.device).wait_for_event(self._handle)

    def synchronize(self) -> None:
        """Waits until it is reached, and raises any pending kernel error."""
        self._handle.synchronize()

    def query(self) -> bool:
        """Whether it has been reached."""
        return self._handle.is_done()

    def elapsed_time(self, end: "Event") -> float:
        """Waits for both events, and gives the milliseconds from this one to `end`."""
        return self._handle.elapsed_ms(_event_handle(end))


class Graph:
    """Work that `capture` recorded. It keeps its arrays alive, and reads their contents afresh at each replay."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._handle: _native.Graph | None = None

    def replay(self, stream: Any = None) -> None:
        """Queues the work on a stream, or on the default stream."""
        if self._handle is None:
            raise DeviceError("a graph can be replayed only after its capture has ended without an error")
        watching.replaying_graph()
        self._handle.replay(stream_handle(stream, self.device))


@contextmanager
def capture(device: Device | None = None) -> Iterator[Graph]:
    """Records this thread's launches, fills and copies in a graph, instead of running them."""
    graph = Graph(Device(handle_of(device)))
    recording = graph.device._handle.capture()
    try:
        with watching.capturing(graph):
            yield graph
        graph._handle = recording.finish()
    finally:
        recording.discard()


def stream_handle(stream: Any, device: Device | None = None) -> _native.Stream:
    """The stream that a `stream=` argument names: ours, PyTorch's or CuPy's, or with `None` the default one."""
    if isinstance(stream, Stream):
        return stream._handle
    if stream is None:
        return handle_of(device).stream(0)
    if hasattr(stream, "cuda_stream"):
        handle, index, library = stream.cuda_stream, stream.device.index, "torch"
    elif hasattr(stream, "ptr") and hasattr(stream, "device_id"):
        handle, index, library = stream.ptr, stream.device_id, "cupy"
    elif hasattr(stream, "__cuda_stream__"):
        handle, index, library = stream.__cuda_stream__()[1], -1, ""
    else:
        raise TypeError(f"stream must be a wave_gpu.Stream or a CUDA library's stream, not {type(stream).__name__}")
    return (handle_of(device) if index < 0 else gpu_of(library, index)).stream(handle)


def _event_handle(event: Event) -> _native.Event:
    if not isinstance(event, Event):
        raise TypeError(f"expected a wave_gpu.Event, not {type(event).__name__}")
    return event._handle
