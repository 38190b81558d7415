"""Examples that vary too much for one mixture, sorted by likelihood while each is aligned with its like."""

from dataclasses import dataclass, replace

import numpy as np

from edgel.edgels import Edgels
from edgel.shape.deformable.align import align_finely
from edgel.shape.deformable.family import (
    BASIS_FUNCTIONS,
    NODES,
    Array,
    Family,
    lattice,
    radial_basis,
    spacing,
)
from edgel.shape.deformable.network import fit_network, log_likelihoods
from edgel.shape.deformable.placements import ASPECT, Placements
from edgel.shape.deformable.strokes import (
    BIN_COUNTS,
    GAUSSIAN_COUNTS,
    fit_strokes,
    pooled,
    shape_edgels,
    stroke_prior,
    thinned,
)
from edgel.shape.deformable.training import Training
from edgel.shape.deformable.views import mean_reading
from edgel.shape.mixture import Mixture

# Rounds of sorting and aligning, and of EM within each.
ROUNDS, EM_ROUNDS = 2, 4
# A node learns from all examples too, as if they were this many of its own. That steadies a small group.
COMMON_EXAMPLES = 1.0
# Scoring weights blur more readily than means do, so they draw on a narrower neighbourhood of nodes.
OVERLAP_POWER = 3
# "auto" tries up to this many prototypes, of this many examples each.
MOST_PROTOTYPES, LEAST_EXAMPLES = 6, 4
# What a doubling of their number must gain in nats an edgel, since it slows the search and adds false peaks.
LEAST_GAIN = 0.04
# The first guess looks at this many principal components of the examples.
_AXES = 6
# Examples of the mean aspect that every group is given, so that an empty one has an aspect too.
_EMPTY_GROUP = 0.1
# Edgels are thinned to about this many in all, and at least this many an example.
_MOST_EDGELS, _LEAST_EDGELS = 20_000, 60


@dataclass(frozen=True, eq=False)
class Groups:
    """N examples sorted among M mixtures.

    Attributes:
        training: The examples, each aligned with its like.
        posterior: (N, M) the probability that an example is of a mixture.
        shares: (M, N) how much each example counts in a mixture's scoring weights.
    """

    training: Training
    family: Family
    mixtures: list[Mixture]
    posterior: Array
    shares: Array


def group(training: Training, prototypes: int | str, latent: int) -> Groups:
    """Fit prototypes, or a density network with this many latent dimensions."""
    everyone = np.ones((1, len(training.views)))
    if prototypes == "auto":
        prototypes = _choose_count(training)
    if prototypes == 1 and not latent:
        return Groups(training, Family.single(), [training.mixture(everyone[0])], everyone.T, everyone)

    axes, aspects = _principal_axes(training), training.at.state[:, ASPECT]
    if latent:
        nodes, width = lattice(NODES[latent], latent), spacing(BASIS_FUNCTIONS[latent])
        basis = radial_basis(nodes, lattice(BASIS_FUNCTIONS[latent], latent), 0.6 * width)
        ranks = axes[:, :latent].argsort(axis=0, kind="stable").argsort(axis=0)
        posterior = radial_basis(2 * (ranks + 0.5) / len(axes) - 1, nodes, 0.5 * spacing(NODES[latent]))
    else:
        nodes, basis = np.empty((int(prototypes), 0)), np.eye(int(prototypes))
        posterior = basis[_split(axes, int(prototypes))]

    for _ in range(ROUNDS):
        shares = _shares(posterior, basis)
        # Each group keeps its own proportions, where one mixture would stretch all to the mean box.
        own_aspect = aspects @ posterior / (posterior.sum(axis=0) + _EMPTY_GROUP)
        training = _aligned(training, aspects - posterior @ own_aspect, posterior @ shares)
        aspects = training.at.state[:, ASPECT] + posterior @ own_aspect
        mixtures, posterior = _fit(training, _edgels(training, posterior @ shares), basis, posterior)
    return Groups(training, Family(nodes, own_aspect), mixtures, posterior, _shares(posterior, basis))


def _shares(posterior: Array, basis: Array) -> Array:
    """(M, N) a node learns from the examples of the nodes whose basis functions overlap its own."""
    overlap = (basis @ basis.T) ** OVERLAP_POWER
    return overlap / overlap.max(axis=1, keepdims=True) @ posterior.T + COMMON_EXAMPLES / len(posterior)


def _aligned(training: Training, aspects: Array, peers: Array) -> Training:
    """Bends start afresh, since those that pulled a limb towards the mean of all are wrong for its group."""
    state = training.at.unbent().state.copy()
    state[:, ASPECT] = aspects
    home = Placements(state, training.at.mirrored)
    return replace(training, at=align_finely(training.views, home, home, training.warp, training.fine, peers))


def _edgels(training: Training, peers: Array) -> list[Edgels]:
    """Each example's edgels, weighted by how much its (N, N) peers have there too."""
    templates = training.fine.template(mean_reading(*training.fine_readings, peers))
    count = max(_MOST_EDGELS // len(peers), _LEAST_EDGELS)
    pairs = zip(training.edgels, templates, strict=True)
    return [thinned(shape_edgels(edgels, template, training.warp.grid), count) for edgels, template in pairs]


def _fit(training: Training, edgels: list[Edgels], basis: Array, guess: Array) -> tuple[list[Mixture], Array]:
    grid = training.warp.grid
    common = fit_strokes(pooled(edgels), grid, BIN_COUNTS[0], GAUSSIAN_COUNTS[-1])
    return fit_network(edgels, common, basis, guess, stroke_prior(grid), EM_ROUNDS)


def _principal_axes(training: Training) -> Array:
    """(N, _AXES) the examples' coordinates along the directions in which they differ most."""
    readings = training.coarse.times(training.coarse_readings[0], -0.5).reshape(len(training.views), -1)
    readings = readings / (np.linalg.norm(readings, axis=1, keepdims=True) + 1e-9)
    coordinates, sizes, _ = np.linalg.svd(
        (readings - readings.mean(axis=0)).astype(float), full_matrices=False
    )
    coordinates = (coordinates * sizes)[:, :_AXES]
    # The sign of an axis is arbitrary. Wider boxes get the higher values.
    return np.where(training.at.state[:, ASPECT] @ coordinates < 0, -coordinates, coordinates)


def _split(points: Array, count: int) -> np.ndarray:
    """(N,) a first grouping, by Ward's clustering."""
    from scipy.cluster import hierarchy

    return hierarchy.cut_tree(hierarchy.ward(points), count)[:, 0]


def _choose_count(training: Training) -> int:
    """The number of prototypes under which each half of the examples best predicts the other."""
    total = len(training.views)
    most = min(MOST_PROTOTYPES, total // LEAST_EXAMPLES)
    if most < 2:
        return 1
    grid, axes = training.warp.grid, _principal_axes(training)
    edgels = _edgels(training, np.ones((total, total)))
    scores = -LEAST_GAIN * np.log2(np.arange(most) + 1)
    for start in (0, 1):
        seen, held_out = edgels[start::2], edgels[1 - start :: 2]
        common = fit_strokes(pooled(seen), grid, BIN_COUNTS[0], GAUSSIAN_COUNTS[1])
        for count in range(1, most + 1):
            guess = np.eye(count)[_split(axes[start::2], count)]
            mixtures, _ = fit_network(seen, common, np.eye(count), guess, stroke_prior(grid), EM_ROUNDS // 2)
            scores[count - 1] += log_likelihoods(held_out, mixtures).max(axis=1).mean() / 2
    return int(scores.argmax()) + 1
