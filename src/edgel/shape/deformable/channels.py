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

# Over half a turn, since a kind may be lighter or darker than what is behind it. Kernels rely on this number.
CHANNELS = 8
# A channel's value saturates at this many times its neighbourhood's mean, so no single edge decides a match.
SATURATION = 3.0
# The mean of a channel on backgrounds. It is subtracted, so that 0 says nothing either way.
USUAL = 0.45
# This share of the whole grid's edge strength is added to each neighbourhood's, so plain regions stay quiet.
FLOOR = 0.2
# A cell at the border of the image is made up to a whole one, from no less than this share.
LEAST_KNOWN = 0.3
# Backgrounds have this mean square per cell, which is assumed of the cells that cannot be seen.
USUAL_ENERGY = 2.0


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
FINE = Resolution(cells=15, pixels=90, margin=2.5, blended=True)

_UNBENT = np.empty((0, 0, 0, 5), np.float32)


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
    _normalise(
        sums.reshape(len(at), CHANNELS, -1),
        known.reshape(len(at), -1),
        grid.columns,
        FLOOR,
        SATURATION,
        USUAL,
    )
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
    for index in np.union1d(np.floor(levels), np.ceil(levels)):
        # A coarser level has half as many edgels along an edge.
        shares = np.maximum(1 - np.abs(levels - index), 0) * 2 ** (index - levels)
        level = scene.level(int(index))
        _splat(
            level.points,
            level.starts,
            level.tiling,
            frames,
            shares,
            _UNBENT if bends is None else bends,
            sums,
        )
    _inside(frames, 2**levels, *scene.size, known)
    return sums, known


def mirrored(channels: NDArray) -> NDArray:
    """(..., CHANNELS, rows, columns) channels or weights, flipped left to right."""
    return np.ascontiguousarray(channels[..., -np.arange(CHANNELS), :, ::-1])


def contrast(channels: Floats, known: Floats) -> Floats:
    """(N,) each reading's root mean square per cell. Dividing by it turns a sum of votes into a correlation."""
    cells = (known.shape[1] - 2) * (known.shape[2] - 2)
    unseen = cells - known.sum(axis=(1, 2))
    return np.sqrt((np.einsum("nbij,nbij->n", channels, channels) + USUAL_ENERGY * unseen) / cells + 1e-6)


@kernel
def _splat(
    points: Floats,
    starts: NDArray,
    tiling: NDArray,
    frames: NDArray,
    shares: NDArray,
    bends: Floats,
    sums: Floats,
) -> None:
    """Share each edgel among the 8 nearest cells and channels of each frame.

    A frame is x, y, the 2x2 map from cells to pixels, the log aspect and the turn.
    """
    _, _, rows, columns = sums.shape
    one, half, plane, below = np.float32(1), np.float32(0.5), np.uint64(rows * columns), np.uint64(columns)
    last_u, last_v, right = np.float32(columns - 1), np.float32(rows - 1), np.uint64(1)
    for n in range(len(frames)):
        if shares[n] <= 0:
            continue
        x, y, a, b, c, d, aspect, turn = frames[n]
        det = a * d - b * c
        ux, uy, vx, vy = np.float32(d / det), np.float32(-b / det), np.float32(-c / det), np.float32(a / det)
        sign, shift = np.float32(1 if det > 0 else -1), np.float32(turn / np.pi % 1)
        stretch, share = np.float32(-aspect / (2 * np.pi)), np.float32(shares[n])
        reach_x, reach_y = (abs(a) * columns + abs(b) * rows) / 2, (abs(c) * columns + abs(d) * rows) / 2
        left, end = _tiles(x - tiling[0], reach_x, tiling[2], starts.shape[1] - 1)
        top, bottom = _tiles(y - tiling[1], reach_y, tiling[2], starts.shape[0])
        out, centre_x, centre_y = sums[n].reshape(-1), np.float32(x), np.float32(y)
        for row in range(top, bottom):
            run = points[starts[row, left] : starts[row, end]]
            for i in range(len(run)):
                dx, dy = run[i, 0] - centre_x, run[i, 1] - centre_y
                u, v = ux * dx + uy * dy + half * last_u, vx * dx + vy * dy + half * last_v
                if not (u >= 0 and v >= 0 and u < last_u and v < last_v):
                    continue
                t = sign * (run[i, 2] + shift)
                if len(bends):
                    j, k = np.uint32(v + half), np.uint32(u + half)
                    u, v = u - bends[n, j, k, 0], v - bends[n, j, k, 1]
                    if not (u >= 0 and v >= 0 and u < last_u and v < last_v):
                        continue
                    strain = bends[n, j, k, 3] * _sine(t + half * half) + (
                        bends[n, j, k, 4] + stretch
                    ) * _sine(t)
                    t += bends[n, j, k, 2] + strain
                elif stretch != 0:
                    t += stretch * _sine(t)
                t *= np.float32(CHANNELS)
                floor_t, floor_u, floor_v = np.floor(t), np.floor(u), np.floor(v)
                channel, cell = np.int64(floor_t), np.uint64(np.int64(floor_v) * columns + np.int64(floor_u))
                fu, fv, weight = u - floor_u, v - floor_v, share * run[i, 3]
                upper = weight * (t - floor_t)
                for at, part in (
                    (np.uint64(channel & (CHANNELS - 1)) * plane + cell, weight - upper),
                    (np.uint64((channel + 1) & (CHANNELS - 1)) * plane + cell, upper),
                ):
                    out[at] += part * (one - fv) * (one - fu)
                    out[at + right] += part * (one - fv) * fu
                    out[at + below] += part * fv * (one - fu)
                    out[at + below + right] += part * fv * fu


@kernel
def _tiles(centre: float, reach: float, side: float, count: int) -> tuple[int, int]:
    """The run of tiles that an interval touches: none, if it is not a number."""
    low, high = (centre - reach) / side, (centre + reach) / side
    if not (low < count and high >= 0):
        return 0, 0
    return int(max(low, 0.0)), int(min(high + 1, count))


@kernel
def _sine(turns: np.float32) -> np.float32:
    """The sine of 2π times this, as two parabolas. It is within 6%, and only scales a small correction."""
    phase = turns - np.floor(turns + np.float32(0.5))
    return np.float32(16) * phase * (np.float32(0.5) - abs(phase))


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
def _normalise(
    sums: Floats, known: Floats, columns: int, FLOOR: float, SATURATION: float, USUAL: float
) -> None:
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
