"""The Cauchy law of a plane's slope from one pixel to the next, across the image."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edgel.depth.camera import Camera

# The law changes slowly, so it is kept for cells of 2⁵ px.
CELL_BITS = 5
_CELL = 1 << CELL_BITS


def slope_laws(camera: Camera, shape: tuple[int, ...], along_ray: bool) -> NDArray[np.float32]:
    """(2, rows, columns, 2) location ``l − 1`` and scale ``s`` in each cell, along rows and down columns."""
    if camera.directions is None:
        return _pinhole_laws(camera, shape, along_ray)
    rays = camera.directions
    if min(shape) < 2:
        return _pinhole_laws(Camera.usual(*shape[::-1]), shape, along_ray)
    y, x = np.ix_(*(np.minimum(np.arange(0, size, _CELL) + _CELL // 2, size - 2) for size in shape))
    return _laws(rays[y, x], rays[y, x + 1], rays[y + 1, x], 1, along_ray)


@lru_cache(maxsize=8)
def _pinhole_laws(camera: Camera, shape: tuple[int, ...], along_ray: bool) -> NDArray[np.float32]:
    fx, fy, cx, cy = (value / _CELL for value in (camera.fx, camera.fy, camera.cx, camera.cy))
    coarse = replace(camera, fx=fx, fy=fy, cx=cx - 0.5, cy=cy - 0.5, size=None)
    rows, columns = ((size - 1) // _CELL + 2 for size in shape)
    rays = coarse.rays(columns, rows)
    return _laws(rays[:-1, :-1], rays[:-1, 1:], rays[1:, :-1], _CELL, along_ray)


def _laws(rays: NDArray, right: NDArray, below: NDArray, pixels: int, along_ray: bool) -> NDArray[np.float32]:
    with np.errstate(all="ignore"):
        ray, pace = rays.astype(float), (np.stack([right, below]).astype(float) - rays) / pixels
        square = np.sum(ray * ray, axis=-1)
        # Distance along the ray has no preferred slope: its rays are all of one length.
        location = np.sum(ray * pace, axis=-1) / square * (not along_ray)
        spread = np.linalg.norm(np.cross(ray, pace), axis=-1) / square
    known = np.isfinite(location) & (spread > 0) & (spread < 1)
    usual = np.median(spread[known]) if known.any() else 1 / 500
    return np.stack([np.where(known, location, 0), np.where(known, spread, usual)], -1).astype(np.float32)
