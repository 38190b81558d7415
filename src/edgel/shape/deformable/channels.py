"""Edgels as orientation channels on a grid that moves with the shape, each cell measured against its
neighbours.

The grid has as many cells at every scale, so a small hypothesis collects no more chance votes than a large.
"""

import math
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Floats
from edgel.shape.checks import check_number
from edgel.shape.deformable.placements import ASPECT, SCALE, TURN, Placements
from edgel.shape.deformable.scene import SceneEdgels
from edgel.shape.deformable.splat import CHANNELS, splat

# A cell at the border of the image is made up to a whole one, from no less than this share.
LEAST_KNOWN = 0.3


@dataclass(frozen=True)
class Normalisation:
    """Local contrast normalisation, as in HOG: how a cell's sums become channels.

    Attributes:
        floor: The share of the mean strength under the shape that is added to each neighbourhood's, so that
            plain parts stay quiet.
        saturation: A value saturates at this many times its neighbourhood's mean, so no one edge decides.
        mean: Of a channel on backgrounds. It is subtracted, so that 0 says nothing either way.
        energy: The mean square of a cell on backgrounds, which is assumed of those that cannot be seen.
    """

    floor: float = 0.2
    saturation: float = 1.5
    mean: float = 0.34
    energy: float = 0.9

    def __post_init__(self) -> None:
        for field in fields(self):
            check_number(field.name, getattr(self, field.name), 0.01, 100)


@dataclass(frozen=True)
class CellGrid:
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
    normalisation: Normalisation = Normalisation()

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
    normalisation: Normalisation = Normalisation()

    def __post_init__(self) -> None:
        check_number("the cells of a grid", self.cells, 6, 64)
        check_number("the pixels of a grid", self.pixels, self.cells, 512)
        check_number("the margin of a grid", self.margin, 1, 8)

    def grid(self, size: tuple[float, float]) -> CellGrid:
        """The grid for a box of this width and height."""
        cell = math.sqrt(size[0] * size[1]) / self.cells
        columns, rows = (round(side / cell + 2 * self.margin) + 2 for side in size)
        return CellGrid(rows, columns, cell, self.cells / self.pixels, self.blended, self.normalisation)


# The whole image votes on the coarse grid, and the peaks are fitted on the fine. A model keeps its own.
COARSE = Resolution(cells=8, pixels=64, margin=1, blended=False)
FINE = Resolution(cells=20, pixels=90, margin=2.5, blended=True)


