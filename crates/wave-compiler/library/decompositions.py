"""The singular value and symmetric eigenvalue decompositions of small matrices, by Jacobi's rotations."""

import wave_gpu as wg


def sweeps_for(a):
    """Each sweep about doubles the digits once the first few are right. These counts leave one to spare."""
    return len(a) + (4 if a.dtype == wg.f64 else 2)


def pairs(n):
    return [(p, q) for p in range(n) for q in range(p + 1, n)]


def jacobi(app, aqq, apq):
    """The cosine and the sine of the smaller rotation that makes a symmetric 2 by 2 matrix diagonal."""
    gap, twice = aqq - app, 2 * apq
    larger = max(abs(gap), abs(twice))
    gap, twice = gap / larger, twice / larger
    tangent = twice / (gap + wg.copysign(wg.sqrt(gap * gap + twice * twice), gap)) if apq != 0 else 0
    cosine = 1 / wg.sqrt(tangent * tangent + 1)
    return cosine, cosine * tangent


def rotated(x, y, cosine, sine):
    return cosine * x - sine * y, sine * x + cosine * y


def scaled_to_one(a):
    """A matrix whose squares neither overflow nor vanish, and what it was divided by."""
    scale = largest_part(a)
    scale = scale if scale > 0 else 1
    return plain(float(a)) / scale, scale


def axes_like(a):
    return list(a.dtype(identity(len(a))))


def rotation_svd(a):
    """Rotates the columns until they are orthogonal, sorts them, and takes the left factor from Givens's rotations."""
    a, scale = scaled_to_one(a)
    n = len(a)
    columns, right = list(transpose(a)), axes_like(a)
    for _ in range(sweeps_for(a)):
        for p, q in pairs(n):
            cosine, sine = jacobi(length_sq(columns[p]), length_sq(columns[q]), inner(columns[p], columns[q]))
            columns[p], columns[q] = rotated(columns[p], columns[q], cosine, sine)
            right[p], right[q] = rotated(right[p], right[q], cosine, sine)
    for p, q in pairs(n):
        if length_sq(columns[p]) < length_sq(columns[q]):
            columns[p], columns[q], right[p], right[q] = columns[q], -columns[p], right[q], -right[p]
    rows, left = list(transpose(wg._tensor(columns))), axes_like(a)
    for p, q in pairs(n):
        x, y = normalize(wg._tensor((rows[p][p], rows[q][p])))
        x = 1 if x == 0 and y == 0 else x
        rows[p], rows[q] = rotated(rows[p], rows[q], x, -y)
        left[p], left[q] = rotated(left[p], left[q], x, -y)
    return transpose(wg._tensor(left)), diag(wg._tensor(rows)) * scale, transpose(wg._tensor(right))


def svd3(a):
    if side_of(a, "svd3") != 3:
        wg._refuse(f"`svd3` needs a 3 by 3 matrix, not {wg._describe(a)}")
    return rotation_svd(a)


def svd(a):
    """NumPy's form: no value is negative, and the right factor is transposed."""
    side_of(a, "svd")
    left, values, right = rotation_svd(a)
    turned = transpose(right)
    turned[-1] = turned[-1] * wg.copysign(1, values[-1])
    return left, abs(values), turned


def eigh(a):
    """As NumPy does, it reads only the lower triangle."""
    n = side_of(a, "eigh")
    a, scale = scaled_to_one(wg._tensor([[a[max(i, j), min(i, j)] for j in range(n)] for i in range(n)]))
    vectors = axes_like(a)
    for _ in range(sweeps_for(a)):
        for p, q in pairs(n):
            cosine, sine = jacobi(a[p, p], a[q, q], a[p, q])
            shift = sine / cosine * a[p, q]
            a[p, p], a[q, q], a[p, q], a[q, p] = a[p, p] - shift, a[q, q] + shift, 0, 0
            for k in upto(n):
                if k != p and k != q:
                    a[k, p], a[k, q] = a[p, k], a[q, k] = rotated(a[k, p], a[k, q], cosine, sine)
            vectors[p], vectors[q] = rotated(vectors[p], vectors[q], cosine, sine)
    values = diag(a) * scale
    for p, q in pairs(n):
        if values[q] < values[p]:
            values[p], values[q], vectors[p], vectors[q] = values[q], values[p], vectors[q], -vectors[p]
    return values, transpose(wg._tensor(vectors))


def eigenvalues(a):
    return eigh(a)[0]


def eigh3(a):
    if side_of(a, "eigh3") != 3:
        wg._refuse(f"`eigh3` needs a 3 by 3 matrix, not {wg._describe(a)}")
    return eigh(a)
