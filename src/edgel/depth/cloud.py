"""An organised cloud of points as a depth image, with the camera that its points imply."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgel.depth.camera import Camera
from edgel.errors import EdgelError

# Pixels. Coordinates printed to a few digits miss by less than this; lens distortion misses by more.
_PINHOLE_ERROR = 0.1
# Beyond this share of the image's size from the best pinhole, z is not a depth along the sensor's axis.
_LENS_ERROR = 0.2
_FIT_POINTS = 20_000
# Clouds are in metres by convention (PCL, ROS), but some scanners write millimetres and do not say so.
_FARTHEST_MEDIAN = 100.0
# Normals stored in half floats, or decoded from 8 bits, are this near to unit length.
_UNIT_LENGTH = 0.02


@dataclass(frozen=True, eq=False)
class Projected:
    """A cloud as its sensor saw it.

    Attributes:
        values: (H, W) depth or range in the cloud's own unit, NaN where there is no point.
        camera: Gives the points back. None if there are none.
        unit: 1 if the points can be in metres, else None.
        kind: ``depth``, or ``range`` if the points do not lie before one lens.
    """

    values: NDArray
    camera: Camera | None
    unit: float | None
    kind: str

    @property
    def is_pinhole(self) -> bool:
        """Whether four intrinsics explain every point."""
        return self.camera is None or self.camera.directions is None


def project(points: NDArray) -> Projected:
    """(H, W, 3) points in the sensor's frame. NaN, infinity and the origin mean no point."""
    height, width = points.shape[:2]
    points = points.astype(np.result_type(points.dtype, np.float32), copy=False)
    with np.errstate(all="ignore"):
        distance = np.sqrt(np.einsum("ijk,ijk->ij", points, points))
        valid = np.isfinite(distance) & (distance > 0)
        if not valid.any():
            return Projected(np.full((height, width), np.nan, np.float32), None, 1.0, "depth")
        unit = 1.0 if np.median(distance[valid]) < _FARTHEST_MEDIAN else None
        camera, error = _fit_pinhole(points, valid)
        frontal = error < _LENS_ERROR * max(width, height)
        values = np.where(valid, points[..., 2] if frontal else distance, np.nan)
        if error > _PINHOLE_ERROR:
            rays = _filled(points / values[..., None], valid)
            rays /= 1 if frontal else np.linalg.norm(rays, axis=2, keepdims=True)
            camera = replace(camera, directions=rays)
    return Projected(values, camera, unit, "depth" if frontal else "range")


def project_array(channels: NDArray) -> Projected:
    """:func:`project`, for three channels that nothing but their values shows to be points."""
    if channels.dtype.kind != "u":
        cloud = project(channels)
        if cloud.is_pinhole:
            return cloud
        with np.errstate(all="ignore"):
            lengths = np.linalg.norm(channels[np.isfinite(cloud.values)].astype(np.float32), axis=1)
        if np.abs(lengths - 1).max() < _UNIT_LENGTH:
            raise EdgelError("its 3 channels are normals, not depth or points")
        # A sensor sees to both sides of its axis, and colours are never negative.
        if (channels < 0).any():
            return cloud
    raise EdgelError(
        "this is a colour picture (a photograph, or depth colourised for viewing), with no distances in it: "
        "give the sensor's raw 16-bit or float depth, or points in its own frame"
    )


def _fit_pinhole(points: NDArray, valid: NDArray[np.bool_]) -> tuple[Camera, float]:
    """The least-squares pinhole, and the larger of its errors in x and y (99th percentile, in pixels)."""
    height, width = valid.shape
    if (points[..., 2][valid] <= 0).any():
        return Camera.usual(width, height), np.inf
    chosen = np.flatnonzero(valid)
    chosen = chosen[np.linspace(0, len(chosen) - 1, min(len(chosen), _FIT_POINTS)).astype(np.intp)]
    rows, columns = np.divmod(chosen, width)
    x, y, z = points[rows, columns].astype(np.float64).T
    lines, errors = [], []
    for slope, pixel in ((x / z, columns), (y / z, rows)):
        spread = slope - slope.mean()
        focal = spread @ (pixel - pixel.mean()) / (spread @ spread)
        if not np.isfinite(focal) or focal == 0:
            return Camera.usual(width, height), np.inf
        lines.append((focal, pixel.mean() - focal * slope.mean()))
        errors.append(np.percentile(np.abs(focal * spread + pixel.mean() - pixel), 99))
    (fx, cx), (fy, cy) = lines
    return Camera(fx, fy, cx, cy, (width, height)), float(max(errors))


def _filled(rays: NDArray, valid: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Rays for the pixels without a point too, interpolated along the rows and then between them."""
    filled = rays.astype(np.float32)
    seen = np.asarray(valid.any(axis=1))
    for row in np.flatnonzero(seen & ~valid.all(axis=1)):
        _interpolate(filled[row], valid[row])
    if not seen.all():
        for column in filled.swapaxes(0, 1):
            _interpolate(column, seen)
    return filled


def _interpolate(line: NDArray, known: NDArray[np.bool_]) -> None:
    for part in line.T:
        part[~known] = np.interp(np.flatnonzero(~known), np.flatnonzero(known), part[known])
