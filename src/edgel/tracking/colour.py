"""An object's colours against those of its surroundings. They outlast any change of its shape."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Floats
from edgel.tracking.cells import ObjectGrid
from edgel.tracking.kalman import State, X, Y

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
# So many pixels of the first view set the unit of colour.
_SAMPLES = 5000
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


class ColourModel:
    """Running histograms of an object and its surroundings. The first view sets the unit of colour."""

    def __init__(self, planes: Floats) -> None:
        values = np.broadcast_to(planes, (3, *planes.shape[1:])).reshape(3, -1).T
        values = values[:: 1 + len(values) // _SAMPLES].astype(float)
        values = values[np.isfinite(values).all(axis=1)]
        tones = values @ _OPPONENTS if len(values) else np.zeros((1, TONES))
        self._transform = np.vstack([_OPPONENTS, -tones.mean(axis=0)]) / (tones.std(axis=0).max() or 1)
        self._histograms = np.zeros((2, _OUTSIDE))
        self._chances = np.full(_OUTSIDE + 1, UNSEEN, np.float32)

    def read(self, planes: Floats, corner: complex, grid: ObjectGrid, pose: State) -> Colours:
        """The colours on a grid at a pose, from planes whose first pixel is at x + iy in the frame."""
        shape, step = (grid.rows, grid.columns), grid.step(pose)
        tones, share = np.zeros((TONES, *shape), np.float32), np.zeros(shape, np.float32)
        bins = np.full((2 * grid.rows, 2 * grid.columns), _OUTSIDE, np.int32)
        first = (
            complex(pose[X], pose[Y]) - corner - step * complex(grid.columns / 2 + 0.25, grid.rows / 2 + 0.25)
        )
        lattice = np.array([first.real, first.imag, step.real / 2, step.imag / 2])
        _pool(planes, lattice, self._transform, self._chances, tones, share, bins)
        return Colours(tones, share, bins)

    def learn(self, colours: Colours, regions: NDArray[np.float64], rate: float) -> None:
        """Take in a view. ``regions`` weighs its pixels as the object's and as the surroundings'."""
        for histogram, region in zip(self._histograms, regions, strict=True):
            histogram += rate * (_histogram(colours, region) - histogram)
        self._chances[:_OUTSIDE] = self._histograms[0] / (self._histograms.sum(axis=0) + _RARE)

    def similarity(self, colours: Colours, region: NDArray[np.float64]) -> float:
        """From 0 to 1: the Bhattacharyya coefficient of a region's histogram and the object's."""
        return float(np.sqrt(_histogram(colours, region) * self._histograms[0]).sum())


def _histogram(colours: Colours, region: NDArray[np.float64]) -> NDArray[np.float64]:
    counts: NDArray = np.bincount(colours.bins.ravel(), region.ravel(), _OUTSIDE + 1)[:_OUTSIDE]
    for _ in range(TONES):
        counts = (_SPREAD @ counts.reshape(LEVELS, -1)).T.ravel()
    return counts / (counts.sum() or 1)


@kernel
def _pool(
    planes: Floats,
    lattice: NDArray[np.float64],
    transform: NDArray[np.float64],
    chances: Floats,
    tones: Floats,
    share: Floats,
    bins: NDArray[np.int32],
) -> None:
    """Read the pixel nearest to each quarter of a cell. ``lattice`` is the first's place and the step."""
    channels, height, width = planes.shape
    for row in range(bins.shape[0]):
        for column in range(bins.shape[1]):
            x = lattice[0] + column * lattice[2] - row * lattice[3] + 0.5
            y = lattice[1] + column * lattice[3] + row * lattice[2] + 0.5
            if 0 <= x < width and 0 <= y < height:
                i, j, code = int(y), int(x), 0
                red, green, blue = planes[0, i, j], planes[channels // 2, i, j], planes[channels - 1, i, j]
                if math.isfinite(red + green + blue):
                    for k in range(TONES):
                        tone = red * transform[0, k] + green * transform[1, k] + blue * transform[2, k]
                        tone += transform[3, k]
                        tones[k, row // 2, column // 2] += 0.25 * min(
                            max(tone, -STRONGEST_TONE), STRONGEST_TONE
                        )
                        code = code * LEVELS + int(
                            min(max(tone * LEVELS_PER_UNIT + LEVELS / 2, 0.0), LEVELS - 1.0)
                        )
                    bins[row, column] = code
            share[row // 2, column // 2] += 0.25 * chances[bins[row, column]]
