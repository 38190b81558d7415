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
from edgel.shape.rigid.peaks import RIM, pick_peaks
from edgel.shape.rigid.poses import COLUMNS, FLIP, Table, rows
from edgel.threads import bands, spread

Run = tuple[int, int]
# Poses, the share of a full vote that each won, and the set of taps that it is of.
Peaks = tuple[Table, Table, NDArray[np.int64]]

# Samples of the mixture that vote. A multiple of 8.
TAPS = 64
# A vote's low bits hold the number of the scale that won it.
SCALE_BITS = 4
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


def vote(
    taps: Sequence[Table], lattices: Sequence[Lattice], source: EdgelSource, least: float, threads: int
) -> Peaks:
    """The peaks that win over the share ``least`` of a full vote, best first, for each set of taps."""
    found = [(np.empty((0, COLUMNS)), np.empty(0), np.empty(0, np.int64))]
    for lattice in lattices:
        tiles = list(product(*(bands(side, -(-side // TILE)) for side in lattice.shape)))
        work = partial(_tile_peaks, taps, lattice, source, least, max(threads // len(tiles), 1))
        found += spread(work, tiles, threads)
    poses, share, voter = (np.concatenate(column) for column in zip(*found, strict=True))
    order = np.argsort(-share, kind="stable")
    return poses[order], share[order], voter[order]


def _tile_peaks(
    taps: Sequence[Table],
    lattice: Lattice,
    source: EdgelSource,
    least: float,
    threads: int,
    tile: tuple[Run, Run],
) -> Peaks:
    """The peaks in some rows and columns of a lattice."""
    (top, bottom), (left, right) = tile
    cell, margin = lattice.cell, lattice.reach + RIM
    origin = lattice.window[0] + (left - margin) * cell, lattice.window[1] + (top - margin) * cell
    shape, signed = (bottom - top + 2 * margin, right - left + 2 * margin), bool(lattice.variants[0, 1])
    channels = draw_channels(source, lattice.level, origin, cell, shape, signed)
    each = [_offsets(lattice, own, channels.shape) + lattice.reach * (shape[1] + 1) for own in taps]

    def band_peaks(job: tuple[int, Run]) -> NDArray[np.int64]:
        offsets, band = each[job[0]], job[1]
        # A rim of positions all round tells whether those at the band's side are peaks.
        height, width = band[1] - band[0] + 2 * RIM, right - left + 2 * RIM
        votes = np.empty((len(offsets) + 1, height * shape[1]), np.uint16)
        # The rows run on as one, but the last stops at its last position, so that no tap reads too far.
        length, flat = (height - 1) * shape[1] + width, channels.ravel()[band[0] * shape[1] :]
        _add_votes(flat, offsets, length, np.empty(RUN, np.uint16), votes)
        floor = int(least * FULL * TAPS) << SCALE_BITS
        peaks = pick_peaks(votes.reshape(-1, height, shape[1]), width, len(lattice.angles), floor)
        return np.column_stack([peaks + np.array((0, 0, band[0], 0)), np.full(len(peaks), job[0])])

    runs = bands(bottom - top, threads if channels[0].size * each[0].size > WORTH_A_THREAD else 1)
    value, layer, row, column, voter = np.concatenate(
        spread(band_peaks, product(range(len(taps)), runs), threads)
    ).T
    variant, angle = np.divmod(layer, len(lattice.angles))
    total, scale = np.divmod(value, 1 << SCALE_BITS)
    x, y = origin[0] + (column + lattice.reach) * cell, origin[1] + (row + lattice.reach) * cell
    poses = rows(x, y, lattice.angles[angle], lattice.scales[scale])
    poses[:, FLIP:] = lattice.variants[variant]
    return poses, total / (FULL * TAPS), voter


def _offsets(lattice: Lattice, taps: Table, shape: tuple[int, ...]) -> NDArray[np.int64]:
    """(variants * angles, scales, TAPS) where in the flat channels each tap reads. Turning shifts its bin."""
    flip, sign = lattice.variants.T[:, :, None, None, None]
    turn = -lattice.angles[:, None, None]
    arm = (flip * taps[:, 0] + 1j * taps[:, 1]) * np.exp(1j * turn) * (lattice.scales[:, None] / lattice.cell)
    angle = flip * taps[:, 2] + turn + np.pi * ((flip < 0) ^ (sign < 0))
    channel = np.rint(angle * (ORIENTATIONS / np.pi)).astype(np.int64) % shape[0]
    x, y = (
        np.rint(values).clip(-lattice.reach, lattice.reach).astype(np.int64)
        for values in (arm.real, arm.imag)
    )
    return ((channel * shape[1] + y) * shape[2] + x).reshape(-1, len(lattice.scales), TAPS)


@kernel
def _add_votes(channels: NDArray, offsets: NDArray, length: int, total: NDArray, votes: NDArray) -> None:
    """For each layer and cell, the best sum over the scales, with that scale's number in the low bits.

    The last row of ``votes`` gets the best over the layers.
    """
    for first in range(0, length, len(total)):
        count, top = min(len(total), length - first), votes[len(offsets), first:]
        for layer in range(len(offsets)):
            best = votes[layer, first:]
            for scale in range(offsets.shape[1]):
                for at in range(count):
                    total[at] = 0
                for tap in range(0, offsets.shape[2], 8):
                    taps = offsets[layer, scale, tap:]
                    a, b = np.uint64(first + taps[0]), np.uint64(first + taps[1])
                    c, d = np.uint64(first + taps[2]), np.uint64(first + taps[3])
                    e, f = np.uint64(first + taps[4]), np.uint64(first + taps[5])
                    g, h = np.uint64(first + taps[6]), np.uint64(first + taps[7])
                    for at in range(count):
                        i = np.uint64(at)
                        four = channels[a + i] + channels[b + i] + channels[c + i] + channels[d + i]
                        more = channels[e + i] + channels[f + i] + channels[g + i] + channels[h + i]
                        total[at] += np.uint8(four + more)
                for at in range(count):
                    vote = np.uint16((total[at] << SCALE_BITS) + scale)
                    best[at] = max(best[at], vote) if scale else vote
            for at in range(count):
                top[at] = max(top[at], best[at]) if layer else best[at]
