"""A plane as if seen from straight above: which part of it, how finely, and which way up."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from edgel.errors import EdgelError
from edgel.limits import MAX_PIXELS
from edgel.shape.examples import Box
from edgel.shape.perspective.homography import (
    Matrix,
    Points,
    affine,
    box_points,
    jacobian,
    magnification,
    rotation,
    transform,
)
from edgel.shape.perspective.plane import WorldPlane
from edgel.shape.perspective.resample import Remap

# The picture is sampled on a grid of this many points a side.
SAMPLES = 41
# Towards the horizon, the ground is left out where a pixel covers this many times the median length of it.
LONGEST_PIXEL = 5.0
# A rectified picture has at most this many times the pixels that it is made from. To stay within that, it is
# made coarser by up to this factor, and then it leaves out more of the distance.
MOST_GROWTH, MOST_COARSENING = 6.0, 1.5


@dataclass(frozen=True, eq=False)
class Rectification:
    """A picture of a plane with square pixels and no perspective. It is never a mirror image of the camera's.

    Attributes:
        pixels_per_mm: Its resolution.
        angle: Of the plane's x axis in it, in degrees counter-clockwise on screen.
        to_plane: (3, 3) from its pixels to millimetres.
        size: Its width and height.
    """

    plane: WorldPlane
    pixels_per_mm: float
    angle: float
    to_plane: Matrix
    size: tuple[int, int]

    def to_image(self, points: Points) -> Points:
        """Its pixels as the camera's."""
        return self.plane.to_pixels(transform(self.to_plane, points))

    def from_image(self, pixels: Points) -> Points:
        """The camera's pixels as its own."""
        return transform(np.linalg.inv(self.to_plane), self.plane.to_world(pixels))

    @cached_property
    def warp(self) -> Remap:
        """What makes it from the camera's picture."""
        return Remap(self.to_image, self.from_image, self.size)


# Every frame of a stream asks for the same one.
@lru_cache(maxsize=4)
def rectify(
    plane: WorldPlane, area: Box, pixels_per_mm: float | None = None, upright: bool = False
) -> Rectification:
    """The rectification of a box of the camera's picture.

    Args:
        pixels_per_mm: By default, the camera's own in the middle of that area.
        upright: Make the plane's x axis run to the right. Otherwise the picture turns as little as it can.
    """
    pixels = box_points(area, SAMPLES)
    points, linear = plane.to_world(pixels), jacobian(plane.to_world, pixels)
    # About the length of a pixel on the plane, in the direction in which it is longest.
    length = np.linalg.norm(linear, axis=(1, 2))
    order = np.argsort(length)[: np.isfinite(length).sum()]
    if len(order) < 4:
        raise EdgelError("the plane cannot be seen in this part of the picture, which is above its horizon")
    order = order[length[order] <= LONGEST_PIXEL * length[order[len(order) // 2]]]
    points, middle = points[order], order[len(order) // 2]
    resolution = pixels_per_mm or float(1 / magnification(linear[middle]))
    flip = np.diag([1.0, -1.0 if plane.y_up else 1.0])
    (a, b), (c, d) = flip @ linear[middle]
    angle = 0.0 if upright else math.degrees(math.atan2(c - b, a + d))
    turned = points @ (rotation(angle) @ flip).T
    # The bounds of the n samples that are seen best, for each n.
    low, high = np.minimum.accumulate(turned), np.maximum.accumulate(turned)
    needed = (high - low).prod(axis=1) * resolution**2
    allowed = min(MOST_GROWTH * area[2] * area[3], 0.99 * MAX_PIXELS)
    last = np.searchsorted(needed, allowed * (1 if pixels_per_mm else MOST_COARSENING**2)) - 1
    resolution *= math.sqrt(allowed / max(needed[last], allowed))
    width, height = np.maximum(np.rint((high[last] - low[last]) * resolution), 1).astype(int).tolist()
    to_plane = affine(flip @ rotation(-angle) / resolution, np.zeros(2))
    to_plane = to_plane @ affine(np.eye(2), low[last] * resolution + 0.5)
    return Rectification(plane, resolution, angle, to_plane, (width, height))
