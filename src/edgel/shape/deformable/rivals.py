"""Placements that claim the same edges. Boxes are compared in the better one's frame, so that long shapes
may lie side by side at any angle."""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.shape.deformable.placements import ASPECT, SCALE, TURN, Placements

# Two boxes are one object from this intersection over union: as peaks, and once fitted.
SAME_PEAK, SAME_FIT = 0.6, 0.4
# A fit that has this share of its area in a better one is a part of it, or the other way round.
CONTAINED = 0.75
# A fit loses this much of its evidence for the share of its box that better fits have explained.
EXPLAINED = 0.5


def distinct_peaks(at: Placements, size: tuple[float, float], most: int) -> NDArray[np.int64]:
    """The first ``most`` of the ranked placements that are not one object with a better one."""
    kept, covered = np.empty(min(most, len(at)), np.int64), np.zeros(len(at))
    return kept[: _select(_boxes(at, size), np.ones(len(at)), SAME_PEAK, np.inf, kept, covered)]


def distinct_fits(
    at: Placements, size: tuple[float, float], evidence: NDArray[np.float64]
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """One of the ranked fits for each object, and the evidence that is its own."""
    kept, covered = np.empty(len(at), np.int64), np.zeros(len(at))
    kept = kept[: _select(_boxes(at, size), evidence, SAME_FIT, CONTAINED, kept, covered)]
    return kept, evidence[kept] * (1 - EXPLAINED * np.minimum(covered[kept], 1))


def _boxes(at: Placements, size: tuple[float, float]) -> NDArray[np.float64]:
    """(N, 6) centres, half sides, and the cosine and sine of the turn."""
    half = at.scale[:, None] * np.exp(np.outer(at.state[:, ASPECT], (0.5, -0.5))) * size / 2
    turn = at.state[:, TURN]
    return np.ascontiguousarray(np.column_stack([at.state[:, :SCALE], half, np.cos(turn), np.sin(turn)]))


@kernel
def _select(
    boxes: NDArray, evidence: NDArray, same: float, contained: float, kept: NDArray, covered: NDArray
) -> int:
    """Write the indices that are kept and the share of each that better ones cover, and count them."""
    count = 0
    for own in range(len(boxes)):
        if count == len(kept):
            break
        area, alone = 4 * boxes[own, 2] * boxes[own, 3], True
        for better in kept[:count]:
            cos, sin = boxes[better, 4], boxes[better, 5]
            dx, dy = boxes[own, 0] - boxes[better, 0], boxes[own, 1] - boxes[better, 1]
            # This box is taken to lie along the better one, or across it.
            crossed = abs(boxes[own, 5] * cos - boxes[own, 4] * sin) > 0.7
            wide = _shared(cos * dx - sin * dy, boxes[better, 2], boxes[own, 3 if crossed else 2])
            shared = wide * _shared(sin * dx + cos * dy, boxes[better, 3], boxes[own, 2 if crossed else 3])
            other = 4 * boxes[better, 2] * boxes[better, 3]
            if shared > min(same * (area + other - shared), contained * min(area, other)):
                alone = False
                break
            covered[own] += shared / area
        if alone:
            kept[count] = own
            count += 1
    return count


@kernel
def _shared(apart: float, first: float, second: float) -> float:
    """The length that two intervals share, given their half lengths."""
    return min(max(first + second - abs(apart), 0.0), 2 * min(first, second))
