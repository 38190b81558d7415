"""The best local maxima of the vote, a few from each block of positions."""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel

# Positions to a side of a block, and the most peaks that one gives.
BLOCK, PEAKS_IN_BLOCK = 8, 5
# A peak under this share of its block's best vote is dropped.
RUNNER_UP = 0.7


def pick_peaks(votes: NDArray[np.uint16], width: int, turns: int, least: int) -> NDArray[np.int64]:
    """(N, 5) value, layer, row, column, and rank in its block, of peaks over position and turn.

    Args:
        votes: (layers, rows, at least ``width``). Each run of ``turns`` layers is in order of turn. The outer
            rows and columns are neighbours only.
        least: Peaks are higher than this.
    """
    found = np.empty((PEAKS_IN_BLOCK * (votes.shape[1] // BLOCK + 1) * (width // BLOCK + 1), 5), np.int64)
    return found[: _pick(votes, width, turns, least, found)]


@kernel
def _pick(votes: NDArray, width: int, turns: int, least: int, found: NDArray) -> int:
    layers, height, _ = votes.shape
    tops, highest = np.empty((layers, width), np.uint16), np.empty(layers, np.int64)
    count = 0
    for top in range(1, height - 1, BLOCK):
        bottom = min(top + BLOCK, height - 1)
        for layer in range(layers):
            most = tops[layer]
            for row in range(top, bottom):
                line, later = votes[layer, row], np.uint16(row > top)
                for column in range(width):
                    most[column] = max(np.uint16(later * most[column]), line[column])
        for left in range(1, width - 1, BLOCK):
            right = min(left + BLOCK, width - 1)
            for layer in range(layers):
                best = 0
                for column in range(left, right):
                    best = max(best, tops[layer, np.uint64(column)])
                highest[layer] = best
            count += _pick_block(votes, highest, (left, top, right, bottom), turns, least, found[count:])
    return count


@kernel
def _pick_block(
    votes: NDArray, highest: NDArray, block: tuple[int, int, int, int], turns: int, floor: int, found: NDArray
) -> int:
    """Search the layers from the highest down, until none can beat the peaks in hand."""
    left, top, right, bottom = block
    kept = 0
    while True:
        layer = 0
        for other in range(len(highest)):
            layer = other if highest[other] > highest[layer] else layer
        if highest[layer] <= floor:
            return kept
        floor, highest[layer] = max(floor, int(RUNNER_UP * highest[layer])), 0
        for row in range(top, bottom):
            for column in range(left, right):
                value = votes[layer, np.uint64(row), np.uint64(column)]
                if value > floor and _is_peak(votes, layer, row, column, turns):
                    kept = min(kept + 1, PEAKS_IN_BLOCK)
                    _insert(found[:kept], value, layer, row, column)
                    if kept == PEAKS_IN_BLOCK:
                        floor = max(floor, found[kept - 1, 0])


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
