"""A frame's surfaces as triangles in metres, with no skirts between foreground and background."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.compiled import kernel
from edgel.depth.image import DepthImage
from edgel.depth.surfaces.connectivity import without_dropouts
from edgel.depth.surfaces.frame import CutFrame, Mask
from edgel.depth.surfaces.masks import grown
from edgel.errors import EdgelError

# Flags of a square of pixels: which sides are whole, and which way its diagonal runs.
_TOP, _BOTTOM, _LEFT, _RIGHT, _FALLING = 1, 2, 4, 8, 16
# In pixels: the widest hole that faces span.
_WIDEST_HOLE = 4


@dataclass(frozen=True, eq=False)
class Mesh:
    """Triangles in the camera's frame: x right, y down, z ahead.

    Attributes:
        vertices: (N, 3) float32 metres, one for each valid pixel that is not flying, row by row. They are
            the frame's point cloud, so a few belong to no face.
        faces: (M, 3) int32 indices, counter-clockwise as the camera sees them.
        colors: (N, 3) uint8 RGB, or None.
    """

    vertices: NDArray[np.float32]
    faces: NDArray[np.int32]
    colors: NDArray[np.uint8] | None = None
    _normals: tuple[Callable[[], NDArray[np.float32]], NDArray[np.intp]] | None = field(
        default=None, repr=False
    )

    @cached_property
    def normals(self) -> NDArray[np.float32] | None:
        """(N, 3) unit normals towards the camera, made when first asked for."""
        return self._normals and self._normals[0]().reshape(-1, 3).take(self._normals[1], axis=0)


def build_mesh(
    frame: CutFrame,
    colors: ArrayLike | None = None,
    normals: Callable[[], NDArray[np.float32]] | None = None,
    sparse: tuple[CutFrame, NDArray[np.intp]] | None = None,
) -> Mesh:
    """Join neighbouring readings into triangles: across small holes, but not across jumps.

    Args:
        frame: It must have a camera and a unit.
        colors: An (H, W) or (H, W, C) picture, aligned with the depth: uint8, uint16, or floats from 0 to 1.
        normals: Makes the frame's (H, W, 3) normals.
        sparse: If readings are not each other's neighbours: a dense grid of them, and each cell's flat index.
    """
    points = frame.depth.points()
    picture = None if colors is None else _rgb(colors, frame.depth.shape)
    kept = np.isfinite(points[..., 2]) & ~frame.flying
    pixels = np.flatnonzero(kept)
    vertices = points.reshape(-1, 3).take(pixels, axis=0)
    grid, sources = sparse or (frame, _bridged(frame))
    if sources is None:
        faces = _faces(frame, kept)
    else:
        cells = kept.take(sources) & ((grid.inverse > 0) | (sparse is None))
        faces = (np.cumsum(kept, dtype=np.int32) - 1).take(sources[cells]).take(_faces(grid, cells))
        # Neighbouring cells may share a reading.
        a, b, c = faces.T
        faces = faces.compress((a != b) & (b != c) & (c != a), axis=0)
    # A negative focal length mirrors the picture, and with it every face.
    some = vertices[faces[:: len(faces) // 15 + 1]].astype(float)
    if np.sign(np.linalg.det(some)).sum() > 0:
        faces = np.ascontiguousarray(faces[:, ::-1])
    tints = None if picture is None else picture.reshape(-1, 3).take(pixels, axis=0)
    return Mesh(vertices, faces, tints, normals and (normals, pixels))


def metric_points(depth: DepthImage) -> NDArray[np.float32]:
    """(H, W, 3) position of each pixel in metres, NaN where it has none: ``depth.points()``."""
    return depth.points()


def _bridged(frame: CutFrame) -> NDArray | None:
    """Each pixel's flat index, or in a dropout that of the nearest reading. None if there are no dropouts."""
    missing = np.isnan(frame.inverse)
    dropouts = missing & (without_dropouts(frame)[0] > 0) if missing.any() else missing
    if not dropouts.any():
        return None
    places = np.arange(missing.size, dtype=np.int32).reshape(missing.shape)
    nearest = grown((places + 1) * ~(missing | frame.flying), dropouts, _WIDEST_HOLE // 2)
    return np.where(nearest > 0, nearest - 1, places)


def _faces(frame: CutFrame, kept: Mask) -> NDArray[np.int32]:
    """(M, 3) triangles, as indices among the ``kept`` pixels."""
    faces, width = np.empty((2 * np.count_nonzero(kept), 3), np.int32), kept.shape[1]
    lines = np.zeros((2, width), np.int32), np.empty(width, np.uint8)
    return faces[
        : _triangulate(frame.inverse, kept, frame.cut_right, frame.cut_down, *lines, faces.reshape(-1))
    ]


def _rgb(colors: ArrayLike, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    picture = np.atleast_3d(np.asarray(colors))
    if picture.ndim != 3 or picture.shape[:2] != shape or not 1 <= picture.shape[2] <= 4:
        raise EdgelError(f"colors must be a picture of the depth's shape {shape}, not {np.shape(colors)}")
    picture = picture[..., :3] if picture.shape[2] >= 3 else picture[..., :1].repeat(3, axis=2)
    if picture.dtype == np.uint8:
        return picture
    if picture.dtype == np.uint16:
        return (picture >> 8).astype(np.uint8)
    if picture.dtype.kind != "f" or not np.all((picture >= 0) & (picture <= 1)):
        raise EdgelError(f"colors must be uint8, uint16 or floats from 0 to 1; these {picture.dtype} are not")
    return np.rint(picture * 255).astype(np.uint8)


@kernel
def _triangulate(
    w: NDArray[np.float32],
    kept: Mask,
    cut_right: Mask,
    cut_down: Mask,
    numbers: NDArray,
    sides: NDArray,
    corners: NDArray,
) -> int:
    """Write the faces of each square of pixels ``a b / c d``, and count them.

    A square with four whole sides gets two triangles, and one with two whole sides that meet gets one. With
    three, a jump ends inside the square, and either diagonal might cross it.
    """
    height, width = w.shape
    vertices = count = 0
    for y in range(height):
        above, below, kept_above, kept_below = numbers[1 - y % 2], numbers[y % 2], kept[y - 1], kept[y]
        for x in range(width):
            below[x] = vertices
            vertices += kept_below[x]
        if y == 0:
            continue
        w_above, w_below, cut_above, cut_below, cut = (
            w[y - 1],
            w[y],
            cut_right[y - 1],
            cut_right[y],
            cut_down[y - 1],
        )
        for x in range(width - 1):
            # The more level diagonal follows a ridge or a valley, where the other would notch it.
            sides[x] = (
                _TOP * (kept_above[x] & kept_above[x + 1] & ~cut_above[x])
                + _BOTTOM * (kept_below[x] & kept_below[x + 1] & ~cut_below[x])
                + _LEFT * (kept_above[x] & kept_below[x] & ~cut[x])
                + _RIGHT * (kept_above[x + 1] & kept_below[x + 1] & ~cut[x + 1])
                + _FALLING * (abs(w_above[x] - w_below[x + 1]) < abs(w_above[x + 1] - w_below[x]))
            )
        for x in range(width - 1):
            a, b, c, d, at = above[x], above[x + 1], below[x], below[x + 1], 3 * count
            whole, falling = sides[x] % _FALLING, sides[x] // _FALLING
            if whole == _TOP + _BOTTOM + _LEFT + _RIGHT:
                corners[at], corners[at + 1], corners[at + 2] = a, c, b + falling * (d - b)
                corners[at + 3], corners[at + 4], corners[at + 5] = d, b, c + falling * (a - c)
                count += 2
            elif whole in (_TOP + _LEFT, _TOP + _RIGHT, _BOTTOM + _LEFT, _BOTTOM + _RIGHT):
                corners[at] = a if whole & (_TOP + _LEFT) else b
                corners[at + 1] = c if whole & (_BOTTOM + _LEFT) else d
                corners[at + 2] = b if whole & _TOP else d
                count += 1
    return count
