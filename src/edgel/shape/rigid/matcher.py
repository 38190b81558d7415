"""The search for a rigid part."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Edgels, EdgelSource
from edgel.errors import EdgelError
from edgel.limits import MAX_SIDE
from edgel.shape.checks import check_array, check_number
from edgel.shape.mixture import Mixture
from edgel.shape.rigid.footprint import Footprint
from edgel.shape.rigid.lattice import lattices
from edgel.shape.rigid.part import FEWEST_POINTS, MOST_LEVELS, MOST_POINTS, Part
from edgel.shape.rigid.picture import Picture
from edgel.shape.rigid.poses import (
    ANGLE,
    SIGNS,
    Freedom,
    Table,
    angle_range,
    from_homographies,
    from_public,
    middle_angle,
    public_covariance,
    public_homographies,
    shift,
    signed,
    to_public,
)
from edgel.shape.rigid.refine import CLUTTER_SCORE, Refined, Refinement
from edgel.shape.rigid.symmetry import Symmetry
from edgel.shape.rigid.vote import sample_taps, vote
from edgel.shape.search import Fits, Poses, Range, Search
from edgel.shape.texture import with_texture

# A part is about as large as in its example.
SCALES = (0.8, 1.25)
# No part is believed under this score by default.
BELIEVED = 0.55
# A peak of the vote goes on if its share of a full vote is this share of the score that a match needs.
WEAKEST_PEAK = [0.45]


@dataclass(frozen=True, eq=False)
class RigidMatcher:
    """What scores and refines the vote for a rigid part.

    Attributes:
        contours: The part's edgels at each level of a pyramid, finest first, in order along each curve. They
            are offsets from the centre of the box, and their weights, from 0 to 1, are the scoring weights.
        mirror: Whether mirror images are searched for too.
        picture: The example, as a second witness. An outline or a depth frame has none.
    """

    contours: tuple[Edgels, ...]
    mirror: bool
    picture: Picture | None = None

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
        """The peaks of the vote, best first. ``prototype`` is the mixture that cast it."""
        grids = lattices(self.part, source.size, search, self._freedom(search).angles, self.mirror)
        self._taps.update({each: sample_taps(each, self.part) for each in mixtures if each not in self._taps})
        least = WEAKEST_PEAK[0] * min(max(search.min_score, CLUTTER_SCORE / 2), BELIEVED)
        taps = [self._taps[each] for each in mixtures]
        poses, share, voter = vote(taps, grids, self._textured(source, search), least, search.threads)
        return replace(to_public(poses, self.part.pivot, share), prototype=voter)

    def refine(self, mixtures: Sequence[Mixture], source: EdgelSource, peaks: Poses, search: Search) -> Fits:
        """Fit and score each peak, and keep one fit for each object."""
        freedom = self._freedom(search)
        starts = signed(from_public(peaks, self.part.pivot, freedom), search.polarity)
        refinement = self.refinement(self._textured(source, search), freedom, search)
        return self._public(refinement.objects(starts, self._symmetry), search)

    def refine_homographies(
        self, source: EdgelSource, starts: Table, search: Search
    ) -> tuple[Fits, Table, Table]:
        """The same for views of a flat part at a slant. The search's angles and scales do not bound them.

        Args:
            starts: (N, 3, 3) from offsets from the box's centre to the image, good to a cell of the vote.

        Returns:
            The fits, their homographies, and the (N, 8, 8) covariance of all entries but the last.
        """
        freedom, pivot = Freedom.homography(self.part.radius), self.part.pivot
        poses = signed(from_homographies(starts @ shift(pivot)).clip(*freedom.bounds), search.polarity)
        fits = self.refinement(source, freedom, search).objects(poses, self._symmetry)
        return self._public(fits, search), *public_homographies(fits.poses, fits.covariance, pivot)

    def refit_each(self, source: EdgelSource, starts: Poses, search: Search) -> tuple[Fits, NDArray[np.intp]]:
        """The fits that score enough, from starts within a few pixels, and the start that each came from.

        It is much quicker than ``refine``: there are no second starts, and duplicates are not suppressed.
        """
        freedom, signs = self._freedom(search), len(SIGNS[search.polarity])
        poses = signed(from_public(starts, self.part.pivot, freedom), search.polarity)
        fits = self.refinement(source, freedom, search).each(poses, np.arange(len(poses)) // signs)
        return self._public(fits, search), fits.origin // signs

    def refit(self, source: EdgelSource, starts: Poses, search: Search) -> Fits:
        """The best of those fits, if there is one."""
        fits = self.refit_each(source, starts, search)[0]
        return fits[np.argsort(-fits.score)[:1]]

    def refinement(self, source: EdgelSource, freedom: Freedom, search: Search) -> Refinement:
        """The fitting and scoring of this part in one image."""
        return Refinement(self.part, self._footprint, source, freedom, search)

    def _public(self, fits: Refined, search: Search) -> Fits:
        pivot = self.part.pivot
        count, covariance = len(fits.poses), public_covariance(fits.covariance, fits.poses, pivot)
        if self._symmetry.round:
            covariance[:, ANGLE, ANGLE] += (search.angles[1] - search.angles[0]) ** 2 / 12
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

    def _textured(self, source: EdgelSource, search: Search) -> EdgelSource:
        """The borders of a texture have no lighter side, so they count only where polarity is ignored."""
        if search.polarity != "ignore":
            return source
        window = search.region
        if window is not None:
            reach = (2 * self.part.radius + abs(self.part.pivot)) * search.scales[1]
            window = window[0] - reach, window[1] - reach, window[2] + reach, window[3] + reach
        return with_texture(source, self.part.levels(math.sqrt(math.prod(search.scales))).coarse - 2, window)

    def _freedom(self, search: Search) -> Freedom:
        """The similarities to search. One angle is enough for a round part."""
        angles = angle_range(search.angles)
        if self._symmetry.round:
            angles = middle_angle(angles), middle_angle(angles)
        return Freedom.similarity(angles, search.scales)

    @cached_property
    def part(self) -> Part:
        """The contours as the tables that the kernels read."""
        return Part.of(self.contours)

    @cached_property
    def _footprint(self) -> Footprint:
        return Footprint.of(self.part)

    @cached_property
    def _symmetry(self) -> Symmetry:
        return Symmetry.of(self.part, self.contours, self.mirror)

    @cached_property
    def _taps(self) -> dict[Mixture, Table]:
        return {}
