"""One level's edgels, indexed by pixel."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Edgels, Floats, Window

# Empty pixels round the grid, so that a scan from any pixel inside stays in the array.
PAD = 4
# An edgel's contrast is compared with that in the 3x3 blocks round it, of this many pixels a side.
BLOCK = 4
# A row of a grid's table: position in the grid's pixels; unit normal; contrast as a share of the contrast
# nearby, at most 1; and the angle's standard deviation.
AT_X, AT_Y, FACING_X, FACING_Y, SALIENCE, SIGMA = range(6)


@dataclass(frozen=True, eq=False)
class Grid:
    """Edgels in a window of one level.

    Attributes:
        table: (N + 1, 6) the edgels. Row 0 is zeros, and stands for none.
        cells: (h, w) the row of the table for each pixel.
        origin: The point of the full image at the grid's pixel (0, 0).
        step: Full pixels to one of the grid's.
    """

    table: Floats
    cells: NDArray[np.uint32]
    origin: tuple[float, float]
    step: int

    @classmethod
    def of(cls, edgels: Edgels, level: int, window: Window) -> "Grid":
        """Index edgels. Those well outside the window are left out."""
        step = 2**level
        left, top, right, bottom = (math.floor((edge + 0.5) / step) for edge in window)
        origin = (left - PAD + 0.5) * step - 0.5, (top - PAD + 0.5) * step - 0.5
        cells = np.zeros((max(bottom - top, 0) + 1 + 2 * PAD, max(right - left, 0) + 1 + 2 * PAD), np.uint32)
        x, y = (edgels.x - origin[0]) / step, (edgels.y - origin[1]) / step
        columns = np.array((x, y, np.cos(edgels.angle), np.sin(edgels.angle), edgels.weight, edgels.sigma))
        table = np.empty((len(edgels) + 1, 6), np.float32)
        return cls(table[: _index(columns, table, cells)], cells, origin, step)


def clipped(window: Window, size: tuple[int, int]) -> Window:
    """The part of a window that is in an image. It may be empty, with its sides crossed."""
    left, top, right, bottom = window
    return max(left, -0.5), max(top, -0.5), min(right, size[0] - 0.501), min(bottom, size[1] - 0.501)


@kernel
def _index(columns: Floats, table: Floats, cells: NDArray) -> int:
    """Fill the table and the cells, and count the rows. Of two edgels in a pixel, the stronger has it."""
    height, width = cells.shape
    sums = np.zeros((height // BLOCK + 3, width // BLOCK + 3, 2))
    for field in range(6):
        table[0, field] = 0
    count = 1
    for index in range(columns.shape[1]):
        x, y, weight = columns[AT_X, index], columns[AT_Y, index], columns[SALIENCE, index]
        inside = 0 <= x < width - 1 and 0 <= y < height - 1
        if not (inside and weight > 0 and columns[SIGMA, index] >= 0 and abs(columns[FACING_X, index]) <= 1):
            continue
        for field in range(6):
            table[count, field] = columns[field, index]
        row, column = np.uint32(y + 0.5), np.uint32(x + 0.5)
        if weight > table[cells[row, column], SALIENCE]:
            cells[row, column] = count
        sums[row // BLOCK + 1, column // BLOCK + 1, 0] += weight
        sums[row // BLOCK + 1, column // BLOCK + 1, 1] += np.float64(weight) * weight
        count += 1
    # The contrast nearby is the mean with each edgel counting for its own, so noise does not lower it.
    inverse = np.empty((height // BLOCK + 1, width // BLOCK + 1), np.float32)
    for top in range(inverse.shape[0]):
        for left in range(inverse.shape[1]):
            first = second = 1e-300
            for down in range(3):
                for across in range(3):
                    first += sums[top + down, left + across, 0]
                    second += sums[top + down, left + across, 1]
            inverse[top, left] = first / second
    for index in range(1, count):
        row, column = np.uint32(table[index, AT_Y] + 0.5), np.uint32(table[index, AT_X] + 0.5)
        table[index, SALIENCE] = min(table[index, SALIENCE] * inverse[row // BLOCK, column // BLOCK], 1)
    return count
