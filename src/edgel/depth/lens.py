"""OpenCV's rational lens model, inverted.

The usual fixed-point iteration crawls or diverges in the corners of a wide lens. Here the radial part, which
is the strong one, is inverted through a table, and only the slight tangential part is iterated.
"""

import numpy as np
from numpy.typing import NDArray

TERMS = 8
# The table samples ray angles evenly up to this one, in degrees off the axis.
_WIDEST = 88.0
_SAMPLES = 8192
# On the image plane at z = 1: a thousandth of a pixel at a focal length of 1,000.
_SETTLED = 1e-6
_MOST_ROUNDS = 30
# Rows undone at a time: the temporaries stay in the cache.
_BAND = 32


def undistort(
    seen_x: NDArray, seen_y: NDArray, distortion: tuple[float, ...]
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Rays for a grid of (W,) by (H,) distorted coordinates, and the (H, W) mask of those that are exact.

    A fitted lens model can turn back on itself outside the area that was calibrated. No ray leads to the
    pixels beyond that fold. They keep the magnification at the fold, which is good enough for edges.
    """
    k1, k2, p1, p2, k3, k4, k5, k6 = (*distortion, *[0.0] * TERMS)[:TERMS]
    radii, gains = _radial_table((k3, k2, k1, 1), (k6, k5, k4, 1))
    rays = np.ones((len(seen_y), len(seen_x), 3), np.float32)
    exact = np.empty(rays.shape[:2], bool)
    for top in range(0, len(seen_y), _BAND):
        rows = slice(top, top + _BAND)
        seen = seen_x + 1j * seen_y[rows, None]
        radial = seen
        for _ in range(_MOST_ROUNDS):
            radius = np.abs(radial)
            point = radial * np.interp(radius, radii, gains)
            # OpenCV's tangential terms, for x + iy.
            shift = 2 * complex(p2, p1) * np.abs(point) ** 2 + complex(p2, -p1) * point**2
            before, radial = radial, np.where(radius < radii[-1], seen - shift, radial)
            settled = np.abs(radial - before) < _SETTLED
            if settled.all():
                break
        rays[rows, :, 0], rays[rows, :, 1] = point.real, point.imag
        exact[rows] = settled & (radius < radii[-1])
    return rays, exact


def _radial_table(numerator: tuple[float, ...], denominator: tuple[float, ...]) -> tuple[NDArray, NDArray]:
    """Distorted radii, up to the first fold, and the factors that turn them into true ones."""
    true = np.tan(np.linspace(0, np.radians(_WIDEST), _SAMPLES))
    with np.errstate(all="ignore"):
        shrink = np.polyval(numerator, true**2) / np.polyval(denominator, true**2)
        seen = true * shrink
        count = 1 + int(np.argmin(np.append(np.diff(seen) > 0, False)))
    return seen[:count], 1 / shrink[:count]
