"""Positions, memory, atomics and wave operations, for editors. The compiler knows each by name, and runs no body."""

from typing import Any, Literal, TypeVar

from ._dtypes import DTypeLike
from ._errors import outside_kernel

T = TypeVar("T")
Index = int | tuple[int, ...]
Scope = Literal["wave", "workgroup", "device", "system"]


def thread_id(axis: int = 0) -> int:
    """This thread's position in the whole launch."""
    raise outside_kernel("thread_id")


def local_id(axis: int = 0) -> int:
    """This thread's position in its workgroup."""
    raise outside_kernel("local_id")


def workgroup_id(axis: int = 0) -> int:
    """The position of this thread's workgroup in the grid."""
    raise outside_kernel("workgroup_id")


def workgroup_size(axis: int = 0) -> int:
    """The number of threads in a workgroup along an axis."""
    raise outside_kernel("workgroup_size")


def grid_size(axis: int = 0) -> int:
    """The number of workgroups along an axis."""
    raise outside_kernel("grid_size")


def lane_id() -> int:
    """This thread's position in its wave."""
    raise outside_kernel("lane_id")


def wave_id() -> int:
    """The position of this thread's wave in its workgroup."""
    raise outside_kernel("wave_id")


def wave_width() -> int:
    """The lanes in a wave on this device: 8, 16, 32 or 64."""
    raise outside_kernel("wave_width")


def num_waves() -> int:
    """The number of waves in a workgroup."""
    raise outside_kernel("num_waves")


def wave_shuffle(value: T, lane: int) -> T:
    """The value that another lane holds. An inactive or absent lane gives 0."""
    raise outside_kernel("wave_shuffle")


def wave_shuffle_up(value: T, delta: int) -> T:
    """The value of the lane `delta` below this one. An inactive or absent lane gives 0."""
    raise outside_kernel("wave_shuffle_up")


def wave_shuffle_down(value: T, delta: int) -> T:
    """The value of the lane `delta` above this one. An inactive or absent lane gives 0."""
    raise outside_kernel("wave_shuffle_down")


def wave_shuffle_xor(value: T, mask: int) -> T:
    """The value of lane `lane_id() ^ mask`. An inactive or absent lane gives 0."""
    raise outside_kernel("wave_shuffle_xor")


def wave_broadcast(value: T, lane: int = 0) -> T:
    """Gives one lane's value to the whole wave."""
    raise outside_kernel("wave_broadcast")


def wave_ballot(condition: Any) -> int:
    """A `u64` with a bit set for each active lane whose condition is true."""
    raise outside_kernel("wave_ballot")


def wave_any(condition: Any) -> bool:
    """Whether the condition is true in any active lane."""
    raise outside_kernel("wave_any")


def wave_all(condition: Any) -> bool:
    """Whether the condition is true in every active lane."""
    raise outside_kernel("wave_all")


def wave_prefix_sum(value: T) -> T:
    """The sum over the active lanes below this one, which is left out."""
    raise outside_kernel("wave_prefix_sum")


def wave_reduce_add(value: T) -> T:
    """The sum over the active lanes of the wave, given to each of them."""
    raise outside_kernel("wave_reduce_add")


def wave_reduce_min(value: T) -> T:
    """The least value over the active lanes of the wave, given to each of them."""
    raise outside_kernel("wave_reduce_min")


def wave_reduce_max(value: T) -> T:
    """The greatest value over the active lanes of the wave, given to each of them."""
    raise outside_kernel("wave_reduce_max")


def workgroup_reduce_add(value: T) -> T:
    """The sum over the workgroup, given to each thread. It is also a barrier."""
    raise outside_kernel("workgroup_reduce_add")


def workgroup_reduce_min(value: T) -> T:
    """The least value over the workgroup, given to each thread. It is also a barrier."""
    raise outside_kernel("workgroup_reduce_min")


def workgroup_reduce_max(value: T) -> T:
    """The greatest value over the workgroup, given to each thread. It is also a barrier."""
    raise outside_kernel("workgroup_reduce_max")


def shared(shape: Index, dtype: DTypeLike = "f32") -> Any:
    """An array that the workgroup shares, undefined at first. The shape must be known at compile time."""
    raise outside_kernel("shared")


def private(shape: Index, dtype: DTypeLike = "f32") -> Any:
    """An array of this thread's own, undefined at first. The shape must be known at compile time."""
    raise outside_kernel("private")


def barrier() -> None:
    """Waits for the whole workgroup, and makes its earlier writes visible. Threads that have returned count."""
    raise outside_kernel("barrier")


def wave_barrier() -> None:
    """Waits for the active lanes of the wave, and makes their earlier writes visible."""
    raise outside_kernel("wave_barrier")


def fence(scope: Scope = "device") -> None:
    """Orders this thread's earlier accesses before its later ones, as the threads of `scope` see them."""
    raise outside_kernel("fence")


def atomic_add(array: Any, index: Index, value: Any, scope: Scope = "device") -> Any:
    """Adds to an element, atomically, and returns its old value."""
    raise outside_kernel("atomic_add")


def atomic_sub(array: Any, index: Index, value: Any, scope: Scope = "device") -> Any:
    """Subtracts from an element, atomically, and returns its old value."""
    raise outside_kernel("atomic_sub")


def atomic_min(array: Any, index: Index, value: Any, scope: Scope = "device") -> Any:
    """Lowers an element to `value` if that is less, atomically, and returns its old value."""
    raise outside_kernel("atomic_min")


def atomic_max(array: Any, index: Index, value: Any, scope: Scope = "device") -> Any:
    """Raises an element to `value` if that is greater, atomically, and returns its old value."""
    raise outside_kernel("atomic_max")


def atomic_and(array: Any, index: Index, value: Any, scope: Scope = "device") -> Any:
    """Applies `&=` to an element, atomically, and returns its old value."""
    raise outside_kernel("atomic_and")


def atomic_or(array: Any, index: Index, value: Any, scope: Scope = "device") -> Any:
    """Applies `|=` to an element, atomically, and returns its old value."""
    raise outside_kernel("atomic_or")


def atomic_xor(array: Any, index: Index, value: Any, scope: Scope = "device") -> Any:
    """Applies `^=` to an element, atomically, and returns its old value."""
    raise outside_kernel("atomic_xor")


def atomic_exchange(array: Any, index: Index, value: Any, scope: Scope = "device") -> Any:
    """Replaces an element, atomically, and returns its old value."""
    raise outside_kernel("atomic_exchange")


def atomic_cas(array: Any, index: Index, expected: Any, new: Any, scope: Scope = "device") -> Any:
    """Replaces an element with `new` if it equals `expected`, atomically, and returns its old value."""
    raise outside_kernel("atomic_cas")


def thread_id_x() -> int:
    """The original WAVE's spelling of `thread_id(0)`."""
    raise outside_kernel("thread_id_x")


def thread_id_y() -> int:
    """The original WAVE's spelling of `thread_id(1)`."""
    raise outside_kernel("thread_id_y")


def thread_id_z() -> int:
    """The original WAVE's spelling of `thread_id(2)`."""
    raise outside_kernel("thread_id_z")


def workgroup_id_x() -> int:
    """The original WAVE's spelling of `workgroup_id(0)`."""
    raise outside_kernel("workgroup_id_x")


def workgroup_size_x() -> int:
    """The original WAVE's spelling of `workgroup_size(0)`."""
    raise outside_kernel("workgroup_size_x")
