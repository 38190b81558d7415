"""How much of a part a pose's pairs show."""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Floats

# The columns of a verdict.
SCORE, COVERAGE, PROMISE, NEAR, SHOWN, FLIPS = range(6)
# What a point over the image's border counts against a match, as a share of one that is missing.
HIDDEN_COST = 0.5
# What an edge that runs beside a missing point counts against a match: the shape there is another one.
NEAR_MISS_COST = 0.5


def weigh(points: Floats, pairs: Floats, tolerance: float) -> tuple[NDArray[np.float64], Floats]:
    """An (N, 3) verdict for each pose, and (N, P) how surely each point was seen."""
    verdicts, seen = np.empty((len(pairs), 6)), np.empty(pairs.shape[:2], np.float32)
    _weigh(points, pairs, tolerance, verdicts, seen)
    return verdicts, seen


@kernel
def _weigh(points: Floats, pairs: Floats, tolerance: float, verdicts: NDArray, seen: Floats) -> None:
    for number in range(len(pairs)):
        total = shown = found = near = promise = 1e-9
        flips = last = 0.0
        for index in range(len(points)):
            gap, agreement, salience, sigma = (
                pairs[number, index, 0],
                pairs[number, index, 1],
                pairs[number, index, 2],
                pairs[number, index, 3],
            )
            weight = points[index, 4]
            edge = min(2.5 * abs(agreement), 1.0) * min(salience / (0.35 * weight), 1.0)
            close = min(max(2 - 2 * abs(gap) / (tolerance + sigma), 0.0), 1.0)
            seen[number, index] = edge * close
            total += weight
            shown += weight * pairs[number, index, 5]
            found += weight * edge * close
            near += weight * edge * (1 - close)
            promise += weight * edge * max(1 - gap * gap, 0.0)
            if edge * close > 0.5:
                flips += agreement * last < 0
                last = agreement
        expected = shown + HIDDEN_COST * (total - shown)
        verdicts[number, SCORE] = max(found - NEAR_MISS_COST * near, 0.05 * found) / expected
        verdicts[number, COVERAGE] = found / total
        verdicts[number, PROMISE] = promise / expected
        verdicts[number, NEAR] = near / total
        verdicts[number, SHOWN] = shown / total
        verdicts[number, FLIPS] = flips / len(points)
