"""Readings that belong to nothing near them: lone outliers, and the small clumps of a stereo matcher."""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
f32 = np.float32

# A pixel flies alone if it is this many σ beyond all its neighbours, and has at least this many.
_ALONE, _FEWEST_NEIGHBOURS = f32(5), 3
# A clump is at most this angle across, in radians, but at least and at most this many pixels.
_CLUMP_ANGLE, _CLUMP_PIXELS = 0.009, (3, 8)
# Nothing within this many pixels of it is at its depth, so that a dashed wire is no row of clumps.
_CLEARANCE = 4
# "At its depth" is within this many pixel footprints.
_DEPTH = 30
# What lies behind all around it is usually seen through a gap, unless it is this few pixels.
_LARGEST_BEHIND = 2


def find_speckles(w: Floats, sigma: Floats, footprint: float, clumps: bool) -> Mask:
    """The outliers of an (h, w) inverse depth whose noise is ``sigma``, and its clumps if they are wanted."""
    marks, flat = np.zeros(w.shape, bool), w.reshape(-1)
    # Each starts at a pixel that is unlike the one to its left.
    flags = np.zeros(w.size, bool)
    _flag_unlike(flat, sigma.reshape(-1), flags)
    unlike = np.flatnonzero(flags)
    _mark_outliers(w, sigma, unlike, marks)
    if clumps:
        across = min(max(round(_CLUMP_ANGLE / footprint), _CLUMP_PIXELS[0]), _CLUMP_PIXELS[1])
        _mark_clumps(w, sigma, unlike, across, f32(min(_DEPTH * footprint, 0.25)), marks)
    return marks


@kernel
def _flag_unlike(w: Floats, sigma: Floats, flags: Mask) -> None:
    for i in range(len(w) - 1):
        flags[i + 1] = (w[i + 1] > 0) & (not abs(w[i + 1] - w[i]) <= _ALONE * sigma[i + 1])


@kernel
def _mark_outliers(w: Floats, sigma: Floats, pixels: NDArray[np.intp], marks: Mask) -> None:
    height, width = w.shape
    for pixel in pixels:
        y, x = pixel // width, pixel % width
        if (0 < y < height - 1) & (0 < x < width - 1):
            valid = above = below = 0
            for row in range(y - 1, y + 2):
                for column in range(x - 1, x + 2):
                    rise, bar = w[row, column] - w[y, x], _ALONE * max(sigma[y, x], sigma[row, column])
                    valid, above, below = valid + (rise == rise), above + (rise > bar), below + (rise < -bar)
            marks[y, x] = (max(above, below) == valid - 1) & (valid > _FEWEST_NEIGHBOURS)


@kernel
def _mark_clumps(
    w: Floats, sigma: Floats, pixels: NDArray[np.intp], across: int, depth: np.float32, marks: Mask
) -> None:
    """Mark the clumps that have one of some pixels in their top row."""
    height, width = w.shape
    for pixel in pixels:
        y, x = pixel // width, pixel % width
        here = w[y, x]
        bar, left, right = max(depth * here, _ALONE * sigma[y, x]), x, x
        alike = nearer = farther = 0
        row, small = max(y - _CLEARANCE, 0), not abs(w[max(y - 1, 0), x] - here) <= bar
        while small & (row < min(y + across + _CLEARANCE, height)):
            for column in range(max(x - across - _CLEARANCE, 0), min(x + across + _CLEARANCE, width)):
                rise = w[row, column] - here
                nearer, farther = nearer + (rise > bar), farther + (rise < -bar)
                if abs(rise) <= bar:
                    alike, left, right = alike + 1, min(left, column), max(right, column)
                    small &= (y <= row < y + across) & (right - left < across)
            row += 1
        if small & (max(nearer, farther) > alike + 2) & ((farther > nearer) | (alike <= _LARGEST_BEHIND)):
            for row in range(y, min(y + across, height)):
                for column in range(left, right + 1):
                    marks[row, column] |= abs(w[row, column] - here) <= bar
