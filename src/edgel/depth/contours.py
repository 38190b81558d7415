"""Jumps come in lines: each cut's odds, given those of the cuts that continue it.

The cuts across one axis form chains from line to line. Along a chain, being a jump is a two-state Markov
process, so one pass each way gives every posterior.
"""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel

Floats = NDArray[np.float32]

# How far a contour may shift from one line to the next, in pixels. Flatter ones are the other axis's.
_SHIFT = 1
# Odds beyond these are certainty, and would overflow.
_CERTAIN = 1e12


def along_contours(
    near: NDArray[np.int32], far: NDArray[np.int32], odds: Floats, shape: tuple[int, ...], axis: int,
    alone: float, joined: float,
) -> Floats:  # fmt: skip
    """The (N,) probabilities of cuts given by their pixels' flat indices and their own odds.

    A cut's prior odds are multiplied by ``joined`` for each neighbour that is a jump, and by ``alone`` for
    each that is not.
    """
    y, x = np.divmod(near, shape[1])
    line, place = (x, y) if axis else (y, x)
    # Cuts that face opposite ways never join, so they go on lines of their own. Gaps keep lines apart.
    lines, pitch = shape[axis] + 1, shape[1 - axis] + 2 * _SHIFT + 1
    keys = (line + (far > near) * lines).astype(np.int64) * pitch + place
    order = np.argsort(keys)
    probability = np.empty_like(odds)
    probability[order] = _smooth(keys[order], odds[order], pitch, lines, alone, joined)
    return probability


@kernel
def _smooth(keys: NDArray[np.int64], odds: Floats, pitch: int, lines: int, alone: float, joined: float) -> Floats:
    count = len(keys)
    factors = np.empty((2, count), np.float32)
    for side in range(2):
        way = 1 - 2 * side
        other = origin = side * (count - 1)
        for step in range(count):
            this = origin + way * step
            wanted = keys[this] - way * pitch
            while (wanted - keys[other]) * way > _SHIFT:
                other += way
            best, scan = 0.0, other
            while (keys[scan] - wanted) * way <= _SHIFT:
                best = max(best, min(odds[scan], _CERTAIN) * factors[side, scan])
                scan += way
            factors[side, this] = (alone + joined * best) / (1 + best)
    probability = np.empty(count, np.float32)
    for this in range(count):
        total = min(odds[this], _CERTAIN) * factors[0, this] * factors[1, this]
        probability[this] = total / (1 + total)
    return probability
