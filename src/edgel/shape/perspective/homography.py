"""Homographies, and smooth maps of the plane in general. Points are (..., 2) arrays of x and y."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Points = NDArray[np.float64]
Matrix = NDArray[np.float64]
Map = Callable[[Points], Points]

_WAYS = (1, 0), (0, 1), (-1, 0), (0, -1)


def transform(homography: NDArray[np.floating], points: NDArray[np.floating]) -> Points:
    """Points under a (3, 3) homography, or (N, P, 2) points under (N, 3, 3) of them.

    The sign of a homography matters here: a point with a third coordinate of 0 or less is beyond the horizon,
    and becomes NaN.
    """
    rows = homography if homography.ndim == 2 else np.moveaxis(homography, 0, -1)[..., None]
    x, y, w = (a * points[..., 0] + b * points[..., 1] + c for a, b, c in rows)
    w = np.where(w > 0, w, np.nan)
    return np.stack([x / w, y / w], axis=-1)


def jacobian(mapping: Map, points: Points, step: float = 0.5) -> Matrix:
    """(..., 2, 2) derivatives of a map at some points, by central differences."""
    right, down, left, up = mapping(np.stack([points + step * np.array(way) for way in _WAYS]))
    return np.stack([right - left, down - up], axis=-1) / (2 * step)


def magnification(linear: Matrix) -> NDArray[np.float64]:
    """The root of how much each of (..., 2, 2) linear maps enlarges areas."""
    return np.sqrt(np.abs(linear[..., 0, 0] * linear[..., 1, 1] - linear[..., 0, 1] * linear[..., 1, 0]))


def affine(linear: Matrix, offset: Points) -> Matrix:
    """(..., 3, 3) homographies of (..., 2, 2) linear maps, each followed by a shift."""
    matrix = np.zeros((*linear.shape[:-2], 3, 3))
    matrix[..., :2, :2], matrix[..., :2, 2], matrix[..., 2, 2] = linear, offset, 1
    return matrix


def rotation(degrees: float) -> Matrix:
    """The (2, 2) turn that is counter-clockwise on screen."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.array([[cos, sin], [-sin, cos]])


def normaliser(points: Points) -> Matrix:
    """The similarity that centres (..., P, 2) points at a mean square radius of 2 (Hartley 1997)."""
    centre = points.mean(axis=-2)
    scale = 1 / np.maximum(np.sqrt(points.var(axis=-2).mean(axis=-1)), 1e-100)[..., None]
    return affine(scale[..., None] * np.eye(2), -scale * centre)


def fit_homography(source: Points, target: Points) -> Matrix:
    """The homography between two sets of (..., P, 2) points, by the normalised direct linear transform (DLT).

    The middle of ``source`` gets a third coordinate of 1.
    """
    before, after = normaliser(source), normaliser(target)
    design = _design(transform(before, source), transform(after, target))
    least = np.linalg.eigh(np.swapaxes(design, -1, -2) @ design)[1][..., 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.linalg.inv(after) @ (least / least[..., 8:]).reshape(*least.shape[:-1], 3, 3) @ before


def firmness(points: Points) -> float:
    """How well (P, 2) points can fix a homography: about 0.3 at best, and 0 if all but one lie on a line."""
    unit = transform(normaliser(points), points)
    singular = np.linalg.svd(_design(unit, unit), compute_uv=False)
    return float(singular[7] / singular[0])


def box_points(box: tuple[float, ...], count: int) -> Points:
    """A grid of ``count`` by ``count`` points that reaches to the sides of a COCO box, row by row."""
    x, y, width, height = box
    shares = np.linspace(0, 1, count)
    return np.stack(np.meshgrid(x + width * shares, y + height * shares), axis=-1).reshape(-1, 2) - 0.5


def bounding_box(points: Points) -> NDArray[np.float64]:
    """(..., 4) the COCO box round the finite ones of (..., P, 2) points."""
    low, high = np.fmin.reduce(points, axis=-2), np.fmax.reduce(points, axis=-2)
    return np.concatenate([low + 0.5, high - low], axis=-1)


def _design(source: Points, target: Points) -> Matrix:
    """(..., 2P, 9) the DLT's linear equations in a homography's entries."""
    lifted = np.concatenate([source, np.ones_like(source[..., :1])], axis=-1)
    zeros = np.zeros_like(lifted)
    for_x = np.concatenate([lifted, zeros, -target[..., :1] * lifted], axis=-1)
    for_y = np.concatenate([zeros, lifted, -target[..., 1:] * lifted], axis=-1)
    return np.concatenate([for_x, for_y], axis=-2)
