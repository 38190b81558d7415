"""How far each pixel may lie from its plane: the sensor's noise and rounding, and the surface's roughness."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.noise.dilation import dilated
from edgel.depth.noise.model import Noise
from edgel.depth.noise.readings import Readings
from edgel.depth.noise.slopes import slope_laws
from edgel.depth.noise.sparse import slopes_of

Floats = NDArray[np.float32]
f32 = np.float32

# σ is at least this many quantisation steps, so that one terrace is never a jump.
_ROUNDING = 0.62
_SIGMAS_PER = np.array([[1], [_ROUNDING]])
# The most roughness, as a share of the depth: a coarse image must still show a step of 2%.
_ROUGHEST = 0.003
# Pixels count as oblong from this aspect.
_OBLONG = 1.5
# This share of any noise's variance is independent from pixel to pixel.
_GRAIN = 0.03

# σ is tabled at 32 entries to the octave, for inverse depths from 2⁻⁸ to 2⁸. A float's top bits index it.
_SHIFT, _ENTRIES, _FIRST = 18, 512, (127 - 8) << 5
_TABLED = (
    (((np.arange(_ENTRIES, dtype=np.int32) + _FIRST) << _SHIFT) + (1 << _SHIFT - 1)).view(f32).astype(float)
)

# Local noise is measured in tiles of this many pixels a side, on every other row.
_TILE = 16
# One pixel in 25 of white noise is a spike of over 1.5σ.
_SPIKY_SHARE, _SPIKE_SIGMAS = 0.04, 1.5
# A lesser excess is chance, and a greater leaves nothing to find.
_LEAST_GAIN, _MOST_GAIN = 1.4, 1e4
# A noisy patch does not end at a tile's border: the tiles around take this share of its gain.
_SPILL = 0.7

# A projected reading may lie this many pixels from its place. The slope there is the steepest of those within
# this many cells, since each is measured on the low side.
_PROJECTED, _SLOPE_REACH = f32(0.6), 2
# Ripples reach across a JPEG block from a step, and their σ is at most this share of its height.
_RIPPLE_REACH, _RIPPLE_SHARE = 8, 0.1


@dataclass(frozen=True, eq=False)
class Tolerance:
    """Each pixel's σ on the (h, w) grid, as a share of its depth.

    Attributes:
        noise: The sensor's model.
        laws: The grid's slope laws.
        sigma: (h, w) noise, rounding and roughness together.
        footprint: The width of a pixel, as a share of its depth.
        smooth: The share of a typical pixel's variance that is correlated with its neighbours'.
        rough: The share that is roughness.
        terrace: A typical quantisation step, in inverse depth.
        tables: The sensor's part of σ, and the whole, by inverse depth.
        own: The caller's map of the sensor's part, if any.
    """

    noise: Noise
    laws: Floats
    sigma: Floats
    footprint: float
    smooth: float
    rough: float
    terrace: float
    tables: tuple[Floats, Floats]
    own: Floats | None

    @classmethod
    def of(cls, frame: Readings, noise: Noise, roughness: float, sigmas: Floats | None = None) -> "Tolerance":
        """From a noise model, the roughness in footprints, and the (H, W) σ of each reading if known."""
        w, scale = frame.w, frame.scale
        laws = slope_laws(frame.camera, w.shape, frame.image.kind == "range")
        footprint = min(laws[:, laws.shape[1] // 2, laws.shape[2] // 2, 1].tolist())
        sizes = scale.sizes(_TABLED)
        both = noise.sigma_and_step(sizes - float(scale.offset)) / sizes
        sensor, rounding = np.minimum(both * _SIGMAS_PER, 1).astype(f32)
        rough = f32(min(roughness * footprint, _ROUGHEST))
        table = np.sqrt(np.maximum(sensor, rounding) ** 2 + rough * rough)
        typical, step = float(table[_ENTRIES // 2]), float(rounding[_ENTRIES // 2]) / _ROUNDING
        smooth = max(0.0, 1 - max(_GRAIN, (math.hypot(_ROUNDING * step, rough) / typical) ** 2))
        shares = smooth, (float(rough) / typical) ** 2, step
        if sigmas is not None:
            with np.errstate(all="ignore"):
                own = np.fmin(frame.reduced(sigmas) / scale.sizes(w), 1)
            sigma = np.hypot(own, _at(w, np.hypot(rounding, rough)))
            return cls(noise, laws, sigma, footprint, *shares, (sensor, table), own)
        sigma = _at(w, table)
        if noise.ringing:
            sigma = np.hypot(sigma, _ripples(frame, noise.ringing))
        if frame.sparse:
            slopes = np.fmin(slopes_of(w, frame.image.z.shape) / w, 1) * (w > 0)
            sigma = np.hypot(sigma, _PROJECTED * dilated(slopes, _SLOPE_REACH))
        _raise_where_spiky(w, sigma)
        return cls(noise, laws, sigma, footprint, *shares, (sensor, table), None)

    def along(self, axis: int) -> Floats:
        """``sigma`` along rows or down columns. Surfaces stray further between a LiDAR's distant beams."""
        spread = float(self.laws[axis, self.laws.shape[1] // 2, self.laws.shape[2] // 2, 1])
        if spread < _OBLONG * self.footprint:
            return self.sigma
        extra = self.rough * float(self.tables[1][_ENTRIES // 2]) ** 2 * ((spread / self.footprint) ** 2 - 1)
        return np.sqrt(self.sigma**2 + f32(extra))

    def difference(self, steepest: float) -> float:
        """σ in the difference of two neighbours, over what it would be if they were independent.

        Blur smooths roughness as it does a step, whose steepest pair holds the share ``steepest``.
        """
        correlation = self.noise.correlation
        shared = self.smooth * math.exp(-0.25 / correlation**2) if correlation > 0.1 else 0.0
        return math.sqrt(max(1 - shared - self.rough * (1 - steepest**2), _GRAIN))

    def sensor_noise(self, w: Floats) -> Floats:
        """The sensor's part of ``sigma``, given the grid. Where σ was raised, that is all of it."""
        if self.own is not None:
            return self.own
        sensor = np.empty_like(w)
        _unless_raised(w.view(np.int32).reshape(-1), *self.tables, self.sigma.reshape(-1), sensor.reshape(-1))
        return sensor


def _at(w: Floats, table: Floats) -> Floats:
    entries = np.empty_like(w)
    _look_up(w.view(np.int32), table, np.empty(w.shape[1], np.uint16), entries)
    return entries


@kernel
def _look_up(bits: NDArray[np.int32], table: Floats, places: NDArray[np.uint16], entries: Floats) -> None:
    # Two loops, so that the first vectorises.
    for y in range(len(bits)):
        for x in range(len(places)):
            place = np.int32((bits[y, x] >> _SHIFT) - _FIRST)
            places[x] = min(max(place, np.int32(0)), np.int32(_ENTRIES - 1))
        for x in range(len(places)):
            entries[y, x] = table[places[x]]


@kernel
def _unless_raised(bits: NDArray[np.int32], part: Floats, whole: Floats, sigma: Floats, out: Floats) -> None:
    for i in range(len(bits)):
        place = (bits[i] >> _SHIFT) - _FIRST
        at = np.uint64(0 if place < 0 else place if place < _ENTRIES else _ENTRIES - 1)
        tabled = part[at]
        out[i] = sigma[i] if sigma[i] > whole[at] else tabled


def _ripples(frame: Readings, ringing: float) -> Floats:
    """The σ of ringing at each pixel, as a share of its depth: none far from any step."""
    with np.errstate(all="ignore"):
        values = frame.scale.sizes(frame.w)
        steps = np.zeros_like(values)
        for lines, largest in ((values, steps), (values.T, steps.T)):
            np.fmax(largest[1:-1], np.abs(lines[2:] - lines[:-2]), out=largest[1:-1])
        return np.fmin(np.minimum(_RIPPLE_SHARE * dilated(steps, _RIPPLE_REACH), f32(ringing)) / values, 1)


def _raise_where_spiky(w: Floats, sigma: Floats) -> None:
    """Raise σ in the tiles that are noisier than it says: dark, shiny and distant corners are.

    The measure is the height of spikes, pixels above or below all four neighbours, which no step, slope or
    pole makes.
    """
    rows, columns = (-(-size // _TILE) for size in w.shape)
    gains = np.ones((rows, columns), f32)
    spikes = np.full((_TILE // 2, columns * _TILE), np.nan, f32)
    if _spike_gains(w, sigma, spikes, np.empty((2, columns * _TILE), np.int32), gains):
        _multiply(sigma, np.maximum(gains, _SPILL * dilated(gains, 1)))


@kernel
def _spike_gains(w: Floats, sigma: Floats, spikes: Floats, counts: NDArray[np.int32], gains: Floats) -> bool:
    """Fill in the gains of the noisy tiles, and say whether there are any."""
    (height, width), noisy = w.shape, False
    for row in range(len(gains)):
        for x in range(counts.shape[1]):
            counts[0, x] = counts[1, x] = 0
        lines = min(_TILE // 2, (height - 1 - row * _TILE) // 2)
        for line in range(lines):
            y = np.uint64(row * _TILE + 2 * line)
            for x in range(width - 2):
                a, b, c, d, here = w[y + 1, x], w[y + 1, x + 2], w[y, x + 1], w[y + 2, x + 1], w[y + 1, x + 1]
                size = max(here - max(max(a, b), max(c, d)), min(min(a, b), min(c, d)) - here)
                size = size / (sigma[y + 1, x + 1] * here) if a + b + c + d > 0 else f32(np.nan)
                spikes[line, x] = size
                counts[0, x] += size == size
                counts[1, x] += size > f32(_SPIKE_SIGMAS * _LEAST_GAIN)
        for column in range(gains.shape[1]):
            seen = over = 0
            for x in range(_TILE):
                seen, over = seen + counts[0, column * _TILE + x], over + counts[1, column * _TILE + x]
            level = f32(_LEAST_GAIN)
            while over > max(_SPIKY_SHARE * seen, 2.0) and level < _MOST_GAIN:
                gains[row, column], noisy = level * 2**0.25, True
                level, over = level * f32(2**0.5), 0
                for line in range(lines):
                    for x in range(_TILE):
                        over += spikes[line, column * _TILE + x] > level * f32(_SPIKE_SIGMAS)
    return noisy


@kernel
def _multiply(sigma: Floats, gains: Floats) -> None:
    for y in range(len(sigma)):
        for column in range(gains.shape[1]):
            gain = gains[y // _TILE, column]
            if gain > 1:
                for x in range(column * _TILE, min((column + 1) * _TILE, sigma.shape[1])):
                    sigma[y, x] *= gain
