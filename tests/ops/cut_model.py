"""`spec/cut-products.md` in NumPy. It shares no code with the kernels."""

import numpy as np

F = np.float32


def fma(a, b, c):
    """A product of floats is exact in doubles. Their sum is rounded to odd, so that rounding it again is harmless."""
    product, c = np.broadcast_arrays(np.float64(a) * np.float64(b), np.float64(c))
    total = product + c
    part = total - product
    error = (product - (total - part)) + (c - part)
    is_moved = np.isfinite(total) & (error != 0) & (total.view(np.int64) % 2 == 0)
    return F(np.where(is_moved, np.nextafter(total, np.copysign(np.inf, error)), total))


def pairwise(x):
    while x.shape[-1] > 1:
        x = np.concatenate([x, np.zeros_like(x[..., : x.shape[-1] % 2])], -1)
        x = x[..., ::2] + x[..., 1::2]
    return x[..., 0]


def cut(x, keeps_infinities=False):
    """Of one block along the last axis: its high bytes, its low bytes and its scale."""
    x = np.float64(x)
    peak = np.abs(x).max(-1)
    e = np.where(np.isfinite(peak), -125 + (peak[..., None] >= 127 * 2.0 ** np.arange(-131, 122)).sum(-1), 128)
    q = np.clip(np.nan_to_num(np.rint(x * 2.0 ** (14 - e[..., None]))), -32512, 32512)
    high = np.floor((q + 128) / 256)
    return high, q - 256 * high, F(np.where(np.isfinite(peak), 2.0 ** (e - 10), peak if keeps_infinities else np.nan))


def sums(a_high, a_low, b_high, b_low):
    return F(256 * a_high @ b_high + a_high @ b_low + a_low @ b_high + 0.0)


def dot(a, b, keeps_infinities=False):
    """Of each row of one matrix with each row of another."""
    total = np.zeros((len(a), len(b)), F)
    for start in range(0, a.shape[1], 128):
        (*left, a_scale), (*right, b_scale) = (cut(each[:, start : start + 128], keeps_infinities) for each in (a, b))
        total = fma(sums(*left, *(each.T for each in right)), a_scale[:, None] * b_scale, total)
    return total


@np.errstate(all="ignore")
def matmul(a, b):
    return dot(a, b.T, keeps_infinities=True) + F(0)


def exp(x):
    y = x * F(np.log2(np.e))
    n = np.rint(y)
    power = F(0.0095829)
    for term in 0.0559065, 0.240241, 0.6931242, 1:
        power = fma(power, y - n, F(term))
    return np.where(y < -125, F(0), F(power * 2 ** np.float64(n)))


def mix(weights, scores, rows, total):
    found = []
    for start in range(0, rows.shape[1], 128):
        high, low, scale = cut(rows[:, start : start + 128])
        *own, own_scale = cut(np.where(scores == -np.inf, F(0), weights * scale))
        found.append(fma(sums(*own, high, low), own_scale[:, None], total[:, start : start + 128]))
    return np.concatenate(found, 1)


class Attention:
    """Of one head. `rounded` gives the nearest numbers of the operands' type, and `kept` is dropout's mask."""

    @np.errstate(all="ignore")
    def __init__(self, q, k, v, rounded, added=0, seen=True, kept=True, dropout=0):
        self.q, self.k, self.v, self.rounded, self.dropout = q, k, v, rounded, dropout
        self.scale, self.boost = F(q.shape[1] ** -0.5), F(1 / (1 - dropout))
        self.scores = np.where(seen, fma(dot(q, k), self.scale, F(added)), F(-np.inf))
        self.kept = np.broadcast_to(kept, self.scores.shape)
        peak, mass, total = np.full(len(q), -np.inf, F), np.zeros(len(q), F), np.zeros((len(q), v.shape[1]), F)
        for start in range(0, len(k), 64):
            keys = slice(start, start + 64)
            top = np.fmax(peak, np.fmax.reduce(self.scores[:, keys], 1))
            self.shift = np.where(top == -np.inf, F(0), top)
            weights, decay = exp(self.scores[:, keys] - self.shift[:, None]), exp(peak - self.shift)
            dropped = np.where(self.kept[:, keys], weights, F(0))
            total = mix(dropped, self.scores[:, keys], v[keys], total * decay[:, None])
            peak, mass = top, fma(mass, decay, pairwise(weights))
        self.share = np.where(mass == 0, F(0), 1 / mass)
        self.out = rounded(fma(total, (self.share * self.boost)[:, None], 0))

    @np.errstate(all="ignore")
    def gradients(self, grad):
        """Of the queries, the keys, the values and the mask."""
        weights = exp(self.scores - self.shift[:, None]) * self.share[:, None]
        offsets = (pairwise(F(grad) * F(self.out)) + F(0)) * F(1 - self.dropout)
        slopes = weights * (np.where(self.kept, dot(grad, self.v), F(0)) - offsets[:, None])

        def gathered(weights, scores, rows, factor):
            total = np.zeros((len(weights), rows.shape[1]), F)
            for start in range(0, len(rows), 64):
                run = slice(start, start + 64)
                total = mix(weights[:, run], scores[:, run], rows[run], total)
            return self.rounded(fma(total, factor, 0))

        return (
            gathered(slopes, self.scores, self.k, self.scale * self.boost),
            gathered(slopes.T, self.scores.T, self.q, self.scale * self.boost),
            gathered(np.where(self.kept, weights, F(0)).T, self.scores.T, grad, self.boost),
            self.rounded(slopes * self.boost),
        )
