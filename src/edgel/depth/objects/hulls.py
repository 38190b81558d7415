"""Convex footprints, kept as their reach in a few directions (discrete orientation polytopes)."""

import math

import numpy as np
from numpy.typing import NDArray

# Half of the directions are the opposites of the other half.
SIDES = 16
_ANGLES = 2 * np.pi * np.arange(SIDES) / SIDES
DIRECTIONS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def hull(points: NDArray) -> NDArray:
    """(SIDES,) reach of (N, 2 or more) points, whose first two coordinates are horizontal."""
    return (DIRECTIONS.T @ points[:, :2].T).max(axis=1)


def outside(reach: NDArray, points: NDArray) -> NDArray:
    """(N,) about how far points lie outside a hull, or each outside its own. It is negative inside."""
    return (DIRECTIONS.T @ points[:, :2].T - reach.T.reshape(SIDES, -1)).max(axis=0)


def widths(reach: NDArray) -> NDArray:
    """(..., SIDES / 2) extent of hulls along each direction."""
    return reach[..., : SIDES // 2] + reach[..., SIDES // 2 :]


def upright_axes(up: NDArray, first: NDArray | None = None) -> NDArray:
    """The rows of a rotation whose last is ``up``, and whose first is near ``first`` if that is given."""
    x, y, z = up.tolist()
    a, b, c = first.tolist() if first is not None else (0, 1, 0) if abs(x) > 0.7 else (1, 0, 0)
    along = a * x + b * y + c * z
    a, b, c = a - along * x, b - along * y, c - along * z
    length = math.hypot(a, b, c)
    a, b, c = a / length, b / length, c / length
    return np.array([(a, b, c), (y * c - z * b, z * a - x * c, x * b - y * a), (x, y, z)])
