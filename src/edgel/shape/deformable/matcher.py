"""The scoring weights of a kind of object, and the search that uses them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import EdgelSource
from edgel.errors import EdgelError
from edgel.limits import MAX_SIDE
from edgel.shape.checks import check_array, check_number
from edgel.shape.deformable.channels import COARSE, FINE
from edgel.shape.deformable.evidence import to_evidence, to_score
from edgel.shape.deformable.family import Family
from edgel.shape.deformable.lda import WIDENINGS, render
from edgel.shape.deformable.likeness import DIRECTIONS, Details
from edgel.shape.deformable.outline import trace
from edgel.shape.deformable.placements import BENDS
from edgel.shape.deformable.refine import SURE, Prototype, Tables, refine
from edgel.shape.deformable.vote import SMALLEST, vote
from edgel.shape.deformable.warp import Warp
from edgel.shape.mixture import Mixture
from edgel.shape.search import Fits, Poses, Range, Search

# A longer box has too few cells across it to hold a shape.
MAX_ELONGATION = 100.0
MAX_GAUSSIANS = 2000
# By default a search starts where the root of the box's area is this many pixels, or a little below the
# examples' own size if they are smaller; and it ends where the box is this much larger than the image.
SMALLEST_SIDE, BELOW_EXAMPLES, BEYOND_IMAGE = 40.0, 0.8, 1.2
# A peak is fitted if it has this much evidence, and this share of what a match needs.
LEAST_VOTE, VOTE_SHARE = 1.0, 0.35
# How far from its peak a fit is expected to lie: as a share of the box, in log scale and in radians.
_SHIFT_SPREAD, _SCALE_SPREAD, _TURN_SPREAD = 0.2, 0.2, 0.08
_LARGEST_WEIGHT = 1e4


@dataclass(frozen=True, eq=False)
class Weights:
    """The scoring weights of one mixture.

    Attributes:
        coarse, fine: (K, 2) how much each Gaussian, and its surround, votes on each of the two grids.
        details: The span of its examples' details.
    """

    coarse: NDArray[np.float64]
    fine: NDArray[np.float64]
    details: Details

    def __post_init__(self) -> None:
        check_array(self, "coarse", np.float64, (None, len(WIDENINGS)), -_LARGEST_WEIGHT, _LARGEST_WEIGHT)
        check_array(self, "fine", np.float64, self.coarse.shape, -_LARGEST_WEIGHT, _LARGEST_WEIGHT)
        check_number("the number of weighted Gaussians", len(self.fine), 1, MAX_GAUSSIANS)
        check_number("the number of directions of detail", len(self.details.layout), 1, DIRECTIONS)


@dataclass(frozen=True, eq=False)
class DeformableMatcher:
    """Finds shapes that vary. Edges count either way round, whatever polarity a search asks for.

    Attributes:
        size: The width and height of the mean box, in model pixels.
        weights: One for each mixture.
        family: What sets the mixtures apart.
        aspect_spread: The standard deviation of the log aspect ratio.
        flexibility: That of the longest bends, as a share of the square root of the box's area.
        mirror: Whether mirror images vote too.
    """

    size: tuple[float, float]
    weights: tuple[Weights, ...]
    family: Family
    aspect_spread: float
    flexibility: float
    mirror: bool

    def __post_init__(self) -> None:
        for side in self.size:
            check_number("a side of the box", side, 1, MAX_SIDE)
        check_number("the box's length over its breadth", max(self.size) / min(self.size), 1, MAX_ELONGATION)
        check_number("the size of the family", len(self.family), len(self.weights), len(self.weights))
        check_number("aspect_spread", self.aspect_spread, 1e-3, 1)
        check_number("flexibility", self.flexibility, 0, 0.25)
        grid = FINE.grid(self.size)
        if any(each.details.layout.shape[2:] != (grid.rows, grid.columns) for each in self.weights):
            raise EdgelError(f"the detail of a box of this size must have {grid.rows}x{grid.columns} cells")

    def check(self, mixtures: Sequence[Mixture]) -> None:
        """Refuse mixtures that these weights do not belong to."""
        have, need = [len(each.fine) for each in self.weights], [len(mixture) for mixture in mixtures]
        if have != need:
            raise EdgelError(f"there are weights for {have} Gaussians, but the mixtures have {need}")
        for mixture in mixtures:
            variances, reach = np.linalg.eigvalsh(mixture.covariance), 10 * max(self.size)
            symmetric = np.allclose(mixture.covariance[:, 0, 1], mixture.covariance[:, 1, 0])
            if not symmetric or variances.max() > reach**2 or np.abs(mixture.mean).max() > reach:
                raise EdgelError("every Gaussian must be symmetric, and lie near the box")

    def default_scales(self, size: tuple[int, int]) -> Range:
        """Every scale at which the shape can be resolved, and fits an image of this width and height."""
        side = math.sqrt(self.size[0] * self.size[1])
        low = max(min(SMALLEST_SIDE / side, BELOW_EXAMPLES), 1.2 * SMALLEST / side)
        return low, max(low, BEYOND_IMAGE * min(size[0] / self.size[0], size[1] / self.size[1]))

    def vote(self, mixtures: Sequence[Mixture], source: EdgelSource, search: Search) -> Poses:
        """The peaks of the vote, best first."""
        tables = self.tables(mixtures)
        least = max(LEAST_VOTE, VOTE_SHARE * min(to_evidence(search.min_score), SURE))
        templates = [prototype.coarse for prototype in tables.prototypes]
        peaks = vote(source, tables.coarse, self.size, templates, self.mirror, search, least)
        return replace(peaks, score=to_score(peaks.score))

    def refine(self, mixtures: Sequence[Mixture], source: EdgelSource, peaks: Poses, search: Search) -> Fits:
        """Fit and score the best peaks, and keep one fit for each object."""
        return refine(self.tables(mixtures), source, peaks, search)

    def tables(self, mixtures: Sequence[Mixture]) -> Tables:
        """The templates that these weights make of the mixtures. Those of recent models are kept."""
        return _tables(self, tuple(mixtures))


@lru_cache(maxsize=64)
def _tables(matcher: DeformableMatcher, mixtures: tuple[Mixture, ...]) -> Tables:
    coarse, warp = COARSE.grid(matcher.size), Warp(FINE.grid(matcher.size), matcher.size, matcher.flexibility)
    shift = _SHIFT_SPREAD * math.sqrt(matcher.size[0] * matcher.size[1])
    precision = warp.precision(np.array([shift, shift, _SCALE_SPREAD, matcher.aspect_spread, _TURN_SPREAD]))

    def prototype(mixture: Mixture, weights: Weights) -> Prototype:
        fine, outline = render(mixture, weights.fine, warp.grid), trace(mixture, warp.grid.cell)
        bends = warp.motions(outline[:, :2])[..., BENDS:]
        return Prototype(
            render(mixture, weights.coarse, coarse),
            fine,
            weights.details,
            warp.gain(fine, precision),
            outline,
            bends,
        )

    return Tables(
        coarse,
        warp,
        precision,
        tuple(map(prototype, mixtures, matcher.weights)),
        matcher.family,
    )
