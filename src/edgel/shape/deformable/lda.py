"""Scoring weights: how much each Gaussian of a mixture votes, for or against.

A template is a weighted sum of the mixture's Gaussians, each taken once as it is and once widened into a
surround. The weights are the linear discriminant (LDA) between the examples and backgrounds, among such sums.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.shape.deformable.background import Background, level_out
from edgel.shape.deformable.channels import CHANNELS, CellGrid
from edgel.shape.mixture import Mixture

# Variances in square cells that are added to a Gaussian: the grid's own blur, and that of the surround.
WIDENINGS = (1 / 6, 1.6)
# Holds down the weights of Gaussians that are nearly alike, in units of the background's variance.
SHRINKAGE = 0.1
# Orientations at which a bin is sampled, to share it among the channels.
_SAMPLES = 8


def render(
    mixture: Mixture, weights: NDArray[np.floating], grid: CellGrid, widenings: Sequence[float] = WIDENINGS
) -> Floats:
    """(..., CHANNELS, rows, columns) the templates that (..., K, 2) weights make of a mixture."""
    shapes = _shapes(mixture, grid, widenings).reshape(-1, grid.rows * grid.columns)
    shares = _channel_shares(mixture).T[..., None] * weights[..., None, :, :].astype(np.float32)
    templates = shares.reshape(-1, len(shapes)) @ shapes
    return level_out(templates.reshape(*weights.shape[:-2], CHANNELS, grid.rows, grid.columns))


def solve_weights(
    mixture: Mixture, means: NDArray[np.floating], background: Background
) -> NDArray[np.float64]:
    """(S, K, 2) weights for each of (S, CHANNELS, rows, columns) mean readings of the examples.

    On backgrounds, the correlation of their template has a standard deviation of 1.
    """
    grid = background.grid
    basis = _channel_shares(mixture)[:, None, :, None] * _shapes(mixture, grid, WIDENINGS)[:, :, None]
    basis = level_out(basis.reshape(-1, CHANNELS, grid.rows, grid.columns))
    flat = basis.reshape(len(basis), -1)
    covariance = (flat @ background.times(basis).reshape(flat.shape).T).astype(float)
    covariance += SHRINKAGE * background.variance * np.eye(len(flat))
    weights = np.linalg.solve(covariance, flat @ means.reshape(len(means), -1).T).T
    spreads = background.spread((weights.astype(np.float32) @ flat).reshape(means.shape))
    return (weights / spreads[:, None]).reshape(len(means), len(mixture), len(WIDENINGS))


def _shapes(mixture: Mixture, grid: CellGrid, widenings: Sequence[float]) -> Floats:
    """(K, 2, cells) each Gaussian and its surround on the grid, with a norm of about 1."""
    covariance = mixture.covariance[:, None] / grid.cell**2 + np.multiply.outer(widenings, np.eye(2))
    (xx, xy), (_, yy) = np.linalg.inv(covariance).transpose(2, 3, 0, 1)[..., None].astype(np.float32)
    dx, dy = (
        ((grid.centres().reshape(-1, 2) - mixture.mean[:, None, None]) / grid.cell)
        .astype(np.float32)
        .transpose(3, 0, 1, 2)
    )
    squares = np.clip(xx * dx * dx + 2 * xy * dx * dy + yy * dy * dy, 0, 40)
    norms = np.sqrt(np.pi * np.sqrt(np.linalg.det(covariance))).astype(np.float32)
    return np.exp(-0.5 * squares) / norms[..., None]


def _channel_shares(mixture: Mixture) -> Floats:
    """(K, CHANNELS) how the edgels of each component's bin fall into the channels, with a norm of 1."""
    within = (np.arange(_SAMPLES) + 0.5) / _SAMPLES - 0.5
    position = (np.arange(mixture.bins)[:, None] + within) * (
        mixture.period / np.pi * CHANNELS / mixture.bins
    )
    distance = np.abs((position[..., None] - np.arange(CHANNELS) + CHANNELS / 2) % CHANNELS - CHANNELS / 2)
    shares = np.maximum(1 - distance, 0).mean(axis=1)
    return (shares / np.linalg.norm(shares, axis=1, keepdims=True))[mixture.bin].astype(np.float32)
