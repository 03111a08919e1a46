"""What a tape follows, what it keeps, and what it refuses."""

import contextvars
import gc
import threading

import numpy as np
import pytest
from differences import assert_gradients, sample

import wave_gpu as wg
import wave_gpu.lang as wl
from wave_gpu import ops
from wave_gpu._gradients.steps import Launch

N = wl.sym.N


@wg.kernel
def square(x, y):
    i = wg.thread_id()
    y[i] = x[i] * x[i]


@wg.kernel
def swing(angle, speed, stiffness, dt):
    i = wg.thread_id()
    speed[i] -= stiffness[i] * angle[i] * (1 - angle[i] * angle[i] / 6) * dt
    angle[i] += speed[i] * dt


def test_overwritten_arrays_inside_the_tape_and_after_it(device):
    x, y = wg.array([2, 3, 4]), wg.zeros(3)
    with wg.Tape() as tape:
        square(x, y)
        assert tape.saved_bytes == 0
        square(y, x)
        square(x, x)
    x *= 2
    y.fill(7)
    for _ in range(2):
        assert tape.gradient(x, x, seed=1).to_list() == [8 * 2**7, 8 * 3**7, 8 * 4**7]
    assert (x.to_list(), y.to_list()) == ([2 * 2**8, 2 * 3**8, 2 * 4**8], [7] * 3)


def test_host_arrays_that_change_later(emulator):
    scale, shared = np.array([2, 3], np.float32), np.array([5, 7], np.float32)
    x, speed = wg.zeros(2), wg.zeros(2)
    with wg.Tape() as tape:
        swing(x, speed, scale, 1.0)
        loss = speed * wg.asarray(shared)
    scale[:] = shared[:] = 0
    assert tape.gradient(loss, x, seed=1).to_list() == [-10, -21]


def test_checkpoints_keep_about_the_square_root(emulator, monkeypatch):
    steps, dt, in_use = 10_000, 0.001, []
    angle, speed, stiffness = wg.full(64, 0.5, "f64"), wg.zeros(64, "f64"), wg.ones(64, "f64")
    gc.collect()
    before, reverse = emulator.memory_usage().in_use, Launch.reverse
    monkeypatch.setattr(Launch, "reverse", lambda *it: (reverse(*it), in_use.append(emulator.memory_usage().in_use)))
    with wg.Tape(checkpoint=True) as tape:
        for _ in range(steps):
            swing(angle, speed, stiffness, dt)
    found = tape.gradient(angle, angle, seed=1)

    a, v, da, dv = 0.5, 0, 1, 0
    for _ in range(steps):
        v, dv = v - a * (1 - a * a / 6) * dt, dv - (1 - a * a / 2) * da * dt
        a, da = a + v * dt, da + dv * dt
    np.testing.assert_allclose(found.numpy(), da, 1e-9)
    state = angle.nbytes + speed.nbytes
    assert tape.saved_bytes / state == 141
    assert 141 < (max(in_use) - before) / state < 3 * steps**0.5


def test_a_step_whose_order_matters_is_not_repeated(emulator):
    @wg.kernel(threads=4)
    def queue_up(places):
        count = wg.shared(1, wg.i32)
        if wg.local_id() == 0:
            count[0] = 0
        wg.barrier()
        places[wg.thread_id()] += wg.atomic_add(count, 0, 1)

    places = wg.zeros(4, "i32")
    with wg.Tape(checkpoint=True) as tape:
        for _ in range(20):
            queue_up(places)
    assert tape.saved_bytes == 20 * places.nbytes


@pytest.mark.parametrize("checkpoint", [False, True])
@pytest.mark.parametrize("when", ["before", "inside", "after"])
def test_a_constant_that_another_library_changes(emulator, when, checkpoint):
    x, scale, y = wg.array([1, 2]), wg.array([2, 3]), wg.zeros(2)
    lent = np.from_dlpack(scale) if when == "before" else None
    with wg.Tape(checkpoint=checkpoint) as tape:
        for turn in range(6):
            y += x * scale
            if turn == 3 and when != "after":
                lent = np.from_dlpack(scale) if lent is None else lent
                lent *= 10
    (np.from_dlpack(scale) if lent is None else lent)[:] = 0
    times = 6 if when == "after" else 24
    assert tape.gradient(y, x, seed=1).to_list() == [2 * times, 3 * times]


