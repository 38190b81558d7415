"""Upright boxes round noisy points.

The turn is found by the closeness criterion of L-shape fitting (Zhang and others, 2017): the least area would
put a box's side along the diagonal when only two of its faces are seen.
"""

import math

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.surfaces.frame import Floats

# A turn is judged on about so many points, and a side on so many.
_TURN_POINTS, _SIDE_POINTS = 400, 6000
# A quarter turn is tried in so many steps, which are then halved so many times.
_STEPS, _HALVINGS = 18, 6
# A point this share of the box's size from every side says nothing of them.
_FAR = 0.1
# This share of the points may be strays. A side is the median of the points within so many σ of the rest.
_STRAYS, _BAND = 0.003, 4.0


def footprint_turn(points: Floats) -> float:
    """The angle in radians, within a quarter turn, of the rectangle whose sides hug (2 or more, N) points."""
    some = np.ascontiguousarray(points[:2, :: -(-points.shape[1] // _TURN_POINTS)])
    return _best_turn(some - some[:, :1], np.empty_like(some))


def limits(values: Floats, noise: NDArray) -> NDArray[np.float64]:
    """(K, 2) where the surfaces end along each of K axes, from (K, N) coordinates with (K,) noise.

    The extremes of a face's readings lie several σ outside it, and their median on it.
    """
    rising = np.sort(values[:, :: -(-values.shape[1] // _SIDE_POINTS) | 1], axis=1)
    strays, out = int(_STRAYS * rising.shape[1]), np.empty((len(values), 2))
    for axis, (row, band) in enumerate(zip(rising, _BAND * noise, strict=True)):
        # A thin thing's two sides must not share their points.
        band = np.float32(min(band, (row[-1 - strays] - row[strays]) / 2))
        low = row.searchsorted(row[strays] + band, "right")
        high = row.searchsorted(row[-1 - strays] - band, "left")
        out[axis] = row[max((low - 1) // 2, strays)], row[min((high + len(row)) // 2, len(row) - 1 - strays)]
    return out


@kernel
def _best_turn(points: Floats, turned: Floats) -> float:
    step, best, least = math.pi / 2 / _STEPS, 0.0, np.inf
    centre = 0.0
    for trial in range(_STEPS + 2 * _HALVINGS):
        if trial >= _STEPS and trial % 2 == _STEPS % 2:
            step, centre = step / 2, best
        angle = trial * step if trial < _STEPS else centre + step * (2 * (trial % 2) - 1)
        cos, sin = np.float32(math.cos(angle)), np.float32(math.sin(angle))
        left = right = near = far = total = np.float32(0)
        for at in range(points.shape[1]):
            x, y = cos * points[0, at] + sin * points[1, at], cos * points[1, at] - sin * points[0, at]
            turned[0, at], turned[1, at] = x, y
            left, right, near, far = min(left, x), max(right, x), min(near, y), max(far, y)
        most = np.float32(_FAR * math.sqrt((right - left) * (far - near)))
        for at in range(points.shape[1]):
            x, y = turned[0, at], turned[1, at]
            total += min(min(min(x - left, right - x), min(y - near, far - y)), most)
        if total < least:
            best, least = angle, total
    return best
