# Generated from crates/wave-compiler/src/to_ssa/intrinsics/table.rs. Do not edit.
"""The functions that kernels call, for editors. The compiler knows each by name, and runs no body."""

from __future__ import annotations

from typing import Any, Literal, TypeVar

from ._dtypes import DTypeLike
from ._errors import outside_kernel
from ._gradients.helpers import stop_gradient as stop_gradient
from ._maths import cdiv as cdiv
from ._vectors import matrix as matrix, quaternion as quaternion, vector as vector

T = TypeVar("T")
Index = int | tuple[int, ...]
Scope = Literal["wave", "workgroup", "device", "system"]


def thread_id(axis: int = 0) -> int:
    """This thread's position in the whole launch."""
    raise outside_kernel("thread_id")


def index() -> Any:
    """This thread's position in the launch's size, taken as a shape: the last axis varies fastest."""
    raise outside_kernel("index")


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


def shared(shape: Index, dtype: DTypeLike | None = None) -> Any:
    """An array that the workgroup shares, undefined at first. The shape is a constant, or in Python `None`."""
    raise outside_kernel("shared")


def private(shape: Index, dtype: DTypeLike | None = None) -> Any:
    """An array of this thread's own, undefined at first. The shape must be known at compile time."""
    raise outside_kernel("private")


def barrier() -> None:
    """Waits for the whole workgroup, and makes its earlier writes visible. Threads that have returned count."""
    raise outside_kernel("barrier")


def barrier_count(condition: Any) -> int:
    """A barrier that gives the number of threads whose condition is true."""
    raise outside_kernel("barrier_count")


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


def atomic_inc(array: Any, index: Index, limit: int) -> Any:
    """Adds 1 to an element, or makes it 0 if it has reached `limit`, atomically, and returns its old value."""
    raise outside_kernel("atomic_inc")


def atomic_dec(array: Any, index: Index, limit: int) -> Any:
    """Takes 1 from an element, or makes it `limit` if it is 0 or above that, atomically, and returns its old value."""
    raise outside_kernel("atomic_dec")


def atomic_exchange(array: Any, index: Index, value: Any, scope: Scope = "device") -> Any:
    """Replaces an element, atomically, and returns its old value."""
    raise outside_kernel("atomic_exchange")


def atomic_cas(array: Any, index: Index, expected: Any, new: Any, scope: Scope = "device") -> Any:
    """Replaces an element with `new` if it equals `expected`, atomically, and returns its old value."""
    raise outside_kernel("atomic_cas")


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
    """One lane's value, given to the whole wave."""
    raise outside_kernel("wave_broadcast")


def wave_ballot(condition: Any) -> int:
    """A `u64` with a bit set for each active lane whose condition is true."""
    raise outside_kernel("wave_ballot")


def wave_match_any(value: int) -> int:
    """A `u64` with a bit set for each active lane that has the same value as this one."""
    raise outside_kernel("wave_match_any")


def wave_any(condition: Any) -> bool:
    """Whether the condition is true in any active lane."""
    raise outside_kernel("wave_any")


def wave_all(condition: Any) -> bool:
    """Whether the condition is true in every active lane."""
    raise outside_kernel("wave_all")


def wave_prefix_sum(value: Any) -> Any:
    """The sum over the active lanes below this one, which is left out."""
    raise outside_kernel("wave_prefix_sum")


def wave_reduce_add(value: Any) -> Any:
    """The sum over the active lanes of the wave, given to each of them."""
    raise outside_kernel("wave_reduce_add")


def wave_reduce_min(value: Any) -> Any:
    """The least value over the active lanes of the wave, given to each of them."""
    raise outside_kernel("wave_reduce_min")


def wave_reduce_max(value: Any) -> Any:
    """The greatest value over the active lanes of the wave, given to each of them."""
    raise outside_kernel("wave_reduce_max")


