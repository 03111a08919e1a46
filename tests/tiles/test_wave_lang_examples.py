"""Kernels written for Wave Lang run as they are."""

import numpy as np
import pytest
from tile_examples import attend, run_dense, softmax
from tile_support import close, normal, run, softmax_of


@pytest.mark.parametrize("rows", [1, 130], ids=["small", "ragged"])
def test_dense(device, rows):
    x, w, bias = normal(rows, 512, dtype=np.float16), normal(768, 512, dtype=np.float16), normal(768)
    y = run(run_dense, x, w, bias, shape=(rows, 768), dtype=np.float16)
    close(y, np.maximum(x.astype(np.float64) @ w.astype(np.float64).T + bias, 0), 1e-3)


@pytest.mark.parametrize("shape", [(3, 1024), (5, 777), (2, 1500)], ids=["full", "ragged", "long"])
def test_softmax(device, shape):
    x = 4 * normal(*shape)
    np.testing.assert_allclose(run(softmax, x, shape=shape), softmax_of(x), rtol=1e-5)


@pytest.mark.parametrize(("queries", "keys"), [(64, 128), (70, 99)], ids=["full", "ragged"])
def test_attention(device, queries, keys):
    q = normal(2, queries, 64, dtype=np.float16)
    k, v = normal(2, keys, 64, dtype=np.float16), normal(2, keys, 64, dtype=np.float16, seed=1)
    out = run(attend, q, k, np.ascontiguousarray(v.swapaxes(1, 2)), shape=q.shape)
    close(out, softmax_of(q.astype(np.float64) @ k.swapaxes(1, 2) / 8) @ v, 2e-3)
