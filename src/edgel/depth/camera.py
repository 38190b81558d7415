"""Which way each pixel looks."""

import math
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.depth import lens
from edgel.errors import EdgelError

# Across the longer side. Depth cameras run from 57° (Kinect 1) to 90° (RealSense D435).
USUAL_FIELD_OF_VIEW = 65.0
# How many numbers make a camera: fx, fy, cx, cy, or a 3x3, 3x4 or 4x4 matrix.
COUNTS = (4, 9, 12, 16)


@dataclass(frozen=True)
class Camera:
    """Intrinsics, in pixels.

    Attributes:
        fx, fy, cx, cy: The pinhole model. A negative focal length flips that axis.
        size: The ``(width, height)`` that they were made for, if known. Other sizes are refused.
        distortion: OpenCV's ``k1, k2, p1, p2, k3, k4, k5, k6``, or the first few of them.
        baseline: Of a stereo pair, in metres. It turns disparity into depth.
        disparity_offset: Added to each disparity first (Middlebury's ``doffs``).
        directions: (H, W, 3) rays that replace the pinhole model, for a sensor that has none.
        shear: The camera matrix's skew over ``fx``, which stays the same when the image is resized.
    """

    fx: float
    fy: float
    cx: float
    cy: float
    size: tuple[int, int] | None = None
    distortion: tuple[float, ...] = ()
    baseline: float | None = None
    disparity_offset: float = 0.0
    directions: NDArray[np.float32] | None = field(default=None, compare=False, repr=False)
    shear: float = 0.0

    def __post_init__(self) -> None:
        try:
            for name in ("fx", "fy", "cx", "cy", "disparity_offset", "shear"):
                object.__setattr__(self, name, float(getattr(self, name)))
            terms = tuple(map(float, np.ravel(() if self.distortion is None else self.distortion)))
            if self.size is not None:
                width, height = self.size
                object.__setattr__(self, "size", (int(width), int(height)))
            if self.baseline is not None:
                object.__setattr__(self, "baseline", float(self.baseline))
            if self.directions is not None:
                object.__setattr__(self, "directions", np.ascontiguousarray(self.directions, np.float32))
        except (TypeError, ValueError, OverflowError) as error:
            raise EdgelError(f"a camera is made of numbers: {error}") from error
        numbers = (self.fx, self.fy, self.cx, self.cy, self.disparity_offset, self.shear, *terms)
        if not all(map(math.isfinite, numbers)) or self.fx == 0 or self.fy == 0:
            raise EdgelError(f"a camera needs finite numbers and focal lengths other than 0: {numbers[:4]}")
        if any(terms[lens.TERMS :]):
            raise EdgelError("distortion may have 8 terms at most: k1, k2, p1, p2, k3, k4, k5, k6")
        if self.baseline is not None and not 0 < self.baseline < math.inf:
            raise EdgelError(f"a baseline must be positive, not {self.baseline}")
        if self.directions is not None and self.directions.shape[2:] != (3,):
            raise EdgelError(f"directions must have shape (H, W, 3), not {self.directions.shape}")
        object.__setattr__(self, "distortion", terms[: lens.TERMS] if any(terms) else ())

    @classmethod
    def usual(cls, width: int, height: int) -> "Camera":
        """A stand-in with a usual field of view: good for edges, never used for metric output."""
        focal = max(width, height) / 2 / math.tan(math.radians(USUAL_FIELD_OF_VIEW / 2))
        return cls(focal, focal, (width - 1) / 2, (height - 1) / 2, (width, height))

    def check_size(self, width: int, height: int) -> None:
        """Refuse an image that these intrinsics were not made for."""
        size = self.size if self.directions is None else self.directions.shape[1::-1]
        if size is not None and size != (width, height):
            raise EdgelError(f"the camera is for {size[0]}x{size[1]} but the image is {width}x{height}")

    def rays(self, width: int, height: int) -> NDArray[np.float32]:
        """(H, W, 3) ray of each pixel with the distortion undone. Pinhole rays have z = 1."""
        self.check_size(width, height)
        if self.directions is not None:
            return self.directions
        if self.distortion:
            return _undistorted(self, width, height)[0].copy()
        rays = np.ones((height, width, 3), np.float32)
        x, y = self._seen(width, height)
        rays[..., 0], rays[..., 1] = x.astype(np.float32), y.astype(np.float32)[:, None]
        if self.shear:
            rays[..., 0] -= self.shear * rays[..., 1]
        return rays

    def covers(self, width: int, height: int) -> NDArray[np.bool_]:
        """(H, W) pixels whose rays are exact: all but those beyond a fold in the lens model."""
        self.check_size(width, height)
        if self.distortion and self.directions is None:
            return _undistorted(self, width, height)[1].copy()
        return np.ones((height, width), bool)

    def _seen(self, width: int, height: int) -> tuple[NDArray, NDArray]:
        return (np.arange(width) - self.cx) / self.fx, (np.arange(height) - self.cy) / self.fy


def as_camera(camera: Camera | ArrayLike) -> Camera:
    """A camera from ``fx, fy, cx, cy``, or a 3x3, 3x4 or 4x4 matrix; a square one in either order."""
    if isinstance(camera, Camera):
        return camera
    try:
        flat = np.asarray(camera, np.float64).ravel()
    except (TypeError, ValueError):
        raise EdgelError(
            f"camera must be an edgel.Camera, a 3x3 matrix or fx, fy, cx, cy, not {type(camera).__name__}: "
            "edgel.read_camera reads files"
        ) from None
    if flat.size == 4:
        return Camera(*flat)
    if flat.size not in COUNTS:
        raise EdgelError(f"a camera is fx, fy, cx, cy or a 3x3 or 4x4 matrix, not {flat.size} numbers")
    full = flat.reshape(4 if flat.size == 16 else 3, -1)
    for k in (full[:3, :3], full[:3, :3].T):
        if k[1, 0] == k[2, 0] == k[2, 1] == 0 and k[2, 2] == 1 and k[:2, 2].any():
            return with_skew(Camera(k[0, 0], k[1, 1], k[0, 2], k[1, 2]), k[0, 1])
    raise EdgelError("the matrix is not of the form [fx s cx; 0 fy cy; 0 0 1]: is it a pose?")


def with_skew(camera: Camera, skew: float) -> Camera:
    """The camera whose matrix has this entry, in pixels, between ``fx`` and ``cx``."""
    return replace(camera, shear=skew / camera.fx)


# Every frame of a stream asks for the same rays. Four serves a rig of several cameras.
@lru_cache(maxsize=4)
def _undistorted(camera: Camera, width: int, height: int) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    return lens.undistort(*camera._seen(width, height), camera.distortion, camera.shear)
