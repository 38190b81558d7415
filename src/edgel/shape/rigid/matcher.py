"""The search for a rigid part."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from edgel.edgels import Edgels, EdgelSource
from edgel.errors import EdgelError
from edgel.limits import MAX_SIDE
from edgel.shape.checks import check_array, check_number
from edgel.shape.mixture import Mixture
from edgel.shape.rigid.follow import follow
from edgel.shape.rigid.lattice import lattices
from edgel.shape.rigid.part import FEWEST_POINTS, MOST_LEVELS, MOST_POINTS, Part
from edgel.shape.rigid.poses import (
    TURN,
    Table,
    from_public,
    middle_turn,
    public_covariance,
    to_public,
    turn_range,
)
from edgel.shape.rigid.refine import Refined, refine
from edgel.shape.rigid.symmetry import Symmetry
from edgel.shape.rigid.texture import TextureEdgels
from edgel.shape.rigid.vote import sample_taps, vote
from edgel.shape.search import Fits, Poses, Range, Search

# A part is about as large as in its example.
SCALES = (0.8, 1.25)
# Few things are smooth amid texture, so only this many peaks of that vote are followed, from this share.
TEXTURE_PEAKS, TEXTURE_VOTE = 36, 0.23
# Edgels of the texture pass for the part's and seem to fit. The variance is this many times what they show.
TEXTURE_DOUBT = 2.5
# No part is believed under this score by default.
BELIEVED = 0.55


@dataclass(frozen=True, eq=False)
class RigidMatcher:
    """What scores and refines the vote for a rigid part.

    Attributes:
        contours: The part's edgels at each level of a pyramid, finest first, in order along each curve. They
            are offsets from the centre of the box, and their weights, from 0 to 1, are the scoring weights.
        mirror: Whether mirror images are searched for too.
    """

    contours: tuple[Edgels, ...]
    mirror: bool

    def __post_init__(self) -> None:
        check_number("the number of contours", len(self.contours), 1, MOST_LEVELS)
        for contour in self.contours:
            check_number("the number of a contour's points", len(contour), FEWEST_POINTS, MOST_POINTS)
            for name in ("x", "y"):
                check_array(contour, name, np.float32, (None,), -MAX_SIDE, MAX_SIDE)
            check_array(contour, "angle", np.float32, (None,), -7, 7)
            check_array(contour, "sigma", np.float32, (None,), 0, 7)
            check_array(contour, "weight", np.float32, (None,), 1e-3, 1)

    def check(self, mixtures: Sequence[Mixture]) -> None:
        """Refuse mixtures that these contours do not belong to."""
        if len(mixtures) != 1:
            raise EdgelError(f"a rigid part has one mixture, not {len(mixtures)}")

    def default_scales(self, size: tuple[int, int]) -> Range:
        """The scales to search in an image of any size."""
        return SCALES

    def vote(self, mixtures: Sequence[Mixture], source: EdgelSource, search: Search) -> Poses:
        """The peaks of the vote."""
        grids = lattices(self._part, source.size, search, self._turns(search), self.mirror)
        if mixtures[0] not in self._taps:
            self._taps[mixtures[0]] = sample_taps(mixtures[0], self._part)
        poses, score = vote(self._taps[mixtures[0]], grids, source, search.threads)
        return to_public(poses, self._part.pivot, score)

    def refine(self, mixtures: Sequence[Mixture], source: EdgelSource, peaks: Poses, search: Search) -> Fits:
        """Fit and score each peak, and keep one fit for each object.

        If none is believed, the part may have the tone of a textured ground, and show only by being smooth.
        """
        fits = self._refined(source, peaks, search)
        if np.any(fits.score >= BELIEVED) or search.polarity != "ignore":
            return fits
        level = self._part.levels(math.sqrt(math.prod(search.scales)))[0] - 2
        if level < 0 or (texture := TextureEdgels.of(source, level)) is None:
            return fits
        peaks = self.vote(mixtures, texture, search)[:TEXTURE_PEAKS]
        smooth = self._refined(texture, peaks[peaks.score > TEXTURE_VOTE], search)
        smooth = replace(smooth, covariance=TEXTURE_DOUBT * smooth.covariance)
        return smooth if np.any(smooth.score >= BELIEVED) else fits

    def _refined(self, source: EdgelSource, peaks: Poses, search: Search) -> Fits:
        turns = self._turns(search)
        poses = from_public(peaks, self._part.pivot, turns, search.polarity)
        return self._public(refine(self._part, self._symmetry, source, poses, search, turns), search)

    def refit(self, source: EdgelSource, starts: Poses, search: Search) -> Fits:
        """At most one fit, from poses that are within a few pixels of it. Much quicker than ``refine``."""
        turns = self._turns(search)
        poses = from_public(starts, self._part.pivot, turns, search.polarity)
        return self._public(follow(self._part, source, poses, search, turns), search)

    def _public(self, fits: Refined, search: Search) -> Fits:
        pivot = self._part.pivot
        count, covariance = len(fits.poses), public_covariance(fits.covariance, fits.poses, pivot)
        if self._symmetry.round:
            covariance[:, TURN, TURN] += (search.angles[1] - search.angles[0]) ** 2 / 12
        outline = np.stack([self.contours[0].x, self.contours[0].y], axis=1)
        return Fits(
            **vars(to_public(fits.poses, pivot, fits.score)),
            aspect=np.ones(count),
            covariance=covariance,
            coverage=fits.coverage,
            error=fits.error,
            latent=np.empty((count, 0)),
            outline=np.broadcast_to(outline, (count, *outline.shape)),
        )

    def _turns(self, search: Search) -> Range:
        """The turns to search. One is enough for a round part."""
        turns = turn_range(search.angles)
        return (middle_turn(turns), middle_turn(turns)) if self._symmetry.round else turns

    @cached_property
    def _part(self) -> Part:
        return Part.of(self.contours)

    @cached_property
    def _symmetry(self) -> Symmetry:
        return Symmetry.of(self._part, self.contours, self.mirror)

    @cached_property
    def _taps(self) -> dict[Mixture, Table]:
        return {}
