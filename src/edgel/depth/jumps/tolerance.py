"""How far each pixel may lie from its plane: the sensor's noise and rounding, and the surface's roughness."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.depth.jumps import candidates
from edgel.depth.jumps.priors import weights_for
from edgel.depth.noise.frame import Frame
from edgel.depth.noise.model import Noise

Floats = NDArray[np.float32]

# σ is at least this many quantisation steps, so that one terrace is never a jump.
_ROUNDING = 0.62
# The most roughness, as a share of the depth: a coarse image must still show a step of 2%.
_ROUGHEST = 0.003
# This share of any noise's variance is independent from pixel to pixel.
_GRAIN = 0.03


@dataclass(frozen=True, eq=False)
class Tolerance:
    """A pixel's σ, as a share of its depth, is ``table`` at its level times ``gains`` at its tile.

    Attributes:
        noise: The sensor's model.
        laws: The frame's slope laws.
        table: σ at each of ``candidates.TABLE_LEVELS``.
        gains: A factor for each tile of ``2**tile_bits`` pixels a side.
        footprint: The width of a pixel, as a share of its depth.
        smooth: The share of a typical pixel's variance that is correlated with its neighbours'.
        sensor: The sensor's part of ``table``, or the caller's own map of it.
    """

    noise: Noise
    laws: Floats
    table: Floats
    gains: Floats
    tile_bits: int
    footprint: float
    smooth: float
    sensor: Floats

    @classmethod
    def of(cls, frame: Frame, noise: Noise, sigma_map: Floats | None) -> "Tolerance":
        """From a noise model, and the (H, W) σ of each reading if the caller has it."""
        laws, scale = frame.slope_laws(), frame.scale
        footprint = float(laws[:, laws.shape[1] // 2, laws.shape[2] // 2, 1].min())
        levels = candidates.TABLE_LEVELS.astype(float)
        readings, share = scale.readings(levels), scale.gain / levels
        sensor = np.minimum(noise.sigma(readings) * share, 1)
        rounding = np.minimum(_ROUNDING * noise.step(readings) * share, 1)
        rough = min(weights_for(noise).roughness * footprint, _ROUGHEST)
        grain = np.hypot(rounding, rough).astype(np.float32)
        table = np.hypot(np.maximum(sensor, rounding), rough).astype(np.float32)
        middle = len(table) // 2
        smooth = max(0.0, 1 - max(_GRAIN, float(grain[middle] / table[middle]) ** 2))
        if sigma_map is None:
            gains = candidates.local_gains(frame.z, scale.offset, scale.gain, table)
            return cls(
                noise, laws, table, gains, candidates.TILE_BITS, footprint, smooth, sensor.astype(np.float32)
            )
        with np.errstate(all="ignore"):
            own = np.fmin(np.abs(frame.reduced(sigma_map) / (frame.z + scale.offset)), 1)
        gains = np.hypot(own, candidates.look_up(frame.z, scale.offset, scale.gain, grain))
        return cls(noise, laws, np.ones_like(table), gains, 0, footprint, smooth, own)

    @property
    def difference(self) -> float:
        """The noise in the difference of two neighbours, over what it would be if they were independent."""
        correlation = self.noise.correlation
        return math.sqrt(1 - self.smooth * math.exp(-0.25 / correlation**2)) if correlation > 0.1 else 1.0

    def sensor_noise(self, frame: Frame) -> Floats:
        """The sensor's σ at each pixel of ``frame.z``, as a share of its depth."""
        if self.sensor.ndim == 2:
            return self.sensor
        sigma = candidates.look_up(frame.z, frame.scale.offset, frame.scale.gain, self.sensor)
        whole = (
            candidates.look_up(frame.z, frame.scale.offset, frame.scale.gain, self.table)
            if self.gains.max() > 1
            else sigma
        )
        tile = 1 << self.tile_bits
        for row, column in np.argwhere(self.gains > 1):
            part = np.s_[row * tile : (row + 1) * tile, column * tile : (column + 1) * tile]
            sigma[part] = whole[part] * self.gains[row, column]
        return sigma
