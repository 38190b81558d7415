"""What the channels look like where the object is not. No negatives are asked for: the statistics come from
generated clutter, and from the pictures that the examples are in."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.shape.deformable.channels import CHANNELS, CellGrid, read
from edgel.shape.deformable.clutter import dead_leaves
from edgel.shape.deformable.placements import BENDS, SCALE, Placements
from edgel.shape.deformable.scene import SceneEdgels
from edgel.shape.sobel import PhotoEdgels

# Added to every eigenvalue of the covariance, as a share of the mean one, for the noise of a few examples.
RIDGE = 0.3
# The most that the examples' own pictures count for, against generated clutter.
OWN_SHARE = 0.7
# The side of a sampled patch and the longest lag, in cells; and the patches taken from each kind of picture.
_PATCH, _LAG, _PATCHES = 28, 12, 160
# Cells of the sampled patches are this wide, in pixels of the finest level that the grid reads whole.
_CELL_RANGE = (0.45, 1.8)
# A picture with this share of the grid's area is all object.
_TIGHT = 0.6
_CLUTTER_PICTURES, _CLUTTER_SIDE = 6, 384


@dataclass(frozen=True, eq=False)
class Background:
    """A stationary covariance of one grid's channels, which the Fourier transform splits by frequency.

    Attributes:
        powers, axes: Eigenvalues (rows, columns // 2 + 1, CHANNELS) and eigenvectors of each frequency.
        variance: Of one channel in one cell.
    """

    grid: CellGrid
    powers: NDArray[np.float64]
    axes: NDArray[np.complex128]
    variance: float

    def times(self, values: NDArray, power: float = 1.0, ridge: float = RIDGE) -> Floats:
        """(..., CHANNELS, rows, columns) values times a power of the covariance, with its ridge added."""
        from scipy import fft

        gains = (self.powers + ridge * self.variance) ** power
        matrices = ((self.axes * gains[..., None, :]) @ self.axes.conj().swapaxes(2, 3)).astype(np.complex64)
        spectra = fft.rfft2(values.reshape(-1, *values.shape[-3:]).astype(np.float32)).transpose(2, 3, 1, 0)
        return fft.irfft2((matrices @ spectra).transpose(3, 2, 0, 1), values.shape[-2:]).reshape(values.shape)

    def spread(self, templates: Floats) -> NDArray[np.floating]:
        """(...,) the standard deviation of each template's correlation with backgrounds."""
        variance = np.sum(templates * self.times(templates, ridge=0), axis=(-3, -2, -1))
        return np.sqrt(np.maximum(variance, 1e-20) / (CHANNELS * self.variance))

    def template(self, means: NDArray) -> Floats:
        """The linear discriminant of each (CHANNELS, rows, columns) mean reading, with a spread of 1."""
        weights = self.times(means, -1)
        # Where edges are missing from a few examples is less certain than where they are.
        weights = level_out(np.where(weights > 0, weights, weights / 2))
        return (weights / self.spread(weights)[..., None, None, None]).astype(np.float32)


def level_out(weights: NDArray) -> Floats:
    """Weights that are 0 on the ring and sum to 0 in each channel, so that even texture earns nothing."""
    levelled, inner = np.zeros(weights.shape, np.float32), weights[..., 1:-1, 1:-1]
    levelled[..., 1:-1, 1:-1] = inner - inner.mean(axis=(-2, -1), keepdims=True)
    return levelled


def estimate_background(
    grid: CellGrid, scenes: Sequence[SceneEdgels], scales: NDArray[np.float64]
) -> Background:
    """The background of a grid, from the scenes round the examples and the examples' scales in them."""
    lags = _generic(round(grid.spacing, 6), grid.blended)
    own = _autocovariance(grid.spacing, grid.blended, scenes, scales * grid.cell)
    # Tight crops show only the object, and so say nothing about backgrounds.
    areas = np.array([(s.window[2] - s.window[0]) * (s.window[3] - s.window[1]) for s in scenes])
    surroundings = np.mean(np.clip(areas / (scales**2 * np.prod(grid.size)) - _TIGHT, 0, 1))
    return _by_frequency(grid, lags + OWN_SHARE * surroundings * (own - lags))


def generic_background(grid: CellGrid) -> Background:
    """The background of a grid, from generated clutter alone."""
    return _by_frequency(grid, _generic(round(grid.spacing, 6), grid.blended))


def _by_frequency(grid: CellGrid, lags: NDArray[np.float64]) -> Background:
    steps = np.arange(-_LAG, _LAG + 1)
    taper = np.cos(steps * np.pi / (2 * _LAG + 2)) ** 2
    wrapped = np.zeros((grid.rows, grid.columns, CHANNELS, CHANNELS))
    tapered = lags[steps[:, None], steps] * np.outer(taper, taper)[..., None, None]
    np.add.at(wrapped, (steps[:, None] % grid.rows, steps % grid.columns), tapered)
    powers, axes = np.linalg.eigh(np.fft.rfft2(wrapped, axes=(0, 1)))
    return Background(grid, np.maximum(powers, 0), axes, float(np.trace(lags[0, 0])) / CHANNELS)


@lru_cache(maxsize=1)
def clutter_scenes() -> tuple[SceneEdgels, ...]:
    """Generated pictures that hold no object."""
    pictures = (dead_leaves(seed, _CLUTTER_SIDE, _CLUTTER_SIDE) for seed in range(_CLUTTER_PICTURES))
    return tuple(SceneEdgels(PhotoEdgels(picture)) for picture in pictures)


@lru_cache(maxsize=8)
def _generic(spacing: float, blended: bool) -> NDArray[np.float64]:
    scenes = clutter_scenes()
    return _autocovariance(spacing, blended, scenes, np.full(len(scenes), _CELL_RANGE[1] / spacing))


def _autocovariance(
    spacing: float, blended: bool, scenes: Sequence[SceneEdgels], cells: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Covariances by (row lag, column lag, channel, channel).

    Patches are read at random places, with cells from ``cells`` pixels down to a quarter of that.
    """
    from scipy import fft

    rng, grid = np.random.default_rng(0), CellGrid(_PATCH, _PATCH, 1.0, spacing, blended)
    readings = []
    for index in range(0, len(scenes), -(-len(scenes) // _PATCHES)):
        count, window = max(_PATCHES // len(scenes), 1), np.array(scenes[index].window)
        largest = min(cells[index], max(min(window[2:] - window[:2]), 1) / _PATCH)
        smallest = min(max(largest / 4, _CELL_RANGE[0] / spacing), largest)
        state = np.zeros((count, BENDS))
        state[:, SCALE] = rng.uniform(np.log(smallest), np.log(largest), count)
        reach = np.exp(state[:, SCALE, None]) * _PATCH / 2
        state[:, :SCALE] = window[:2] + reach + rng.random((count, 2)) * (window[2:] - window[:2] - 2 * reach)
        readings.append(read(scenes[index], grid, Placements(state, rng.random(count) < 0.5)))
    channels, known = (np.concatenate(arrays) for arrays in zip(*readings, strict=True))
    seen = float(known.sum())
    channels -= channels.sum(axis=(0, 2, 3), keepdims=True) / max(seen, 1) * known[:, None]
    padded = (_PATCH + _LAG,) * 2
    spectra = np.ascontiguousarray(fft.rfft2(channels, padded).transpose(2, 3, 1, 0))
    products = spectra @ spectra.conj().swapaxes(2, 3) / max(seen, 1)
    return fft.irfft2(products, padded, axes=(0, 1)).astype(float)
