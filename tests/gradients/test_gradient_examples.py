"""The examples reach what they look for."""

import cloth_throw
import numpy as np
import scene_colours
from path_tracer import SCENE


def test_the_cloth_lands_nearer(device):
    _, losses = cloth_throw.aim(3)
    assert losses[2] < losses[0] / 10


def test_the_colours_are_recovered(device):
    colours, _, _ = scene_colours.recover(25, (18, 32))
    np.testing.assert_allclose(colours, [sphere.colour for sphere in SCENE], atol=0.02)
