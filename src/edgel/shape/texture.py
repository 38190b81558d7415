"""Where a photograph turns from smooth to rough: the only outline of a part with the tone of its ground."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np

from edgel.compiled import kernel
from edgel.edgels import Edgels, EdgelSource, Floats, Window
from edgel.shape.pyramid import Patch, Pyramid
from edgel.shape.sobel import PhotoEdgels, covering

# The image's smooth places and its rough ones: quantiles of the roughness of blocks of this side.
SMOOTH, ROUGH, BLOCK = 0.003, 0.55, 4
# An image has texture if the rough places are this many times as rough as the smooth, and no camera
# is so clean as to pass the second ratio.
LEAST_RATIO, MOST_RATIO = 3.0, 20.0
# Smoothness runs from 0 to 1. A border changes it by this much in a pixel.
FAINTEST = 0.12
# A border counts as a step of this many times the texture's roughness, and its angle has this deviation.
BORDER_CONTRAST, BORDER_SIGMA = 4.0, 0.125


@dataclass(frozen=True, eq=False)
class Borders:
    """The borders of the texture that one level shows.

    Attributes:
        smoothness: Its picture, at the size of the next level.
        corner: The pixel of that level at which it starts.
        rough: The texture's usual roughness.
    """

    smoothness: PhotoEdgels
    corner: tuple[float, float]
    level: int
    rough: float
    _levels: dict[int, Edgels] = field(default_factory=dict)

    @classmethod
    def of(cls, pyramid: Pyramid, level: int, patch: Patch) -> "Borders | None":
        """Those in a patch of a level, or None if most of it is not rough."""
        left, top, right, bottom = patch
        if min(right - left, bottom - top) < 2 * BLOCK:
            return None
        roughness = np.zeros(((bottom - top) // 2, (right - left) // 2), np.float32)
        _roberts(pyramid.planes(level, patch), roughness)
        height, width = (side // BLOCK for side in roughness.shape)
        strips = roughness[: height * BLOCK, : width * BLOCK].reshape(height, BLOCK, -1).sum(axis=1)
        blocks = np.sort(sum(strips[:, start::BLOCK] for start in range(BLOCK)), axis=None) / BLOCK**2
        smooth, rough = (float(blocks[int(share * len(blocks))]) for share in (SMOOTH, ROUGH))
        smooth = max(smooth, rough / MOST_RATIO)
        if not rough > LEAST_RATIO * smooth:
            return None
        # Smoothness is a half at the geometric mean of the two, and flat on either side.
        divide = (smooth * rough) ** 0.5
        ratio = (np.minimum(roughness, MOST_RATIO * divide) / divide) ** 2
        return cls(PhotoEdgels(1 / (1 + ratio * ratio)), (left / 2, top / 2), level, rough)

    def edgels(self, level: int) -> Edgels:
        """The borders as edgels of a coarser level."""
        if level not in self._levels:
            step, found = 2 ** (self.level + 1), self.smoothness.edgels(level - self.level - 1)
            found = found[found.weight > FAINTEST]
            x, y = (
                (found.x + self.corner[0] + 0.5) * step - 0.5,
                (found.y + self.corner[1] + 0.5) * step - 0.5,
            )
            weight = BORDER_CONTRAST * self.rough * found.weight
            self._levels[level] = Edgels(x, y, found.angle, np.full(len(x), BORDER_SIGMA), weight)
        return self._levels[level]


@dataclass(frozen=True, eq=False)
class TextureEdgels:
    """A photograph's edgels, and with them the borders of its texture."""

    photo: PhotoEdgels
    borders: Borders

    @property
    def size(self) -> tuple[int, int]:
        """Width and height of the full image."""
        return self.photo.size

    def edgels(self, level: int = 0, window: Window | None = None) -> Edgels:
        """Edgels about ``2**level`` pixels apart along each edge, all of them or those in a window."""
        own = self.photo.edgels(level, window)
        if level <= self.borders.level:
            return own
        more = self.borders.edgels(level) if window is None else self.borders.edgels(level).within(window)
        return Edgels(**{name: np.append(values, getattr(more, name)) for name, values in vars(own).items()})


# The vote and the refinement of one image ask for the same borders.
_LATEST: WeakKeyDictionary[PhotoEdgels, tuple[int, Patch, Borders | None]] = WeakKeyDictionary()


def with_texture(source: EdgelSource, level: int, window: Window | None = None) -> EdgelSource:
    """A source with the borders of the texture that a level shows in a window, if it has any."""
    if level < 0 or not isinstance(source, PhotoEdgels):
        return source
    whole = (0, 0, *source.pyramid.size(level))
    patch, latest = whole if window is None else covering(window, level, whole), _LATEST.get(source)
    if latest is None or latest[:2] != (level, patch):
        if patch == whole:
            source.pyramid.keep(level)
        latest = _LATEST[source] = level, patch, Borders.of(source.pyramid, level, patch)
    return source if latest[2] is None else TextureEdgels(source, latest[2])


@kernel
def _roberts(planes: Floats, roughness: Floats) -> None:
    """At half the size, the change along both diagonals of each 2x2 pixels (Roberts' cross)."""
    share = np.float32(1 / len(planes))
    for channel in range(len(planes)):
        for y in range(len(roughness)):
            above, below, out = planes[channel, 2 * y], planes[channel, 2 * y + 1], roughness[y]
            for x in range(len(out)):
                change = abs(above[2 * x] - below[2 * x + 1]) + abs(above[2 * x + 1] - below[2 * x])
                out[x] += share * change if change == change else np.float32(0)
