"""Fitting a :class:`Mixture` to weighted edgels by expectation-maximisation.

Edgels are offsets from the shape's centre, and ``Edgels.weight`` says how many observations each stands for.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Edgels
from edgel.errors import EdgelError
from edgel.shape.mixture import Mixture

# The share of the edgels that a first guess leaves to the uniform component.
FIRST_CLUTTER = 0.3
# A Dirichlet prior's count for each uniform component, so that no edgel is ever impossible.
CLUTTER_COUNT = 0.01
# EM stops when a round gains less than this, in nats per observation.
TOLERANCE = 1e-4
# Fewer observations than this cannot place a component's mean.
_NO_OBSERVATIONS = 1e-9


@dataclass(frozen=True)
class Prior:
    """An inverse-Wishart prior, which pulls each covariance towards a stroke along its bin's edges.

    Attributes:
        along, across: The stroke's standard deviations, in pixels.
        strength: How many observations the prior is worth.
    """

    along: float
    across: float
    strength: float = 2.0

    def covariance(self, angle: NDArray[np.floating]) -> NDArray[np.float64]:
        """(K, 2, 2) the stroke, for normals at these angles."""
        normal = np.stack([np.cos(angle), np.sin(angle)], axis=-1)
        return self.along**2 * np.eye(2) + (self.across**2 - self.along**2) * _outer(normal)


def seed_mixture(
    edgels: Edgels, bins: int, period: float, area: float, prior: Prior, components: int | None = None
) -> Mixture:
    """A first guess: strokes laid one after another wherever most weight is still uncovered.

    Args:
        components: The most strokes to lay in all. By default, until none would cover one observation.
    """
    if not edgels.weight.sum() > 0:
        raise EdgelError("there are no edges to fit a mixture to")
    own_bin = np.rint(edgels.angle * (bins / period)).astype(np.int64) % bins
    strokes = [
        (mass, index, mean)
        for index in np.unique(own_bin)
        for mass, mean in _strokes(edgels[own_bin == index], index * period / bins, prior)
    ]
    strokes.sort(key=lambda stroke: -stroke[0])
    count = max(1, sum(mass >= 1 for mass, _, _ in strokes)) if components is None else components
    mass, chosen, mean = (np.array(column) for column in zip(*strokes[:count], strict=True))
    weight, uniform = (1 - FIRST_CLUTTER) * mass / mass.sum(), np.full(bins, FIRST_CLUTTER / bins)
    return Mixture(period, chosen, weight, mean, prior.covariance(chosen * period / bins), uniform, area)


def fit_mixture(edgels: Edgels, start: Mixture, prior: Prior, rounds: int = 30) -> Mixture:
    """The mixture that EM reaches from a start, such as :func:`seed_mixture`'s. It keeps the components."""
    mixture, reached = start, -np.inf
    for _ in range(rounds):
        mixture, objective = em_step(edgels, mixture, prior)
        if objective - reached < TOLERANCE * edgels.weight.sum():
            break
        reached = objective
    return mixture


def em_step(edgels: Edgels, mixture: Mixture, prior: Prior) -> tuple[Mixture, float]:
    """One round: a better mixture, and the log likelihood plus log prior of the one that was given."""
    moments, clutter, likelihood = expected_moments(edgels, mixture)
    stroke = prior.covariance(mixture.bin * mixture.period / mixture.bins)
    count = moments[:, 0]
    seen = count[:, None] > _NO_OBSERVATIONS
    mean = np.where(seen, moments[:, 1:3] / np.maximum(count[:, None], _NO_OBSERVATIONS), mixture.mean)
    scatter = seen[..., None] * (moments[:, [[3, 4], [4, 5]]] - count[:, None, None] * _outer(mean))
    covariance = (scatter + prior.strength * stroke) / (count + prior.strength)[:, None, None]
    clutter = clutter + CLUTTER_COUNT
    total = count.sum() + clutter.sum()
    better = replace(mixture, weight=count / total, mean=mean, covariance=covariance, uniform=clutter / total)

    misfit = np.einsum("kij,kji->k", np.linalg.inv(mixture.covariance), stroke)
    log_prior = -0.5 * prior.strength * np.sum(np.log(np.linalg.det(mixture.covariance)) + misfit)
    log_prior += CLUTTER_COUNT * np.sum(np.log(np.maximum(mixture.uniform, np.finfo(float).tiny)))
    return better, likelihood + float(log_prior)


