"""Dataclasses, named tuples and NumPy's records, as arguments, variables and elements."""

import dataclasses
import pickle
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import wave_gpu as wg


@dataclass
class Particle:
    position: wg.vec3
    velocity: wg.vec3
    mass: wg.f32 = 1.0
    alive: wg.bool = True

    @property
    def momentum(self):
        return self.mass * self.velocity

    def advance(self, dt):
        self.position += self.velocity * dt


class Box(NamedTuple):
    low: wg.vec2
    count: wg.i32


@dataclass(frozen=True)
class Settings:
    dt: float
    gravity: wg.vec3
    out: object = None


RECORD = np.dtype([("position", "f4", 3), ("velocity", "f4", 3), ("mass", "f4"), ("alive", "?")], align=True)


def records(n=5):
    made = np.zeros(n, RECORD)
    made["position"], made["velocity"] = np.arange(3 * n).reshape(n, 3), [1, 2, 4]
    made["mass"], made["alive"] = np.arange(n) + 1, np.arange(n) % 2
    return made


@wg.kernel
def push(particles: Particle, settings):
    i = wg.thread_id()
    p = particles[i]
    if p.alive:
        p.velocity += settings.gravity * settings.dt
        p.advance(settings.dt)
    particles[i] = p
    particles[i].mass *= 2
    particles["position"][i].z = -1
    settings.out[i] = p.momentum.y


@pytest.mark.parametrize("wrap", [lambda a: a, wg.array, lambda a: wg.array(a, Particle), wg.asarray])
def test_an_array_of_structs(device, wrap):
    expected, particles, out = records(), wrap(records()), np.zeros(5, np.float32)
    push(particles, Settings(0.5, wg.vec3(0, -8, 0), out))
    alive = expected["alive"]
    expected["velocity"][alive] += [0, -4, 0]
    expected["position"][alive] += expected["velocity"][alive] * 0.5
    expected["position"][:, 2] = -1
    assert out.tolist() == (expected["mass"] * expected["velocity"][:, 1]).tolist()
    expected["mass"] *= 2
    assert (np.asarray(particles) == expected).all()


def test_an_element_is_a_value(device):
    @wg.kernel
    def swap(boxes, out):
        old = boxes[0]
        boxes[0], boxes[1] = boxes[1], boxes[0]
        boxes[2] = Box((5, 6), old.count + 1)
        boxes[3] = (old.low, 9)
        wg.atomic_add(boxes.count, 3, 1)
        scratch = wg.private(2, Box)
        scratch[out[0]] = old
        out[0] = scratch[1].count

    boxes, out = wg.array([Box((k, -k), k + 1) for k in range(4)], Box), np.int32([1])
    swap(boxes, out, size=1)
    assert boxes.tolist() == [([1, -1], 2), ([0, 0], 1), ([5, 6], 2), ([0, 0], 10)]
    assert (boxes[2], out[0]) == (Box(wg.vec2(5, 6), 2), 1)


def test_structs_inside_structs(device):
    @dataclass
    class Body:
        box: Box
        spin: wg.complex64

    @wg.kernel
    def grow(bodies, first):
        i, j = wg.index()
        bodies[i, j].box.low.y = i + first.spin.imag
        bodies[i, j].spin = 1j * j
        bodies[i, j].box.count += first.box.count

    bodies = wg.zeros((2, 3), Body)
    grow(bodies, Body(Box(wg.vec2(), 7), 2j))
    host = bodies.numpy()
    grow(host, host[0, 0].copy())
    assert bodies.box.low.y.tolist() == [[2] * 3, [3] * 3]
    assert host["spin"].tolist() == [[0, 1j, 2j]] * 2 and (host["box"]["count"] == 14).all()


def test_the_host_sees_fields_and_elements(device):
    particles = wg.array([Particle(wg.vec3(k), wg.vec3(1, 2, 3)) for k in range(4)])
    particles.mass *= 3
    particles[1] = Particle((7, 8, 9), (0, 0, 0), 5, False)
    particles[2:].position += particles[2:].velocity * 2
    assert (particles.shape, particles.dtype, particles.numpy().dtype) == ((4,), Particle, RECORD)
    assert particles.position.tolist() == [[0, 0, 0], [7, 8, 9], [4, 6, 8], [5, 7, 9]]
    assert particles[particles.alive].mass.tolist() == [3, 3, 3]
    assert (pickle.loads(pickle.dumps(wg.array(records()))) == records()).all()
    assert wg.zeros_like(particles)[0] == Particle(wg.vec3(), wg.vec3(), 0, False)