@pytest.mark.parametrize("is_last", [False, True])
def test_a_result_that_another_library_changes_is_refused(emulator, is_last):
    for y, lent in ((own := wg.zeros(2), np.from_dlpack(own)), (wg.asarray(host := np.zeros(2, "f4")), host)):
        x = wg.array([2, 3])
        with wg.Tape() as tape:
            square(x, y)
        assert tape.gradient(y, x, seed=1).to_list() == [4, 6]
        with wg.Tape() as tape:
            square(x, y)
            lent *= 2
            loss = y if is_last else y * x
        with pytest.raises(wg.GradientError, match=r"test_tape.py:\d+: .*another library changed"):
            tape.gradient(loss, x, seed=1)


@pytest.mark.parametrize("checkpoint", [False, True])
def test_a_tape_and_its_gradient_in_a_graph(device, checkpoint):
    x, y = wg.zeros(2), wg.zeros(2)
    with wg.capture() as graph:
        with wg.Tape(checkpoint=checkpoint) as tape:
            square(x, y)
            square(y, x)
            square(x, x)
        found = tape.gradient(x, x, seed=1)
    with pytest.raises(wg.GradientError, match="inside one capture"):
        tape.gradient(x, x, seed=1)
    for start in (2, 3):
        x.fill(start)
        graph.replay()
        assert (x.to_list(), found.to_list()) == ([start**8] * 2, [8 * start**7] * 2)


def in_another_thread(work):
    (other := threading.Thread(target=contextvars.copy_context().run, args=[work])).start()
    other.join()


def test_another_thread_may_change_a_constant(emulator):
    x, scale = wg.array([2, 3]), wg.array([5, 7])
    with wg.Tape(checkpoint=True) as tape:
        y = x * scale + x
        in_another_thread(lambda: scale.fill(10))
        in_another_thread(lambda: x * 2)
        y = y * scale
    assert tape.gradient(y, x, seed=1).to_list() == [60, 80]


def views_and_copies(a, b):
    c = a.T.reshape(6)[::-1] * 2
    c[1:] = c[:-1]
    c[2] = 0
    a[:, 0] *= b[:2]
    d = wg.zeros((2, 6), "f64")
    d[...] = c
    d[0, :3] += b.copy() / a[1]
    return d


def gathers(a, b):
    picked = a[wg.array([1, 0, 1], "i32")] * b
    picked[wg.array([2], "i32")] = b * b
    return picked[picked > -5]


EXPRESSIONS = {
    "views": views_and_copies,
    "gathers": gathers,
    "arithmetic": lambda a, b: np.maximum(np.exp(a) * b, a**2) - abs(b) / (2 + a),
    "reductions": lambda a, b: a.sum(0) * b.mean() + a.max(0) * b.min() + a.var() + ops.cumsum(b) * a.argmax(),
    "products": lambda a, b: (a @ b) * ops.dot(b, b) + (a @ b) @ ops.matmul(a, ops.transpose(a)),
    "layers": lambda a, b: ops.softmax(ops.linear(ops.layer_norm(a, 3, b, b), ops.rms_norm(a), b[:2], "gelu")),
    "sorting": lambda a, b: ops.sort(a).values * ops.topk(b, 1).values,
    "identities": lambda a, b: ops.transpose(a, 0, 0) * ops.sum(b[0, ...]) + ops.sort(b[1, ...]).values,
    "out": lambda a, b: ops.sum(a * b, 0, out=b),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_array_arithmetic_and_ops(emulator, name):
    for checkpoint in (False, True):
        assert_gradients(EXPRESSIONS[name], sample(2, 3), sample(3), checkpoint=checkpoint)


@wl.wave
def square_tiles(x: wl.Memory[N, wl.f32], y: wl.Memory[N, wl.f32]):
    wl.write(wl.read(x) * wl.read(x), y)


@wg.kernel
def recast(x, y):
    y[wg.thread_id()] = wg.bitcast(x[wg.thread_id()], y.dtype)


def through_numpy(x, y):
    square(x, between := np.zeros(2, np.float32))
    square(between * 2, y)


def through_integers(x, y):
    recast(x, bits := wg.zeros(2, "u32"))
    recast(bits, y)


def through_a_loaded_module(x, y):
    wg.load(square.compile(x, y).to_bytes())["square"](x, y)


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda x, y: square_tiles(x, y), "thread-level kernel"),
        (lambda x, y: square(x * x[0], y), "the host reads"),
        (lambda x, y: square(wg.array(np.concatenate([x[1:], x[:1]])), y), "the host reads"),
        (lambda x, y: recast(x.view("u32"), y), "used as integers"),
        (lambda x, y: (x.fill(1), square(x, y)), "before the `with` block"),
        (lambda x, y: (square(x, y), in_another_thread(lambda: y.fill(0))), "another thread"),
        (lambda x, y: in_another_thread(lambda: square(x, y)), "another thread"),
        (through_integers, "used as integers"),
        (through_numpy, "another library's array"),
        (through_a_loaded_module, "no source"),
    ],
)
def test_what_the_tape_cannot_follow_is_refused_with_its_line(emulator, run, message):
    x, y = wg.array([2, 3]), wg.zeros(2)
    with wg.Tape() as tape:
        run(x, y)
    with pytest.raises(wg.GradientError, match=rf"test_tape.py:\d+: .*{message}"):
        tape.gradient(y, x, seed=1)


