"""How a model's mixtures are related: as separate prototypes, or as samples of a latent space."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.shape.checks import check_array, check_number
from edgel.shape.search import Fits

Array = NDArray[np.float64]

MAX_LATENT = 2
# Nodes and basis functions along each axis, by the number of axes. Every node is a template that votes.
NODES, BASIS_FUNCTIONS = {1: 7, 2: 4}, {1: 5, 2: 3}
# A match's latent variable is the best of this many values along each axis.
_FINE_STEPS = 41


@dataclass(frozen=True, eq=False)
class Family:
    """What sets each of M mixtures apart.

    Attributes:
        latent: (M, D) its place in the latent space, from -1 to 1. D is 0 for prototypes.
        aspect: (M,) the log aspect ratio of its examples' boxes, relative to the model's box.
    """

    latent: Array
    aspect: Array

    def __post_init__(self) -> None:
        check_array(self, "aspect", np.float64, (None,), -10, 10)
        check_array(self, "latent", np.float64, (len(self.aspect), None), -1, 1)
        check_number("the number of latent dimensions", self.dimensions, 0, MAX_LATENT)

    def __len__(self) -> int:
        return len(self.aspect)

    @property
    def dimensions(self) -> int:
        """Of the latent space."""
        return self.latent.shape[1]

    @staticmethod
    def single() -> "Family":
        """The family of one mixture."""
        return Family(np.empty((1, 0)), np.zeros(1))

    def best_latent(self, templates: Floats, readings: Floats) -> Array:
        """(N, D) where, between the nodes, a blend of the M templates best fits each of N readings."""
        points = lattice(_FINE_STEPS, self.dimensions)
        blends, flat = self._blends(points), templates.reshape(len(self), -1).astype(float)
        gram = flat @ flat.T
        lengths = np.sqrt(np.einsum("pa,ab,pb->p", blends, gram, blends))
        # A blend is shorter than its parts, and would lose to them for that alone.
        gains = blends @ np.sqrt(np.diag(gram)) / np.maximum(lengths, 1e-20)
        return points[np.argmax(readings.reshape(len(readings), -1) @ flat.T @ blends.T * gains, axis=1)]

    def boxed(self, fits: Fits) -> Fits:
        """Fits with the box of their own pose: a striding figure's is wider than a standing one's."""
        aspect = self._blends(fits.latent) @ self.aspect if self.dimensions else self.aspect[fits.prototype]
        stretch = np.exp(np.multiply.outer(aspect, (0.5, -0.5)))
        return replace(fits, aspect=fits.aspect * np.exp(aspect), outline=fits.outline / stretch[:, None])

    def _blends(self, points: Array) -> Array:
        return radial_basis(points, self.latent, 0.5 * spacing(NODES[self.dimensions]))


def lattice(count: int, dimensions: int) -> Array:
    """(count ** dimensions, dimensions) points that fill the latent space evenly."""
    return np.array(list(product(np.linspace(-1, 1, count), repeat=dimensions)))


def spacing(count: int) -> float:
    """The distance between the neighbours of a :func:`lattice`."""
    return 2 / (count - 1)


def radial_basis(points: Array, centres: Array, width: float) -> Array:
    """(P, C) Gaussians round each centre, scaled to sum to 1 at each point."""
    values = np.exp(-0.5 * np.sum((points[:, None] - centres) ** 2, axis=2) / width**2)
    return values / np.maximum(values.sum(axis=1, keepdims=True), 1e-300)
