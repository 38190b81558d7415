"""The local maxima of the vote. Whether one counts depends on its height and on its own place alone."""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel

# A peak under this share of the best vote within so many positions is a worse pose of the same thing.
RUNNER_UP, RIM = 0.8, 3


def pick_peaks(votes: NDArray[np.uint16], width: int, angles: int, least: int) -> NDArray[np.int64]:
    """(N, 4) value, layer, row and column of the peaks over position and angle.

    Args:
        votes: (layers + 1, rows, at least ``width``). Each run of ``angles`` layers is in order of angle, and
            the last layer is the best of all. The outer ``RIM`` rows and columns are neighbours only.
        least: Peaks are higher than this.
    """
    found = np.empty((votes.shape[1] * width // 4, 4), np.int64)
    count = _pick(votes, width, angles, least, found)
    if count > len(found):
        found = np.empty((count, 4), np.int64)
        _pick(votes, width, angles, least, found)
    return found[:count]


@kernel
def _pick(votes: NDArray, width: int, angles: int, least: int, found: NDArray) -> int:
    """Count the peaks, and write those that there is room for."""
    layers, count = len(votes) - 1, 0
    for row in range(RIM, votes.shape[1] - RIM):
        for column in range(RIM, width - RIM):
            if votes[layers, row, column] <= least:
                continue
            best = 0
            for down in range(2 * RIM + 1):
                for across in range(2 * RIM + 1):
                    best = max(
                        best, votes[layers, np.uint64(row + down - RIM), np.uint64(column + across - RIM)]
                    )
            floor = max(least, int(RUNNER_UP * best))
            if votes[layers, row, column] <= floor:
                continue
            for layer in range(layers):
                value = votes[layer, row, column]
                if value <= floor:
                    continue
                # Of equal neighbours the last is the peak.
                angle, beaten, later = layer % angles, False, 0
                for other in range(layer - (angle > 0), layer + 1 + (angle < angles - 1)):
                    for y in range(row - 1, row + 2):
                        for x in range(column - 1, column + 2):
                            beaten |= votes[np.uint64(other), np.uint64(y), np.uint64(x)] + later > value
                            later |= (other == layer) & (y == row) & (x == column)
                if not beaten and count < len(found):
                    found[count, 0], found[count, 1], found[count, 2], found[count, 3] = (
                        value,
                        layer,
                        row,
                        column,
                    )
                count += not beaten
    return count
