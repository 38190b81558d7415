"""Where a photograph turns from smooth to rough: the only outline of a part with the tone of its ground."""

from dataclasses import dataclass, replace

import numpy as np

from edgel.edgels import Edgels, EdgelSource, Floats, Window
from edgel.shape.sobel import PhotoEdgels

# The image's smooth places and its rough ones: quantiles of the roughness of blocks of this side.
SMOOTH, ROUGH, BLOCK = 0.003, 0.55, 4
# An image has texture if the rough places are this many times as rough as the smooth, and no camera
# is so clean as to pass the second ratio.
LEAST_RATIO, MOST_RATIO = 3.0, 20.0
# Smoothness runs from 0 to 1. A border changes it by this much in a pixel.
FAINTEST = 0.12


@dataclass(frozen=True, eq=False)
class TextureEdgels:
    """An :class:`edgel.edgels.EdgelSource`: a photograph's own edgels, but the borders of its texture on the
    levels above ``level``."""

    photo: PhotoEdgels
    smoothness: PhotoEdgels
    level: int

    @classmethod
    def of(cls, source: EdgelSource, level: int) -> "TextureEdgels | None":
        """The borders of the texture that a level shows, or None if there is none."""
        if not isinstance(source, PhotoEdgels) or min(size := source.pyramid.size(level)) < 2 * BLOCK:
            return None
        roughness = _roughness(source.pyramid.planes(level, (0, 0, *size)))
        blocks = np.sort(np.mean(_corners(roughness, BLOCK), axis=0), axis=None)
        smooth, rough = (float(blocks[int(share * len(blocks))]) for share in (SMOOTH, ROUGH))
        smooth = max(smooth, rough / MOST_RATIO)
        if not rough > LEAST_RATIO * smooth:
            return None
        # Smoothness is a half at the geometric mean of the two, and flat on either side.
        divide = (smooth * rough) ** 0.5
        ratio = (np.minimum(roughness, MOST_RATIO * divide) / divide) ** 2
        return cls(source, PhotoEdgels(1 / (1 + ratio * ratio)), level)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height of the full image."""
        return self.photo.size

    def edgels(self, level: int = 0, window: Window | None = None) -> Edgels:
        """Edgels about ``2**level`` pixels apart along each edge, all of them or those in a window."""
        if level <= self.level:
            return self.photo.edgels(level, window)
        step, found = 2 ** (self.level + 1), self.smoothness.edgels(level - self.level - 1)
        found = found[found.weight > FAINTEST]
        found = replace(found, x=(found.x + 0.5) * step - 0.5, y=(found.y + 0.5) * step - 0.5)
        return found if window is None else found.within(window)


def _roughness(planes: Floats) -> Floats:
    """At half the size, the change along both diagonals of each 2x2 pixels (Roberts' cross)."""
    a, b, c, d = _corners(planes, 2)
    return np.fmax((np.abs(a - d) + np.abs(b - c)).sum(axis=0), 0)


def _corners(values: Floats, side: int) -> list[Floats]:
    """For each place in a square block, its value in every whole block."""
    height, width = (length // side * side for length in values.shape[-2:])
    return [values[..., y:height:side, x:width:side] for y, x in np.ndindex(side, side)]
