"""One level's edgels, indexed by pixel, each with its contrast relative to that round it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Edgels, Floats, Window
from edgel.shape.spatial import SpatialIndex

# Empty pixels round the map, so that a scan from any pixel inside stays in the array.
PAD = 4
# An edgel's contrast is compared with that in the 3x3 blocks round it, of this many pixels a side.
BLOCK = 4
# A row of a map's table: position in the map's pixels; unit normal; salience, which is contrast as a share
# of the contrast nearby, at most 1; the angle's standard deviation; and the contrast itself.
AT_X, AT_Y, FACING_X, FACING_Y, SALIENCE, SIGMA, CONTRAST = range(7)
# A pixel's code holds its edgel roughly, so that many can be compared at once. From the top: 8 signed bits
# for each component of the normal, 4 for each of the offset from the pixel's middle, and 8 for the salience.
NORMAL_UNIT, OFFSET_UNIT, SALIENCE_UNIT = 127, 14, 255


@dataclass(frozen=True, eq=False)
class EdgeMap:
    """Edgels in a window of one level.

    Attributes:
        table: (N + 1, 7) the edgels, pixel by pixel. Row 0 is zeros, and stands for none.
        starts: (h, w + 1) the spatial index: a pixel has the rows after its start, up to the next start.
        codes: (h * (w + 1),) the code of each pixel's last edgel, or 0.
        frame: (3,) where the map's pixel (0, 0) lies in the full image, and full pixels to one of its own.
    """

    table: Floats
    starts: NDArray[np.int32]
    codes: NDArray[np.int32]
    frame: NDArray[np.float64]

    @property
    def step(self) -> float:
        """Full pixels to one of the map's."""
        return float(self.frame[2])

    @property
    def arrays(self) -> tuple[Floats, NDArray[np.int32], NDArray[np.int32], NDArray[np.float64]]:
        """For a kernel: the table, flat starts, codes, and the frame followed by the starts' shape."""
        return self.table, self.starts.ravel(), self.codes, np.array([*self.frame, *self.starts.shape])

    @classmethod
    def of(cls, edgels: Edgels, level: int, window: Window) -> "EdgeMap":
        """Index edgels. Those well outside the window are left out."""
        step = 2**level
        left, top, right, bottom = (math.floor((edge + 0.5) / step) for edge in window)
        x, y = (left - PAD) * step - 0.5, (top - PAD) * step - 0.5
        padded = x, y, (max(right, left) + PAD) * step, (max(bottom, top) + PAD) * step
        index = SpatialIndex.of(edgels.x, edgels.y, (*padded[:2], padded[2] - 0.25, padded[3] - 0.25), step)
        frame, (height, width) = np.array([x + step / 2, y + step / 2, step]), index.starts.shape
        columns = np.empty((6, len(edgels)), np.float32)
        columns[0], columns[1], columns[4], columns[5] = edgels.x, edgels.y, edgels.weight, edgels.sigma
        np.cos(edgels.angle, out=columns[2])
        np.sin(edgels.angle, out=columns[3])
        table = np.zeros((len(index.order) + 1, CONTRAST + 1), np.float32)
        sums = np.zeros((height // BLOCK + 4, width // BLOCK + 4, 3))
        # Blocks lie on the image's own grid, so that no window changes a salience.
        shift, codes = (
            ((left - PAD) % BLOCK + 0.5, (top - PAD) % BLOCK + 0.5),
            np.zeros((height, width), np.int32),
        )
        _fill(columns, index.order, frame, *shift, sums, table)
        _encode(table, index.starts, codes)
        return cls(table, index.starts, codes.ravel(), frame)


def clipped(window: Window, size: tuple[int, int]) -> Window:
    """The part of a window that is in an image. It may be empty, with its sides crossed."""
    left, top, right, bottom = window
    return max(left, -0.5), max(top, -0.5), min(right, size[0] - 0.501), min(bottom, size[1] - 0.501)


@kernel
def _fill(
    columns: Floats,
    order: NDArray,
    frame: NDArray,
    shift_x: float,
    shift_y: float,
    sums: NDArray,
    table: Floats,
) -> None:
    """The contrast nearby is the mean with each edgel counting for its own, so noise does not lower it."""
    for at in range(len(order)):
        own = np.uint32(order[at])
        x, y = (columns[0, own] - frame[0]) / frame[2], (columns[1, own] - frame[1]) / frame[2]
        table[at + 1, AT_X], table[at + 1, AT_Y], contrast = x, y, np.float64(columns[4, own])
        if 0 < contrast < 1e30 and columns[5, own] >= 0 and abs(columns[2, own]) <= 1:
            table[at + 1, FACING_X], table[at + 1, FACING_Y] = columns[2, own], columns[3, own]
            table[at + 1, CONTRAST], table[at + 1, SIGMA] = contrast, columns[5, own]
            row = np.uint32((table[at + 1, AT_Y] + shift_y) / BLOCK + 1)
            column = np.uint32((table[at + 1, AT_X] + shift_x) / BLOCK + 1)
            sums[row, column, 0] += contrast
            sums[row, column, 1] += contrast * contrast
    for top in range(sums.shape[0] - 2):
        for left in range(sums.shape[1] - 2):
            first = second = 1e-300
            for down in range(3):
                for across in range(3):
                    first += sums[top + down, left + across, 0]
                    second += sums[top + down, left + across, 1]
            sums[top + 1, left + 1, 2] = first / second
    for at in range(1, len(table)):
        row = np.uint32((table[at, AT_Y] + shift_y) / BLOCK + 1)
        column = np.uint32((table[at, AT_X] + shift_x) / BLOCK + 1)
        table[at, SALIENCE] = min(table[at, CONTRAST] * sums[row, column, 2], 1.0)


@kernel
def _encode(table: Floats, starts: NDArray, codes: NDArray) -> None:
    for row in range(len(starts)):
        for at in range(starts[row, 0] + 1, starts[row, -1] + 1):
            column = min(max(int(table[at, AT_X] + 0.5), 0), starts.shape[1] - 2)
            # The index may have rounded the other way.
            column += int(at > starts[row, column + 1]) - int(at <= starts[row, column])
            code = int(NORMAL_UNIT * table[at, FACING_X]) << 8 | int(NORMAL_UNIT * table[at, FACING_Y]) & 255
            code = code << 4 | int(OFFSET_UNIT * (table[at, AT_X] - column) + 16.5) & 15
            code = code << 4 | int(OFFSET_UNIT * (table[at, AT_Y] - row) + 16.5) & 15
            codes[row, column] = code << 8 | max(int(SALIENCE_UNIT * table[at, SALIENCE]), 1)