def expected_moments(edgels: Edgels, mixture: Mixture) -> tuple[NDArray, NDArray, float]:
    """The E step.

    Returns:
        (K, 6) each component's sums of 1, x, y, x², xy and y² over the observations that it explains;
        (bins,) the observations left to clutter; and the log likelihood, per square pixel and bin.
    """
    x, y, weight = (values.astype(float) for values in (edgels.x, edgels.y, edgels.weight))
    powers = np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)
    exponents, own_bin = log_coefficients(mixture), mixture.bin_of(edgels.angle)
    moments, clutter, likelihood = np.zeros((len(mixture), 6)), np.zeros(mixture.bins), 0.0
    for index in np.unique(own_bin):
        here, own = own_bin == index, mixture.bin == index
        # Denormal numbers are slow, and e to the -60 changes no sum.
        parts = np.exp(np.maximum(powers[here] @ exponents[own].T, -60))
        floor = mixture.uniform[index] / mixture.area
        density = np.maximum(parts.sum(axis=1) + floor, 1e-100)
        share = weight[here] / density
        moments[own] = parts.T @ (powers[here] * share[:, None])
        clutter[index] = floor * share.sum()
        likelihood += float(weight[here] @ np.log(density))
    return moments, clutter, likelihood


def log_coefficients(mixture: Mixture) -> NDArray[np.float64]:
    """(K, 6) the log of each weighted component, as a polynomial in 1, x, y, x², xy and y²."""
    precision = np.linalg.inv(mixture.covariance)
    linear = np.einsum("kij,kj->ki", precision, mixture.mean)
    peak = np.maximum(mixture.weight, 1e-100) / (2 * np.pi * np.sqrt(np.linalg.det(mixture.covariance)))
    constant = np.log(peak) - 0.5 * np.sum(linear * mixture.mean, axis=1)
    square = -precision[:, [0, 0, 1], [0, 1, 1]] * (0.5, 1, 0.5)
    return np.column_stack([constant, linear, square])


def _outer(vectors: NDArray) -> NDArray:
    return vectors[:, :, None] * vectors[:, None, :]


def _strokes(edgels: Edgels, angle: float, prior: Prior) -> list[tuple[float, NDArray]]:
    """The weight and middle of strokes that cover one bin's edgels, each taking what is still left."""
    points = np.stack([edgels.x, edgels.y], axis=-1).astype(float)
    cos, sin = np.cos(angle), np.sin(angle)
    # In these units the stroke is round, with a standard deviation of 1.
    unit = points @ np.array([[cos, -sin], [sin, cos]]) / (prior.across, prior.along)
    cell = np.floor(unit - unit.min(axis=0)).astype(np.int64)
    stride = cell[:, 1].max() + 3
    keys, member = np.unique(cell @ (stride, 1), return_inverse=True)
    # A last, empty cell stands for every neighbour that holds no edgel.
    mass, sum_x, sum_y = (np.bincount(member, edgels.weight * v, len(keys) + 1) for v in (1.0, *points.T))
    wanted = keys[:, None] + (stride * np.arange(-1, 2)[:, None] + np.arange(-1, 2)).ravel()
    found = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    around = np.where(keys[found] == wanted, found, len(keys))
    strokes, taken = [], np.zeros(len(keys) + 1, bool)
    for index in np.argsort(-(mass[around].sum(axis=1) + mass[:-1]), kind="stable"):
        if not taken[index] and mass[index] > 0:
            block = around[index][~taken[around[index]]]
            total = mass[block].sum()
            strokes.append((total, np.array([sum_x[block].sum(), sum_y[block].sum()]) / total))
            taken[block] = True
    return strokes
