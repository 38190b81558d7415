"""EXIF's eight orientations, applied alike to pixels and to coordinates."""

import numpy as np
from numpy.typing import NDArray

# Each is a transposition or none, and then these flips.
_TRANSPOSED = (5, 6, 7, 8)
_FLIPPED_X = (2, 3, 6, 7)
_FLIPPED_Y = (3, 4, 7, 8)


def upright(array: NDArray, orientation: int) -> NDArray:
    """A view of stored (H, W, ...) pixels as they are meant to be seen."""
    if orientation in _TRANSPOSED:
        array = array.swapaxes(0, 1)
    return array[:: -1 if orientation in _FLIPPED_Y else 1, :: -1 if orientation in _FLIPPED_X else 1]


def upright_size(stored: tuple[int, int], orientation: int) -> tuple[int, int]:
    """The ``(width, height)`` after turning."""
    return stored[::-1] if orientation in _TRANSPOSED else stored


def upright_points(points: NDArray, stored: tuple[int, int], orientation: int) -> NDArray:
    """(N, 2) positions, measured from the stored image's corner, in the upright image."""
    points = points[:, ::-1] if orientation in _TRANSPOSED else points
    flipped = (orientation in _FLIPPED_X, orientation in _FLIPPED_Y)
    return np.where(flipped, np.subtract(upright_size(stored, orientation), points), points)