def workgroup_reduce_add(value: Any) -> Any:
    """The sum over the workgroup, given to each thread. It is also a barrier."""
    raise outside_kernel("workgroup_reduce_add")


def workgroup_reduce_min(value: Any) -> Any:
    """The least value over the workgroup, given to each thread. It is also a barrier."""
    raise outside_kernel("workgroup_reduce_min")


def workgroup_reduce_max(value: Any) -> Any:
    """The greatest value over the workgroup, given to each thread. It is also a barrier."""
    raise outside_kernel("workgroup_reduce_max")


def bitcast(x: Any, dtype: DTypeLike) -> Any:
    """The same bits, read as another type of the same width."""
    raise outside_kernel("bitcast")


def popcount(x: int) -> int:
    """The number of bits that are set."""
    raise outside_kernel("popcount")


def clz(x: int) -> int:
    """The number of zero bits above the highest that is set."""
    raise outside_kernel("clz")


def ffs(x: int) -> int:
    """The position of the lowest bit that is set, counting from 1, or 0 if none is."""
    raise outside_kernel("ffs")


def brev(x: int) -> int:
    """The bits in reverse order."""
    raise outside_kernel("brev")


def mul_hi(x: int, y: int) -> int:
    """The upper half of the product, taken at twice the width."""
    raise outside_kernel("mul_hi")


def abs(x: Any) -> Any:
    """The absolute value."""
    raise outside_kernel("abs")


def fabs(x: Any) -> Any:
    """The absolute value, as a float."""
    raise outside_kernel("fabs")


def sign(x: Any) -> Any:
    """-1, 0 or 1."""
    raise outside_kernel("sign")


def copysign(x: Any, y: Any) -> Any:
    """`x` with the sign of `y`."""
    raise outside_kernel("copysign")


def fmin(x: Any, y: Any) -> Any:
    """The lesser value, skipping a NaN."""
    raise outside_kernel("fmin")


def fmax(x: Any, y: Any) -> Any:
    """The greater value, skipping a NaN."""
    raise outside_kernel("fmax")


def minimum(x: Any, y: Any) -> Any:
    """The lesser value, or NaN if either is NaN."""
    raise outside_kernel("minimum")


def maximum(x: Any, y: Any) -> Any:
    """The greater value, or NaN if either is NaN."""
    raise outside_kernel("maximum")


def clip(x: Any, low: Any, high: Any) -> Any:
    """`x`, held between two limits."""
    raise outside_kernel("clip")


def floor(x: Any) -> Any:
    """The greatest whole number not above `x`, in the type of `x`."""
    raise outside_kernel("floor")


def ceil(x: Any) -> Any:
    """The least whole number not below `x`, in the type of `x`."""
    raise outside_kernel("ceil")


def trunc(x: Any) -> Any:
    """The whole part, in the type of `x`."""
    raise outside_kernel("trunc")


def rint(x: Any) -> Any:
    """The nearest whole number, with ties to even, in the type of `x`."""
    raise outside_kernel("rint")


def fmod(x: Any, y: Any) -> Any:
    """The remainder of `x / y`, with the sign of `x`."""
    raise outside_kernel("fmod")


def fma(x: Any, y: Any, z: Any) -> Any:
    """`x * y + z`, rounded once."""
    raise outside_kernel("fma")


def isnan(x: Any) -> bool:
    """Whether `x` is a NaN."""
    raise outside_kernel("isnan")


def isinf(x: Any) -> bool:
    """Whether `x` is an infinity."""
    raise outside_kernel("isinf")


def isfinite(x: Any) -> bool:
    """Whether `x` is neither a NaN nor an infinity."""
    raise outside_kernel("isfinite")


def signbit(x: Any) -> bool:
    """Whether the sign bit is set, as it is in -0.0."""
    raise outside_kernel("signbit")


def nextafter(x: Any, y: Any) -> Any:
    """The float next to `x` in the direction of `y`."""
    raise outside_kernel("nextafter")


