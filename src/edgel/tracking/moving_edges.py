"""The edgels that move against the rest of the picture, whatever the camera does.

Nothing depends on there being any. Where there are, they stand clear of the clutter behind them.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Edgels, EdgelSource, Window
from edgel.shape.sobel import PhotoEdgels
from edgel.tracking.egomotion import Affine, camera_motion, gaps

# An edgel is still if an earlier frame had one like it within this many pixels of its level.
STILL_GAP = 0.5
# What is left of a still edgel's weight.
STILL_WEIGHT = 0.1
# Frames are compared with the last of this many and the first. The last shows what is still, and the first
# what has just been uncovered.
HISTORY = 4
# The surroundings of a box lie between these multiples of its reach.
RIM, SURROUNDINGS = 1.2, 3.0
# A box is fully mobile when this share of its edges moves, beyond AROUND times the share in its surroundings.
MOBILE, AROUND = 0.15, 1.5
# Moving edges are counted in this many slices to each half of a box's length.
SLICES = 10
_SLICE_COUNT = round(2 * SURROUNDINGS * SLICES)
# An object ends where its moving edges thin to this share, if that is within this range of half lengths.
END_LEVEL, END_RANGE = 0.3, (0.6, 1.6)
# How much what moves beyond a box's ends counts against it.
SPILL = 0.5
# A box is judged at the level at which it is about this many pixels across.
CUE_PIXELS = 32


@dataclass(frozen=True)
class MotionCue:
    """What the moving edges say of a box.

    Attributes:
        mobility: From 0 to 1: how much more of it moves than of its surroundings.
        wholeness: From -1 to 1: whether they fill both its ends and stop there. Round a limb or a group they
            do not.
    """

    mobility: float
    wholeness: float


@dataclass(frozen=True, eq=False)
class Past:
    """An earlier frame's edgels at each level, and the map from the present frame into it."""

    levels: dict[int, Edgels]
    back: Affine


class MovingEdges:
    """A frame as an :class:`edgel.edgels.EdgelSource` in which what is still has faded.

    Args:
        source: The frame.
        last: The ``history`` of the frame before. It holds edgels, never an image.
    """

    def __init__(self, source: EdgelSource, last: list[Past]) -> None:
        self._source = source
        self._read: dict[int, Edgels] = {}
        self._moving: dict[int, NDArray[np.floating]] = {}
        back = camera_motion(self._plain, last[-1].levels if last else {}, source.size)
        self._past = [] if back is None else [Past(each.levels, each.back @ back) for each in last]

    @property
    def size(self) -> tuple[int, int]:
        """Width and height of the full image."""
        return self._source.size

    @property
    def history(self) -> list[Past]:
        """What the next frame is to be compared with."""
        return [*self._past, Past(self._read, np.eye(3))][-HISTORY:]

    def edgels(self, level: int = 0, window: Window | None = None) -> Edgels:
        """The source's edgels, with the still ones weakened."""
        found = self._plain(level)
        found = replace(found, weight=STILL_WEIGHT * found.weight + self._motion(level))
        return found if window is None else found.within(window)

    def cue(self, box: NDArray[np.float64]) -> MotionCue:
        """What the moving edges say of a tight COCO box."""
        wanted = math.log2(max(math.sqrt(box[2] * box[3]) / CUE_PIXELS, 1))
        level = min(self._read, key=lambda level: abs(level - wanted))
        found = self._plain(level)
        left, top, width, height = box.tolist()
        x, y = (found.x - left) * (2 / max(width, 1)) - 1, (found.y - top) * (2 / max(height, 1)) - 1
        reach = np.maximum(np.abs(x), np.abs(y))
        near = np.flatnonzero(reach < SURROUNDINGS)
        along, across = (x[near], y[near]) if width > height else (y[near], x[near])
        moving, weight, reach = self._motion(level)[near], found.weight[near], reach[near]
        inside, around = (moving[at].sum() / (weight[at].sum() or 1) for at in (reach < 1, reach > RIM))
        mobility = min(max(float(inside - AROUND * around) / MOBILE, 0.0), 1.0)
        slices = ((along + SURROUNDINGS) * SLICES).astype(int)
        profile = np.bincount(slices, np.sqrt(moving) * (np.abs(across) < 1), _SLICE_COUNT + 1)[:_SLICE_COUNT]
        within = profile[_SLICE_COUNT // 2 - SLICES : _SLICE_COUNT // 2 + SLICES]
        before, after = profile.reshape(2, -1) / (within.mean() or 1)
        (fill, spill), (other_fill, other_spill) = _end(before[::-1]), _end(after)
        return MotionCue(mobility, min(fill, other_fill, 1) - min(SPILL * max(spill, other_spill), 1))

    def _plain(self, level: int) -> Edgels:
        if level not in self._read:
            self._read[level] = self._source.edgels(level)
        return self._read[level]

    def _motion(self, level: int) -> NDArray[np.floating]:
        """The part of each edgel's weight that moves."""
        if level not in self._moving:
            found = self._plain(level)
            known = [each for each in self._past[:-1][:1] + self._past[-1:] if level in each.levels]
            moving = np.full(len(found), bool(known))
            for each in known:
                gap = gaps(found[moving], each.levels[level], each.back, level, self.size)
                moving[moving] = np.abs(gap) > STILL_GAP * 2**level
            # Noise is never found twice, so only the contrast above the median counts as moving.
            floor = np.median(found.weight[::8]) if len(found) else 0
            self._moving[level] = np.maximum(found.weight - floor, 0) * moving
        return self._moving[level]


class MovingPhoto(PhotoEdgels):
    """Those edgels with the photograph's own pixels, which a kind's colour and tone are read from."""

    def __init__(self, photo: PhotoEdgels, moving: MovingEdges) -> None:
        self.pyramid, self.noise, self._moving = photo.pyramid, photo.noise, moving

    def edgels(self, level: int = 0, window: Window | None = None) -> Edgels:
        """The photograph's edgels, with the still ones weakened."""
        return self._moving.edgels(level, window)


def _end(profile: NDArray[np.floating]) -> tuple[float, float]:
    """The mean of a profile, from a box's middle outwards, just before the object's end and just after."""
    first, last = (round(share * SLICES) for share in END_RANGE)
    end = first + int(np.argmax(np.cumsum(np.minimum(profile, 1) - END_LEVEL)[first - 1 : last]))
    if end in (first, last):
        end = SLICES
    fill, spill = profile[end - SLICES // 2 : end].mean(), profile[end + 1 : end + 1 + SLICES // 2].mean()
    return float(fill), float(spill)
