"""Coarse to fine: many poses are fitted roughly, and fewer at each finer level."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import EdgelSource, Window
from edgel.shape.rigid.align import pair, settle
from edgel.shape.rigid.evidence import share_needed, weigh
from edgel.shape.rigid.grid import Grid, clipped
from edgel.shape.rigid.part import POINT_X, POINT_Y, Part
from edgel.shape.rigid.poses import SCALE, Table, arms
from edgel.shape.rigid.restart import restart
from edgel.threads import spread

# The points of a quick fit, which most poses do not survive, and of a fit that is scored.
QUICK_POINTS, SCORED_POINTS = 56, 400
# The widths of the biweight, in pixels of the level: from a peak of the vote, and from a fit.
FROM_PEAK, FROM_FIT = np.array([2.8, 1.8]), np.array([2.0, 1.1])
# A pose goes on if its promise is this share of what a match needs, and one peak in this many at most.
HOPE, SURVIVORS = 0.5, 6
# What the best peak of the vote gains in promise. The two judge differently, and either may be right.
VOTE_BONUS = 0.15
# A pose that shares its place with this many better ones is dropped, and each costs it this much promise.
RIVALS, RIVAL_COST = 4, 0.05
# A fit this promising needs no second start.
SURE = 0.9
# Second starts lie this many cells off.
NUDGE = 0.8
# A finer level that keeps this share of the score is the one to refine from.
CONFIRMED = 0.8
# Setting up a window costs as much as reading this many pixels.
WINDOW_COST = 20_000
# Pixels of a level round a part in its window. A grid is used again while half of them remain.
MARGIN, GRIDS_KEPT = 8, 16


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


@dataclass(frozen=True, eq=False)
class Descent:
    """The refinement of poses of about one scale in one image.

    Attributes:
        bounds: (2, 2) the least and most turn, and scale.
        min_score: What a match needs.
        spare: How many poses go on even if they will not reach it.
    """

    part: Part
    source: EdgelSource
    scale: float
    bounds: Table
    min_score: float
    spare: int
    threads: int
    _grids: list[tuple[int, Window, Grid]] = field(default_factory=list)

    def screen(self, poses: Table) -> Table:
        """The distinct poses that quick fits leave hope for, from peaks that are best first."""
        level, last, _ = self.part.levels(self.scale)
        poses, promise = self.fit(level, QUICK_POINTS, poses, FROM_PEAK)
        most = max(self.spare, RIVALS + len(poses) // SURVIVORS)
        promise += VOTE_BONUS * np.maximum(1 - np.arange(len(poses)) / most, 0)
        poses = poses[self._hopeful(poses, promise)[:most]]
        level = max(level - 1, last)
        poses, promise = self.fit(level, QUICK_POINTS, poses, FROM_FIT)
        kept = self._hopeful(poses, promise)
        poses, promise = poses[kept], promise[kept]
        doubtful = np.flatnonzero((promise < SURE) & (self._rivals(poses) == 0))
        poses[doubtful] = self._restarted(level, poses[doubtful])
        return poses

    def confirm(self, poses: Table) -> list[Candidate]:
        """Score poses at each level down to the one that judges. The score is the best of those."""
        coarsest, last, _ = self.part.levels(self.scale)
        best: dict[int, Candidate] = {}
        alive = np.arange(len(poses))
        # The level that voted comes last, since a blurred part may need it and a sharp one does not.
        for level in [*range(max(coarsest - 1, last), last - 1, -1), *[coarsest][: coarsest - last]]:
            poses, found = self.score(
                level, self._restarted(level, poses) if last < level == coarsest else poses
            )
            for index, new in zip(alive, found, strict=True):
                old = best.get(index, new)
                fine, coarse = (old, new) if old.level < level else (new, old)
                chosen = fine if fine.score >= CONFIRMED * coarse.score else coarse
                best[index] = replace(chosen, score=max(old.score, new.score), merit=fine.merit)
            score = np.array([best[index].score for index in alive])
            kept = (score >= 0.7 * self.min_score) | (alive < self.spare)
            if level == last:
                kept &= score < SURE
            poses, alive = np.array([best[index].pose for index in alive[kept]]).reshape(-1, 6), alive[kept]
        return list(best.values())

    def fit(self, level: int, most: int, poses: Table, widths: Table) -> Sequence[NDArray]:
        """Poses settled on one level with at most so many points, and their promise."""
        points = self.part.points_for(level, self.scale, most)
        return self.on_grids(level, poses, lambda grid, run: settle(points, grid, run, self.bounds, widths))

    def score(self, level: int, poses: Table) -> tuple[Table, list[Candidate]]:
        """Poses settled on one level, and what each is worth there."""
        if not len(poses):
            return poses, []
        points = self.part.points_for(level, self.scale, SCORED_POINTS)
        tolerance, length = self.part.tolerance(self.scale) / 2**level, self.part.length * self.scale

        def work(grid: Grid, run: Table) -> Sequence[NDArray]:
            run = settle(points, grid, run, self.bounds, FROM_FIT)[0]
            return run, *weigh(points, pair(points, grid, run), tolerance, length)

        poses, score, coverage, seen = self.on_grids(level, poses, work)
        places = (
            poses[:, :1]
            + 1j * poses[:, 1:2]
            + arms(poses[:, None], points[:, POINT_X] + 1j * points[:, POINT_Y])
        )
        rows = zip(poses, score.tolist(), score.tolist(), coverage.tolist(), places, seen > 0.5, strict=True)
        return poses, [Candidate(pose, level, *worth, place[sure]) for pose, *worth, place, sure in rows]

    def on_grids(
        self, level: int, poses: Table, work: Callable[[Grid, Table], Sequence[NDArray]]
    ) -> Sequence[NDArray]:
        """The arrays that ``work`` gives for poses: on one grid round them all, or one each if that is less."""
        if not len(poses):
            return work(self._grid(level, (0, 0, 0, 0)), poses)
        reach = self.part.radius * poses[:, SCALE, None] + MARGIN * 2**level
        windows = np.hstack([poses[:, :2] - reach, poses[:, :2] + reach])
        union = clipped(
            (*windows[:, :2].min(axis=0).tolist(), *windows[:, 2:].max(axis=0).tolist()), self.source.size
        )
        places = np.unique(np.rint(poses[:, :2] / reach.max()) @ (1, 1j), return_inverse=True)[1]
        each = (2.5 * reach.max()) ** 2 + WINDOW_COST * 4**level
        if (union[2] - union[0]) * (union[3] - union[1]) <= (places.max() + 1) * each:
            return work(self._grid(level, union), poses)

        def at(place: int) -> Sequence[NDArray]:
            own = windows[places == place]
            window = clipped(
                (*own[:, :2].min(axis=0).tolist(), *own[:, 2:].max(axis=0).tolist()), self.source.size
            )
            return work(self._grid(level, window), poses[places == place])

        parts = spread(at, range(places.max() + 1), self.threads if each > 4 * WINDOW_COST * 4**level else 1)
        back = np.argsort(np.argsort(places, kind="stable"))
        return [np.concatenate(column)[back] for column in zip(*parts, strict=True)]

    def _grid(self, level: int, window: Window) -> Grid:
        for known_level, known, grid in self._grids:
            spare = min(
                window[0] - known[0], window[1] - known[1], known[2] - window[2], known[3] - window[3]
            )
            if known_level == level and spare >= -MARGIN / 2 * 2**level:
                return grid
        grid = Grid.of(self.source.edgels(level, window), level, window)
        if len(self._grids) < GRIDS_KEPT:
            self._grids.append((level, window, grid))
        return grid

    def _restarted(self, level: int, poses: Table) -> Table:
        """The best of several second fits of each pose."""
        if not len(poses):
            return poses
        points, cell = self.part.points_for(level, self.scale, QUICK_POINTS), self.part.cell
        nudges = NUDGE * np.array(
            [cell * self.scale, cell * self.scale, 0, cell / self.part.radius * self.scale]
        )
        return self.on_grids(
            level, poses, lambda grid, run: [restart(points, grid, run, self.bounds, nudges)]
        )[0]

    def _hopeful(self, poses: Table, promise: Table) -> NDArray[np.intp]:
        """The poses worth going on with, best first."""
        order = np.argsort(-promise, kind="stable")
        cell, swing = self.part.cell * self.scale, self.part.cell / self.part.radius
        keys = np.rint(poses[order] / (cell, cell, swing, swing * self.scale, 1, 1)) @ np.pi ** np.arange(
            0, 12, 2
        )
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