def ldexp(x: Any, n: int) -> Any:
    """`x * 2 ** n`."""
    raise outside_kernel("ldexp")


def frexp(x: Any) -> tuple[Any, int]:
    """`(m, n)` such that `x == m * 2 ** n`, with the size of `m` from 0.5 up to 1."""
    raise outside_kernel("frexp")


def modf(x: Any) -> tuple[Any, Any]:
    """The fraction and the whole part, both with the sign of `x`."""
    raise outside_kernel("modf")


def sqrt(x: Any) -> Any:
    """The square root, correctly rounded."""
    raise outside_kernel("sqrt")


def rsqrt(x: Any) -> Any:
    """`1 / sqrt(x)`."""
    raise outside_kernel("rsqrt")


def cbrt(x: Any) -> Any:
    """The cube root."""
    raise outside_kernel("cbrt")


def hypot(*sides: Any) -> Any:
    """The square root of the sum of the squares, with no overflow on the way."""
    raise outside_kernel("hypot")


def pow(x: Any, y: Any) -> Any:
    """`x ** y`."""
    raise outside_kernel("pow")


def exp(x: Any) -> Any:
    """`e ** x`."""
    raise outside_kernel("exp")


def exp2(x: Any) -> Any:
    """`2 ** x`."""
    raise outside_kernel("exp2")


def expm1(x: Any) -> Any:
    """`exp(x) - 1`, accurate near 0."""
    raise outside_kernel("expm1")


def log(x: Any, base: Any = None) -> Any:
    """The natural logarithm, or that to a given base."""
    raise outside_kernel("log")


def log2(x: Any) -> Any:
    """The logarithm to base 2."""
    raise outside_kernel("log2")


def log10(x: Any) -> Any:
    """The logarithm to base 10."""
    raise outside_kernel("log10")


def log1p(x: Any) -> Any:
    """`log(1 + x)`, accurate near 0."""
    raise outside_kernel("log1p")


def sin(x: Any) -> Any:
    """The sine of an angle in radians."""
    raise outside_kernel("sin")


def cos(x: Any) -> Any:
    """The cosine of an angle in radians."""
    raise outside_kernel("cos")


def tan(x: Any) -> Any:
    """The tangent of an angle in radians."""
    raise outside_kernel("tan")


def asin(x: Any) -> Any:
    """The inverse sine, in radians."""
    raise outside_kernel("asin")


def acos(x: Any) -> Any:
    """The inverse cosine, in radians."""
    raise outside_kernel("acos")


def atan(x: Any) -> Any:
    """The inverse tangent, in radians."""
    raise outside_kernel("atan")


def atan2(y: Any, x: Any) -> Any:
    """The angle of the point `(x, y)`, from -pi to pi."""
    raise outside_kernel("atan2")


def sinh(x: Any) -> Any:
    """The hyperbolic sine."""
    raise outside_kernel("sinh")


def cosh(x: Any) -> Any:
    """The hyperbolic cosine."""
    raise outside_kernel("cosh")


def tanh(x: Any) -> Any:
    """The hyperbolic tangent."""
    raise outside_kernel("tanh")


def asinh(x: Any) -> Any:
    """The inverse hyperbolic sine."""
    raise outside_kernel("asinh")


def acosh(x: Any) -> Any:
    """The inverse hyperbolic cosine."""
    raise outside_kernel("acosh")


def atanh(x: Any) -> Any:
    """The inverse hyperbolic tangent."""
    raise outside_kernel("atanh")


def erf(x: Any) -> Any:
    """The error function."""
    raise outside_kernel("erf")


def erfc(x: Any) -> Any:
    """`1 - erf(x)`, accurate for large `x`."""
    raise outside_kernel("erfc")


def gamma(x: Any) -> Any:
    """The gamma function. It is computed in `f64`."""
    raise outside_kernel("gamma")


