"""The scoring weights of a kind of object, and the search that uses them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import EdgelSource
from edgel.errors import EdgelError
from edgel.limits import MAX_SIDE
from edgel.shape.checks import check_array, check_number
from edgel.shape.deformable.appearance import Cue
from edgel.shape.deformable.channels import CHANNELS, COARSE, FINE, Resolution
from edgel.shape.deformable.descriptor import DIRECTIONS, Descriptors
from edgel.shape.deformable.family import Family
from edgel.shape.deformable.lda import WIDENINGS, render
from edgel.shape.deformable.likeness import likeness
from edgel.shape.deformable.refine import refine
from edgel.shape.deformable.templates import Prototype, Templates
from edgel.shape.deformable.vote import SMALLEST, vote
from edgel.shape.deformable.warp import Warp
from edgel.shape.matches import Matches
from edgel.shape.mixture import Mixture
from edgel.shape.search import Fits, Poses, Range, Search

# A longer box has too few cells across it to hold a shape.
MAX_ELONGATION = 100.0
MAX_GAUSSIANS = 2000
# By default a search starts where the root of the box's area is this many pixels, or a little below the
# examples' own size if they are smaller; and it ends where the box is this much larger than the image.
SMALLEST_SIDE, BELOW_EXAMPLES, BEYOND_IMAGE = 40.0, 0.8, 1.2
# The coarse grid's share of the evidence. It forgives what the bends cannot follow.
COARSE_SHARE = 0.3
# How far from its peak a fit is expected to lie: as a share of the box, in log scale and in radians.
_SHIFT_SPREAD, _SCALE_SPREAD, _TURN_SPREAD = 0.2, 0.2, 0.08
_LARGEST_WEIGHT = 1e4


@dataclass(frozen=True, eq=False)
class Weights:
    """The scoring weights of one mixture.

    Attributes:
        coarse, fine: (K, 2) how much each Gaussian, and its surround, votes on each of the two grids.
        descriptors: The subspace of its examples' descriptors.
    """

    coarse: NDArray[np.float64]
    fine: NDArray[np.float64]
    descriptors: Descriptors

    def __post_init__(self) -> None:
        check_array(self, "coarse", np.float64, (None, len(WIDENINGS)), -_LARGEST_WEIGHT, _LARGEST_WEIGHT)
        check_array(self, "fine", np.float64, self.coarse.shape, -_LARGEST_WEIGHT, _LARGEST_WEIGHT)
        check_number("the number of weighted Gaussians", len(self.fine), 1, MAX_GAUSSIANS)
        check_number("the number of directions of detail", len(self.descriptors.layout), 1, DIRECTIONS)


@dataclass(frozen=True)
class Validation:
    """How a model did on its own examples, each left out in turn.

    Attributes:
        recall: The share of them that were found at the default threshold.
        false_matches: How many a picture had at that threshold, or None if the examples were crops.
        share_outline: Whether they agree on an outline better than any pictures would.
    """

    recall: float
    false_matches: float | None
    share_outline: bool

    def __post_init__(self) -> None:
        check_number("recall", self.recall, 0, 1)
        check_number("false_matches", self.false_matches or 0, 0, 1e12)


@dataclass(frozen=True, eq=False)
class DeformableMatcher:
    """Finds shapes that vary.

    Attributes:
        size: The width and height of the mean box, in model pixels.
        weights: One for each mixture.
        family: What sets the mixtures apart.
        aspect_spread: The standard deviation of the log aspect ratio.
        flexibility: That of the longest bends, as a share of the square root of the box's area.
        mirror: Whether mirror images vote too.
        least_vote: The evidence, with the prior on size, from which a peak of the vote is fitted.
        size_spread: The width of the prior on log scale, or None for no prior.
        discriminants: The further evidence that proved useful on the examples.
        validation: None if there was one example, or the file is of version 1.
        coarse, fine, widenings, coarse_share: The grids, and the rest that the weights were learned for.
    """

    size: tuple[float, float]
    weights: tuple[Weights, ...]
    family: Family
    aspect_spread: float
    flexibility: float
    mirror: bool
    least_vote: float
    size_spread: float | None = None
    discriminants: tuple[Cue, ...] = ()
    validation: Validation | None = None
    coarse: Resolution = COARSE
    fine: Resolution = FINE
    widenings: tuple[float, float] = WIDENINGS
    coarse_share: float = COARSE_SHARE

    def __post_init__(self) -> None:
        for side in self.size:
            check_number("a side of the box", side, 1, MAX_SIDE)
        check_number("the box's length over its breadth", max(self.size) / min(self.size), 1, MAX_ELONGATION)
        check_number("the size of the family", len(self.family), len(self.weights), len(self.weights))
        check_number("aspect_spread", self.aspect_spread, 1e-3, 1)
        check_number("flexibility", self.flexibility, 0, 0.25)
        check_number("least_vote", self.least_vote, 0, 100)
        check_number("size_spread", 1 if self.size_spread is None else self.size_spread, 1e-3, 100)
        check_number("coarse_share", self.coarse_share, 0, 1)
        for widening in self.widenings:
            check_number("a widening", widening, 0.01, 100)
        if len(set(self.cues)) < len(self.cues):
            raise EdgelError("a cue may be used only once")
        grid = self.coarse.grid(self.size)
        length = CHANNELS * grid.rows * grid.columns
        if any(cue.name == "edges" and len(cue.weights) != length for cue in self.discriminants):
            raise EdgelError(f"the edges of a box of this size must have {length} weights")
        grid = self.fine.grid(self.size)
        if any(each.descriptors.layout.shape[2:] != (grid.rows, grid.columns) for each in self.weights):
            raise EdgelError(f"the detail of a box of this size must have {grid.rows}x{grid.columns} cells")

    @property
    def cues(self) -> tuple[str, ...]:
        """The names of the evidence that counts beside the outline."""
        return tuple(cue.name for cue in self.discriminants)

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
        """The peaks of the vote that are worth fitting, best first. ``score`` is their evidence."""
        if search.polarity != "ignore":
            raise EdgelError(
                f"polarity {search.polarity!r} is for a rigid part: a kind learns from its examples whether "
                "the signs of its edges matter"
            )
        return vote(self.templates(mixtures), source, search)

    def refine(self, mixtures: Sequence[Mixture], source: EdgelSource, peaks: Poses, search: Search) -> Fits:
        """Fit and score the peaks, and keep one fit for each object."""
        return refine(self.templates(mixtures), source, peaks, search)

    def likeness(
        self, mixtures: Sequence[Mixture], source: EdgelSource, found: Matches
    ) -> NDArray[np.float64]:
        """(N,) how well this model accounts for each of its matches, to compare with another kind's there."""
        return likeness(self.templates(mixtures), [each.descriptors for each in self.weights], source, found)

    def templates(self, mixtures: Sequence[Mixture]) -> Templates:
        """The templates that these weights make of the mixtures. Those of recent models are kept."""
        return _templates(self, tuple(mixtures))


@lru_cache(maxsize=64)
def _templates(matcher: DeformableMatcher, mixtures: tuple[Mixture, ...]) -> Templates:
    size, widenings = matcher.size, matcher.widenings
    coarse, warp = matcher.coarse.grid(size), Warp(matcher.fine.grid(size), size, matcher.flexibility)
    shift = _SHIFT_SPREAD * math.sqrt(size[0] * size[1])
    precision = warp.precision(np.array([shift, shift, _SCALE_SPREAD, matcher.aspect_spread, _TURN_SPREAD]))
    prototypes = tuple(
        Prototype(
            mixture,
            render(mixture, weights.coarse, coarse, widenings),
            render(mixture, weights.fine, warp.grid, widenings),
            warp,
            precision,
        )
        for mixture, weights in zip(mixtures, matcher.weights, strict=True)
    )
    return Templates(
        coarse,
        warp,
        precision,
        prototypes,
        matcher.family,
        matcher.mirror,
        matcher.coarse_share,
        matcher.least_vote,
        matcher.size_spread,
        matcher.discriminants,
    )
