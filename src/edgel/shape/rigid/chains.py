"""Edgels linked into curves."""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Edgels

# Neighbours on a curve lie within this many pixels of their level, and turn by less than a right angle.
LINK = 2.3


def link(edgels: Edgels, step: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """An order that runs along each curve in turn, and the number of the curve at each place in it."""
    x, y = ((values - values.min()) / step + 3 for values in (edgels.x.astype(float), edgels.y.astype(float)))
    cells = np.full((int(y.max()) + 4, int(x.max()) + 4), -1, np.int32)
    order, curve = np.empty((2, len(edgels)), np.int64)
    angle = edgels.angle.astype(float)
    _follow(
        x, y, np.cos(angle), np.sin(angle), np.argsort(-edgels.weight, kind="stable"), cells, order, curve
    )
    return order, curve


@kernel
def _follow(
    x: NDArray,
    y: NDArray,
    nx: NDArray,
    ny: NDArray,
    seeds: NDArray,
    cells: NDArray,
    order: NDArray,
    curve: NDArray,
) -> None:
    """From each seed that is still free, walk to the nearest free edgel ahead; then the same behind."""
    # A cell holds its last edgel, and each edgel the one before it in its cell.
    sharing, free = np.empty(len(x), np.int64), np.empty(len(x), np.bool_)
    for index in range(len(x)):
        sharing[index], free[index] = cells[int(y[index]), int(x[index])], True
        cells[int(y[index]), int(x[index])] = index
    count = curves = 0
    for seed in seeds:
        if not free[seed]:
            continue
        start = count
        order[count], curve[count], free[seed] = seed, curves, False
        count += 1
        for way in (-1.0, 1.0):
            here = seed
            while True:
                best, least = -1, LINK
                for row in range(int(y[here]) - 2, int(y[here]) + 3):
                    for column in range(int(x[here]) - 2, int(x[here]) + 3):
                        other = cells[row, column]
                        while other >= 0:
                            dx, dy = x[other] - x[here], y[other] - y[here]
                            ahead = way * (dy * (nx[here] + nx[other]) - dx * (ny[here] + ny[other]))
                            distance = np.sqrt(dx * dx + dy * dy)
                            alike = nx[here] * nx[other] + ny[here] * ny[other] > 0
                            if free[other] and alike and ahead >= distance and distance < least:
                                best, least = other, distance
                            other = sharing[other]
                if best < 0:
                    break
                order[count], curve[count], free[best], here = best, curves, False, best
                count += 1
            if way < 0:
                for index in range((count - start) // 2):
                    order[start + index], order[count - 1 - index] = (
                        order[count - 1 - index],
                        order[start + index],
                    )
        curves += 1
