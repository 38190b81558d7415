"""An organised cloud of points as a depth image, with the camera that its points imply."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgel.depth.camera import Camera
from edgel.io.stored import Stored

AT_ORIGIN = (0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0)
# A rotation alone changes the roughness only by rounding.
_SMOOTHER = 0.9
# Pixels. Coordinates printed to a few digits miss by less than this; lens distortion misses by more.
_PINHOLE_ERROR = 0.1
# Beyond this share of the image's size from the best pinhole, z is not a depth along the sensor's axis.
_LENS_ERROR = 0.2
_FIT_POINTS = 20_000
# Clouds are in metres by PCL's convention, but some scanners write millimetres, and the file does not say.
_FARTHEST_MEDIAN = 100.0


def as_depth(points: NDArray, viewpoint: tuple[float, ...]) -> Stored:
    """(H, W, 3) points as a frame. ``viewpoint`` is the sensor's position, then its quaternion with w first.

    Writers disagree on whether the points have been moved by the viewpoint. The points themselves tell.
    """
    unmoved = _in_sensor_frame(points)
    if viewpoint == AT_ORIGIN or not any(viewpoint[3:]) or _is_pinhole(unmoved):
        return unmoved
    from scipy.spatial.transform import Rotation

    origin, (w, *axis) = viewpoint[:3], viewpoint[3:]
    restored = (points - origin) @ Rotation.from_quat([*axis, w]).as_matrix()
    moved = _in_sensor_frame(restored)
    return moved if _is_pinhole(moved) or _roughness(restored) < _SMOOTHER * _roughness(points) else unmoved


def _is_pinhole(frame: Stored) -> bool:
    return frame.camera is None or frame.camera.directions is None


def _in_sensor_frame(points: NDArray) -> Stored:
    """(H, W, 3) points in the sensor's frame as depth, or as range if they do not lie before one lens."""
    height, width = points.shape[:2]
    distance = np.sqrt(np.einsum("ijk,ijk->ij", points, points))
    valid = np.isfinite(distance) & (distance > 0)
    if not valid.any():
        return Stored(np.full((height, width), np.nan, np.float32), unit=1.0)
    unit = 1.0 if np.median(distance[valid]) < _FARTHEST_MEDIAN else None
    camera, error = _fit_pinhole(points, valid)
    frontal = error < _LENS_ERROR * max(width, height)
    values = np.where(valid, points[..., 2] if frontal else distance, np.nan)
    if error > _PINHOLE_ERROR:
        rays = _filled(points / values[..., None], valid)
        rays /= 1 if frontal else np.linalg.norm(rays, axis=2, keepdims=True)
        camera = replace(camera, directions=rays)
    return Stored(values, unit=unit, camera=camera, kind="depth" if frontal else "range")


def _roughness(points: NDArray) -> float:
    """How unevenly the points' directions turn along the rows. It is least when seen from the sensor."""
    rays = points / np.linalg.norm(points, axis=2, keepdims=True)
    return float(np.nansum(np.linalg.norm(np.diff(rays, 2, axis=1), axis=2)))


def _fit_pinhole(points: NDArray, valid: NDArray[np.bool_]) -> tuple[Camera, float]:
    """The least-squares pinhole, and the larger of its errors in x and y (99th percentile, in pixels)."""
    height, width = valid.shape
    chosen = np.flatnonzero(valid)
    chosen = chosen[np.linspace(0, len(chosen) - 1, min(len(chosen), _FIT_POINTS)).astype(np.intp)]
    rows, columns = np.divmod(chosen, width)
    x, y, z = points[rows, columns].astype(np.float64).T
    lines, errors = [], []
    for slope, pixel in ((x / z, columns), (y / z, rows)):
        if (points[..., 2][valid] <= 0).any() or np.ptp(slope) == 0 or np.ptp(pixel) == 0:
            return Camera.usual(width, height), np.inf
        focal, centre = np.polyfit(slope, pixel, 1)
        lines.append((focal, centre))
        errors.append(np.percentile(np.abs(focal * slope + centre - pixel), 99))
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
