"""One level's edgels, indexed by pixel."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Edgels, Floats, Window

# Empty pixels round the grid, so that a scan from any pixel inside stays in the array.
PAD = 4
# Contrast is compared with that in the 3x3 blocks of this many pixels a side round an edgel.
BLOCK = 4


@dataclass(frozen=True, eq=False)
class Grid:
    """Edgels in a window of one level.

    Attributes:
        table: (N + 1, 7) x and y in the grid's pixels, the unit normal, salience, sigma and weight. Row 0
            stands for no edgel. Salience is contrast as a share of the contrast nearby, at most 1.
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
        """Index edgels. Those outside the window are left out."""
        step = 2**level
        left, top, right, bottom = (math.floor((edge + 0.5) / step) for edge in window)
        origin = (left - PAD + 0.5) * step - 0.5, (top - PAD + 0.5) * step - 0.5
        cells = np.zeros((max(bottom - top, 0) + 1 + 2 * PAD, max(right - left, 0) + 1 + 2 * PAD), np.uint32)
        table = np.empty((len(edgels) + 1, 7), np.float32)
        x, y = (edgels.x - origin[0]) / step, (edgels.y - origin[1]) / step
        normals = np.cos(edgels.angle), np.sin(edgels.angle)
        count = _index(x, y, *normals, edgels.sigma.copy(), edgels.weight.copy(), table, cells)
        return cls(table[:count], cells, origin, step)


def clipped(window: Window, size: tuple[int, int]) -> Window:
    """The part of a window that is in an image. It may be empty, with its sides crossed."""
    left, top, right, bottom = window
    return max(left, 0), max(top, 0), min(right, size[0] - 1), min(bottom, size[1] - 1)


@kernel
def _index(
    x: Floats, y: Floats, nx: Floats, ny: Floats, sigma: Floats, weight: Floats, table: Floats, cells: NDArray
) -> int:
    height, width = cells.shape
    sums = np.zeros((height // BLOCK + 3, width // BLOCK + 3, 2))
    for column in range(7):
        table[0, column] = 0
    count = 1
    for index in range(len(x)):
        inside = 0 <= x[index] < width - 1 and 0 <= y[index] < height - 1
        if not (inside and weight[index] > 0 and sigma[index] >= 0 and abs(nx[index]) <= 1):
            continue
        row, column = np.uint32(y[index] + 0.5), np.uint32(x[index] + 0.5)
        table[count, 0], table[count, 1], table[count, 2], table[count, 3] = (
            x[index],
            y[index],
            nx[index],
            ny[index],
        )
        table[count, 5], table[count, 6] = sigma[index], weight[index]
        if weight[index] > table[cells[row, column], 6]:
            cells[row, column] = count
        sums[row // BLOCK + 1, column // BLOCK + 1, 0] += weight[index]
        sums[row // BLOCK + 1, column // BLOCK + 1, 1] += weight[index] * weight[index]
        count += 1
    nearby = np.empty((height // BLOCK + 1, width // BLOCK + 1), np.float32)
    for top in range(nearby.shape[0]):
        for left in range(nearby.shape[1]):
            first = second = 1e-300
            for down in range(3):
                for across in range(3):
                    first += sums[top + down, left + across, 0]
                    second += sums[top + down, left + across, 1]
            nearby[top, left] = first / second
    for index in range(1, count):
        row, column = np.uint32(table[index, 1] + 0.5), np.uint32(table[index, 0] + 0.5)
        table[index, 4] = min(table[index, 6] * nearby[row // BLOCK, column // BLOCK], np.float32(1))
    return count
