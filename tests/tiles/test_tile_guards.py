"""A tile kernel notices a change to anything that its function read."""

import dataclasses
import functools
import types

import numpy as np
import pytest
from tile_support import M, N, Row, run

import wave_gpu as wg
import wave_gpu.lang as wl

GAIN = 2.0


def test_a_tile_kernel_notices_a_changed_global(device, monkeypatch):
    @wl.wave
    def scale(a: wl.Memory[M, wl.f32], y: wl.Memory[M, wl.f32]):
        wl.write(wl.read(a) * GAIN, y)

    a, y = np.ones(1, np.float32), np.zeros(1, np.float32)
    scale(a, y)
    monkeypatch.setitem(globals(), "GAIN", 5.0)
    scale(a, y)
    assert y[0] == 5


def filling(value):
    @wl.wave
    def fill(y: Row):
        wl.write(value(), y)

    return fill


def first(kernel):
    return run(kernel, shape=(1,))[0]


def gained(x):
    return x * GAIN


def in_a_loop():
    return wl.iterate(N, [0.0])(lambda _: GAIN)


@pytest.mark.parametrize(
    "value",
    [lambda: gained(1), functools.partial(gained, 1), in_a_loop, lambda: wl.elementwise(gained, wl.f32(N))],
    ids=["helper", "partial", "body", "elementwise"],
)
def test_a_global_by_any_route_and_through_any_callable(device, monkeypatch, value):
    kernel = filling(value)
    compiled = wl.wave_compile(wl.WaveCompileOptions(subs={N: 1}), kernel)
    callables = [kernel, compiled, kernel.with_constraints([wl.WorkgroupConstraint(N, 4)])]
    assert list(map(first, callables)) == [2, 2, 2]
    monkeypatch.setitem(globals(), "GAIN", 5.0)
    assert first(wg.load(compiled.module.to_bytes())["fill"]) == 5
    assert list(map(first, callables)) == [5, 5, 5]


def test_a_helper_and_a_closures_variable(device, monkeypatch):
    offset = 0
    kernel = filling(lambda: gained(1) + offset)
    assert first(kernel) == 2
    offset = 10
    assert first(kernel) == 12
    monkeypatch.setitem(globals(), "gained", lambda x: -x)
    assert first(kernel) == 9


@dataclasses.dataclass(slots=True)
class Layer:
    gain: float = 2.0

    @property
    def same(self):
        return self.gain

    def forward(self):
        return self.gain

    def __call__(self):
        return self.gain


def gain_of(settings):
    return settings.gain


@pytest.mark.parametrize(
    ("make", "read"),
    [
        (lambda: types.SimpleNamespace(gain=2.0), lambda holder: holder.gain),
        (lambda: type("Settings", (), {"gain": 2.0}), gain_of),
        (Layer, lambda holder: getattr(holder, "gain", None)),
        (Layer, lambda holder: holder.same),
        (Layer, lambda holder: holder.forward()),
        (Layer, lambda holder: holder()),
    ],
    ids=["namespace", "class", "getattr", "property", "method", "call"],
)
def test_an_attribute(device, make, read):
    holder = make()
    kernel = filling(lambda: read(holder))
    assert first(kernel) == 2
    holder.gain = 5.0
    assert first(kernel) == 5


@pytest.mark.parametrize("make", [list, lambda items: dict(enumerate(items)), np.array], ids=["list", "dict", "array"])
def test_an_item(device, make):
    items = make([1.0, 2.0])
    holder = {"items": (items,)}
    kernel = filling(lambda: float(holder["items"][0][1]))
    assert first(kernel) == 2
    items[1] = 5.0
    assert first(kernel) == 5


def test_nothing_is_traced_again_without_cause(emulator):
    traces, data, settings = [], np.zeros(7), types.SimpleNamespace(gain=2.0, step=0)

    def value():
        traces.append(None)
        return settings.gain * data.shape[0]

    kernel = filling(value)
    for step in range(3):
        data[0] = settings.step = step
        assert first(kernel) == 14
    assert len(traces) == 1


def test_only_the_entry_that_is_read_is_guarded(emulator):
    traces, settings = [], {"gain": 2.0, "losses": []}

    def value():
        traces.append(None)
        return settings["gain"]

    kernel = filling(value)
    assert first(kernel) == 2
    settings["losses"].append(1.0)
    assert (first(kernel), len(traces)) == (2, 1)
    settings["gain"] = 5.0
    assert first(kernel) == 5


def test_options_stay_as_they_were_given(emulator, monkeypatch):
    options = wl.WaveCompileOptions(subs={M: 3})
    compiled = wl.wave_compile(options, filling(lambda: gained(M)))
    options.subs[M] = 4
    monkeypatch.setitem(globals(), "GAIN", 5.0)
    assert first(compiled) == 15
