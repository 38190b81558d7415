"""Frames whose readings lie apart: a lattice of empty rows and columns, or a projected LiDAR sweep.

They are resampled at the readings' own spacing. A cell takes the nearest reading, and carries it to the
cell's centre along a minmod-limited slope, as MUSCL schemes do, so that no value is made up across a jump.
"""

import math

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.noise.sampling import Sampling

Floats = NDArray[np.float32]

# Readings that measure the spacing, the fewest that can, and the widest spacing in pixels.
_PROBES, _FEWEST, _WIDEST = 2000, 200, 48
# A gap over this many times the median is a hole.
_HOLE = 3
# At a lesser spacing, the gaps are few enough to be crossed as any hole is.
_LEAST_SPACING = 1.2
# How far a cell looks for its reading, in cells: over the diagonal where two empty lines cross.
_REACH = 1.25
# Slopes are measured to the cells this far away, since neighbours may share a reading.
_BASE = 2


def gathered(w: Floats) -> tuple[Sampling, Floats] | None:
    """The grid of a sparse (H, W) inverse depth, and its values there. None if the frame is dense."""
    valid = np.flatnonzero(w == w)
    if len(valid) < _FEWEST:
        return None
    probes = valid[np.random.default_rng(0).integers(len(valid), size=_PROBES)]
    spacings = [_spacing(w, probes, axis) for axis in range(2)]
    if max(spacings) == 1:
        return None
    shape = [max(round(size / spacing), 1) for size, spacing in zip(w.shape, spacings, strict=True)]
    tall, wide = np.divide(w.shape, shape)
    y, x = (np.arange(shape[0]) + 0.5) * tall - 0.5, (np.arange(shape[1]) + 0.5) * wide - 0.5
    sources = np.empty(shape, np.intp)
    _nearest(w, y, x, tall, wide, sources)
    grid = _centred(w.take(sources), sources // w.shape[1] - y[:, None], sources % w.shape[1] - x, tall, wide)
    rows, columns = (
        np.rint(np.linspace(0, size, cells + 1)).astype(np.intp)
        for size, cells in zip(w.shape, shape, strict=True)
    )
    return Sampling(rows, columns, sources, (w, grid)), grid


def slopes_of(grid: Floats, size: tuple[int, int]) -> Floats:
    """How much the inverse depth of a grid changes over one pixel of its (H, W) image, jumps apart."""
    tall, wide = np.divide(size, grid.shape)
    centred = np.zeros_like(grid)
    return np.hypot(_slope(grid, centred, tall), _slope(grid.T, centred.T, wide).T)


def _spacing(w: Floats, probes: NDArray[np.intp], axis: int) -> float:
    """The mean distance from a reading to the next one down (axis 0) or to the right, within 45°."""
    place = np.divmod(probes, w.shape[1])
    along, across, lines = place[axis], place[1 - axis], w.T if axis else w
    gaps: list[int] = []
    for gap in range(1, _WIDEST + 1):
        inside = along + gap < len(lines)
        along, across = along[inside], across[inside]
        beside = (across[:, None] + np.arange(1 - gap, gap)).clip(0, lines.shape[1] - 1)
        missing = np.isnan(lines[along[:, None] + gap, beside]).all(axis=1)
        gaps += [gap] * (len(along) - int(missing.sum()))
        along, across = along[missing], across[missing]
        if len(gaps) > len(probes) // 2 and gap >= _HOLE * gaps[len(probes) // 2]:
            break
    spacing = float(np.mean(gaps)) if len(gaps) > len(probes) // 2 else 1.0
    return spacing if spacing >= _LEAST_SPACING else 1.0


@kernel
def _nearest(w: Floats, ys: NDArray, xs: NDArray, tall: float, wide: float, sources: NDArray) -> None:
    """The reading nearest to each cell's centre. With none in reach, the pixel at that centre."""
    height, width = w.shape
    for row in range(len(ys)):
        top, bottom = math.ceil(ys[row] - _REACH * tall), math.floor(ys[row] + _REACH * tall)
        for column in range(len(xs)):
            left, right = math.ceil(xs[column] - _REACH * wide), math.floor(xs[column] + _REACH * wide)
            least, source = _REACH * _REACH, int(ys[row] + 0.5) * width + int(xs[column] + 0.5)
            for y in range(max(top, 0), min(bottom + 1, height)):
                down = (y - ys[row]) / tall
                for x in range(max(left, 0), min(right + 1, width)):
                    across = (x - xs[column]) / wide
                    if w[y, x] > 0 and down * down + across * across < least:
                        least, source = down * down + across * across, y * width + x
            sources[row, column] = source


def _centred(w: Floats, down: NDArray, right: NDArray, tall: float, wide: float) -> Floats:
    """Readings that lie ``down`` and ``right`` of their cells' centres, in pixels, moved to the centres."""
    down, right = down.astype(np.float32), right.astype(np.float32)
    vertical = _slope(w, down, tall)
    horizontal = _slope((w - vertical * down).T, right.T, wide).T
    vertical = _slope(w - horizontal * right, down, tall)
    return np.clip(w - vertical * down - horizontal * right, w / 2, 2 * w)


def _slope(w: Floats, offsets: Floats, pitch: float) -> Floats:
    """For each pixel, the gentler of the slopes above and below, or 0 if they disagree.

    At a rim, both are taken on the side that has readings.
    """
    run = np.maximum(offsets[_BASE:] - offsets[:-_BASE] + np.float32(_BASE * pitch), 1)
    slopes = np.pad((w[_BASE:] - w[:-_BASE]) / run, ((2 * _BASE, 2 * _BASE), (0, 0)), constant_values=np.nan)
    higher, above, below, lower = (slopes[step * _BASE :][: len(w)] for step in range(4))
    above, below = np.where(above == above, above, lower), np.where(below == below, below, higher)
    return np.fmax(np.minimum(above, below), 0) + np.fmin(np.maximum(above, below), 0)
