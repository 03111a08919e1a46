"""Indexing by arrays of integers and bools, against NumPy."""

import numpy as np
import pytest
from array_samples import ROUNDS, TYPES, same, strided, values

import wave_gpu as wg


def random_index(rng, shape):
    """It has at least one array, and the arrays broadcast."""
    while True:
        entries, axis, chosen = [], 0, rng.integers(1, 4, rng.integers(1, 3))
        while axis < len(shape) and rng.random() < 0.9:
            kind = rng.choice(["integers", "mask", "slice", "integer", "new", "ellipsis"], p=[0.35, 0.15, *[0.125] * 4])
            extent, used = shape[axis], 1
            if kind == "integers":
                entry = rng.integers(-extent, extent, np.where(rng.random(len(chosen)) < 0.3, 1, chosen))
                entry = entry.astype(rng.choice(["b", "i", "l"])) if rng.random() < 0.8 else np.uint64(entry % extent)
            elif kind == "mask":
                used = rng.integers(1, len(shape) - axis + 1)
                entry = rng.random(shape[axis : axis + used]) < 0.5
            elif kind == "ellipsis":
                entry, used = ..., rng.integers(len(shape) - axis + 1)
            elif kind == "new":
                entry, used = None, 0
            else:
                entry = int(rng.integers(extent)) if kind == "integer" else slice(None, None, rng.choice([1, -1, 2]))
            entries.append(entry)
            axis += used
        try:
            if any(np.ndim(each) for each in entries) and np.empty(shape)[tuple(entries)].ndim <= 8:
                return tuple(entries)
        except IndexError:
            pass


@pytest.mark.parametrize("seed", range(3 * ROUNDS))
def test_random_indices(device, seed):
    rng = np.random.default_rng(seed)
    for _ in range(8):
        host = values(rng, TYPES[rng.integers(len(TYPES))], rng.integers(1, 5, rng.integers(1, 5)))
        a, index = strided(rng, host), random_index(rng, host.shape)
        ours = tuple(strided(rng, each) if np.ndim(each) and rng.random() < 0.8 else each for each in index)
        same(a[ours], host[index], str(index))
        shape = host[index].shape
        shape = np.where(rng.random(len(shape)) < 0.2, 1, shape)[rng.integers(len(shape) + 1) * rng.integers(2) :]
        new = values(rng, host.dtype, shape)
        a[ours] = strided(rng, new)
        # NumPy's own order among repeated indices follows their layout in memory, so here it is spelled out.
        places = np.arange(host.size).reshape(host.shape)[index]
        for place, value in zip(places.flat, np.broadcast_to(new, places.shape).flat, strict=True):
            host.flat[place] = value
        same(a, host, str(index))


def test_lists_and_everyday_forms(device):
    host = np.arange(12, dtype=np.float32).reshape(3, 4)
    a = wg.array(host)
    for index in ([2, 0], [], [True, False, True], ([0, 1], [1, -1]), (..., (0, 0)), range(2), (0, [[1], [2]])):
        same(a[index], host[index])
    for each in (host, a):
        each[each > 8] = 0
        each[each == 0] = [1, 2, 3, 4]
        each[[0, 0, 2]] += 1
        each[:, [1]] = np.int64([[[7], [8], [9]]])
        each[each[:, 0] > 3] *= each.max()
    same(a, host)
    same(a[a[:, 0].argmax()], host[host[:, 0].argmax()])


def test_the_last_of_repeated_indices_is_kept(device):
    indices = np.random.default_rng(0).integers(0, 50, 20_000)
    a = wg.zeros(50, "i64")
    a[wg.array(indices)] = wg.arange(len(indices))
    same(a, [np.flatnonzero(indices == each)[-1] for each in range(50)])


def test_the_value_and_the_index_may_be_the_array_itself(device):
    host = np.random.default_rng(0).permutation(3000)
    a, expected = wg.array(host), host.copy()
    a[a], expected[host] = a[::-1], host[::-1]
    same(a, expected)
    flags = wg.array(host < 1500)
    flags[flags[::-1]] = False
    same(flags, (host < 1500) & (host[::-1] >= 1500))


def test_the_checker_finds_no_race():
    with wg.device("emulator", check=True):
        a, indices = wg.zeros(3), wg.array([1, 1, 2] * 100, "i32")
        a[indices] = 5
        a[indices[:2]] = [6, 7]
        assert a[a > 0].to_list() == [7, 5]


@pytest.mark.parametrize(("bad", "dtype"), [(4, "i32"), (-5, "i8"), (2**32, "i64"), (2**64 - 1, "u64")])
def test_an_index_outside_the_array_is_an_error_and_changes_nothing(device, bad, dtype):
    a, indices = wg.ones((2, 4)), wg.array([0, bad, 1], dtype)
    with pytest.raises(IndexError, match=r"out of bounds.*extent is 4"):
        a[:, indices].numpy()
    for value in (5, [5, 6, 7]):
        with pytest.raises(IndexError, match=r"out of bounds.*extent is 4"):
            a[:, indices] = value
            wg.synchronize()
    assert a.to_list() == [[1] * 4] * 2


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda a: a[[0, 2]], IndexError, "index 2 is out of bounds for axis 0"),
        (lambda a: a[..., np.array([-4])], IndexError, "index -4 is out of bounds for axis 1"),
        (lambda a: a[:0][wg.arange(1)], IndexError, "extent is 0"),
        (lambda a: a[wg.array([0])], IndexError, "integers or bools, not f32"),
        (lambda a: a[a[0] > 0], IndexError, r"mask of shape \(3,\)"),
        (lambda a: a[a > 0, 0], IndexError, "too many"),
        (lambda a: a[[0, 1], [0, 1, 2]], IndexError, "do not broadcast"),
        (lambda a: a.__setitem__([0], [1, 2]), ValueError, "broadcast"),
        (lambda a: a.__setitem__(a > 0, [1, 2]), ValueError, "broadcast"),
        (lambda a: a.__setitem__([0], 123456789), ValueError, "would change"),
    ],
)
def test_refusals(device, call, error, words):
    with pytest.raises(error, match=words):
        call(wg.ones((2, 3)))