def test_a_misaligned_field_is_named(device):
    @wg.kernel
    def double(a):
        a[wg.thread_id()].weight *= 2

    packed = np.ones(3, [("flag", "u1"), ("weight", "f4")])
    with pytest.raises(ValueError, match="field 'weight' of these records is not aligned"):
        double(packed)
    double(copy := wg.array(packed))
    assert copy.weight.tolist() == [2, 2, 2]


def test_a_whole_file(device):
    source = """
from dataclasses import dataclass

@dataclass
class Ray:
    origin: vec2
    reach: f32 = 2

def shoot(rays: Ray[:], like: Ray):
    rays[index()] = Ray(like.origin * like.reach)
"""
    rays, shoot = np.zeros(2, [("origin", "f4", 2), ("reach", "f4")]), wg.compile(source)["shoot"]
    shoot(rays, ((1, 2), 3))
    assert (rays["origin"].tolist(), rays["reach"].tolist()) == ([[3, 6]] * 2, [2, 2])
    with pytest.raises(wg.KernelError, match="fields of an array of structs differ"):
        shoot((rays["origin"], rays["reach"][:1]), ((1, 2), 3), size=1)


FIXED = Particle(wg.vec3(), wg.vec3())


def misspelt(a, s):
    a[0].mas = 1


def frozen(a, s):
    s.dt = 1


def constant(a, s):
    p = FIXED
    p.mass = 2


def other_struct(a, s):
    a[0] = Box((0, 0), 1)


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (misspelt, "`Particle` has no field `mas`"),
        (frozen, "`Settings` is frozen"),
        (constant, "comes from outside the kernel"),
        (other_struct, "expected a `Particle`, not a named tuple `Box`"),
    ],
)
def test_a_mistake_is_named(function, words):
    with pytest.raises(wg.CompileError, match=words):
        wg.kernel(function).compile(wg.zeros(1, Particle), Settings(1.0, wg.vec3(), 0))


def test_a_changed_constant_compiles_again(emulator):
    tuning = Particle(wg.vec3(), wg.vec3(), 2.0)

    @wg.kernel
    def weigh(out):
        out[0] = dataclasses.replace(tuning, velocity=(1, 2, 3)).momentum.z

    out = np.zeros(1, np.float32)
    for tuning.mass in (2.0, 3.0):
        weigh(out)
        assert out[0] == 3 * tuning.mass


def drift(particle):
    particle.advance(1.0)


def method_of_an_element(a):
    a[0].advance(1.0)


def element_given_to_a_helper(a):
    drift(a[0])


def field_of_a_loop_variable(a):
    for p in a:
        p.mass = 5


def never_stored_back(a):
    p = a[0]
    p.velocity *= 2
    if p.alive:
        p.position.y += p.velocity.y


def method_of_a_copy(a):
    p = a[0]
    p.advance(1.0)


@pytest.mark.parametrize(
    "function",
    [method_of_an_element, element_given_to_a_helper, field_of_a_loop_variable, never_stored_back, method_of_a_copy],
)
def test_a_change_that_would_miss_the_array_is_refused(emulator, function):
    with pytest.raises(wg.CompileError, match="changes a copy of an array's element"):
        wg.kernel(function)(wg.zeros(2, Particle), size=1)


def test_a_changed_copy_may_be_stored_under_another_name_or_by_a_helper(device):
    def finish(particle, a, i):
        particle.mass += 1
        a[i] = particle

    @wg.kernel
    def change(a):
        p = kept = a[0]
        p["mass"] = 5
        a[0] = kept
        finish(a[1], a, 1)

    change(a := wg.zeros(2, Particle), size=1)
    assert a.mass.tolist() == [5, 1]


def test_one_record_gives_its_fields_by_position(device):
    @wg.kernel
    def weigh(record):
        record[2] = record[0].y + record[-3][2]

    made = np.array([((1, 2, 3), (4, 5, 6), 0, True)], RECORD)
    weigh(made[0], size=1)
    assert made["mass"].tolist() == [8]
