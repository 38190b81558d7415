"""A polygon as a picture to learn from."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.errors import EdgelError
from edgel.limits import MAX_SIDE, check_pixels

# An edge needs this many pixels of background beside it to be placed exactly.
MARGIN = 2


def silhouette(
    polygon: ArrayLike | Sequence[ArrayLike], size: tuple[int, int] | None = None
) -> NDArray[np.float32]:
    """The share of each pixel that a polygon covers, exactly.

    Args:
        polygon: (N, 2) corners as x, y in pixels, or a list of such rings: one inside another is a hole.
        size: The picture's width and height. By default it leaves as much room to the right and below as
            there is to the left and above, so the polygon is in its middle.

    Returns:
        (H, W) from 0 to 1, in the polygon's own coordinates, so a match's ``matrix`` maps its corners.

    Example:
        >>> picture = silhouette([(4, 4), (24, 4), (4, 14)])
        >>> picture.shape, round(float(picture.sum()))
        ((19, 29), 100)
    """
    rings = _rings(polygon)
    width, height = _fitting_size(np.concatenate(rings)) if size is None else _size(size)
    check_pixels(width, height)
    picture = np.zeros((height, width), np.float32)
    for ring in rings:
        left, top = np.clip(np.floor(ring.min(axis=0) + 0.5), 0, (width, height)).astype(int)
        right, bottom = np.clip(np.ceil(ring.max(axis=0) + 0.5), 0, (width, height)).astype(int)
        patch = picture[top:bottom, left:right]
        if patch.size:
            patch[:] = np.abs(patch - _covered(ring + 0.5 - (left, top), right - left, bottom - top))
    return picture


def _rings(polygon: Any) -> list[NDArray[np.float64]]:
    try:
        rings = [np.asarray(ring, float) for ring in (polygon if np.ndim(polygon[0]) == 2 else [polygon])]
    except (TypeError, ValueError, LookupError):
        raise EdgelError("a polygon is (N, 2) numbers, or a list of such rings") from None
    for ring in rings:
        if ring.ndim != 2 or ring.shape[1] != 2 or len(ring) < 3:
            raise EdgelError(f"a polygon needs 3 or more corners of shape (N, 2), not {ring.shape}")
        if not np.all(np.abs(ring) <= MAX_SIDE):
            raise EdgelError(f"a polygon's coordinates must be from {-MAX_SIDE} to {MAX_SIDE}")
    return rings


def _size(size: Any) -> tuple[int, int]:
    try:
        width, height = map(int, size)
    except (TypeError, ValueError, OverflowError):
        raise EdgelError(f"size must be the numbers (width, height), not {size!r}") from None
    return width, height


def _fitting_size(corners: NDArray[np.float64]) -> tuple[int, int]:
    low, high = corners.min(axis=0), corners.max(axis=0)
    if low.min() < MARGIN:
        shift = np.ceil(np.maximum(MARGIN - low, 0))
        raise EdgelError(
            f"the polygon reaches ({low[0]:g}, {low[1]:g}), but its picture starts at (0, 0) and needs "
            f"{MARGIN} px of background: add ({shift[0]:g}, {shift[1]:g}) to its corners"
        )
    return _size(np.rint(low + high) + 1)


def _covered(ring: NDArray[np.float64], width: int, height: int) -> NDArray[np.float64]:
    """Green's theorem: each piece of a side within one pixel adds its height to everything on its right."""
    stops = _crossings(ring)
    corners = np.vstack([ring, ring[:1]])
    x, y = (np.interp(stops, np.arange(len(corners)), axis) for axis in corners.T)
    middle, rise = np.clip((x[1:] + x[:-1]) / 2, 0, width), np.diff(np.clip(y, 0, height))
    row = np.clip((y[1:] + y[:-1]) / 2, 0, height - 1).astype(int)
    cell, beyond = row * (width + 2) + middle.astype(int), middle % 1
    steps = np.bincount(
        np.r_[cell, cell + 1], np.r_[rise * (1 - beyond), rise * beyond], height * (width + 2)
    )
    return np.minimum(np.abs(steps.reshape(height, -1).cumsum(axis=1)[:, :width]), 1).round(9)


def _crossings(ring: NDArray[np.float64]) -> NDArray[np.float64]:
    """Where the ring has a corner or passes between pixels, as the side's index plus the share of it."""
    stops = [np.arange(len(ring) + 1.0)]
    for start in ring.T:
        end = np.roll(start, -1)
        first = np.ceil(np.minimum(start, end))
        counts = (np.ceil(np.maximum(start, end)) - first).astype(int)
        side = np.repeat(np.arange(len(ring)), counts)
        line = first[side] + np.arange(len(side)) - (np.cumsum(counts) - counts)[side]
        stops.append(side + (line - start[side]) / (end - start)[side])
    return np.sort(np.concatenate(stops))
