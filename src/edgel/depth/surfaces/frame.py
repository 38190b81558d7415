"""What the surface stage is given: a frame's readings and the jumps between them, as plain arrays."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from edgel.depth.camera import Camera
from edgel.depth.image import DepthImage
from edgel.depth.noise.model import Noise

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]

# In pixels: mixed pixels alone read as a blur of up to this.
_MIXING = 0.4


@dataclass(frozen=True, eq=False)
class CutFrame:
    """A frame that is cut between its pixels at every jump. Each array is (H, W).

    Attributes:
        depth: The readings, with the caller's camera or none.
        camera: The caller's camera, or the one that was assumed.
        noise: The sensor's noise model.
        inverse: Inverse depth to an unknown factor, NaN where there is no reading.
        sigma: Its noise.
        flying: The pixels that lie on no surface.
        cut_right, cut_down: Whether a jump parts a pixel from the one to its right, or below it.
        known_scale: ``scale``, where ``inverse`` is not made of ``depth`` pixel by pixel.
    """

    depth: DepthImage
    camera: Camera
    noise: Noise
    inverse: Floats
    sigma: Floats
    flying: Mask
    cut_right: Mask
    cut_down: Mask
    known_scale: float | None = None

    @cached_property
    def rays(self) -> Floats:
        """(3, H, W) direction of each pixel. Its point is that over ``inverse``, to a common factor."""
        height, width = self.inverse.shape
        # Cameras that differ only in their own directions compare equal, so those cannot be cached.
        make = _rays if self.camera.directions is None else _rays.__wrapped__
        return make(self.camera, width, height)

    @cached_property
    def scale(self) -> float:
        """That factor: a point is ``scale * ray / inverse``, in metres or else in the readings' own unit."""
        if self.known_scale is not None:
            return self.known_scale
        # Mended readings are flying, and differ from the frame's own.
        middle = len(self.inverse) // 2
        rows = (
            np.s_[middle : middle + 1]
            if np.any((self.inverse[middle] > 0) & ~self.flying[middle])
            else np.s_[0:]
        )
        at = rows.start * self.inverse.shape[1] + int(
            np.argmax((self.inverse[rows] > 0) & ~self.flying[rows])
        )
        reading, ray = float(self.depth.z.flat[at]), self.rays.reshape(3, -1)[:, at]
        if self.depth.kind == "relative" or not math.isfinite(reading):
            return 1.0
        if self.depth.kind == "disparity":
            reading = (
                (self.camera.baseline or 1) * abs(self.camera.fx) / (reading + self.camera.disparity_offset)
            )
        return reading * float(
            self.inverse.flat[at] / (np.linalg.norm(ray) if self.depth.kind == "range" else ray[2])
        )


def terrace(noise: Noise) -> float:
    """A sensor's usual quantisation step, in standard deviations of its noise."""
    ratios = sorted(step / sigma for step, sigma in zip(noise.steps, noise.sigmas, strict=False) if sigma)
    return ratios[len(ratios) // 2] if ratios else 0.0


def skirt(blur: float) -> int:
    """How many pixels beside a jump a sensor's blur bends. One mixed pixel is flying, and bends none."""
    return round(2 * blur) if blur > _MIXING else 0


# Every frame of a stream asks for the same rays, at two sizes.
@lru_cache(maxsize=4)
def _rays(camera: Camera, width: int, height: int) -> Floats:
    return np.ascontiguousarray(np.moveaxis(camera.rays(width, height), -1, 0))
