"""The two methods that the shape paper starts from, on the same edgels as the mixtures.

Ballard's R-table lists the offsets at which each orientation was seen. Ecabert and Thiran replace each list
with a kernel density estimate. Neither aligns its examples, nor knows what backgrounds look like.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Edgels, EdgelSource
from edgel.evaluation.detections import overlaps
from edgel.shape.examples import gather
from edgel.shape.sources import as_source

BINS = 8
# The accumulator's cells, and the pyramid's pixels, across the square root of the box's area.
CELLS, DETAIL = 24, 64
# The kernel's standard deviation, in cells.
BANDWIDTH = 0.8
# Both methods vote with a binary edge map: this share of a level's edgels, the strongest.
VOTING_SHARE = 0.4
_SCALE_STEP = 2**0.25
_MOST_PEAKS = 200
_DUPLICATE_IOU = 0.4


@dataclass(frozen=True, eq=False)
class VoteTable:
    """What an edgel votes for.

    Attributes:
        votes: (BINS, h, w) by orientation and by offset from the centre, in cells. They sum to 1.
        size: The examples' typical width and height.
    """

    votes: NDArray[np.float32]
    size: tuple[float, float]

    def find(self, image: Any, scales: tuple[float, float], mirror: bool = False) -> tuple[NDArray, NDArray]:
        """(N, 4) boxes and (N,) votes of the accumulator's peaks, best first."""
        source = as_source(image)
        count = 1 + int(np.ceil(np.log(scales[1] / scales[0]) / np.log(_SCALE_STEP)))
        peaks = np.vstack([self._peaks(source, scale, mirror) for scale in np.geomspace(*scales, count)])
        peaks = peaks[np.argsort(-peaks[:, 4], kind="stable")[:_MOST_PEAKS]]
        same, kept = overlaps(peaks[:, :4], peaks[:, :4]) > _DUPLICATE_IOU, np.zeros(len(peaks), bool)
        for index in range(len(peaks)):
            kept[index] = not np.any(same[index] & kept)
        return peaks[kept, :4], peaks[kept, 4]

    def _peaks(self, source: EdgelSource, scale: float, mirror: bool) -> NDArray[np.float64]:
        from scipy import fft, ndimage

        size = scale * np.array(self.size)
        cell = np.sqrt(size.prod()) / CELLS
        edgels = _voters(source, cell)
        _, tall, wide = self.votes.shape
        rows, columns = int(source.size[1] / cell) + 1, int(source.size[0] / cell) + 1
        counts = _histogram(edgels, edgels.x / cell, edgels.y / cell, rows, columns)
        padded = fft.next_fast_len(rows + tall, True), fft.next_fast_len(columns + wide, True)
        tables = [self.votes, np.roll(self.votes[::-1, :, ::-1], 1, axis=0)][: 1 + mirror]
        spectra = fft.rfft2(counts, padded) * fft.rfft2(np.array(tables)[..., ::-1, ::-1], padded)
        votes = fft.irfft2(spectra.sum(axis=1), padded).max(axis=0)
        votes = votes[tall // 2 : tall // 2 + rows, wide // 2 : wide // 2 + columns]
        y, x = np.nonzero((votes == ndimage.maximum_filter(votes, 5)) & (votes > 1e-6))
        corner = np.column_stack([x, y]) * cell + (1 - size) / 2
        return np.column_stack([corner, np.tile(size, (len(x), 1)), votes[y, x]])


def learn_r_table(images: Sequence[Any], boxes: Sequence[Any] | None = None) -> VoteTable:
    """Ballard's table: every edgel of every example is one entry."""
    examples = gather(images, boxes, None, None, 1)
    size = np.exp(np.log([example.box[2:] for example in examples]).mean(axis=0))
    wide, tall = 2 * np.rint(size / np.sqrt(size.prod()) * CELLS / 2).astype(int) + 3
    votes = np.zeros((BINS, tall, wide), np.float32)
    for example in examples:
        cell = np.sqrt(example.box[2] * example.box[3]) / CELLS
        edgels, (x, y) = _voters(example.source, cell), example.centre
        votes += _histogram(
            edgels, (edgels.x - x) / cell + wide // 2, (edgels.y - y) / cell + tall // 2, tall, wide
        )
    return VoteTable((votes / max(votes.sum(), 1e-9)).astype(np.float32), (size[0], size[1]))


def learn_kernel_density(images: Sequence[Any], boxes: Sequence[Any] | None = None) -> VoteTable:
    """Ecabert and Thiran's table: the R-table's entries, each spread by a Gaussian kernel."""
    from scipy import ndimage

    table = learn_r_table(images, boxes)
    return VoteTable(ndimage.gaussian_filter(table.votes, (0, BANDWIDTH, BANDWIDTH)), table.size)


def kernel_log_density(
    seen: Edgels, held_out: Edgels, bins: int, period: float, bandwidth: float, clutter: float, area: float
) -> NDArray[np.float64]:
    """(N,) log density of held-out edgels under the kernel estimate, in the units of ``Mixture.log_density``.

    Args:
        seen, held_out: Offsets from the shape's centre. ``seen.weight`` weighs each kernel.
        bandwidth: The kernel's standard deviation, in pixels.
        clutter: The share given to a uniform density over ``area``, as a mixture has one.
    """
    seen_bin, own_bin = (_bin(each.angle, bins, period) for each in (seen, held_out))
    density = np.full(len(held_out), clutter / (bins * area))
    peak = (1 - clutter) * seen.weight / (seen.weight.sum() * 2 * np.pi * bandwidth**2)
    for index in np.unique(own_bin):
        here, own = own_bin == index, seen_bin == index
        squares = (held_out.x[here, None] - seen.x[own]) ** 2 + (held_out.y[here, None] - seen.y[own]) ** 2
        density[here] += np.exp(np.maximum(squares / (-2 * bandwidth**2), -80)) @ peak[own]
    return np.log(np.maximum(density * bins / period, np.finfo(float).tiny))


def _bin(angle: NDArray[np.floating], bins: int, period: float) -> NDArray[np.int64]:
    return np.rint(angle * (bins / period)).astype(np.int64) % bins


def _voters(source: EdgelSource, cell: float) -> Edgels:
    """The strong edgels of the level that suits a cell, each weighing the area of one of its pixels."""
    level = max(0, round(np.log2(cell * CELLS / DETAIL)))
    edgels = source.edgels(level)
    if len(edgels):
        edgels = edgels[edgels.weight >= np.quantile(edgels.weight, 1 - VOTING_SHARE)]
    # A level has as many edgels as pixels, so this keeps the votes per cell alike at every scale.
    return Edgels(
        edgels.x, edgels.y, edgels.angle, edgels.sigma, np.full(len(edgels), (2**level / cell) ** 2)
    )


def _histogram(edgels: Edgels, x: NDArray, y: NDArray, rows: int, columns: int) -> NDArray[np.float32]:
    column, row = np.rint(x).astype(np.int64), np.rint(y).astype(np.int64)
    inside = (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
    index = (_bin(edgels.angle, BINS, np.pi) * rows + row) * columns + column
    counts = np.bincount(index[inside], edgels.weight[inside], BINS * rows * columns)
    return counts.reshape(BINS, rows, columns).astype(np.float32)
