"""Pictures of nothing in particular, with the edge statistics of photographs (the dead leaves model)."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

# Shapes are drawn this many times larger and averaged down, so that their edges have every orientation.
_OVERSAMPLING = 2
_SMALLEST_RADIUS = 2.5
# How many times over the shapes cover the picture.
_DEPTH = 2.5
_ROUND_CORNERS = 20
# A camera's, as a share of the range.
_NOISE = 0.008


def dead_leaves(seed: int, width: int, height: int) -> NDArray[np.float32]:
    """(H, W) grey levels from 0 to 1: discs, slabs and sticks of every size, dropped on one another.

    Radii have the density 1/r³, which makes the picture look alike at every scale. Built things are upright,
    so a share of the shapes are too, and that share differs from one picture to the next.
    """
    rng = np.random.default_rng(seed)
    largest = max(width, height, 4 * _SMALLEST_RADIUS) / 2
    count = (
        int(_DEPTH * width * height / (np.pi * _SMALLEST_RADIUS**2 * 2 * np.log(largest / _SMALLEST_RADIUS)))
        + 1
    )
    radius = (rng.uniform(largest**-2, _SMALLEST_RADIUS**-2, count)) ** -0.5
    # Photographs have plain regions, such as walls and sky, so large shapes tend to lie in front.
    radius = radius[np.argsort(rng.normal(np.log(radius), 1.5))]
    stretch = np.exp(np.abs(rng.normal(0, 0.8, count)))
    upright = rng.random(count) < rng.uniform(0.1, 0.7)
    turn = np.where(upright, rng.integers(2, size=count) * np.pi / 2, rng.uniform(0, np.pi, count))
    turn += rng.normal(0, 0.04, count)
    centre = rng.uniform(0, width, count) + 1j * rng.uniform(0, height, count)
    grey = rng.beta(2, 2, count) * 255
    disc = np.exp(2j * np.pi * np.arange(_ROUND_CORNERS) / _ROUND_CORNERS)
    slab = 0.9 * np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])

    canvas = Image.new("L", (width * _OVERSAMPLING, height * _OVERSAMPLING), 128)
    pen = ImageDraw.Draw(canvas)
    for index, straight in enumerate(upright | (rng.random(count) < 0.3)):
        unit = slab if straight else disc
        corners = radius[index] * (unit.real * stretch[index] + 1j * unit.imag / stretch[index])
        corners = _OVERSAMPLING * (corners * np.exp(1j * turn[index]) + centre[index])
        pen.polygon(corners.view(float).tolist(), fill=int(grey[index]))
    picture = np.asarray(canvas.reduce(_OVERSAMPLING), np.float32) / 255
    return (picture + rng.normal(0, _NOISE, picture.shape)).astype(np.float32)
