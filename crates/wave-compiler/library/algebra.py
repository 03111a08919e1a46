"""Vectors and matrices. The checker has made each array argument one, and every loop over a tuple is unrolled."""

import wave_gpu as wg


def upto(n):
    return tuple(range(n))


def plain(a):
    """A value with the numbers of an array, which can then be changed by itself."""
    return wg._tensor(tuple(a))


def require_vector(a, name):
    if len(wg._shape(a)) != 1:
        wg._refuse(f"`{name}` needs a vector, not {wg._describe(a)}")


def require_matrix(a, name):
    if len(wg._shape(a)) != 2:
        wg._refuse(f"`{name}` needs a matrix, not {wg._describe(a)}")


def side_of(a, name):
    if len(wg._shape(a)) != 2 or a.shape[0] != a.shape[1]:
        wg._refuse(f"`{name}` needs a square matrix, not {wg._describe(a)}")
    return len(a)


def inner(a, b):
    """Each product after the first fuses with the sum so far."""
    found = a[0] * b[0]
    for k in upto(len(a))[1:]:
        found += a[k] * b[k]
    return found


def dot(a, b):
    if len(a.shape) != 1 or a.shape != b.shape:
        wg._refuse(f"`dot` needs two vectors of one length, not {wg._describe(a)} and {wg._describe(b)}")
    return inner(a, b)


def matmul(a, b):
    are_plain = wg._shape(a) and wg._shape(b) and not wg._is_quaternion(a) and not wg._is_quaternion(b)
    if not are_plain or a.shape[-1] != b.shape[0]:
        wg._refuse(f"`@` cannot take {wg._describe(a)} and {wg._describe(b)}")
    if b.ndim == 1:
        return inner(a, b) if a.ndim == 1 else wg._tensor([inner(row, b) for row in a])
    columns = transpose(b)
    if a.ndim == 1:
        return wg._tensor([inner(a, column) for column in columns])
    return wg._tensor([[inner(row, column) for column in columns] for row in a])


def cross(a, b):
    if a.shape != b.shape or a.shape not in ((2,), (3,)):
        wg._refuse(f"`cross` needs two vectors of 3 or of 2, not {wg._describe(a)} and {wg._describe(b)}")
    z = a[0] * b[1] - a[1] * b[0]
    return z if len(a) == 2 else wg._tensor((a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], z))


def outer(a, b):
    require_vector(a, "outer")
    require_vector(b, "outer")
    return wg._tensor([[x * y for y in b] for x in a])


def length_sq(a):
    return inner(wg._parts(a), wg._parts(a))


def length(a):
    return wg.sqrt(length_sq(float(a)))


def largest_part(a):
    return max([abs(float(part)) for part in wg._parts(a)])


def normalize(a):
    a = float(a)
    size = length(a)
    # The squares of very small or very large parts leave the range of their type.
    if not 1e-15 < size < 1e15:
        scale = largest_part(a)
        if not scale > 0:
            return a
        a = a / scale
        size = length(a)
    return a / size


def padded_length(a, eps):
    """Taichi's `norm`."""
    return length(a) if eps is None else wg.sqrt(length_sq(float(a)) + eps)


def padded_normalize(a, eps):
    """Taichi's `normalized`."""
    return normalize(a) if eps is None else a / (length(a) + eps)


def identity(n):
    if not wg._is_known(n):
        wg._refuse("the size of a matrix must be known at compile time")
    return wg._tensor([[1.0 if row == column else 0.0 for column in range(n)] for row in range(n)])


def diag(a):
    if a.ndim == 2:
        return wg._tensor([a[k, k] for k in range(min(a.shape))])
    return wg._tensor([[a[row] if row == column else 0 for column in range(len(a))] for row in range(len(a))])


def diagonal(a):
    require_matrix(a, "diagonal")
    return diag(a)


def flatten(a):
    return wg._tensor(wg._parts(a))


def zeros_like(a):
    return a.dtype(wg._tensor([0] * len(a) if a.ndim == 1 else [[0] * a.shape[1]] * len(a)))


def from_columns(a):
    require_matrix(a, "column_stack")
    return transpose(a)


def along(a, axis, reduction):
    if not wg._is_known(axis) or axis not in tuple(range(-a.ndim, a.ndim)):
        wg._refuse(f"the axis must be one of those of {wg._describe(a)}, and known at compile time")
    if a.ndim == 1:
        return reduction(a)
    return wg._tensor([reduction(line) for line in (a if axis % 2 else transpose(a))])


def transpose(a):
    if a.ndim == 1:
        return a
    parts, columns = wg._parts(a), a.shape[1]
    return wg._tensor([parts[column::columns] for column in range(columns)])


