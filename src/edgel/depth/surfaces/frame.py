"""What the surface stage is given: a frame's readings and the jumps between them, as plain arrays."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.depth.camera import Camera
from edgel.depth.image import DepthImage
from edgel.depth.noise.model import Noise

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]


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
    """

    depth: DepthImage
    camera: Camera
    noise: Noise
    inverse: Floats
    sigma: Floats
    flying: Mask
    cut_right: Mask
    cut_down: Mask