def test_what_no_gradient_passes_through_is_not_refused(emulator):
    @wg.kernel
    def take_turns(x, count, turns):
        turns[wg.atomic_add(count, 0, 1)] = int(x[wg.thread_id()])

    x, y, turns = wg.array([2, 3]), wg.zeros(2), wg.zeros(2, "i32")
    with wg.Tape() as tape:
        square_tiles(x, wg.zeros(2))
        square_tiles(wg.ones(2), y)
        take_turns(x, wg.zeros(1, "i32"), turns)
        loss = (x * y * wg.stop_gradient(x)[0] * turns.sum()).sum()
        assert loss.item() == 50
    assert tape.gradient(loss, x).to_list() == [10, 10]


def test_misuse_is_an_error(emulator):
    x, y = wg.array([2, 3]), wg.zeros(2)
    with wg.Tape() as tape:
        square(x, y)
        with pytest.raises(wg.GradientError, match="after the tape's"):
            tape.gradient(y, x, seed=1)
    for error, message, arguments, seed in [
        (wg.GradientError, "not a copy", (y, x.copy()), 1),
        (wg.GradientError, "repeats its elements", (y, wg.asarray(np.broadcast_to(1.0, 2))), 1),
        (ValueError, "seed=", (y, x), None),
        (ValueError, "output's shape", (y, x), [1, 2, 3]),
        (TypeError, "Variable", (y, [0.5]), 1),
        (TypeError, "must hold floats", (y, wg.zeros(2, "i32")), 1),
        (wg.GradientError, "passed to no kernel", (y, wg.Variable(1)), 1),
    ]:
        with pytest.raises(error, match=message):
            tape.gradient(*arguments, seed=seed)
    with pytest.raises(TypeError):
        x * wg.Variable(2)
    with pytest.raises(wg.GradientError, match="inside the `with` block"):
        tape.gradient(y.sum(), x)


def test_a_launch_that_failed_has_no_gradient(emulator):
    x, y = wg.ones(3), wg.zeros(2)
    with wg.Tape() as tape, pytest.raises(wg.KernelIndexError):
        square(x, y)
        wg.synchronize()
    with pytest.raises(wg.WaveError):
        tape.gradient(y, x, seed=1).numpy()


def test_a_variable_that_a_method_reads_from_its_instance(device):
    class Spring:
        def __init__(self):
            self.stiffness = wg.Variable(3)

        @wg.kernel
        def pull(self, x):
            x[wg.thread_id()] *= self.stiffness

    spring, x = Spring(), wg.array([1, 2])
    with wg.Tape() as tape:
        spring.pull(x)
        spring.pull(x)
    assert tape.gradient(x, spring.stiffness, seed=1) == 2 * 3 * (1 + 2)


def test_a_read_by_numpy_is_reported_on_the_line_that_called_it(emulator):
    x = wg.array([3, 4])
    with wg.Tape() as tape:
        unit = x / np.linalg.norm(x)
    with pytest.raises(wg.GradientError, match=r"test_tape\.py:\d+: the host reads"):
        tape.gradient(unit, x, seed=1)
