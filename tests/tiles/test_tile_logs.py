"""`debug_log` shows the host a whole tile."""

import numpy as np
import pytest
from tile_support import Column, M, Matrix, N, blank, close, normal

import wave_gpu as wg
import wave_gpu.lang as wl

i, j = wl.IndexMapping.iterator(0), wl.IndexMapping.iterator(1)


@wl.wave
def centred(x: Matrix, out: Matrix):
    mean = wl.sum(wl.read(x), dim=N) / N
    wl.debug_log(mean, "mean")
    wl.debug_log(wl.read(x) > 0, printer=None)
    wl.debug_log(N, "size")
    wl.write(wl.read(x) - mean, out)


def test_logs_are_printed_and_returned(device, capsys):
    x, out, logs = np.float32([[1, 3], [-4, 0], [5, 5]]), blank(3, 2), {}
    centred(x, out, debug_logs=logs)
    assert capsys.readouterr().out == "mean [ 2. -2.  5.]\nsize 2\n"
    assert logs["mean"]["symbolic_shape"] == (M,)
    np.testing.assert_array_equal(logs["debug_log_output_1"]["value"], x > 0)
    assert out.tolist() == [[-1, 1], [-2, 2], [0, 0]]


def test_a_log_is_of_the_first_array_s_library(device):
    logs = {}
    centred(wg.array(normal(300, 70)), wg.empty((300, 70)), debug_logs=logs)
    close(logs["mean"]["value"].numpy(), normal(300, 70).mean(1))


@pytest.mark.parametrize("count", [2, 4, 5])
def test_each_trip_has_a_slot_and_the_last_takes_the_rest(device, count):
    seen = []

    @wl.wave([wl.TilingConstraint(N, 3)])
    def sums(x: Matrix, out: Column):
        @wl.iterate(N, init_args=[wl.broadcast(0, [M])])
        def total(so_far):
            so_far += wl.sum(wl.read(x), dim=N)
            wl.debug_log(so_far, "trips", [(wl.sym.TRIP, N, count)], printer=None, handler=seen.append)
            return so_far

        wl.write(total, out)

    x = normal(5, 11)
    sums(x, blank(5))
    (logs,) = seen
    ends = {2: [3, 11], 4: [3, 6, 9, 11], 5: [3, 6, 9, 11, 0]}[count]
    close(logs["trips"]["value"], [x[:, :end].sum(1) for end in ends])
    assert logs["trips"]["iteration_dimensions"] == [wl.sym.TRIP]


def test_a_mapping_places_the_elements(device):
    printed = {}

    @wl.wave
    def kernel(x: Matrix):
        turned = wl.IndexMapping(2, {M: i, N: j}, {N: N - 1 - j, M: i})
        wl.debug_log(wl.read(x), "turned", mapping=turned, printer=printed.__setitem__)

    kernel(normal(3, 4))
    np.testing.assert_array_equal(printed["turned"], np.rot90(normal(3, 4)))
