"""An image's edgels sorted into square tiles, so that kernels visit only those near a placement."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Edgels, EdgelSource, Floats, Window

# Pixels of a level to the side of a tile.
TILE = 8
# A source keeps whole levels and computes windows afresh, so only a small window is worth asking for.
_LARGEST_WINDOW = 0.4


@dataclass(frozen=True, eq=False)
class Level:
    """One level's edgels, tile by tile.

    Attributes:
        points: (4, N) x, y, orientation as a share of π from 0 to 1, and weight. Those that lie in
            no tile come last.
        starts: (rows, columns + 1) where each tile's points begin, and where each row's end.
        tiling: (3,) left, top and the side of a tile, in pixels of the image.
    """

    points: Floats
    starts: NDArray[np.int64]
    tiling: NDArray[np.float64]


class Scene:
    """A source, or a window of it. Each level is read once, when it is first needed."""

    def __init__(self, source: EdgelSource, window: Window | None = None) -> None:
        self.source, self.size = source, source.size
        width, height = self.size
        left, top, right, bottom = window or (-1, -1, width, height)
        self.window = (max(left, -1), max(top, -1), min(right, width), min(bottom, height))
        self._levels: dict[int, Level] = {}

    def edgels(self, level: int) -> Edgels:
        """The edgels of the window, and perhaps those round it."""
        left, top, right, bottom = self.window
        small = max(right - left, 0) * max(bottom - top, 0) < _LARGEST_WINDOW * self.size[0] * self.size[1]
        return self.source.edgels(level, self.window if small else None)

    def level(self, level: int) -> Level:
        """The window's edgels at one level of the pyramid."""
        if level not in self._levels:
            edgels, (left, top, right, bottom), side = self.edgels(level), self.window, TILE * 2.0**level
            rows, columns = (max(math.ceil(span / side), 1) for span in (bottom - top, right - left))
            points, starts = np.empty((4, len(edgels)), np.float32), np.zeros((rows, columns + 1), np.int64)
            tiling = np.array([left, top, side], float)
            # A read-only array would have the kernel compiled once more.
            x, y, angle, weight = (
                np.require(a, None, "W") for a in (edgels.x, edgels.y, edgels.angle, edgels.weight)
            )
            _sort(x, y, angle, weight, tiling, points, starts)
            self._levels[level] = Level(points, starts, tiling)
        return self._levels[level]


@kernel
def _sort(
    x: Floats, y: Floats, angle: Floats, weight: Floats, tiling: NDArray, points: Floats, starts: NDArray
) -> None:
    """A counting sort, which drops whatever is outside the tiles or not a number."""
    rows, stride = starts.shape
    left, top, per_pixel = np.float32(tiling[0]), np.float32(tiling[1]), np.float32(1 / tiling[2])
    tile, counts = np.empty(len(x), np.uint32), np.zeros(rows * stride + 1, np.uint32)
    for i in range(len(x)):
        column, row = (x[i] - left) * per_pixel, (y[i] - top) * per_pixel
        inside = (column >= 0) & (column < stride - 1) & (row >= 0) & (row < rows)
        usable = inside & (abs(angle[i]) < 1e3) & (weight[i] > 0) & (weight[i] < 1e20)
        tile[i] = np.int32(row) * stride + np.int32(column) if usable else rows * stride
    for i in range(len(x)):
        counts[tile[i]] += 1
    total = 0
    for index in range(rows * stride + 1):
        if index < rows * stride:
            starts[index // stride, index % stride] = total
        counts[index], total = total, total + counts[index]
    for i in range(len(x)):
        at, turns = counts[tile[i]], angle[i] * np.float32(1 / np.pi)
        counts[tile[i]] += 1
        points[0, at], points[1, at] = x[i], y[i]
        points[2, at], points[3, at] = turns - np.floor(turns), weight[i]
