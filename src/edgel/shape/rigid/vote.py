"""The vote: a mixture correlated with the orientation channels, at every pose of a lattice."""

from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import EdgelSource
from edgel.shape.mixture import Mixture
from edgel.shape.rigid.channels import FULL, ORIENTATIONS, draw_channels
from edgel.shape.rigid.lattice import Lattice
from edgel.shape.rigid.part import Part
from edgel.shape.rigid.peaks import pick_peaks
from edgel.shape.rigid.poses import Table
from edgel.threads import bands, spread

Run = tuple[int, int]

# Samples of the mixture that vote. A multiple of 8.
TAPS = 64
# A vote's low bits hold the number of the scale that won it.
SCALE_BITS = 4
# Peaks under this share of a full vote are dropped. Of the rest, one goes on for this many cells.
WEAKEST_PEAK, CELLS_PER_PEAK, FEWEST_PEAKS = 0.12, 60, 12
# What each better peak in its block takes from a peak, so that a strong part cannot crowd out a faint one.
RIVAL_COST = 0.04
# Cells to a side of a tile, which bounds the memory, and to a run, whose sums stay in the first cache.
TILE, RUN = 320, 2048
# Fewer additions than this take less time than starting a thread.
WORTH_A_THREAD = 3e7


def sample_taps(mixture: Mixture, part: Part) -> Table:
    """(TAPS, 3) x and y from the pivot, and angle: points of the mixture's strokes, as far apart as can be.

    Each stroke offers its mean and the points one standard deviation along it. Dense strokes are preferred.
    """
    variances, axes = np.linalg.eigh(mixture.covariance)
    stroke = np.sqrt(np.abs(variances[:, 1])) * (axes[:, 0, 1] + 1j * axes[:, 1, 1])
    points = (mixture.mean @ (1, 1j) - part.pivot + np.array([[0], [-1], [1]]) * stroke).ravel()
    angle = np.tile(mixture.bin * mixture.period / mixture.bins, 3)
    claim = np.sqrt(np.outer((1, 0.5, 0.5), mixture.weight / np.maximum(np.abs(stroke), part.cell))).ravel()
    normal, distance, chosen = np.exp(1j * angle), np.zeros(len(points)), []
    for _ in range(TAPS):
        if not distance.any():
            distance[:] = 2 * part.radius
        chosen.append(pick := (claim * distance).argmax())
        distance = np.minimum(
            distance, np.abs(points - points[pick]) + part.cell * np.abs(normal - normal[pick])
        )
    return np.stack([points.real, points.imag, angle], axis=1)[chosen]


def vote(taps: Table, lattices: Sequence[Lattice], source: EdgelSource, threads: int) -> tuple[Table, Table]:
    """The (N, 6) poses at the vote's peaks, and the share of a full vote that each won."""
    found = [np.empty((0, 8))]
    for lattice in lattices:
        rows, columns = lattice.shape
        tiles = list(product(bands(rows, -(-rows // TILE)), bands(columns, -(-columns // TILE))))
        work = partial(_tile_peaks, taps, lattice, source, max(threads // len(tiles), 1))
        peaks = np.concatenate(spread(work, tiles, threads))
        order = np.argsort(-peaks[:, 6] * (1 - RIVAL_COST * peaks[:, 7]), kind="stable")
        found.append(peaks[order[: FEWEST_PEAKS + rows * columns // CELLS_PER_PEAK]])
    peaks = np.concatenate(found)
    return peaks[:, :6], peaks[:, 6]


def _tile_peaks(
    taps: Table, lattice: Lattice, source: EdgelSource, threads: int, tile: tuple[Run, Run]
) -> Table:
    """(N, 8) pose, score and rank in its block of each peak in some rows and columns of a lattice."""
    (top, bottom), (left, right) = tile
    cell, reach = lattice.cell, lattice.reach
    # One more position all round tells whether those at the tile's side are peaks.
    height, width = bottom - top + 2, right - left + 2
    origin = lattice.window[0] + (left - 1 - reach) * cell, lattice.window[1] + (top - 1 - reach) * cell
    shape, signed = (height + 2 * reach, width + 2 * reach), bool(lattice.variants[0, 1])
    channels = draw_channels(source, lattice.level, origin, cell, shape, signed)
    offsets = _offsets(lattice, taps, channels.shape) + reach * (shape[1] + 1)
    votes = np.empty((len(offsets), height, shape[1]), np.uint16)
    # The rows run on as one, but the last stops at its last position, so that no tap reads past the channels.
    length = (height - 1) * shape[1] + width
    runs = bands(length, threads if length * offsets.size > WORTH_A_THREAD else 1)
    spread(
        lambda run: _add_votes(channels.ravel(), offsets, *run, votes.reshape(len(votes), -1)), runs, threads
    )
    least = int(WEAKEST_PEAK * FULL * TAPS) << SCALE_BITS
    value, layer, row, column, rank = pick_peaks(votes, width, len(lattice.turns), least).T
    variant, turn = np.divmod(layer, len(lattice.turns))
    total, scale = np.divmod(value, 1 << SCALE_BITS)
    x, y = origin[0] + (column + reach) * cell, origin[1] + (row + reach) * cell
    poses = x, y, lattice.turns[turn], lattice.scales[scale], lattice.variants[variant]
    return np.column_stack([*poses, total / (FULL * TAPS), rank])


def _offsets(lattice: Lattice, taps: Table, shape: tuple[int, ...]) -> NDArray[np.int64]:
    """(variants * turns, scales, TAPS) where in the flat channels each tap reads. Turning shifts its bin."""
    flip, sign = lattice.variants.T[:, :, None, None, None]
    turn = lattice.turns[:, None, None]
    arm = (flip * taps[:, 0] + 1j * taps[:, 1]) * np.exp(1j * turn) * (lattice.scales[:, None] / lattice.cell)
    angle = flip * taps[:, 2] + turn + np.pi * ((flip < 0) ^ (sign < 0))
    channel = np.rint(angle * (ORIENTATIONS / np.pi)).astype(np.int64) % shape[0]
    x, y = (
        np.rint(values).clip(-lattice.reach, lattice.reach).astype(np.int64)
        for values in (arm.real, arm.imag)
    )
    return ((channel * shape[1] + y) * shape[2] + x).reshape(-1, len(lattice.scales), TAPS)


@kernel
def _add_votes(channels: NDArray, offsets: NDArray, start: int, stop: int, votes: NDArray) -> None:
    """For each layer and cell, the best sum over the scales, with that scale's number in the low bits."""
    total = np.empty(RUN, np.uint16)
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
                    best[at] = max(best[at], np.uint16((total[at] << SCALE_BITS) + scale))
