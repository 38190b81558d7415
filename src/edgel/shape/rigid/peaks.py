"""The best local maxima of the vote, a few from each block of positions."""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel

# Positions to a side of a block, and the most peaks that one gives.
BLOCK, PEAKS_IN_BLOCK = 8, 3
# A peak under this share of its block's best vote is dropped.
RUNNER_UP = 0.8


def pick_peaks(votes: NDArray[np.uint16], width: int, turns: int, least: int) -> NDArray[np.int64]:
    """(N, 5) value, layer, row, column, and rank in its block, of peaks over position and turn.

    Args:
        votes: (layers, rows, at least ``width``). Each run of ``turns`` layers is in order of turn. The outer
            rows and columns are neighbours only.
        least: Peaks are higher than this.
    """
    found = np.empty((PEAKS_IN_BLOCK * (votes.shape[1] // BLOCK + 1) * (width // BLOCK + 1), 5), np.int64)
    return found[: _pick(votes, votes[:, :, :width].max(axis=0), turns, least, found)]


@kernel
def _pick(votes: NDArray, best: NDArray, turns: int, least: int, found: NDArray) -> int:
    height, width = best.shape
    count = 0
    for top in range(1, height - 1, BLOCK):
        for left in range(1, width - 1, BLOCK):
            bottom, right = min(top + BLOCK, height - 1), min(left + BLOCK, width - 1)
            floor, kept = least, 0
            for row in range(top, bottom):
                for column in range(left, right):
                    floor = max(floor, int(RUNNER_UP * best[row, column]))
            for row in range(top, bottom):
                for column in range(left, right):
                    for layer in range(len(votes) if best[row, column] > floor else 0):
                        value = votes[layer, row, column]
                        if value > floor and _is_peak(votes, layer, row, column, turns):
                            kept = min(kept + 1, PEAKS_IN_BLOCK)
                            _insert(found[count : count + kept], value, layer, row, column)
                            if kept == PEAKS_IN_BLOCK:
                                floor = found[count + kept - 1, 0]
            count += kept
    return count


@kernel
def _insert(ranked: NDArray, value: int, layer: int, row: int, column: int) -> None:
    """Put a peak in its place among rows that are best first. The last row is given up."""
    place = len(ranked) - 1
    ranked[place, 4] = place
    while place > 0 and ranked[place - 1, 0] < value:
        for field in range(4):
            ranked[place, field] = ranked[place - 1, field]
        place -= 1
    ranked[place, 0], ranked[place, 1], ranked[place, 2], ranked[place, 3] = value, layer, row, column


@kernel
def _is_peak(votes: NDArray, layer: int, row: int, column: int, turns: int) -> bool:
    value, turn = votes[layer, row, column], layer % turns
    for other in range(layer - (turn > 0), layer + 1 + (turn < turns - 1)):
        for y in range(row - 1, row + 2):
            for x in range(column - 1, column + 2):
                if votes[other, y, x] > value:
                    return False
    return True
