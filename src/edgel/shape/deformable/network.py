"""A density network: a latent variable sets a mixture's means and weights (Assheton and Hunter, §4).

As in the generative topographic mapping, the latent space is sampled at M nodes, and a radial basis network
maps each node to a mixture. Prototypes (§3.3) are the discrete case, in which each node has a basis function
of its own.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Edgels
from edgel.shape.deformable.strokes import pooled
from edgel.shape.em import Prior, expected_moments
from edgel.shape.mixture import Mixture

Array = NDArray[np.float64]

# An example's edgels lie on a few curves, so only this many count as independent in choosing its node.
INDEPENDENT_EDGELS = 25.0
# The observations that hold a mean at the common mixture's, and the examples that do so for the weights.
MEAN_PRIOR, WEIGHT_PRIOR = 3.0, 0.5
_NEGLIGIBLE_SHARE = 0.01


def fit_network(
    examples: Sequence[Edgels], common: Mixture, basis: Array, shares: Array, prior: Prior, rounds: int
) -> tuple[list[Mixture], Array]:
    """Each node's mixture by EM, and the (N, M) posterior of each example's node.

    Args:
        common: The mixture of all examples. The nodes keep its components, and share their covariances.
        basis: (M, B) the basis functions at each node. Rows sum to 1.
        shares: (N, M) a first guess at the posterior.
    """
    edgels, owner = pooled(examples), np.repeat(np.arange(len(examples)), [len(each) for each in examples])
    usual = np.concatenate([common.weight, common.uniform])
    pseudocounts = WEIGHT_PRIOR * usual * edgels.weight.sum() / len(examples)
    mixtures, weights = [common] * len(basis), np.tile(usual, (basis.shape[1], 1))
    for _ in range(rounds):
        expected = [
            expected_moments(
                replace(edgels, weight=edgels.weight * share)[share > _NEGLIGIBLE_SHARE], mixture
            )
            for share, mixture in zip(shares[owner].T, mixtures, strict=True)
        ]
        moments = np.array([each[0] for each in expected])
        counts = np.hstack([moments[..., 0], [each[1] for each in expected]])
        # A node's weights are a blend of the basis functions', so this is EM for one more hidden choice.
        weights = weights * (basis.T @ (counts / np.maximum(basis @ weights, 1e-100))) + pseudocounts
        weights /= weights.sum(axis=1, keepdims=True)
        means = _means(moments, common.mean, basis)
        covariance = _covariances(moments, means, common, prior)
        mixtures = [
            replace(
                common,
                weight=row[: len(common)],
                uniform=row[len(common) :],
                mean=mean,
                covariance=covariance,
            )
            for row, mean in zip((basis @ weights).clip(0, 1), means, strict=True)
        ]
        shares = posterior(log_likelihoods(examples, mixtures))
    return mixtures, shares


def log_likelihoods(examples: Sequence[Edgels], mixtures: Sequence[Mixture]) -> Array:
    """(N, M) the mean log density of each example's edgels under each mixture."""
    edgels, owner = pooled(examples), np.repeat(np.arange(len(examples)), [len(each) for each in examples])
    sums = [np.bincount(owner, edgels.weight * each.log_density(edgels), len(examples)) for each in mixtures]
    return np.transpose(sums / np.maximum(np.bincount(owner, edgels.weight, len(examples)), 1e-20))


def posterior(likelihoods: Array) -> Array:
    """(N, M) probability of each node, from :func:`log_likelihoods`. The nodes are equally likely before."""
    odds = np.exp(INDEPENDENT_EDGELS * (likelihoods - likelihoods.max(axis=1, keepdims=True)))
    return odds / odds.sum(axis=1, keepdims=True)


def _means(moments: Array, common: Array, basis: Array) -> Array:
    """(M, K, 2) by a ridge regression for each component, of its displacement on the basis functions."""
    counts = moments[..., 0]
    normal = np.einsum("ma,mk,mb->kab", basis, counts, basis) + MEAN_PRIOR * np.eye(basis.shape[1])
    pulls = np.einsum("mb,mki->kbi", basis, moments[..., 1:3] - counts[..., None] * common)
    return common + np.einsum("mb,kbi->mki", basis, np.linalg.solve(normal, pulls))


def _covariances(moments: Array, means: Array, common: Mixture, prior: Prior) -> Array:
    """(K, 2, 2) of each component's edgels about the means of their own nodes."""
    counts, cross = moments[..., 0], np.einsum("mki,mkj->kij", moments[..., 1:3], means)
    scatter = moments.sum(axis=0)[:, [[3, 4], [4, 5]]] - cross - cross.swapaxes(1, 2)
    scatter += np.einsum("mk,mki,mkj->kij", counts, means, means)
    stroke = prior.covariance(common.bin * common.period / common.bins)
    return (scatter + prior.strength * stroke) / (counts.sum(axis=0) + prior.strength)[:, None, None]
