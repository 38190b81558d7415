"""Small scenes for the tests of surfaces."""

from functools import cache

import numpy as np

import edgel
from edgel.samples.rooms import room
from edgel.samples.sensors import sense

Y, X = np.mgrid[:120, :160]
CAMERA = edgel.Camera(200, 200, 79.5, 59.5)
RAYS = CAMERA.rays(160, 120)


def jumps_of(z, noise=0.001, kind="depth", camera=CAMERA):
    noisy = z + np.random.default_rng(0).normal(0, noise, z.shape)
    return edgel.find_jumps(edgel.DepthImage(noisy, camera, 1.0, kind), threads=1)


def fold(degrees, direction=0.0):
    """Two planes that meet at 1 m through the middle of the picture; concave for a positive turn."""
    across = RAYS[..., 0] * np.cos(direction) + RAYS[..., 1] * np.sin(direction)
    return 1 / (1 + np.tan(np.radians(degrees) / 2) * np.abs(across)), 200 * across


@cache
def scene():
    return room(5)


@cache
def seen(sensor, shadows=0):
    reading = sense(scene(), sensor, shadows=shadows)
    return reading, edgel.find_jumps(reading.depth, threads=1)
