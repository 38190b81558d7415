"""Coarse to fine: many poses are fitted roughly, and fewer at each finer level.

Whether a pose goes on depends on how well it fits, and on better poses in its very place. It never depends
on how many others there are.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.shape.rigid.icp import settle
from edgel.shape.rigid.part import Part
from edgel.shape.rigid.poses import ANGLE, FLIP, SIGN, ZOOM, Freedom, Table
from edgel.shape.rigid.restart import Way, by_sides, by_signs, restart
from edgel.shape.rigid.windows import Windows

Indices = NDArray[np.intp]

# The points of a quick fit, which most poses do not survive.
QUICK_POINTS = 64
# The widths of the biweight, in pixels of the level: from a peak of the vote, and from a fit.
FROM_PEAK, FROM_FIT = np.array([2.8, 1.8]), np.array([2.0, 1.1])
# A pose goes on from the coarse level, and from the middle one, if its promise is this share of the score
# that a match needs.
HOPE = [0.55, 0.45]
# And if it has this share of the best promise in its place, which is so many cells wide.
RUNNER_UP, PLACE = 0.8, 3
# A fit this promising needs no second start.
SURE = 0.85
WAYS = [(by_sides,), (by_sides, by_signs)]
# Weights with no common measure give each rounded pose a key of its own.
_KEY_WEIGHTS = np.pi ** np.arange(0, 12, 2)


@dataclass(frozen=True, eq=False)
class Screening:
    """The quick fits of poses of about one scale in one image.

    Attributes:
        min_score: What a match needs.
        spare: How many of the best go on even if they will not reach it.
    """

    part: Part
    windows: Windows
    scale: float
    freedom: Freedom
    min_score: float
    spare: int

    def screen(self, peaks: Table) -> tuple[Table, Indices]:
        """The distinct poses that quick fits leave hope for, and the peak that each came from."""
        levels, poses, origin = self.part.levels(self.scale), peaks, np.arange(len(peaks))
        for level, widths, hope, ways in zip(
            (levels.coarse, levels.middle), (FROM_PEAK, FROM_FIT), HOPE, WAYS, strict=True
        ):
            if not len(poses):
                break
            poses, promise = self._fit(level, poses, widths)
            kept, leading = self._hopeful(poses, promise, hope * self.min_score)
            poses, promise, origin = poses[kept], promise[kept], origin[kept]
            doubtful = leading & (promise < SURE)
            if doubtful.any() and ways:
                poses[doubtful] = self._restarted(level, poses[doubtful], ways)
        return poses, origin

    def _fit(self, level: int, poses: Table, widths: Table) -> tuple[Table, Table]:
        points = self.part.points_for(level, self.scale, QUICK_POINTS, strong=True)
        fitted, promise = self.windows.apply(
            level, poses, lambda edges, at: settle(points, edges, poses[at], self.freedom, widths)
        )
        return fitted, promise

    def _restarted(self, level: int, poses: Table, ways: tuple[Way, ...]) -> Table:
        points, cell = self.part.points_for(level, self.scale, QUICK_POINTS, strong=True), self.part.cell
        return self.windows.apply(
            level, poses, lambda edges, at: restart(ways, points, edges, poses[at], self.freedom, cell)
        )[0]

    def _hopeful(self, poses: Table, promise: Table, needed: float) -> tuple[Indices, NDArray[np.bool_]]:
        """The poses worth going on with, best first, and whether each is the best in its place."""
        order = np.argsort(-promise, kind="stable")
        order = order[: max(int(np.sum(promise >= needed)), 4 * self.spare)]
        cell, swing = self.part.cell * self.scale, self.part.cell / self.part.radius
        keys = np.rint(
            poses[order][:, [0, 1, ANGLE, ZOOM, FLIP, SIGN]] / (cell, cell, swing, swing, 1, 2 / 3)
        )
        order = order[np.sort(np.unique(keys @ _KEY_WEIGHTS, return_index=True)[1])]
        places = np.rint(poses[order, :2] / (PLACE * cell)) @ _KEY_WEIGHTS[::5]
        _, first, place = np.unique(places, return_index=True, return_inverse=True)
        rank, promise = np.arange(len(order)), promise[order]
        kept = (promise >= RUNNER_UP * promise[first[place]]) & ((promise >= needed) | (rank < self.spare))
        return order[kept], (first[place] == rank)[kept]
