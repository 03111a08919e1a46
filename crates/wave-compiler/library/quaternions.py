"""Quaternions, whose parts are x, y, z and then the real one, w."""

import wave_gpu as wg


def split(q):
    if not wg._is_quaternion(q):
        wg._refuse(f"expected a quaternion, not {wg._describe(q)}")
    return wg.vec3(q.x, q.y, q.z), q.w


def quat_identity():
    return wg.quat(0, 0, 0, 1)


def quat_from_axis_angle(axis, angle):
    half = angle / 2
    return wg.quat(normalize(wg.vec3(axis)) * wg.sin(half), wg.cos(half))


def quat_multiply(a, b):
    (u, s), (v, t) = split(a), split(b)
    return wg.quat(s * v + (t * u + cross(u, v)), s * t - inner(u, v))


def quat_rotate(q, v):
    (u, w), v = split(q), wg.vec3(v)
    twice = 2 * cross(u, v)
    return w * twice + (v + cross(u, twice))


def quat_inverse(q):
    u, w = split(q)
    return wg.quat(-u, w) / length_sq(q)


def quat_to_matrix(q):
    (x, y, z), w = split(q)
    return wg.mat33(
        (1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)),
        (2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)),
        (2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)),
    )


def quat_slerp(a, b, t):
    split(a)
    split(b)
    b = -b if inner(a, b) < 0 else b
    # Unlike the arc cosine of their product, this keeps its digits when the two are close.
    angle = 2 * wg.atan2(length(a - b), length(a + b))
    if angle == 0:
        # The second term is zero, but has a gradient.
        return a - (a - b) * t
    return (wg.sin((1 - t) * angle) * a + wg.sin(t * angle) * b) / wg.sin(angle)
