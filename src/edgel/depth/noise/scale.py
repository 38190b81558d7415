"""One scale for every kind and unit of frame, so that nothing downstream depends on either."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.compiled import kernel
from edgel.depth.image import DepthImage
from edgel.depth.noise.model import DISTANCES

# A network's inverse depth has lost its shift. Give it that of a room five times as deep as it is near.
_FARTHEST_SHARE = 0.25
# Inverse depths are held within this factor of 1, so that one absurd reading overflows nothing.
_EXTREME = np.float32(1e12)
_SAMPLES = 4096
# Keeps the round ratios of whole-number readings off the borders between table entries.
_OFF_ROUND = 1.0137


class Scale(NamedTuple):
    """``(z + offset) * gain`` is positive, and near 1 at a frame's median.

    It is a distance if ``distance`` is set, and otherwise the inverse of one.
    """

    offset: np.float32
    gain: np.float32
    distance: bool

    def inverse(self, z: ArrayLike) -> NDArray[np.float32]:
        """The inverse depth of readings, to a common factor."""
        readings = np.ascontiguousarray(z, np.float32)
        w = np.empty_like(readings)
        _invert(readings.reshape(-1), self.offset, self.gain, self.distance, w.reshape(-1))
        return w

    def readings(self, w: NDArray) -> NDArray:
        """The inverse of :meth:`inverse`."""
        return self.sizes(w) - self.offset

    def sizes(self, w: NDArray) -> NDArray:
        """What an error of 100% in inverse depth is worth, to first order, in the readings' unit."""
        return (1 / w if self.distance else w) / self.gain


@kernel
def _invert(
    z: NDArray[np.float32], offset: np.float32, gain: np.float32, distance: bool, w: NDArray[np.float32]
) -> None:
    for index in range(len(z)):
        value = (z[index] + offset) * gain
        value = _EXTREME if value > _EXTREME else value
        value = np.float32(1) / _EXTREME if value < np.float32(1) / _EXTREME else value
        w[index] = np.float32(1) / value if distance else value


def sample(z: NDArray[np.float32]) -> NDArray[np.float32]:
    """A few thousand valid readings from all over a frame, sorted."""
    flat = z.reshape(-1)
    stride = max(1, flat.size // _SAMPLES)
    while math.gcd(stride, z.shape[1]) > 1:
        stride += 1
    readings = np.sort(flat[::stride])
    readings = readings[: readings.searchsorted(np.float32(np.nan))]
    return readings if len(readings) >= _SAMPLES // 16 else np.sort(flat[flat == flat])


def scale_of(depth: DepthImage, readings: NDArray[np.float32]) -> Scale:
    """The scale of a frame, given its :func:`sample`."""
    if len(readings) == 0:
        return Scale(np.float32(0), np.float32(1), depth.kind in DISTANCES)
    offset = 0.0
    if depth.kind == "relative":
        low, high = float(np.fmin.reduce(depth.z, axis=None)), float(readings[len(readings) * 99 // 100])
        span = high - low or float(np.fmax.reduce(depth.z, axis=None)) - low or abs(low) or 1.0
        offset = _FARTHEST_SHARE * span - low
    elif depth.kind == "disparity" and depth.camera is not None:
        offset = depth.camera.disparity_offset
    middle = float(readings[len(readings) // 2]) + offset
    largest = float(np.finfo(np.float32).max)
    gain = _OFF_ROUND / max(middle, 2 / largest)
    return Scale(np.float32(min(max(offset, -largest), largest)), np.float32(gain), depth.kind in DISTANCES)
