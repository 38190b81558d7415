"""Aligned examples, and what is fitted to any weighting of them: a mixture, and its scoring weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Edgels, Floats
from edgel.shape.deformable.background import Background
from edgel.shape.deformable.channels import contrast
from edgel.shape.deformable.descriptor import Descriptors
from edgel.shape.deformable.lda import solve_weights
from edgel.shape.deformable.placements import ASPECT, Placements
from edgel.shape.deformable.strokes import aligned_edgels, choose_counts, fit_strokes, pooled, shape_edgels
from edgel.shape.deformable.views import ExampleView, mean_reading, read_all
from edgel.shape.deformable.warp import Warp
from edgel.shape.mixture import Mixture

# Voting tries no aspect ratios, so the coarse weights learn from examples that keep this share of their own.
KEPT_ASPECT = 0.5


@dataclass(frozen=True, eq=False)
class Training:
    """N examples, where alignment put them, and the backgrounds of the two grids.

    ``shares`` are (N,) weights of the examples: all 1 for a single mixture, or a prototype's memberships.
    """

    views: Sequence[ExampleView]
    at: Placements
    warp: Warp
    coarse: Background
    fine: Background

    @cached_property
    def fine_readings(self) -> tuple[Floats, Floats]:
        """(N, CHANNELS, rows, columns) channels, and (N, rows, columns) how much of each cell is known."""
        return read_all(self.views, self.warp.grid, self.at, self.warp)

    @cached_property
    def coarse_readings(self) -> tuple[Floats, Floats]:
        """The same on the coarse grid, unbent."""
        state = self.at.unbent().state.copy()
        state[:, ASPECT] *= 1 - KEPT_ASPECT
        return read_all(self.views, self.coarse.grid, Placements(state, self.at.mirrored))

    @cached_property
    def edgels(self) -> list[Edgels]:
        """Each example's edgels in the model's frame, clutter and all."""
        return [aligned_edgels(view, self.at[i : i + 1], self.warp) for i, view in enumerate(self.views)]

    @cached_property
    def descriptors(self) -> Descriptors:
        """Each example's descriptors."""
        return Descriptors.join(
            [Descriptors.read(view, self.warp, self.at[i : i + 1]) for i, view in enumerate(self.views)]
        )

    def shape_edgels(self, shares: NDArray[np.floating]) -> list[Edgels]:
        """Each example's edgels, weighted by its share and by how much they belong to the shape."""
        template = self.fine.template(mean_reading(*self.fine_readings, shares))
        chosen = (shape_edgels(edgels, template, self.warp.grid) for edgels in self.edgels)
        return [
            replace(each, weight=each.weight * share)[: None if share > 0 else 0]
            for each, share in zip(chosen, shares, strict=True)
        ]

    def mixture(self, shares: NDArray[np.floating], counts: tuple[int, int] | None = None) -> Mixture:
        """The examples' mixture, with these numbers of bins and Gaussians or else as many as they support."""
        edgels = self.shape_edgels(shares)
        return fit_strokes(pooled(edgels), self.warp.grid, *(counts or choose_counts(edgels, self.warp.grid)))

    def weights(self, mixture: Mixture, shares: NDArray[np.floating]) -> tuple[NDArray, NDArray]:
        """(S, K, 2) coarse and fine scoring weights of a mixture, for (S, N) weightings of the examples."""
        return (
            solve_weights(mixture, mean_reading(*self.coarse_readings, shares), self.coarse),
            solve_weights(mixture, mean_reading(*self.fine_readings, shares), self.fine),
        )

    def held_out_evidence(self, peers: NDArray[np.floating]) -> NDArray[np.float64]:
        """(N,) each example's evidence under the mean of its (N, N) peers. A lone one is its own peer."""
        count = len(self.views)
        channels, known = self.fine_readings
        templates = self.fine.template(
            mean_reading(channels, known, peers * (1 - np.eye(count) * (count > 1)))
        )
        return np.einsum("nbij,nbij->n", templates, channels).astype(float) / contrast(
            channels, known, self.warp.grid
        )
