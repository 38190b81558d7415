"""Surface normals, from slopes that are smoothed within each face."""

import math

import numpy as np

from edgel.depth.surfaces.connectivity import Connectivity
from edgel.depth.surfaces.creases import find_creases
from edgel.depth.surfaces.curvature import REACHES, SPACINGS, noise_gain
from edgel.depth.surfaces.frame import CutFrame, Floats
from edgel.depth.surfaces.gradients import smoothed_slopes
from edgel.depth.surfaces.masks import grown

# A pixel takes the least smoothing that leaves under this much noise in its normal.
_RESOLVED = math.radians(3)


def find_normals(frame: CutFrame) -> Floats:
    """(H, W, 3) unit normals towards the camera; NaN where there is no reading, or a flying one."""
    creases = find_creases(frame).mask
    grid = Connectivity.of(frame).without(creases)
    chosen, waiting = np.zeros((2, *grid.w.shape), np.float32), grid.w > 0
    noise = grid.sigma / grid.w * np.float32(abs(frame.camera.fx) / math.sqrt(2))
    for reach, slopes in zip(REACHES, smoothed_slopes(grid, frame.noise.blur, SPACINGS), strict=True):
        np.copyto(chosen, slopes, where=waiting)
        waiting &= noise * np.float32(noise_gain(slopes, grid, reach, frame.noise)) > _RESOLVED
        if not waiting.any():
            break
    normals = _normals(frame.rays, grid.w, chosen)
    # A crease belongs to two faces, and takes the normal of either.
    at = np.flatnonzero(creases)
    places = np.arange(1, creases.size + 1, dtype=np.int32).reshape(creases.shape) * (grid.w > 0)
    source = grown(places, creases, 3).take(at) - 1
    flat = normals.reshape(-1, 3)
    flat[at[source >= 0]] = flat[source[source >= 0]]
    # A reading that has no neighbours to tell its slope faces the camera.
    lone = np.flatnonzero(np.isnan(flat[:, 0]) & (frame.inverse > 0).ravel())
    flat[lone] = -_unit(frame.rays.reshape(3, -1)[:, lone]).T
    normals[np.isnan(frame.inverse) | frame.flying] = np.nan
    return normals


def _normals(rays: Floats, w: Floats, slopes: Floats) -> Floats:
    """A point is ``r / w``, so its tangents go as ``r' - r w' / w``, whatever the lens."""
    along, down = (
        (
            np.gradient(rays, axis=axis)
            if rays.shape[axis] > 1
            else np.float32(np.eye(3)[2 - axis, :, None, None])
        )
        - rays * (slope / w)
        for axis, slope in zip((2, 1), slopes, strict=True)
    )
    cross = np.array([along[a] * down[b] - along[b] * down[a] for a, b in ((1, 2), (2, 0), (0, 1))])
    cross *= -np.sign(np.einsum("iyx,iyx->yx", cross, rays))
    return np.ascontiguousarray(np.moveaxis(_unit(cross), 0, -1))


def _unit(vectors: Floats) -> Floats:
    with np.errstate(all="ignore"):
        vectors = vectors / np.abs(vectors).max(axis=0)
        return vectors / np.sqrt(np.einsum("i...,i...->...", vectors, vectors))