def read(
    scene: SceneEdgels,
    grid: CellGrid,
    at: Placements,
    bends: Floats | None = None,
    usable: Floats | None = None,
    template: CellGrid | None = None,
) -> tuple[Floats, Floats]:
    """What a scene looks like under each of N placements.

    Args:
        bends: (N, rows, columns, 5) from :meth:`Warp.fields`.
        usable: (N, rows, columns) from 0 to 1: how much of each cell masks leave to be seen.
        template: The grid of a template that is to slide over this one. The floor then comes from a window
            of its size, so that what lies elsewhere in the image changes nothing.

    Returns:
        (N, CHANNELS, rows, columns) channels, and (N, rows, columns) how much of each cell is known.
    """
    sums, known = collect(scene, grid, at, bends)
    if usable is not None:
        known *= usable
    tall, wide = (0, 0) if template is None else (template.rows // 2, template.columns // 2)
    scratch = np.zeros((5, grid.rows * grid.columns), np.float32), np.empty(grid.columns + 3 * wide + 1)
    flat = sums.reshape(len(at), CHANNELS, -1), known.reshape(len(at), -1)
    rule = grid.normalisation
    constants = np.array([rule.floor, 1 / rule.saturation, rule.mean], np.float32)
    _normalise(*flat, grid.columns, tall, wide, constants, *scratch)
    return sums, known


def read_unit(scene: SceneEdgels, grid: CellGrid, at: Placements, bends: Floats | None = None) -> Floats:
    """The channels of :func:`read` at a contrast of 1, so that a template's votes are a correlation."""
    channels, known = read(scene, grid, at, bends)
    channels /= contrast(channels, known, grid)[:, None, None, None]
    return channels


def collect(
    scene: SceneEdgels, grid: CellGrid, at: Placements, bends: Floats | None = None
) -> tuple[Floats, Floats]:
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


def contrast(channels: Floats, known: Floats, grid: CellGrid) -> Floats:
    """(N,) each reading's root mean square per cell. Votes divided by it are a correlation."""
    unseen = grid.normalisation.energy * (grid.inner_cells - known.sum(axis=(1, 2)))
    return np.sqrt((np.einsum("nbij,nbij->n", channels, channels) + unseen) / grid.inner_cells + 1e-6)


@kernel
def _inside(frames: NDArray, border: NDArray, width: int, height: int, known: Floats) -> None:
    """How much of each cell is farther inside the image than the border, in which no edgel can be found."""
    _, rows, columns = known.shape
    zero, one = np.float32(0), np.float32(1)
    for n in range(len(frames)):
        x, y, a, b, c, d = frames[n, 0], frames[n, 1], frames[n, 2], frames[n, 3], frames[n, 4], frames[n, 5]
        wide, tall = math.sqrt(a * a + b * b), math.sqrt(c * c + d * d)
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
def _normalise(
    sums: Floats,
    known: Floats,
    columns: int,
    tall: int,
    wide: int,
    constants: Floats,
    scratch: Floats,
    totals: NDArray,
) -> None:
    """Turn (N, CHANNELS, cells) sums into channels: over the mean of 3x3 cells, saturated and centred.

    The floor is taken within ``tall`` rows and ``wide`` columns of a cell, or over all cells if they are 0.
    """
    cells, zero, tiny = known.shape[1], np.float32(0), np.float32(1e-20)
    floor_share, softening, usual = constants[0], constants[1], constants[2]
    strength, local, seen, floor, area = scratch[0], scratch[1], scratch[2], scratch[3], scratch[4]
    for n in range(len(sums)):
        share = known[n]
        for i in range(cells):
            strength[i] = zero
        for channel in range(CHANNELS):
            values = sums[n, channel]
            for i in range(cells):
                strength[i] += values[i] if share[i] > 0 else zero
        if tall:
            _window_sums(strength, columns, tall, wide, totals, floor)
            _window_sums(share, columns, tall, wide, totals, area)
        else:
            total = whole = zero
            for i in range(cells):
                total += strength[i]
                whole += share[i]
            for i in range(cells):
                floor[i], area[i] = total, whole
        for i in range(cells):
            floor[i] = floor_share * floor[i] / (area[i] + np.float32(1e-3)) + tiny
        _box_sum(strength, columns, area, local)
        _box_sum(share, columns, area, seen)
        for i in range(cells):
            mean = (local[i] / (seen[i] + np.float32(1e-3)) + floor[i]) * np.float32(1 / CHANNELS)
            local[i] = mean * max(share[i], np.float32(LEAST_KNOWN))
        for channel in range(CHANNELS):
            values = sums[n, channel]
            for i in range(cells):
                ratio = values[i] / (local[i] + values[i] * softening)
                values[i] = (ratio - usual) * share[i]


@kernel
def _window_sums(values: Floats, columns: int, tall: int, wide: int, totals: NDArray, out: Floats) -> None:
    """Running sums of a flattened grid, over so many rows and columns on each side of a cell."""
    rows = len(values) // columns
    for i in range(len(totals)):
        totals[i] = 0
    band, ahead = totals[2 * wide + 1 :], totals[3 * wide + 1 :]
    behind = totals[wide:]
    for row in range(-tall, rows):
        if row + tall < rows:
            line = values[(row + tall) * columns :]
            for i in range(columns):
                band[i] += line[i]
        if row > tall:
            line = values[(row - tall - 1) * columns :]
            for i in range(columns):
                band[i] -= line[i]
        if row >= 0:
            line, total = out[row * columns :], 0.0
            for i in range(wide):
                total += band[i]
            for i in range(columns):
                total += ahead[i] - behind[i]
                line[i] = total if total > 0 else 0.0


@kernel
def _box_sum(values: Floats, columns: int, scratch: Floats, out: Floats) -> None:
    """3x3 sums of a flattened grid. They are right inside the ring."""
    middle, after, across = values[1:], values[2:], scratch[1:]
    for i in range(len(values) - 2):
        across[i] = values[i] + middle[i] + after[i]
    middle, after, down = scratch[columns:], scratch[2 * columns :], out[columns:]
    for i in range(len(values) - 2 * columns):
        down[i] = scratch[i] + middle[i] + after[i]
