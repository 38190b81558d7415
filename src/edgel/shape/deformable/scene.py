"""An image's edgels in a spatial index, so that kernels visit only those near a placement."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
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


# The vote, the fits and every model of a search use one index of a photograph, for as long as that lives.
_WHOLE_LEVELS: WeakKeyDictionary[EdgelSource, dict[int, Level]] = WeakKeyDictionary()


class SceneEdgels:
    """A source, or a window of it. Each level is read once, when it is first needed.

    A ``private`` scene selects among the edgels, and so shares no levels with others.
    """

    def __init__(self, source: EdgelSource, window: Window | None = None, private: bool = False) -> None:
        self.source, self.size = source, source.size
        width, height = self.size
        left, top, right, bottom = window or (-1, -1, width, height)
        self.window = (max(left, -1), max(top, -1), min(right, width), min(bottom, height))
        left, top, right, bottom = self.window
        self._small = max(right - left, 0) * max(bottom - top, 0) < _LARGEST_WINDOW * width * height
        shared = not self._small and not private and isinstance(source, PhotoEdgels)
        self._levels = _WHOLE_LEVELS.setdefault(source, {}) if shared else {}
        self._pixels: dict[int, Floats] = {}

    def edgels(self, level: int) -> Edgels:
        """The edgels of the window, and perhaps those round it."""
        return self.source.edgels(level, self.window if self._small else None)

    def level(self, level: int) -> Level:
        """The window's edgels at one level of the pyramid."""
        if level not in self._levels:
            window = self.window if self._small else (-1, -1, *self.size)
            edgels = self.edgels(level)
            index = SpatialIndex.of(edgels.x, edgels.y, window, TILE * 2.0**level)
            points = np.empty((4, len(index.order)), np.float32)
            # A read-only array would have the kernel compiled once more.
            x, y, angle, weight = (
                np.require(a, None, "W") for a in (edgels.x, edgels.y, edgels.angle, edgels.weight)
            )
            _gather(index.order, x, y, angle, weight, points)
            self._levels[level] = Level(
                points, index.starts, np.array([index.left, index.top, index.side], float)
            )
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


@kernel
def _gather(order: NDArray, x: Floats, y: Floats, angle: Floats, weight: Floats, points: Floats) -> None:
    """Write a level's points. An edgel whose angle or weight is no proper number gets no weight."""
    for at in range(len(order)):
        i = order[at]
        sound = abs(angle[i]) < 1e3 and 0 < weight[i] < 1e20
        turns = angle[i] * np.float32(1 / np.pi) if sound else np.float32(0)
        points[0, at], points[1, at] = x[i], y[i]
        points[2, at], points[3, at] = turns - np.floor(turns), weight[i] if sound else np.float32(0)
