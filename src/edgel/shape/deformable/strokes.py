"""From aligned examples to a mixture: which edgels belong to the shape, and how many Gaussians they need."""

from collections.abc import Sequence
from dataclasses import fields, replace

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Edgels, Floats
from edgel.errors import EdgelError
from edgel.shape.deformable.channels import CHANNELS, CellGrid, collect
from edgel.shape.deformable.placements import SCALE, Placements
from edgel.shape.deformable.views import ExampleView
from edgel.shape.deformable.warp import Warp
from edgel.shape.em import Prior, fit_mixture, seed_mixture
from edgel.shape.mixture import Mixture

# The prior's stroke, in cells along and across the edge.
ALONG, ACROSS = 0.7, 0.3
# An example is worth this many observations: about one for each cell of edge.
OBSERVATIONS = 300.0
# The numbers of bins and of Gaussians between which held-out examples choose.
BIN_COUNTS, GAUSSIAN_COUNTS = (8, 12, 16), (80, 160, 320)
# Edgels are resampled to about this many in all.
_MOST_EDGELS = 8000
_TRIAL_ROUNDS, _ROUNDS = 5, 15


def aligned_edgels(view: ExampleView, at: Placements, warp: Warp) -> Edgels:
    """One example's edgels in the model's frame, unbent. Each weighs what it adds to the channels."""
    grid, linear, bends = warp.grid, at.linear[0], warp.fields(at)
    level = view.level(round(grid.level(at.scale)[0]))
    x, y, turns, weight = level.points
    points = (np.stack([x, y], axis=1) - at.state[0, :SCALE]) @ np.linalg.inv(linear).T
    normals = np.stack([np.cos(np.pi * turns), np.sin(np.pi * turns)], axis=1) @ linear
    angle = np.arctan2(normals[:, 1], normals[:, 0])
    inside = np.all(np.abs(points) < np.array(grid.size) / 2 - grid.cell, axis=1)
    points, angle, weight = points[inside], angle[inside], weight[inside]
    if bends is not None:
        shift_x, shift_y, turn, by_cos, by_sin = bends[0][_cells(points, grid)].T
        points = points - grid.cell * np.stack([shift_x, shift_y], axis=1)
        angle = angle + np.pi * (turn + by_cos * np.cos(2 * angle) + by_sin * np.sin(2 * angle))
    edgels = Edgels(
        points[:, 0], points[:, 1], angle % np.pi, np.full(len(angle), np.pi / CHANNELS / 2), weight
    )

    (channels,), (known,) = view.read(grid, at, bends)
    (sums,), _ = collect(view, grid, at, bends)
    gain = np.maximum(channels + grid.normalisation.mean * known, 0) / (sums + 1e-3 * sums.mean() + 1e-20)
    return replace(edgels, weight=weight * sample(gain, edgels, grid))


def shape_edgels(edgels: Edgels, template: Floats, grid: CellGrid) -> Edgels:
    """An example's aligned edgels, weighted by how much more the examples have there than backgrounds do."""
    weight = edgels.weight * np.maximum(sample(template, edgels, grid), 0)
    return replace(edgels, weight=weight * OBSERVATIONS / max(float(weight.sum()), 1e-20))[weight > 0]


def sample(values: NDArray, edgels: Edgels, grid: CellGrid) -> NDArray[np.floating]:
    """(N,) values on a grid of (CHANNELS, rows, columns), interpolated at edgels in the model's frame."""
    from scipy import ndimage

    row, column = edgels.y / grid.cell + (grid.rows - 1) / 2, edgels.x / grid.cell + (grid.columns - 1) / 2
    channel = edgels.angle % np.pi * (CHANNELS / np.pi)
    return ndimage.map_coordinates(np.concatenate([values, values[:1]]), [channel, row, column], order=1)


def thinned(edgels: Edgels, count: int) -> Edgels:
    """About this many of the edgels with the same total weight: the heavy ones, and a share of the light."""
    if len(edgels) <= count:
        return edgels
    quantum = edgels.weight.sum(dtype=float) / count
    copies = np.diff(np.floor(np.cumsum(edgels.weight, dtype=float) / max(quantum, 1e-30) + 0.5), prepend=0)
    return replace(edgels, weight=copies * quantum)[copies > 0]


def pooled(examples: Sequence[Edgels]) -> Edgels:
    """The edgels of several examples together."""
    return Edgels(*(np.concatenate([getattr(each, f.name) for each in examples]) for f in fields(Edgels)))


def stroke_prior(grid: CellGrid) -> Prior:
    """The prior on the covariances of a shape that is seen on this grid."""
    return Prior(ALONG * grid.cell, ACROSS * grid.cell)


def fit_strokes(edgels: Edgels, grid: CellGrid, bins: int, gaussians: int, rounds: int = _ROUNDS) -> Mixture:
    """The mixture of pooled :func:`shape_edgels`."""
    edgels, prior = thinned(edgels, _MOST_EDGELS), stroke_prior(grid)
    start = seed_mixture(edgels, bins, np.pi, grid.inner_cells * grid.cell**2, prior, gaussians)
    return fit_mixture(edgels, start, prior, rounds)


def choose_counts(examples: Sequence[Edgels], grid: CellGrid) -> tuple[int, int]:
    """The numbers of bins and of Gaussians under which each half of the examples best predicts the other."""
    if not any(len(each) for each in examples):
        raise EdgelError("the examples have no edges to learn from")
    examples = [each for each in examples if len(each)]
    if len(examples) == 1:
        return BIN_COUNTS[0], GAUSSIAN_COUNTS[-1]
    halves = [thinned(pooled(examples[start::2]), _MOST_EDGELS // 2) for start in (0, 1)]

    def held_out(bins: int, gaussians: int) -> float:
        mixtures = (fit_strokes(half, grid, bins, gaussians, _TRIAL_ROUNDS) for half in halves)
        return sum(
            float(half.weight @ m.log_density(half)) for m, half in zip(mixtures, halves[::-1], strict=True)
        )

    bins = max(BIN_COUNTS, key=lambda bins: held_out(bins, GAUSSIAN_COUNTS[1]))
    return bins, max(GAUSSIAN_COUNTS, key=lambda gaussians: held_out(bins, gaussians))


def _cells(points: NDArray[np.floating], grid: CellGrid) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    column, row = (
        np.rint(points / grid.cell + (np.array([grid.columns, grid.rows]) - 1) / 2).astype(np.int64).T
    )
    return row, column
