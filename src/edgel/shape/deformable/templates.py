"""A model as the search uses it: its mixtures rendered on the two grids, and the priors on a fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.shape.deformable.appearance import Cue
from edgel.shape.deformable.channels import CellGrid
from edgel.shape.deformable.family import Family
from edgel.shape.deformable.outline import trace
from edgel.shape.deformable.placements import BENDS
from edgel.shape.deformable.warp import Warp
from edgel.shape.mixture import Mixture


@dataclass(frozen=True, eq=False)
class Prototype:
    """One mixture and its (CHANNELS, rows, columns) templates. ``precision`` is the prior on a fit's step."""

    mixture: Mixture
    coarse: Floats
    fine: Floats
    warp: Warp
    precision: NDArray[np.float64]

    @cached_property
    def gain(self) -> NDArray[np.float64]:
        """From :meth:`Warp.gain`."""
        return self.warp.gain(self.fine, self.precision)

    @cached_property
    def outline(self) -> NDArray[np.float64]:
        """(POINTS, 3) from :func:`trace`."""
        return trace(self.mixture, self.warp.grid.cell)

    @cached_property
    def bends(self) -> NDArray[np.float64]:
        """(POINTS, 2, M) how each bend moves the outline."""
        return self.warp.motions(self.outline[:, :2])[..., BENDS:]


@dataclass(frozen=True, eq=False)
class Templates:
    """All that a search needs. :class:`DeformableMatcher` describes the fields that they share."""

    coarse: CellGrid
    warp: Warp
    precision: NDArray[np.float64]
    prototypes: tuple[Prototype, ...]
    family: Family
    mirror: bool
    coarse_share: float
    least_vote: float
    size_spread: float | None
    discriminants: tuple[Cue, ...]
