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
from edgel.shape.rigid.prepared import Prepared
from edgel.shape.rigid.refine import CLUTTER_SCORE, Refined, Refinement
from edgel.shape.rigid.vote import vote
from edgel.shape.search import Fits, Poses, Range, Search
from edgel.shape.texture import with_texture

# A part is about as large as in its example.
SCALES = (0.8, 1.25)
# A peak goes on if it has this share of a full vote; or the second, if ranked candidates are asked for.
WEAKEST_PEAK, WEAKEST_RANKED = 0.22, 0.15


@dataclass(frozen=True, eq=False)
class RigidMatcher:
    """What scores and refines the vote for a rigid part.

    Attributes:
        contours: The part's edgels at each level of a pyramid, finest first, in order along each curve. They
            are offsets from the centre of the box, and their weights, from 0 to 1, are the scoring weights.
        mirror: Whether mirror images are searched for too.
        picture: The example, as a second witness. An outline or a depth frame has none.
        faintest: The share of the example's strong contrast down to which its edges are in the contours.
    """

    contours: tuple[Edgels, ...]
    mirror: bool
    picture: Picture | None
    faintest: float

    def __post_init__(self) -> None:
        check_number("the number of contours", len(self.contours), 1, MOST_LEVELS)
        check_number("the faintest edge", self.faintest, 0, 1)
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
        least = WEAKEST_PEAK if search.min_score >= CLUTTER_SCORE else WEAKEST_RANKED
        taps = [self.prepared.taps(each) for each in mixtures]
        poses, share, voter = vote(taps, grids, self._textured(source, search), least, search.threads)
        return replace(to_public(poses, self.part.pivot, share), prototype=voter)

    def refine(self, mixtures: Sequence[Mixture], source: EdgelSource, peaks: Poses, search: Search) -> Fits:
        """Fit and score each peak, and keep one fit for each object."""
        refinement, freedom = self.refinement(source, search)
        starts = signed(from_public(peaks, self.part.pivot, freedom), search.polarity)
        return self._public(refinement.objects(starts), search)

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
        fits = Refinement(self.prepared, source, freedom, replace(search, open_scales=False)).objects(poses)
        return self._public(fits, search), *public_homographies(fits.poses, fits.covariance, pivot)

    def refit_each(self, source: EdgelSource, starts: Poses, search: Search) -> tuple[Fits, NDArray[np.intp]]:
        """The fits that score enough, from starts within a few pixels, and the start that each came from.

        It is much quicker than ``refine``: there are no second starts, and duplicates are not suppressed.
        """
        freedom, signs = self._freedom(search), len(SIGNS[search.polarity])
        poses = signed(from_public(starts, self.part.pivot, freedom), search.polarity)
        fits = Refinement(self.prepared, source, freedom, search).each(poses, np.arange(len(poses)) // signs)
        return self._public(fits, search), fits.origin // signs

    def refit(self, source: EdgelSource, starts: Poses, search: Search) -> Fits:
        """The best of those fits, if there is one."""
        fits = self.refit_each(source, starts, search)[0]
        return fits[np.argsort(-fits.score)[:1]]

    def refinement(self, source: EdgelSource, search: Search) -> tuple[Refinement, Freedom]:
        """The fitting and scoring of this part's similarities in one image, and their bounds."""
        freedom = self._freedom(search)
        return Refinement(self.prepared, self._textured(source, search), freedom, search), freedom

    def _public(self, fits: Refined, search: Search) -> Fits:
        pivot = self.part.pivot
        count, covariance = len(fits.poses), public_covariance(fits.covariance, fits.poses, pivot)
        if self.prepared.symmetry.round:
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
        if self.prepared.symmetry.round:
            angles = middle_angle(angles), middle_angle(angles)
        return Freedom.similarity(angles, search.scales)

    @cached_property
    def prepared(self) -> Prepared:
        """What a search derives from the stored fields."""
        return Prepared(self.contours, self.mirror, self.picture, self.faintest)

    @property
    def part(self) -> Part:
        """The contours as the tables that the kernels read."""
        return self.prepared.part
