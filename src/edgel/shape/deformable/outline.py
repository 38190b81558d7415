"""A kind's outline, traced from its mixture, and how well an image's edgels follow it."""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Floats
from edgel.shape.deformable.channels import CellGrid
from edgel.shape.deformable.placements import SCALE, Placements
from edgel.shape.deformable.scene import SceneEdgels
from edgel.shape.mixture import Mixture

POINTS = 128
# Points are kept where the mixture's density is at least this share of that on its strong edges.
FAINTEST = 0.27
# A curve of fewer points than this is the examples' clutter.
SHORTEST = 4
# In cells: the least distance between points along an edge and across it, and how far an edgel is sought.
ALONG, ACROSS, REACH = 0.5, 0.9, 0.6
# An edgel counts within this many radians of the outline's normal, and from this share of the weight that
# the outline's stronger points find.
TURN_TOLERANCE, WEAKEST = 0.4, 0.25


def trace(mixture: Mixture, cell: float) -> NDArray[np.float64]:
    """(POINTS, 3) x, y and normal angle of points on the mixture's ridges, in order along each curve.

    The last point is repeated to fill the array.
    """
    variances, axes = np.linalg.eigh(mixture.covariance)
    length = np.sqrt(np.abs(variances[:, 1:]))
    # A Gaussian stands for a stroke that reaches about 1.5 standard deviations each way.
    along = np.linspace(-1.5, 1.5, 7)
    points = (mixture.mean[:, None] + along[:, None] * (length * axes[:, :, 1])[:, None]).reshape(-1, 2)
    angle = np.repeat(mixture.bin * mixture.period / mixture.bins, len(along))
    strength = (mixture.weight[:, None] / (length + cell / 2) * np.exp(-0.25 * along**2)).ravel()
    normal = np.stack([np.cos(angle), np.sin(angle)], axis=-1)

    kept: list[int] = []
    left = strength.copy()
    while len(kept) < POINTS and (not kept or left.max() > FAINTEST * strength[kept[len(kept) // 4]]):
        best = int(left.argmax())
        offset = (points - points[best]) / cell
        across, lengthwise = offset @ normal[best], offset @ (normal[best, ::-1] * (1, -1))
        left[(across / ACROSS) ** 2 + (lengthwise / ALONG) ** 2 < 1] = 0
        kept.append(best)
    order = np.array(kept)[_chain(points[kept] / cell)]
    return np.pad(np.column_stack([points[order], angle[order]]), [(0, POINTS - len(order)), (0, 0)], "edge")


def agreement(
    scene: SceneEdgels,
    grid: CellGrid,
    at: Placements,
    points: NDArray[np.float64],
    angles: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """(N,) the share of each outline that has an edge beside it, and their RMS distance in pixels.

    Args:
        points, angles: (N, P, 2) and (N, P) the outlines and their normals, in the model's frame.
    """
    linear = at.linear
    placed = points @ linear.transpose(0, 2, 1) + at.state[:, None, :SCALE]
    normals = np.stack([np.cos(angles), np.sin(angles)], axis=-1) @ np.linalg.inv(linear)
    probes = np.dstack([placed, normals / np.linalg.norm(normals, axis=2, keepdims=True)])
    found, levels = np.zeros(points.shape), np.ceil(grid.level(at.scale))
    for index in np.unique(levels):
        level, reach = (
            scene.level(int(index)),
            np.maximum(REACH * grid.cell * at.scale, 1) * (levels == index),
        )
        _nearest(level.points, level.starts, level.tiling, probes, reach, found)
    weight, distance = found[..., 0], found[..., 1]
    distinct = np.any(np.diff(points, axis=1, prepend=np.inf) != 0, axis=2)
    counts = distinct.sum(axis=1)
    strong = -np.sort(-weight * distinct, axis=1)[np.arange(len(at)), counts // 4, None]
    seen = distinct & (weight > WEAKEST * strong)
    return seen.sum(axis=1) / counts, np.sqrt(
        np.sum(seen * distance**2, axis=1) / np.maximum(seen.sum(axis=1), 1)
    )


def _chain(points: NDArray[np.float64]) -> list[int]:
    """The points of the longer curves, in order. A curve grows at whichever end has a nearer neighbour."""
    distance = np.linalg.norm(points[:, None] - points, axis=2)
    curves = [[0]]
    distance[:, 0] = np.inf
    for _ in range(len(points) - 1):
        ends = [curves[-1][0], curves[-1][-1]]
        end, nearest = np.unravel_index(distance[ends].argmin(), (2, len(points)))
        if distance[ends[end], nearest] > 3 * ALONG:
            curves.append([])
        curves[-1].insert(len(curves[-1]) * int(end), int(nearest))
        distance[:, nearest] = np.inf
    least = min(SHORTEST, max(map(len, curves)))
    return [index for curve in curves if len(curve) >= least for index in curve]


@kernel
def _nearest(
    edgels: Floats, starts: NDArray, tiling: NDArray, probes: NDArray, reach: NDArray, found: NDArray
) -> None:
    """Write the weight and distance of the best edgel beside each probe (x, y and a unit normal)."""
    rows, columns = starts.shape[0], starts.shape[1] - 1
    for n in range(len(probes)):
        for p in range(probes.shape[1] if reach[n] > 0 else 0):
            x, y, nx, ny = probes[n, p, 0], probes[n, p, 1], probes[n, p, 2], probes[n, p, 3]
            column, row, span = (x - tiling[0]) / tiling[2], (y - tiling[1]) / tiling[2], reach[n] / tiling[2]
            if not (column >= 0 and column < columns and row >= 0 and row < rows):
                continue
            left, right = int(max(column - span, 0.0)), int(min(column + span + 1, columns))
            wanted, best = np.arctan2(ny, nx) / np.pi, 0.0
            for band in range(int(max(row - span, 0.0)), int(min(row + span + 1, rows))):
                for i in range(starts[band, left], starts[band, right]):
                    dx, dy, turn = edgels[0, i] - x, edgels[1, i] - y, edgels[2, i] - wanted
                    aligned = abs(turn - np.floor(turn + 0.5)) < TURN_TOLERANCE / np.pi
                    merit = edgels[3, i] * (1 - (dx * dx + dy * dy) / reach[n] ** 2) * aligned
                    if merit > best:
                        best, found[n, p, 0], found[n, p, 1] = merit, edgels[3, i], abs(dx * nx + dy * ny)
