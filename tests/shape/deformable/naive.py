"""Slow float64 versions of the kernels, and what the tests share."""

import numpy as np
from scipy import ndimage

from edgel.edgels import Edgels
from edgel.shape.deformable import channels, warp
from edgel.shape.deformable.splat import CHANNELS


class Listed:
    """A source that has the same edgels at every level."""

    def __init__(self, edgels, size):
        self.all, self.size = edgels, size

    def edgels(self, level=0, window=None):
        return self.all if window is None else self.all.within(window)


def random_source(seed, count=600, size=(90, 70)):
    rng = np.random.default_rng(seed)
    x, y = (rng.uniform(0, side - 1, count) for side in size)
    return Listed(Edgels(x, y, rng.uniform(-np.pi, np.pi, count), np.ones(count), rng.random(count)), size)


def splat(edgels, grid, at, displacement=None):
    """Normals are mapped exactly, by the Jacobian. ``displacement`` is a function of (N, 2) model points."""
    linear = at.linear[0]
    points = (np.stack([edgels.x, edgels.y], axis=1) - at.state[0, :2]) @ np.linalg.inv(linear).T
    normals = np.stack([np.cos(edgels.angle), np.sin(edgels.angle)], axis=1) @ linear
    if displacement:
        slopes = [
            (displacement(points + step) - displacement(points - step)) / 2e-3 for step in 1e-3 * np.eye(2)
        ]
        inverse = np.linalg.inv(np.eye(2) - np.stack(slopes, axis=2))
        points, normals = points - displacement(points), np.einsum("ni,nij->nj", normals, inverse)
    offsets = np.abs(points[:, None, None] - grid.centres()) / grid.cell
    inside = np.all(np.abs(points) < (np.array(grid.size) - grid.cell) / 2, axis=1)
    position = np.arctan2(normals[:, 1], normals[:, 0]) / np.pi * CHANNELS
    turns = np.abs((position[:, None] - np.arange(CHANNELS) + CHANNELS / 2) % CHANNELS - CHANNELS / 2)
    shares = np.maximum(1 - offsets, 0).prod(axis=3)
    return np.einsum("n,nb,nij->bij", edgels.weight * inside, np.maximum(1 - turns, 0), shares)


def normalise(sums, known, window=None):
    """With the floor from a window of (rows, columns), or else from the whole grid."""
    strength, known, rule = (
        sums.sum(axis=0, dtype=float) * (known > 0),
        known.astype(float),
        channels.Normalisation(),
    )

    def mean(size):
        total, seen = (
            ndimage.uniform_filter(v, size, mode="constant") * np.prod(size) for v in (strength, known)
        )
        return total / (seen + 1e-3)

    usual = (mean((3, 3)) + rule.floor * mean(window or (99, 99))) / CHANNELS + 1e-20
    ratio = sums / (usual * np.maximum(known, channels.LEAST_KNOWN))
    return (ratio / (1 + ratio / rule.saturation) - rule.mean) * known


def tile_votes(reading, template):
    reach, side, (_, rows, columns) = warp.REACH, warp.TILE, template.shape
    padded = np.pad(reading.astype(float), [(0, 0), (reach, reach), (reach, reach)])
    shifted = np.lib.stride_tricks.sliding_window_view(padded, (rows, columns), (1, 2))
    product = np.einsum("byxij,bij->yxij", shifted, template)
    corners = [(j, i) for j in range(0, rows, side) for i in range(0, columns, side)]
    return np.array([product[..., j : j + side, i : i + side].sum(axis=(2, 3)) for j, i in corners])


def settle(odds, moves, gain, precision, start, rounds):
    """Ascent of the log posterior, whose slope is taken by finite differences."""
    shifts = np.arange(-warp.REACH, warp.REACH + 1)

    def log_posterior(step):
        prior = np.exp(-0.5 * ((moves @ step).reshape(-1, 2, 1) - shifts) ** 2 / warp.SLACK**2)
        prior /= prior.sum(axis=2, keepdims=True)
        likelihood = np.einsum("tji,tj,ti->t", odds, prior[:, 1], prior[:, 0])
        return np.log(likelihood).sum() - 0.5 * precision @ (start + step) ** 2

    step = np.zeros(len(precision))
    for _ in range(rounds):
        slope = [(log_posterior(step + h) - log_posterior(step - h)) / 2e-5 for h in 1e-5 * np.eye(len(step))]
        step = step + gain @ slope
    return step
