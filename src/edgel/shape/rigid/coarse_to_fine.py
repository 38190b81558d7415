"""Coarse to fine: many poses are fitted roughly, and fewer at each finer level."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgel.shape.rigid.evidence import share_needed, weigh
from edgel.shape.rigid.grid import Grid
from edgel.shape.rigid.icp import pair, settle
from edgel.shape.rigid.part import POINT_X, POINT_Y, Part
from edgel.shape.rigid.poses import Table, arms
from edgel.shape.rigid.restart import Way, by_sides, by_signs, restart
from edgel.shape.rigid.windows import Grids

# The points of a quick fit, which most poses do not survive, and of a fit that is scored.
QUICK_POINTS, SCORED_POINTS = 56, 400
# The widths of the biweight, in pixels of the level: from a peak of the vote, and from a fit.
FROM_PEAK, FROM_FIT = np.array([2.8, 1.8]), np.array([2.0, 1.1])
# A pose goes on if its promise is this share of what a match needs, and one peak in this many at most.
HOPE, SURVIVORS = 0.45, 6
# What the best peak of the vote gains in promise. The two judge differently, and either may be right.
VOTE_BONUS = 0.15
# So many of the best peaks get second starts at once, before a first fit can lead them astray.
LEADERS = 10
# A pose that shares its place with this many better ones is dropped, and each costs it this much promise.
RIVALS, RIVAL_COST = 4, 0.05
# A fit this promising needs no second start.
SURE = 0.9
# A candidate with this share of the score that a match needs is tried at another level.
IN_REACH = 0.7
# A softer contour is tried from this share of the score that a match needs, up to this score.
NEAR_MISS, PLAIN_TO_SEE = 0.8, 0.75
# A finer level that keeps this share of the score is the one to refine from.
CONFIRMED = 0.8
# Weights with no common measure give each rounded pose a key of its own.
_KEY_WEIGHTS = np.pi ** np.arange(0, 12, 2)


@dataclass(frozen=True, eq=False)
class Candidate:
    """A pose at the finest level that confirms it.

    Attributes:
        score: The best over the levels.
        merit: The score at the finest of them, which tells better between poses of one object.
        seen: (M,) x + iy in the image of the points that were seen.
    """

    pose: Table
    level: int
    score: float
    merit: float
    coverage: float
    seen: NDArray[np.complex128]

    def merged(self, other: "Candidate") -> "Candidate":
        """What this fit and one at another level say together."""
        fine, coarse = (self, other) if self.level < other.level else (other, self)
        chosen = fine if fine.score >= CONFIRMED * coarse.score else coarse
        return replace(chosen, score=max(self.score, other.score), merit=fine.merit)


@dataclass(frozen=True, eq=False)
class Descent:
    """The refinement of poses of about one scale in one image.

    Attributes:
        bounds: (2, 2) the least and most turn, and scale.
        min_score: What a match needs.
        spare: How many poses go on even if they will not reach it.
    """

    part: Part
    grids: Grids
    scale: float
    bounds: Table
    min_score: float
    spare: int

    def screen(self, peaks: Table) -> Table:
        """The distinct poses that quick fits leave hope for, from peaks that are best first."""
        coarsest, last, _ = self.part.levels(self.scale)
        poses, promise = self._fit(coarsest, peaks, FROM_PEAK)
        most = max(self.spare, RIVALS + len(peaks) // SURVIVORS)
        leaders = np.flatnonzero(promise[: min(LEADERS, most // 2)] < SURE)
        promise += VOTE_BONUS * np.maximum(1 - np.arange(len(peaks)) / most, 0)
        poses = np.vstack(
            [self._restarted(coarsest, peaks[leaders], by_sides), poses[self._hopeful(poses, promise)[:most]]]
        )
        level = max(coarsest - 1, last)
        poses, promise = self._fit(level, poses, FROM_FIT)
        kept = self._hopeful(poses, promise)
        poses, promise = poses[kept], promise[kept]
        doubtful = (promise < SURE) & (self._rivals(poses) == 0)
        poses[doubtful] = self._restarted(level, poses[doubtful], by_sides, by_signs)
        return poses

    def confirm(self, poses: Table) -> list[Candidate]:
        """Score poses at each level down to the one that judges, while they stay in reach of a match."""
        coarsest, last, _ = self.part.levels(self.scale)
        first = max(coarsest - 1, last)
        found = self.score(first, poses)
        for level in range(first - 1, last - 1, -1):
            found = self._rescored(found, level, np.inf)
        # The level that voted comes last, since a soft or blurred part may need it and a sharp one does not.
        return self._softened(self._rescored(found, coarsest, SURE), first) if coarsest > first else found

    def lowered(self, found: list[Candidate], level: int) -> list[Candidate]:
        """Candidates fitted afresh on a level, and trusted there whatever they score."""
        coarsest, _, finest = self.part.levels(self.scale)
        level, poses = min(max(level, finest), coarsest), np.array([each.pose for each in found])
        return [replace(each, merit=SURE) for each in self.score(level, poses)]

    def _softened(self, found: list[Candidate], level: int) -> list[Candidate]:
        """A blurred image shows on one level what a sharp example shows on the next, so score that too."""
        chosen = [each for each in found if NEAR_MISS * self.min_score <= each.score < PLAIN_TO_SEE]
        blurred = self.score(level, np.array([each.pose for each in chosen]), blur=1)
        scores = {old: max(old.score, new.score) for old, new in zip(chosen, blurred, strict=True)}
        return [replace(each, score=scores.get(each, each.score)) for each in found]

    def _rescored(self, found: list[Candidate], level: int, enough: float) -> list[Candidate]:
        """Candidates with what another level adds to those that are neither hopeless nor good enough."""
        chosen = [
            each
            for rank, each in enumerate(found)
            if (each.score >= IN_REACH * self.min_score or rank < self.spare) and each.score < enough
        ]
        if not chosen:
            return found
        poses = np.array([each.pose for each in chosen])
        if level > chosen[0].level:
            poses = self._restarted(level, poses, by_sides, by_signs)
        merged = {old: old.merged(new) for old, new in zip(chosen, self.score(level, poses), strict=True)}
        return [merged.get(each, each) for each in found]

    def _fit(self, level: int, poses: Table, widths: Table) -> Sequence[NDArray]:
        """Poses settled on one level with few points, and their promise."""
        if not len(poses):
            return poses, np.empty(0)
        points = self.part.points_for(level, self.scale, QUICK_POINTS)
        return self.grids.apply(
            level, poses, lambda grid, run: settle(points, grid, run, self.bounds, widths)
        )

    def score(self, level: int, poses: Table, blur: int = 0) -> list[Candidate]:
        """Poses settled on one level, with what each is worth there if the part is ``blur`` levels softer."""
        if not len(poses):
            return []
        points = self.part.points_for(level + blur, self.scale, SCORED_POINTS)
        tolerance, length = self.part.tolerance(self.scale) / 2**level, self.part.length * self.scale

        def work(grid: Grid, run: Table) -> Sequence[NDArray]:
            run = settle(points, grid, run, self.bounds, FROM_FIT)[0]
            return run, *weigh(points, pair(points, grid, run), tolerance, length)

        poses, score, coverage, seen = self.grids.apply(level, poses, work)
        places = arms(poses[:, None], points[:, POINT_X] + 1j * points[:, POINT_Y])
        places += poses[:, :1] + 1j * poses[:, 1:2]
        return [
            Candidate(pose, level, worth, worth, share, place[sure])
            for pose, worth, share, place, sure in zip(
                poses, score, coverage, places, seen > 0.5, strict=True
            )
        ]

    def _restarted(self, level: int, poses: Table, *ways: Way) -> Table:
        """The best of several second fits of each pose."""
        if not len(poses):
            return poses
        points, cell = self.part.points_for(level, self.scale, QUICK_POINTS), self.part.cell
        return self.grids.apply(
            level, poses, lambda grid, run: [restart(ways, points, grid, run, self.bounds, cell)]
        )[0]

    def _hopeful(self, poses: Table, promise: Table) -> NDArray[np.intp]:
        """The poses worth going on with, best first."""
        order = np.argsort(-promise, kind="stable")
        cell, swing = self.part.cell * self.scale, self.part.cell / self.part.radius
        keys = np.rint(poses[order] / (cell, cell, swing, swing * self.scale, 1, 1)) @ _KEY_WEIGHTS
        order = order[np.sort(np.unique(keys, return_index=True)[1])]
        rivals = self._rivals(poses[order])
        needed = HOPE * share_needed(self.min_score, self.part.length * self.scale)
        kept = ((promise[order] >= needed) | (np.arange(len(order)) < self.spare)) & (rivals < RIVALS)
        return order[kept][np.argsort((RIVAL_COST * rivals - promise[order])[kept], kind="stable")]

    def _rivals(self, poses: Table) -> NDArray[np.intp]:
        """How many earlier poses are in the same place as each, to within about a third of the radius."""
        places = np.rint(poses[:, :2] / (4 * self.part.cell * self.scale)) @ (1, 1j)
        order = np.argsort(places, kind="stable")
        rivals = np.empty(len(poses), np.intp)
        rivals[order] = np.arange(len(poses)) - np.searchsorted(places[order], places[order])
        return rivals
