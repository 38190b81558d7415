"""A depth image as the detector reads it: free of its unit, its kind and any repeated pixels."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgel.depth.camera import Camera
from edgel.depth.image import DepthImage
from edgel.depth.noise.quantisation import Patches, patch_starts
from edgel.depth.noise.scale import Scale, sample, scale_of
from edgel.depth.noise.slopes import slope_laws


@dataclass(frozen=True, eq=False)
class Frame:
    """A frame and what every stage needs to know of it.

    Attributes:
        depth: The image as it was given.
        z: Its readings, one for each patch if it was enlarged by repeating them.
        patches: Then, the first row and the first column of each.
        readings: A sorted sample of the valid ones.
        scale: What turns them into inverse depth.
    """

    depth: DepthImage
    z: NDArray[np.float32]
    patches: Patches | None
    readings: NDArray[np.float32]
    scale: Scale

    @classmethod
    def of(cls, depth: DepthImage) -> "Frame":
        """Look an image over."""
        patches = patch_starts(depth.z)
        z = depth.z if patches is None else depth.z[np.ix_(*patches)]
        readings = sample(z)
        return cls(depth, z, patches, readings, scale_of(depth, readings))

    @property
    def camera(self) -> Camera:
        """The image's camera, or a usual one."""
        return self.depth.camera or Camera.usual(*self.depth.z.shape[::-1])

    def slope_laws(self) -> NDArray[np.float32]:
        """See :func:`edgel.depth.noise.slopes.slope_laws`. They are for the pixels of ``z``."""
        camera = self.camera
        if self.patches is not None:
            y, x = np.divide(self.z.shape, self.depth.z.shape)
            rays = None if camera.directions is None else self.reduced(camera.directions)
            fx, fy, cx, cy = camera.fx * x, camera.fy * y, camera.cx * x, camera.cy * y
            camera = replace(camera, fx=fx, fy=fy, cx=cx, cy=cy, size=None, directions=rays)
        return slope_laws(camera, self.z.shape, self.depth.kind == "range")

    def reduced(self, plane: NDArray) -> NDArray:
        """A map of the whole image, at the pixels of ``z``."""
        return plane if self.patches is None else plane[np.ix_(*self.patches)]

    def enlarged(self, plane: NDArray) -> NDArray:
        """A map of ``z``, over the whole image."""
        for axis, starts in enumerate(self.patches or ()):
            plane = np.repeat(plane, np.diff(starts, append=self.depth.z.shape[axis]), axis)
        return plane
