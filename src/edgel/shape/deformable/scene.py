"""An image's edgels in a spatial index, so that kernels visit only those near a placement."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Edgels, EdgelSource, Floats, Window
from edgel.shape.sobel import PhotoEdgels
from edgel.shape.spatial import SpatialIndex

# Pixels of a level to the side of a tile.
TILE = 8
# A source keeps whole levels and computes windows afresh, so only a small window is worth asking for.
_LARGEST_WINDOW = 0.4


@dataclass(frozen=True, eq=False)
class Level:
    """One level's edgels, tile by tile.

    Attributes:
        points: (4, N) x, y, orientation as a share of π from 0 to 1, and weight.
        starts: (rows, columns + 1) where each tile's points begin, and where each row's end.
        tiling: (3,) left, top and the side of a tile, in pixels of the image.
    """

    points: Floats
    starts: NDArray[np.int32]
    tiling: NDArray[np.float64]


class Scene:
    """A source, or a window of it. Each level is read once, when it is first needed."""

    def __init__(self, source: EdgelSource, window: Window | None = None) -> None:
        self.source, self.size = source, source.size
        width, height = self.size
        left, top, right, bottom = window or (-1, -1, width, height)
        self.window = (max(left, -1), max(top, -1), min(right, width), min(bottom, height))
        self._levels: dict[int, Level] = {}
        self._pixels: dict[int, Floats] = {}

    def edgels(self, level: int) -> Edgels:
        """The edgels of the window, and perhaps those round it."""
        left, top, right, bottom = self.window
        small = max(right - left, 0) * max(bottom - top, 0) < _LARGEST_WINDOW * self.size[0] * self.size[1]
        return self.source.edgels(level, self.window if small else None)

    def level(self, level: int) -> Level:
        """The window's edgels at one level of the pyramid."""
        if level not in self._levels:
            edgels = self.edgels(level)
            sound = (np.abs(edgels.angle) < 1e3) & (edgels.weight > 0) & (edgels.weight < 1e20)
            edgels = edgels if sound.all() else edgels[sound]
            index = SpatialIndex.of(edgels.x, edgels.y, self.window, TILE * 2.0**level)
            points, order = np.empty((4, len(index.order)), np.float32), index.order.astype(np.intp)
            for row, values in zip(points, (edgels.x, edgels.y, edgels.angle, edgels.weight), strict=True):
                np.take(values, order, out=row, mode="clip")
            points[2] *= np.float32(1 / np.pi)
            points[2] -= np.floor(points[2])
            self._levels[level] = Level(points, index.starts, np.array([index.left, index.top, index.side]))
        return self._levels[level]

    def pixels(self, level: int, points: NDArray[np.float64]) -> Floats | None:
        """(C, ...) the pixels of a level nearest to (..., 2) points. Only a photograph has any."""
        if not isinstance(self.source, PhotoEdgels):
            return None
        pyramid = self.source.pyramid
        last = np.array(pyramid.size(level)) - 1
        corners = (np.reshape(self.window, (2, 2)) + 0.5) // 2**level
        low, high = np.clip(corners, 0, last).astype(np.int64)
        high = np.maximum(high, low)
        if level not in self._pixels:
            (left, top), (right, bottom) = low.tolist(), (high + 1).tolist()
            self._pixels[level] = pyramid.planes(level, (left, top, right, bottom))
        at = np.clip((points + 0.5) * 0.5**level, low, high).astype(np.int64) - low
        planes = self._pixels[level]
        return planes.reshape(len(planes), -1).take(at[..., 1] * planes.shape[2] + at[..., 0], axis=1)
