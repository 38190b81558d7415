"""The search for a rigid part."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgel.edgels import Edgels, EdgelSource
from edgel.errors import EdgelError
from edgel.limits import MAX_SIDE
from edgel.shape.checks import check_array, check_number
from edgel.shape.mixture import Mixture
from edgel.shape.rigid.align import FLIP, SCALE, SIGN, TURN, Table
from edgel.shape.rigid.descent import Candidate, Descent
from edgel.shape.rigid.duplicates import distinct
from edgel.shape.rigid.part import FEWEST_POINTS, MOST_LEVELS, Part
from edgel.shape.rigid.precision import exact
from edgel.shape.rigid.symmetry import Symmetry
from edgel.shape.rigid.tracing import MOST_POINTS
from edgel.shape.rigid.vote import sample_taps, scale_groups, vote
from edgel.shape.search import Fits, Poses, Range, Search

SPARE = 8
DEBUG = []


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
        """A part is about as large as in its example."""
        return 0.8, 1.25

    def vote(self, mixtures: Sequence[Mixture], source: EdgelSource, search: Search) -> Poses:
        """The peaks of the vote."""
        if mixtures[0] not in self._taps:
            self._taps[mixtures[0]] = sample_taps(mixtures[0], self._part)
        poses, score = vote(
            self._part, self._taps[mixtures[0]], source, search, self._turns(search), self.mirror
        )
        return Poses(*self._public(poses), score)

    def refine(self, mixtures: Sequence[Mixture], source: EdgelSource, peaks: Poses, search: Search) -> Fits:
        """Fit and score each peak, and keep one fit for each object."""
        part, (low, high) = self._part, self._turns(search)
        bounds = np.array(
            [(-np.inf, np.inf) if high - low > 2 * np.pi - 1e-9 else (low, high), search.scales]
        )
        poses = self._poses(peaks, search)
        groups = scale_groups(part, source.size, search.scales)
        group = np.searchsorted([high for _, high in groups[:-1]], poses[:, SCALE])
        spare = SPARE if search.min_score > 0.3 else max(4 * SPARE, 2 * (search.limit or 0))
        homes: dict[Candidate, Descent] = {}
        for number, scales in enumerate(groups):
            if np.any(group == number):
                descent = Descent(part, source, math.sqrt(scales[0] * scales[1]), bounds)
                hopeful = descent.screen(poses[group == number], search.min_score, spare)
                found = descent.confirm(hopeful, search.min_score, spare)
                found = distinct(
                    [each for each in found if each.score >= 0.7 * search.min_score], part, source.size
                )
                if len(self._symmetry.motions) > 1 and not self._symmetry.round and found:
                    turned = [self._symmetry.best_turned(descent, each.pose, each.level) for each in found]
                    found = descent.confirm(np.array(turned), search.min_score, len(turned))
                homes |= {each: descent for each in found if each.score >= search.min_score}
        kept = distinct(list(homes), part, source.size)
        DEBUG[:] = kept
        poses, covariance, error = np.empty((len(kept), 6)), np.empty((len(kept), 4, 4)), np.empty(len(kept))
        for descent in {homes[each] for each in kept}:
            at = [index for index, each in enumerate(kept) if homes[each] is descent]
            poses[at], covariance[at], error[at] = exact(
                descent, np.array([kept[i].pose for i in at]), np.array([kept[i].level for i in at])
            )
        arm = self._arm(poses)
        jacobian = np.tile(np.diag([1, 1, -180 / np.pi, 1]), (len(kept), 1, 1))
        jacobian[:, 0, 2], jacobian[:, 1, 2], jacobian[:, 0, 3], jacobian[:, 1, 3] = (
            arm.imag,
            -arm.real,
            -arm.real,
            -arm.imag,
        )
        jacobian[:, 3, 3] = poses[:, SCALE]
        covariance = jacobian @ covariance @ jacobian.transpose(0, 2, 1)
        if self._symmetry.round:
            covariance[:, 2, 2] += (search.angles[1] - search.angles[0]) ** 2 / 12
        outline = np.stack([self.contours[0].x, self.contours[0].y], axis=1)
        return Fits(
            *self._public(poses),
            score=np.array([min(each.score, 1) for each in kept]),
            aspect=np.ones(len(kept)),
            covariance=(covariance + covariance.transpose(0, 2, 1)) / 2,
            coverage=np.array([each.coverage for each in kept]),
            error=error,
            latent=np.empty((len(kept), 0)),
            outline=np.broadcast_to(outline, (len(kept), *outline.shape)),
        )

    @cached_property
    def _part(self) -> Part:
        return Part.of(self.contours)

    @cached_property
    def _symmetry(self) -> Symmetry:
        return Symmetry.of(self._part, self.contours, self.mirror)

    @cached_property
    def _taps(self) -> dict[Mixture, Table]:
        return {}

    def _turns(self, search: Search) -> Range:
        low, high = -math.radians(search.angles[1]), -math.radians(search.angles[0])
        if self._symmetry.round:
            low = high = 0.0 if search.angles[1] - search.angles[0] >= 360 else (low + high) / 2
        return low, high

    def _arm(self, poses: Table) -> np.ndarray:
        pivot = self._part.pivot
        return poses[:, SCALE] * np.exp(1j * poses[:, TURN]) * (poses[:, FLIP] * pivot.real + 1j * pivot.imag)

    def _public(self, poses: Table) -> tuple[np.ndarray, ...]:
        arm = self._arm(poses)
        x, y = poses[:, 0] - arm.real, poses[:, 1] - arm.imag
        return (
            x,
            y,
            -np.degrees(poses[:, TURN]),
            poses[:, SCALE],
            poses[:, FLIP] < 0,
            np.zeros(len(poses), np.int64),
        )

    def _poses(self, peaks: Poses, search: Search) -> Table:
        middle = sum(self._turns(search)) / 2
        turn = middle + (-np.radians(peaks.angle) - middle + np.pi) % (2 * np.pi) - np.pi
        signs = {"keep": (1,), "reverse": (1, -1), "ignore": (0,)}[search.polarity]
        poses = np.column_stack(
            [peaks.x, peaks.y, turn, peaks.scale, np.where(peaks.mirrored, -1, 1), np.zeros(len(peaks))]
        )
        poses[:, :2] += self._arm(poses)[:, None].view(float)
        poses = np.repeat(poses, len(signs), axis=0)
        poses[:, SIGN] = np.tile(signs, len(peaks))
        return poses
