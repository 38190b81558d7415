"""A depth image as the detector reads it: free of its unit and its kind, and with resampling undone."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edgel.depth.camera import Camera
from edgel.depth.image import DepthImage
from edgel.depth.noise.quantisation import MANY_VALUES, eight_bit_step
from edgel.depth.noise.repeats import blocks_of, tilted
from edgel.depth.noise.sampling import Sampling
from edgel.depth.noise.scale import Scale, sample, scale_of
from edgel.depth.noise.sparse import gathered
from edgel.depth.noise.trails import rippling_holes, without_trails
from edgel.depth.noise.transects import survey, transects_of

Floats = NDArray[np.float32]

# A frame may be sparse if this share of its readings come before a hole.
_SPARSE = 0.12
# Zeros were blended in if this share of the rims sink, and at least this many. The image's border is a rim.
_BLENDED, _FEWEST_DIPS = 0.15, 3
# Pixels were repeated if this share of the pairs on slopes are equal, and this share of all pairs.
_REPEATED, _FEWEST_REPEATS = 0.3, 0.01
# A rise is plain from this many quantisation steps, and this share of the depth.
_PLAIN_STEPS, _PLAIN_SHARE = 2.5, 0.002

_usual = lru_cache(maxsize=8)(Camera.usual)


@dataclass(frozen=True, eq=False)
class Readings:
    """A frame's readings on a dense (h, w) grid, and what every stage needs to know of them.

    Attributes:
        image: The (H, W) frame as it was given.
        sample: A sorted sample of its valid values.
        scale: What turns those into inverse depth.
        w: The grid's inverse depth, near 1 at the median, and NaN where there is none.
        plain_rise: The least difference in it that rounding does not explain, as a share.
        transects: Some of its rows and columns.
        sampling: How the grid lies over the image. None if its cells are the image's pixels.
        trails: (H, W) readings that had zeros blended into them, if any. ``w`` has them mended.
    """

    image: DepthImage
    sample: Floats
    scale: Scale
    w: Floats
    plain_rise: float
    transects: Floats
    sampling: Sampling | None = None
    trails: NDArray[np.bool_] | None = None

    @classmethod
    def of(cls, image: DepthImage) -> "Readings":
        """Look an image over."""
        values = sample(image.z)
        scale = scale_of(image, values)
        w = given = scale.inverse(image.z)
        transects, sampling, trails = transects_of(w), None, None
        plain = _plain_rise(scale.inverse(values))
        seen = survey(transects, scale.distance, plain)
        # JPEG's ripples in a hole are not sparse readings, though they look it.
        level = eight_bit_step(values) if seen.dips and image.kind != "relative" else 0.0
        if level and (trails := rippling_holes(image.z, level)) is not None:
            w, values = np.where(trails, np.float32(np.nan), w), sample(np.where(trails, np.nan, image.z))
        elif seen.rims >= _SPARSE * seen.readings and (grid := gathered(w)):
            sampling, w = grid
        elif sampling := blocks_of(w):
            w = sampling.reduced(w)
        elif seen.dips >= max(_BLENDED * seen.rims, _FEWEST_DIPS) and image.kind != "relative":
            z, trails = without_trails(image.z, float(values[len(values) // 2]))
            w, values = scale.inverse(z), sample(z)
        elif seen.repeats >= max(_REPEATED * seen.slopes, _FEWEST_REPEATS * seen.readings, 1):
            w = tilted(w)
        if w is not given:
            transects = transects_of(w)
        return cls(image, values, scale, w, plain, transects, sampling, trails)

    @property
    def camera(self) -> Camera:
        """The grid's camera: from the image's, or else from a usual one."""
        camera = self.image.camera or _usual(*self.image.z.shape[::-1])
        return camera if self.sampling is None else self.sampling.camera(camera)

    @property
    def sparse(self) -> bool:
        """Whether the image's readings lie apart."""
        return self.sampling is not None and self.sampling.scattered is not None

    def grid(self) -> DepthImage:
        """The grid as a frame of its own."""
        if self.sampling is None:
            return self.image
        z = self.scale.readings(self.w.astype(float))
        return replace(self.image, z=z, camera=self.image.camera and self.camera)

    def reduced(self, plane: NDArray) -> NDArray:
        """An (H, W, ...) map of the image, on the grid."""
        return plane if self.sampling is None else self.sampling.reduced(plane)

    def enlarged(self, plane: NDArray) -> NDArray:
        """An (h, w, ...) map of the grid, over the image."""
        return plane if self.sampling is None else self.sampling.enlarged(plane)

    def on_borders(self, cuts: NDArray[np.bool_], axis: int) -> NDArray[np.bool_]:
        """Cuts to the right of the grid's cells (axis 0) or below them, between the image's pixels."""
        if self.sampling is None:
            return cuts
        last = np.zeros(self.sampling.size[1 - axis], bool)
        last[(self.sampling.rows if axis else self.sampling.columns)[1:] - 1] = True
        return cuts.take(self.sampling.cells) & (last[:, None] if axis else last)


def _plain_rise(w: Floats) -> float:
    """From a sorted sample of inverse depths, by the gaps between its distinct values."""
    rises = (w[1:] != w[:-1]).nonzero()[0]
    # A few levels may be a drawn scene, and their gaps its jumps.
    if len(rises) < MANY_VALUES:
        return _PLAIN_SHARE
    gaps = np.sort(np.abs(w[rises + 1] / w[rises] - 1))
    return max(_PLAIN_STEPS * float(gaps[len(gaps) // 2]), _PLAIN_SHARE)
