"""An object's colours against those of its surroundings. They outlast any change of its shape."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Floats
from edgel.tracking.cells import Grid
from edgel.tracking.kalman import Pose, X, Y

# Lightness and two colour differences, in standard deviations of the first view's lightness.
TONES = 3
# Colour differences are smaller than differences of lightness, and change less with the light.
CHROMA_GAIN = 2.0
# The histograms' bins along each tone, and how many go to a standard deviation.
LEVELS, LEVELS_PER_UNIT = 16, 2.0
# A highlight must not outweigh the rest of the object.
STRONGEST_TONE = 2.0
# How likely a place outside the image is to be the object.
UNSEEN = 0.3
# A colour with less than this share of either histogram counts as background.
_RARE = 1e-4
_OUTSIDE = LEVELS**TONES
_OPPONENTS = np.array([(1 / 3, 1, 0.5), (1 / 3, -1, 0.5), (1 / 3, 0, -1)]) * (1, CHROMA_GAIN, CHROMA_GAIN)
# Spreads a histogram by half a bin.
_SPREAD = 0.8 * np.eye(LEVELS) + 0.1 * (np.eye(LEVELS, k=1) + np.eye(LEVELS, k=-1))


@dataclass(frozen=True, eq=False)
class Colours:
    """The colours on a grid, from four pixels of each cell.

    Attributes:
        tones: (TONES, rows, columns) their mean; 0 outside the image.
        share: (rows, columns) how likely they are to be the object's.
        bins: (2 rows, 2 columns) the histogram's bin of each.
    """

    tones: Floats
    share: Floats
    bins: NDArray[np.int32]


class Palette:
    """Running histograms of an object and its surroundings. The first view sets the unit of colour."""

    def __init__(self, pixels: NDArray, grid: Grid, pose: Pose) -> None:
        values, inside = _picked(pixels, grid, pose)
        with np.errstate(all="ignore"):
            values = values[inside & np.isfinite(values).all(axis=-1)]
            tones = values @ _OPPONENTS if len(values) else np.zeros((1, TONES))
            unit = tones.std(axis=0).max()
            self._transform = np.vstack([_OPPONENTS, -tones.mean(axis=0)]) / (unit or 1)
        self._histograms = np.zeros((2, _OUTSIDE))
        self._chances = np.full(_OUTSIDE + 1, UNSEEN, np.float32)

    def read(self, pixels: NDArray, grid: Grid, pose: Pose) -> Colours:
        """The colours on a grid at a pose."""
        shape = grid.rows, grid.columns
        tones, share = np.zeros((TONES, *shape), np.float32), np.zeros(shape, np.float32)
        values, inside = _picked(pixels, grid, pose)
        bins = np.full(inside.shape, _OUTSIDE, np.int32)
        _pool(values, inside, self._transform, self._chances, tones, share, bins)
        return Colours(tones, share, bins)

    def learn(self, colours: Colours, regions: NDArray[np.float64], rate: float) -> None:
        """Take in a view. ``regions`` weighs its pixels as the object's and as the surroundings'."""
        for histogram, region in zip(self._histograms, regions, strict=True):
            counts: NDArray = np.bincount(colours.bins.ravel(), region.ravel(), _OUTSIDE + 1)[:_OUTSIDE]
            for _ in range(TONES):
                counts = (_SPREAD @ counts.reshape(LEVELS, -1)).T.ravel()
            histogram += rate * (counts / (counts.sum() or 1) - histogram)
        self._chances[:_OUTSIDE] = self._histograms[0] / (self._histograms.sum(axis=0) + _RARE)


def _picked(pixels: NDArray, grid: Grid, pose: Pose) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """(2 rows, 2 columns, 3) nearest pixels, and which of them are in the image."""
    height, width, channels = pixels.shape
    places = grid.quarters * grid.step(pose) + complex(pose[X], pose[Y])
    x, y = np.rint(places.real).astype(np.intp), np.rint(places.imag).astype(np.intp)
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    values = np.empty((*inside.shape, 3))
    if pixels.flags.c_contiguous:  # Several times faster than indexing by row and column.
        values[:] = pixels.reshape(-1, channels).take((y * width + x) * inside, axis=0)
    else:
        values[:] = pixels[y * inside, x * inside]
    return values, inside


@kernel
def _pool(
    values: NDArray[np.float64],
    inside: NDArray[np.bool_],
    transform: NDArray[np.float64],
    chances: Floats,
    tones: Floats,
    share: Floats,
    bins: NDArray[np.int32],
) -> None:
    for y in range(values.shape[0]):
        for x in range(values.shape[1]):
            red, green, blue = values[y, x, 0], values[y, x, 1], values[y, x, 2]
            if inside[y, x]:
                code = 0
                for k in range(TONES):
                    tone = (
                        red * transform[0, k]
                        + green * transform[1, k]
                        + blue * transform[2, k]
                        + transform[3, k]
                    )
                    tone = tone if math.isfinite(tone) else 0.0
                    tones[k, y // 2, x // 2] += 0.25 * min(max(tone, -STRONGEST_TONE), STRONGEST_TONE)
                    code = code * LEVELS + int(
                        min(max(tone * LEVELS_PER_UNIT + LEVELS / 2, 0.0), LEVELS - 1.0)
                    )
                bins[y, x] = code
            share[y // 2, x // 2] += 0.25 * chances[bins[y, x]]
