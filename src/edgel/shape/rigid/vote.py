"""The vote: a mixture correlated with the orientation channels, at every pose of a coarse grid."""

import math
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import EdgelSource, Window
from edgel.errors import EdgelError
from edgel.shape.mixture import Mixture
from edgel.shape.rigid.align import Table
from edgel.shape.rigid.channels import FULL, ORIENTATIONS, draw_channels
from edgel.shape.rigid.grid import Grid, clipped
from edgel.shape.rigid.part import Part
from edgel.shape.search import Range, Search
from edgel.threads import bands, spread

# Samples of the mixture that vote. A multiple of 8.
TAPS = 64
# From one pose of the grid to the next, the part's rim moves by this many cells.
STRIDE = 2.0
# Scales within this ratio share one set of channels.
SCALE_GROUP = 1.7
# How far outside the image the pivot may lie, as a share of the radius.
OVERHANG = 0.3
# Each block of cells puts forward its own best peaks, so that a strong part cannot crowd out a faint one.
BLOCK, PEAKS_IN_BLOCK = 8, 3
CELLS_PER_PEAK, FEWEST_PEAKS = 60, 12
WEAKEST_PEAK = 0.12
# Cells to a side of a tile, which bounds the memory.
TILE = 320
# Cells times poses: about a minute.
MOST_HYPOTHESES = 5e10
# A part with a smaller radius than this, in pixels, has no shape.
SMALLEST_RADIUS = 3.0


def sample_taps(mixture: Mixture, part: Part) -> Table:
    """(TAPS, 3) x and y from the pivot, and angle: points of the mixture's strokes, as far apart as can be."""
    variances, axes = np.linalg.eigh(mixture.covariance)
    stroke = np.sqrt(np.abs(variances[:, 1])) * (axes[:, 0, 1] + 1j * axes[:, 1, 1])
    middle = mixture.mean @ (1, 1j) - part.pivot
    points = (middle + np.array([[0], [-1], [1]]) * stroke).ravel()
    angle = np.tile(mixture.bin * mixture.period / mixture.bins, 3)
    density = np.tile(mixture.weight / np.maximum(np.abs(stroke), part.cell), 3)
    claim = np.sqrt(density + 1e-12) * np.repeat((1, 0.7, 0.7), len(mixture))
    normal, distance, chosen = np.exp(1j * angle), np.full(len(points), 1e6), []
    for _ in range(TAPS):
        chosen.append(pick := (claim * distance).argmax())
        apart = np.abs(points - points[pick]) + part.cell * np.abs(normal - normal[pick])
        distance = np.minimum(distance, apart)
        if distance.max() == 0:
            distance[:] = 1e6
    return np.stack([points.real, points.imag, angle], axis=1)[chosen]


def scale_groups(part: Part, size: tuple[int, int], scales: Range) -> list[Range]:
    """The scales at which a part can be seen, cut into runs that are each searched at one resolution."""
    low, high = max(scales[0], SMALLEST_RADIUS / part.radius), min(scales[1], math.hypot(*size) / part.radius)
    if low > high:
        return []
    count = max(math.ceil(math.log(high / low) / math.log(SCALE_GROUP)), 1)
    return list(pairwise([low * (high / low) ** (step / count) for step in range(count + 1)]))


@dataclass(frozen=True, eq=False)
class Lattice:
    """The poses of one group of scales.

    Attributes:
        level: Of the edgels that vote.
        cell: The distance between positions, in pixels.
        window: Where the pivot may lie.
        turns, scales: The values tried.
        variants: (V, 2) each flip and sign.
    """

    level: int
    cell: float
    window: Window
    turns: Table
    scales: Table
    variants: Table

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns of positions."""
        left, top, right, bottom = self.window
        return max(math.ceil((bottom - top) / self.cell) + 1, 0), max(
            math.ceil((right - left) / self.cell) + 1, 0
        )


def vote(
    part: Part, taps: Table, source: EdgelSource, search: Search, turns: Range, mirror: bool
) -> tuple[Table, Table]:
    """The (N, 6) poses of the pivot at the vote's peaks, and the share of the vote that each won."""
    signs = {"keep": (1,), "reverse": (1, -1), "ignore": (0,)}[search.polarity]
    variants = np.array(list(product((1, -1)[: 1 + mirror], signs)), float)
    groups = scale_groups(part, source.size, search.scales)
    lattices = [_lattice(part, source.size, search.region, turns, scales, variants) for scales in groups]
    hypotheses = sum(math.prod(each.shape) * each.turns.size * each.scales.size for each in lattices) * len(
        variants
    )
    if hypotheses > MOST_HYPOTHESES:
        raise EdgelError(
            f"the search has {hypotheses:.0e} poses, over the limit of {MOST_HYPOTHESES:.0e}: "
            "narrow its scales, angles or region"
        )
    found = np.concatenate(
        [np.empty((0, 7)), *(_peaks_of(each, taps, part, source, search.threads) for each in lattices)]
    )
    return found[:, :6], found[:, 6]