def lgamma(x: Any) -> Any:
    """The logarithm of the gamma function's magnitude. It is computed in `f64`."""
    raise outside_kernel("lgamma")


def degrees(x: Any) -> Any:
    """An angle in radians, converted to degrees."""
    raise outside_kernel("degrees")


def radians(x: Any) -> Any:
    """An angle in degrees, converted to radians."""
    raise outside_kernel("radians")


def clamp(x: Any, low: Any, high: Any) -> Any:
    """`x`, held between two limits, as `clip` does."""
    raise outside_kernel("clamp")


def lerp(a: Any, b: Any, t: Any) -> Any:
    """`a` where `t` is 0, `b` where it is 1, and a straight line through those."""
    raise outside_kernel("lerp")


def smoothstep(low: Any, high: Any, x: Any) -> Any:
    """0 up to `low`, 1 from `high` on, and a smooth cubic between."""
    raise outside_kernel("smoothstep")


def dot(a: Any, b: Any) -> Any:
    """The sum of the products of the parts of two vectors or quaternions."""
    raise outside_kernel("dot")


def cross(a: Any, b: Any) -> Any:
    """The cross product of two vectors of 3. For two vectors of 2, its `z`."""
    raise outside_kernel("cross")


def outer(a: Any, b: Any) -> Any:
    """The matrix of each `a[i] * b[j]`."""
    raise outside_kernel("outer")


def length(a: Any) -> Any:
    """The square root of the sum of the squares of the parts."""
    raise outside_kernel("length")


def length_sq(a: Any) -> Any:
    """The sum of the squares of the parts."""
    raise outside_kernel("length_sq")


def normalize(a: Any) -> Any:
    """`a` divided by its length. A vector of zeros stays as it is."""
    raise outside_kernel("normalize")


def identity(n: Index) -> Any:
    """The `n` by `n` identity matrix."""
    raise outside_kernel("identity")


def diag(a: Any) -> Any:
    """The matrix with a vector on its diagonal, or the diagonal of a matrix."""
    raise outside_kernel("diag")


def transpose(a: Any) -> Any:
    """A matrix with its rows as columns, as `a.T` is."""
    raise outside_kernel("transpose")


def trace(a: Any) -> Any:
    """The sum of a matrix's diagonal."""
    raise outside_kernel("trace")


def determinant(a: Any) -> Any:
    """The determinant of a square matrix."""
    raise outside_kernel("determinant")


def inverse(a: Any) -> Any:
    """The inverse of a square matrix. That of a singular one holds infinities or NaNs."""
    raise outside_kernel("inverse")


def svd3(a: Any) -> Any:
    """`(u, s, v)` with `a == u @ diag(s) @ v.T`. `u` and `v` are rotations, so the last of `s` may be negative."""
    raise outside_kernel("svd3")


def eigh3(a: Any) -> Any:
    """`(values, vectors)` of a symmetric matrix: its eigenvalues from the least, and their vectors as columns."""
    raise outside_kernel("eigh3")


def quat_identity() -> Any:
    """The rotation that changes nothing."""
    raise outside_kernel("quat_identity")


def quat_from_axis_angle(axis: Any, angle: Any) -> Any:
    """The rotation by `angle` radians about `axis`, which may have any length."""
    raise outside_kernel("quat_from_axis_angle")


def quat_rotate(q: Any, v: Any) -> Any:
    """A vector of 3, rotated."""
    raise outside_kernel("quat_rotate")


def quat_inverse(q: Any) -> Any:
    """The opposite rotation."""
    raise outside_kernel("quat_inverse")


def quat_to_matrix(q: Any) -> Any:
    """The 3 by 3 matrix that rotates as `q` does."""
    raise outside_kernel("quat_to_matrix")


def quat_slerp(a: Any, b: Any, t: Any) -> Any:
    """The rotation a fraction `t` of the shorter way from `a` to `b`."""
    raise outside_kernel("quat_slerp")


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
