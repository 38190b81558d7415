"""Edgels as orientation channels on a grid that moves with the shape, each cell measured against its
neighbours.

The grid has as many cells at every scale, so a small hypothesis collects no more chance votes than a large.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Floats
from edgel.shape.deformable.placements import ASPECT, SCALE, TURN, Placements
from edgel.shape.deformable.scene import Scene
from edgel.shape.deformable.splat import CHANNELS, splat

# A channel's value saturates at this many times its neighbourhood's mean, so no single edge decides a match.
SATURATION = 1.5
# The mean of a channel on backgrounds. It is subtracted, so that 0 says nothing either way.
USUAL = 0.34
# This share of the whole grid's edge strength is added to each neighbourhood's, so plain regions stay quiet.
FLOOR = 0.2
# A cell at the border of the image is made up to a whole one, from no less than this share.
LEAST_KNOWN = 0.3
# Backgrounds have this mean square per cell, which is assumed of the cells that cannot be seen.
USUAL_ENERGY = 0.9


@dataclass(frozen=True)
class Grid:
    """Square cells, centred on the shape. The outermost ring only pads the others, and is always 0.

    Attributes:
        rows, columns: How many cells there are.
        cell: Their side, in model pixels.
        spacing: How far apart the edgels that are read should be, in cells.
        blended: Whether two levels of the pyramid are mixed to give that spacing, or the nearest is read.
    """

    rows: int
    columns: int
    cell: float
    spacing: float
    blended: bool

    @property
    def size(self) -> tuple[float, float]:
        """Width and height, in model pixels."""
        return self.columns * self.cell, self.rows * self.cell

    @property
    def inner_cells(self) -> int:
        """The number of cells inside the ring."""
        return (self.rows - 2) * (self.columns - 2)

    def centres(self) -> NDArray[np.float64]:
        """(rows, columns, 2) x and y of the cells, in model pixels from the centre."""
        x, y = (np.arange(count) - (count - 1) / 2 for count in (self.columns, self.rows))
        return self.cell * np.stack(np.meshgrid(x, y), axis=-1)

    def level(self, scale: NDArray[np.float64]) -> NDArray[np.float64]:
        """The level of the pyramid to read at each scale: a fraction if the grid is blended."""
        level = np.log2(np.maximum(scale * self.cell * self.spacing, 1))
        return level if self.blended else np.rint(level)


@dataclass(frozen=True)
class Resolution:
    """How finely a shape is seen.

    Attributes:
        cells, pixels: Cells of the grid, and pixels of the pyramid, to the square root of the box's area.
        margin: Cells beyond the box on each side.
    """

    cells: float
    pixels: float
    margin: float
    blended: bool

    def grid(self, size: tuple[float, float]) -> Grid:
        """The grid for a box of this width and height."""
        cell = math.sqrt(size[0] * size[1]) / self.cells
        columns, rows = (round(side / cell + 2 * self.margin) + 2 for side in size)
        return Grid(rows, columns, cell, self.cells / self.pixels, self.blended)


# The whole image votes on the coarse grid, and the peaks are fitted on the fine. Model files depend on both.
COARSE = Resolution(cells=8, pixels=64, margin=1, blended=False)
FINE = Resolution(cells=20, pixels=90, margin=2.5, blended=True)


def read(
    scene: Scene, grid: Grid, at: Placements, bends: Floats | None = None, usable: Floats | None = None
) -> tuple[Floats, Floats]:
    """What a scene looks like under each of N placements.

    Args:
        bends: (N, rows, columns, 5) from :meth:`Warp.fields`.
        usable: (N, rows, columns) from 0 to 1: how much of each cell masks leave to be seen.

    Returns:
        (N, CHANNELS, rows, columns) channels, and (N, rows, columns) how much of each cell is known.
    """
    sums, known = collect(scene, grid, at, bends)
    if usable is not None:
        known *= usable
    _normalise(sums.reshape(len(at), CHANNELS, -1), known.reshape(len(at), -1), grid.columns)
    return sums, known


def collect(scene: Scene, grid: Grid, at: Placements, bends: Floats | None = None) -> tuple[Floats, Floats]:
    """The edgels' weights summed by cell and channel, and how much of each cell lies in the image."""
    sums = np.zeros((len(at), CHANNELS, grid.rows, grid.columns), np.float32)
    known = np.zeros((len(at), grid.rows, grid.columns), np.float32)
    levels = grid.level(at.scale)
    frames = np.column_stack(
        [at.state[:, :SCALE], grid.cell * at.linear.reshape(-1, 4), at.state[:, [ASPECT, TURN]]]
    )
    frames = np.ascontiguousarray(frames)
    for index in range(math.floor(levels.min()), math.ceil(levels.max()) + 1):
        # A coarser level has half as many edgels along an edge.
        shares = np.maximum(1 - np.abs(levels - index), 0) * 2 ** (index - levels)
        if shares.any():
            splat(scene.level(index), frames, shares, bends, sums)
    _inside(frames, 2**levels, *scene.size, known)
    return sums, known