def _lattice(
    part: Part, size: tuple[int, int], region: Window | None, turns: Range, scales: Range, variants: Table
) -> Lattice:
    middle = math.sqrt(scales[0] * scales[1])
    cell = max(part.cell * middle, 1.0)
    stride = STRIDE * cell / (part.radius * middle)
    overhang = OVERHANG * part.radius * middle
    low, high = np.full(2, -overhang), np.add(size, overhang - 1)
    if region is not None:
        arms = part.pivot.real * variants[:, :1, None] + 1j * part.pivot.imag
        arms = (
            (arms * np.exp(1j * np.linspace(*turns, 64)) * np.array(scales)[:, None])
            .reshape(-1, 1)
            .view(float)
        )
        low = np.maximum(low, region[:2] + arms.min(axis=0) - cell)
        high = np.minimum(high, region[2:] + arms.max(axis=0) + cell)
    window = (float(low[0]), float(low[1]), float(high[0]), float(high[1]))
    steps = _steps(*turns, stride), np.exp(_steps(*np.log(scales), stride))
    return Lattice(part.levels(middle)[0], cell, window, *steps, variants)


def _steps(low: float, high: float, stride: float) -> Table:
    """The middles of equal runs, none longer than the stride."""
    count = max(math.ceil((high - low) / stride), 1)
    return low + (np.arange(count) + 0.5) * (high - low) / count