def trace(a):
    require_matrix(a, "trace")
    return total(diag(a))


def total(a):
    parts = wg._parts(a)
    return sum(parts[1:], +parts[0])


def product(a):
    found = 1
    for part in wg._parts(a):
        found *= part
    return found


def mean(a):
    return total(a) / a.size


def least(a):
    found = wg._parts(a)[0]
    for part in wg._parts(a)[1:]:
        found = wg.minimum(found, part)
    return found


def greatest(a):
    found = wg._parts(a)[0]
    for part in wg._parts(a)[1:]:
        found = wg.maximum(found, part)
    return found


def variance(a):
    return length_sq(a - mean(a)) / a.size


def deviation(a):
    return wg.sqrt(variance(a))


def position_of(a, wanted):
    """That of the first part which is this number, or is a NaN as it is."""
    parts, found = wg._parts(a), 0
    for k in upto(len(parts))[::-1]:
        found = k if parts[k] == wanted or parts[k] != parts[k] else found
    return found


def first_least(a):
    return position_of(a, least(a))


def first_greatest(a):
    return position_of(a, greatest(a))


def count_nonzero(a):
    return total(a != 0)


def without_nans(a, stand_in):
    return wg._tensor([part if part == part else stand_in for part in wg._parts(a)])


def nansum(a):
    return total(without_nans(a, 0))


def nanprod(a):
    return product(without_nans(a, 1))


def nanmean(a):
    count = total(a == a)
    return nansum(a) / count if count > 0 else mean(a)


def nanmin(a):
    found = wg._parts(a)[0]
    for part in wg._parts(a)[1:]:
        found = part if part < found or found != found else found
    return found


def nanmax(a):
    found = wg._parts(a)[0]
    for part in wg._parts(a)[1:]:
        found = part if part > found or found != found else found
    return found


def any_part(a):
    return any(wg._parts(a))


def all_parts(a):
    return all(wg._parts(a))


def astype(a, dtype):
    return dtype(a)


def copy(a):
    return a


def cofactors(a):
    """Of a matrix of up to 3 by 3."""
    if len(a) == 1:
        return wg._tensor([[1]])
    if len(a) == 2:
        return wg._tensor(((a[1, 1], -a[1, 0]), (-a[0, 1], a[0, 0])))
    return wg._tensor((cross(a[1], a[2]), cross(a[2], a[0]), cross(a[0], a[1])))


def eliminate(a, right):
    """Gauss-Jordan elimination with partial pivoting. Gives the determinant, and the rows of the solution."""
    n, a = len(a), plain(a)
    rows, others, scale = [float(row) for row in a], [float(row) for row in plain(right)], 1.0
    for k in upto(n):
        for below in upto(n)[k + 1 :]:
            if abs(rows[below][k]) > abs(rows[k][k]):
                rows[k], rows[below], others[k], others[below] = rows[below], rows[k], others[below], others[k]
                scale = -scale
        pivot = rows[k][k]
        scale = scale * pivot
        for other in upto(n):
            if other != k:
                # With no pivot the column is all zeros, and the determinant must stay zero.
                factor = rows[other][k] / pivot if pivot != 0 else 0
                rows[other], others[other] = rows[other] - factor * rows[k], others[other] - factor * others[k]
    return scale, [others[k] / rows[k][k] for k in range(n)]


def determinant(a):
    if side_of(a, "determinant") <= 3:
        return inner(a[0], cofactors(a)[0])
    return eliminate(a, a[0])[0]


def inverse(a):
    if side_of(a, "inverse") > 3:
        return solve(a, identity(len(a)))
    minors = cofactors(float(a))
    return transpose(minors) / inner(float(a[0]), minors[0])


def cholesky(a):
    """As NumPy does, it reads only the lower triangle, and fails unless the matrix is positive definite."""
    n, a = side_of(a, "cholesky"), float(a)
    lower = [[0.0] * n for _ in range(n)]
    for i in upto(n):
        for j in upto(i + 1):
            rest = a[i, j]
            for k in upto(j):
                rest -= lower[i][k] * lower[j][k]
            assert i != j or not rest <= 0, "`cholesky` needs a positive definite matrix"
            lower[i][j] = wg.sqrt(rest) if i == j else rest / lower[j][j]
    return wg._tensor(lower)


def solve(a, b):
    if side_of(a, "solve") != len(b):
        wg._refuse(f"`solve` cannot take {wg._describe(a)} and {wg._describe(b)}")
    return wg._tensor(eliminate(a, b)[1])