def mirrored(channels: NDArray) -> NDArray:
    """(..., CHANNELS, rows, columns) channels or weights, flipped left to right."""
    return np.ascontiguousarray(channels[..., -np.arange(CHANNELS), :, ::-1])


def contrast(channels: Floats, known: Floats) -> Floats:
    """(N,) each reading's root mean square per cell. Votes divided by it are a correlation."""
    cells = (known.shape[1] - 2) * (known.shape[2] - 2)
    unseen = cells - known.sum(axis=(1, 2))
    return np.sqrt((np.einsum("nbij,nbij->n", channels, channels) + USUAL_ENERGY * unseen) / cells + 1e-6)


@kernel
def _inside(frames: NDArray, border: NDArray, width: int, height: int, known: Floats) -> None:
    """How much of each cell is farther inside the image than the border, in which no edgel can be found."""
    _, rows, columns = known.shape
    zero, one = np.float32(0), np.float32(1)
    for n in range(len(frames)):
        x, y, a, b, c, d = frames[n, :6]
        wide, tall = math.hypot(a, b), math.hypot(c, d)
        limit_x, limit_y = (
            np.float32((width / 2 - border[n]) / wide + 0.5),
            np.float32((height / 2 - border[n]) / tall + 0.5),
        )
        step_x, step_y = np.float32(a / wide), np.float32(c / tall)
        for row in range(1, rows - 1):
            u, v, line = 1 - (columns - 1) / 2, row - (rows - 1) / 2, known[n, row, 1:]
            first_x = np.float32((x + a * u + b * v - (width - 1) / 2) / wide)
            first_y = np.float32((y + c * u + d * v - (height - 1) / 2) / tall)
            for i in range(columns - 2):
                across = limit_x - abs(first_x + np.float32(i) * step_x)
                down = limit_y - abs(first_y + np.float32(i) * step_y)
                line[i] = min(max(across, zero), one) * min(max(down, zero), one)


@kernel
def _normalise(sums: Floats, known: Floats, columns: int) -> None:
    """Turn (N, CHANNELS, cells) sums into channels: over the mean of 3x3 cells, saturated and centred."""
    cells = known.shape[1]
    strength, local, seen = (
        np.empty(cells, np.float32),
        np.zeros(cells, np.float32),
        np.zeros(cells, np.float32),
    )
    scratch, tiny = np.zeros(cells, np.float32), np.float32(1e-20)
    for n in range(len(sums)):
        share = known[n]
        strength[:] = 0
        for channel in range(CHANNELS):
            values = sums[n, channel]
            for i in range(cells):
                strength[i] += values[i] if share[i] > 0 else np.float32(0)
        total = area = np.float32(0)
        for i in range(cells):
            total += strength[i]
            area += share[i]
        floor = np.float32(FLOOR) * total / (area + tiny) + tiny
        _box_sum(strength, columns, scratch, local)
        _box_sum(share, columns, scratch, seen)
        for i in range(cells):
            mean = (local[i] / (seen[i] + np.float32(1e-3)) + floor) * np.float32(1 / CHANNELS)
            local[i] = mean * max(share[i], np.float32(LEAST_KNOWN))
        for channel in range(CHANNELS):
            values = sums[n, channel]
            for i in range(cells):
                ratio = values[i] / (local[i] + values[i] * np.float32(1 / SATURATION))
                values[i] = (ratio - np.float32(USUAL)) * share[i]


@kernel
def _box_sum(values: Floats, columns: int, scratch: Floats, out: Floats) -> None:
    """3x3 sums of a flattened grid. They are right inside the ring."""
    middle, after, across = values[1:], values[2:], scratch[1:]
    for i in range(len(values) - 2):
        across[i] = values[i] + middle[i] + after[i]
    middle, after, down = scratch[columns:], scratch[2 * columns :], out[columns:]
    for i in range(len(values) - 2 * columns):
        down[i] = scratch[i] + middle[i] + after[i]