def _peaks_of(lattice: Lattice, taps: Table, part: Part, source: EdgelSource, threads: int) -> Table:
    """(N, 7) the best peaks: pose and score."""
    rows, columns = lattice.shape
    if rows * columns == 0:
        return np.empty((0, 7))
    reach = math.ceil(part.radius * lattice.scales[-1] / lattice.cell) + 2
    tiles = list(product(bands(rows, -(-rows // TILE)), bands(columns, -(-columns // TILE))))
    inner = threads if len(tiles) < threads else 1
    found = np.concatenate(
        spread(lambda tile: _tile_peaks(lattice, taps, source, reach, *tile, inner), tiles, threads)
    )
    return found[
        np.argsort(-found[:, 7], kind="stable")[: FEWEST_PEAKS + rows * columns // CELLS_PER_PEAK], :7
    ]


def _tile_peaks(
    lattice: Lattice,
    taps: Table,
    source: EdgelSource,
    reach: int,
    rows: tuple[int, int],
    columns: tuple[int, int],
    threads: int,
) -> Table:
    cell, pad = lattice.cell, reach + 1
    height, width = rows[1] - rows[0], columns[1] - columns[0]
    shape = height + 2 * pad, width + 2 * pad
    origin = lattice.window[0] + (columns[0] - pad) * cell, lattice.window[1] + (rows[0] - pad) * cell
    window = clipped((*origin, origin[0] + shape[1] * cell, origin[1] + shape[0] * cell), source.size)
    grid = Grid.of(source.edgels(lattice.level, window), lattice.level, window)
    image = (0, 0, source.size[0] - 1, source.size[1] - 1)
    channels = draw_channels(grid, origin, cell, shape, image, bool(lattice.variants[0, 1]))
    offsets = _offsets(lattice, taps, channels.shape, reach)
    votes = np.empty((len(offsets), height + 2, shape[1]), np.uint16)
    first = reach * shape[1] + reach
    # The last row stops at its last position, so that no tap reads past the channels.
    length = (height + 1) * shape[1] + width + 2
    flat, runs = votes.reshape(len(votes), -1), bands(length, threads if length * offsets.size > 3e7 else 1)
    spread(lambda run: _add_votes(channels.ravel(), offsets + first, *run, flat), runs, threads)
    found = np.empty((PEAKS_IN_BLOCK * -(-height // BLOCK) * -(-width // BLOCK), 5), np.int64)
    count = _pick(votes, width, len(lattice.turns), int(WEAKEST_PEAK * FULL * TAPS) << 4, found)
    value, layer, row, column, rank = found[:count].T
    variant, turn = np.divmod(layer, len(lattice.turns))
    x, y = origin[0] + (column + reach) * cell, origin[1] + (row + reach) * cell
    score = (value >> 4) / (FULL * TAPS)
    poses = x, y, lattice.turns[turn], lattice.scales[value & 15], lattice.variants[variant]
    return np.column_stack([*poses, score, score * (1 - 0.08 * rank)])


def _offsets(lattice: Lattice, taps: Table, shape: tuple[int, ...], reach: int) -> NDArray[np.int64]:
    """(variants * turns, scales, TAPS) where in the flat channels each tap reads. Turning shifts its bin."""
    flip, sign = lattice.variants.T[:, :, None, None, None]
    turn = lattice.turns[:, None, None]
    arm = (flip * taps[:, 0] + 1j * taps[:, 1]) * np.exp(1j * turn) * (lattice.scales[:, None] / lattice.cell)
    angle = flip * taps[:, 2] + turn + np.pi * ((flip < 0) ^ (sign < 0))
    channel = np.rint(angle * (ORIENTATIONS / np.pi)).astype(np.int64) % shape[0]
    x, y = (np.rint(values).clip(-reach, reach).astype(np.int64) for values in (arm.real, arm.imag))
    return ((channel * shape[1] + y) * shape[2] + x).reshape(-1, len(lattice.scales), TAPS)


@kernel
def _add_votes(channels: NDArray, offsets: NDArray, start: int, stop: int, votes: NDArray) -> None:
    """For each layer and cell, the best sum over the scales, with that scale's number in the low four bits."""
    total = np.empty(2048, np.uint16)
    for first in range(start, stop, len(total)):
        count = min(len(total), stop - first)
        for layer in range(len(offsets)):
            best = votes[layer, first:]
            for at in range(count):
                best[at] = 0
            for scale in range(offsets.shape[1]):
                taps = offsets[layer, scale]
                for at in range(count):
                    total[at] = 0
                for tap in range(0, len(taps), 8):
                    a, b = channels[first + taps[tap] :], channels[first + taps[tap + 1] :]
                    c, d = channels[first + taps[tap + 2] :], channels[first + taps[tap + 3] :]
                    e, f = channels[first + taps[tap + 4] :], channels[first + taps[tap + 5] :]
                    g, h = channels[first + taps[tap + 6] :], channels[first + taps[tap + 7] :]
                    for at in range(count):
                        total[at] += np.uint8(a[at] + b[at] + c[at] + d[at] + e[at] + f[at] + g[at] + h[at])
                for at in range(count):
                    best[at] = max(best[at], np.uint16((total[at] << 4) + scale))


@kernel
def _pick(votes: NDArray, width: int, turns: int, least: int, found: NDArray) -> int:
    """Write value, layer, row, column and rank of each block's best local maxima, and count them."""
    layers, height = len(votes), votes.shape[1] - 2
    best = np.zeros((height + 2, width + 2), np.uint16)
    for layer in range(layers):
        for row in range(1, height + 1):
            line, most = votes[layer, row], best[row]
            for column in range(width + 2):
                most[column] = max(most[column], line[column])
    count = 0
    for top in range(1, height + 1, BLOCK):
        for left in range(1, width + 1, BLOCK):
            rows, columns = (
                range(top, min(top + BLOCK, height + 1)),
                range(left, min(left + BLOCK, width + 1)),
            )
            floor, kept = least, 0
            for row in rows:
                for column in columns:
                    floor = max(floor, 13 * best[row, column] // 16)
            for row in rows:
                for column in columns:
                    if best[row, column] <= floor:
                        continue
                    for layer in range(layers):
                        value = votes[layer, row, column]
                        if value <= floor or not _is_peak(votes, layer, row, column, turns, width):
                            continue
                        place = min(kept, PEAKS_IN_BLOCK - 1)
                        kept = place + 1
                        while place > 0 and found[count + place - 1, 0] < value:
                            for field in range(4):
                                found[count + place, field] = found[count + place - 1, field]
                            place -= 1
                        at = count + place
                        found[at, 0], found[at, 1], found[at, 2], found[at, 3] = value, layer, row, column
                        if kept == PEAKS_IN_BLOCK:
                            floor = max(floor, found[count + kept - 1, 0])
            for rank in range(kept):
                found[count + rank, 4] = rank
            count += kept
    return count


@kernel
def _is_peak(votes: NDArray, layer: int, row: int, column: int, turns: int, width: int) -> bool:
    value, turn = votes[layer, row, column], layer % turns
    for other in range(layer - (turn > 0), layer + 1 + (turn < turns - 1)):
        for y in range(row - 1, row + 2):
            for x in range(column - 1, column + 2):
                if votes[other, y, x] > value:
                    return False
    return True
