"""An organised cloud in a file, which may have been moved out of its sensor's frame."""

import numpy as np
from numpy.typing import NDArray

from edgel.depth.cloud import Projected, project
from edgel.io.formats.stored import Stored

AT_ORIGIN = (0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0)
# A rotation alone changes the roughness only by rounding.
_SMOOTHER = 0.9


def as_depth(points: NDArray, viewpoint: tuple[float, ...] = AT_ORIGIN) -> Stored:
    """(H, W, 3) points as a frame. ``viewpoint`` is the sensor's position, then its quaternion, w first."""
    seen = _from_sensor(points, viewpoint)
    return Stored(seen.values, unit=seen.unit, camera=seen.camera, kind=seen.kind)


def _from_sensor(points: NDArray, viewpoint: tuple[float, ...]) -> Projected:
    """Writers disagree on whether the points have been moved by the viewpoint. The points themselves tell."""
    unmoved = project(points)
    if viewpoint == AT_ORIGIN or not any(viewpoint[3:]) or unmoved.is_pinhole:
        return unmoved
    from scipy.spatial.transform import Rotation

    origin, (w, *axis) = viewpoint[:3], viewpoint[3:]
    restored = (points - origin) @ Rotation.from_quat([*axis, w]).as_matrix()
    moved = project(restored)
    return moved if moved.is_pinhole or _roughness(restored) < _SMOOTHER * _roughness(points) else unmoved


def _roughness(points: NDArray) -> float:
    """How unevenly the points' directions turn along the rows. It is least when seen from the sensor."""
    with np.errstate(all="ignore"):
        rays = points / np.linalg.norm(points, axis=2, keepdims=True)
        return float(np.nansum(np.linalg.norm(np.diff(rays, 2, axis=1), axis=2)))
