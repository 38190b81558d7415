"""OpenCV's rational lens model, and its inverse.

The usual fixed-point iteration crawls or diverges in the corners of a wide lens. Here the radial part, which
is the strong one, is inverted through a table, and only the slight tangential part is iterated.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.complex128]

TERMS = 8
# The table samples ray angles evenly up to this one, in degrees off the axis.
_WIDEST = 88.0
_SAMPLES = 8192
# On the image plane at z = 1: a thousandth of a pixel at a focal length of 1,000.
_SETTLED = 1e-6
_MOST_ROUNDS = 30
# Rows undone at a time: the temporaries stay in the cache.
_BAND = 32


def distort(true: Points, distortion: tuple[float, ...]) -> Points:
    """Where the lens shows points x + iy of the image plane at z = 1. NaN beyond a fold in its model."""
    numerator, denominator, tangential = _terms(distortion)
    radii, gains = _radial_table(numerator, denominator)
    square = true.real**2 + true.imag**2
    with np.errstate(all="ignore"):
        seen = true * (np.polyval(numerator, square) / np.polyval(denominator, square))
        seen += _shift(true, tangential)
    return np.where(square <= (radii[-1] * gains[-1]) ** 2, seen, complex(np.nan, np.nan))


def undistort_points(seen: Points, distortion: tuple[float, ...]) -> tuple[Points, NDArray[np.bool_]]:
    """The inverse of :func:`distort`, and the mask of the points for which it is exact.

    A fitted lens model can turn back on itself outside the area that was calibrated. No ray leads to the
    pixels beyond that fold. They keep the magnification at the fold, which is good enough for edges.
    """
    numerator, denominator, tangential = _terms(distortion)
    radii, gains = _radial_table(numerator, denominator)
    radial = seen
    for _ in range(_MOST_ROUNDS):
        radius = np.abs(radial)
        point = radial * np.interp(radius, radii, gains)
        before, radial = radial, np.where(radius < radii[-1], seen - _shift(point, tangential), radial)
        unsettled = np.abs(radial - before) >= _SETTLED
        if not unsettled.any():
            break
    return point, ~unsettled & (radius < radii[-1])


def undistort(
    seen_x: NDArray, seen_y: NDArray, distortion: tuple[float, ...], shear: float = 0.0
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """Rays for a grid of (W,) by (H,) distorted coordinates, and the (H, W) mask of those that are exact."""
    rays = np.ones((len(seen_y), len(seen_x), 3), np.float32)
    exact = np.empty(rays.shape[:2], bool)
    for top in range(0, len(seen_y), _BAND):
        rows = slice(top, top + _BAND)
        point, exact[rows] = undistort_points(seen_x + (1j - shear) * seen_y[rows, None], distortion)
        rays[rows, :, 0], rays[rows, :, 1] = point.real, point.imag
    return rays, exact


def _terms(distortion: tuple[float, ...]) -> tuple[tuple[float, ...], tuple[float, ...], complex]:
    """The radial part's two polynomials in r², and the tangential part."""
    k1, k2, p1, p2, k3, k4, k5, k6 = (*distortion, *[0.0] * TERMS)[:TERMS]
    return (k3, k2, k1, 1), (k6, k5, k4, 1), complex(p2, p1)


def _shift(point: Points, tangential: complex) -> Points:
    """OpenCV's tangential terms, for x + iy."""
    return 2 * tangential * np.abs(point) ** 2 + tangential.conjugate() * point**2


@lru_cache(maxsize=8)
def _radial_table(numerator: tuple[float, ...], denominator: tuple[float, ...]) -> tuple[NDArray, NDArray]:
    """Distorted radii, up to the first fold, and the factors that turn them into true ones."""
    true = np.tan(np.linspace(0, np.radians(_WIDEST), _SAMPLES))
    with np.errstate(all="ignore"):
        shrink = np.polyval(numerator, true**2) / np.polyval(denominator, true**2)
        seen = true * shrink
        count = 1 + int(np.argmin(np.append(np.diff(seen) > 0, False)))
    return seen[:count], 1 / shrink[:count]
