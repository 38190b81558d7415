"""Coarse to fine: many poses are fitted roughly, and fewer at each finer level.

Whether a pose goes on depends on how well it fits, and on better poses in its very place. It never depends
on how many others there are.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.shape.rigid.edge_map import EdgeMap
from edgel.shape.rigid.icp import settle
from edgel.shape.rigid.part import Part
from edgel.shape.rigid.poses import ANGLE, FLIP, SIGN, ZOOM, Freedom, Table, X, Y
from edgel.shape.rigid.restart import restart
from edgel.shape.rigid.windows import Indices, Windows
from edgel.shape.rigid.witness import Witness

# The points of a quick fit, which most poses do not survive.
QUICK_POINTS = 64
# The widths of the biweight, in pixels of the level: from a peak of the vote, and from a fit.
FROM_PEAK, FROM_FIT = np.array([2.8, 1.8]), np.array([2.0, 1.1])
# A pose goes on from the coarse level, and from the middle one, if it has this promise.
HOPE = 0.24, 0.28
# And if it has this share of the best promise in its place, which is so many cells wide.
RUNNER_UP, PLACE = 0.9, 3
# A fit gets second starts from the first promise, and needs none from the second.
WORTH_A_RESTART, SURE = 0.28, 0.92
# Or it goes on if its NCC with the example is the first at the peak, and the second once it is aligned, and
# has this share of the best in its place.
LIKE, ALIGNED_LIKE, LIKE_RUNNER_UP = 0.275, 0.5, 0.95
# Weights with no common measure give each rounded pose a key of its own.
_KEY_WEIGHTS = np.pi ** np.arange(0, 12, 2)


@dataclass(frozen=True, eq=False)
class Screening:
    """The quick fits of poses of about one scale in one image.

    Attributes:
        spare: How many of the best go on however little they promise.
    """

    part: Part
    nudges: Table
    windows: Windows[EdgeMap]
    witness: Witness | None
    scale: float
    freedom: Freedom
    spare: int

    def screen(self, peaks: Table) -> tuple[Table, Indices]:
        """The distinct poses that quick fits leave hope for, and the peak that each came from."""
        if self.witness is None:
            return self._by_edges(peaks)
        (poses, origin), (more, others) = self._by_edges(peaks), self._by_picture(peaks, self.witness)
        poses, origin = np.vstack([poses, more]), np.append(origin, others)
        kept = self._unlike(poses, 0.5)
        return poses[kept], origin[kept]

    def _by_picture(self, peaks: Table, witness: Witness) -> tuple[Table, Indices]:
        poses, correlation = witness.align(peaks, self.scale, self.freedom, 4, LIKE)
        kept = self._hopeful(poses, correlation, ALIGNED_LIKE, LIKE_RUNNER_UP)[0]
        return poses[kept], kept

    def _unlike(self, poses: Table, cells: float) -> Indices:
        """The first of the poses that round to the same, in steps of so many cells of the vote."""
        cell, swing = cells * self.part.cell * self.scale, cells * self.part.cell / self.part.radius
        keys = np.rint(poses[:, [X, Y, ANGLE, ZOOM, FLIP, SIGN]] / (cell, cell, swing, swing, 1, 2 / 3))
        return np.sort(np.unique(keys @ _KEY_WEIGHTS, return_index=True)[1])

    def _by_edges(self, peaks: Table) -> tuple[Table, Indices]:
        levels, starts, origin = self.part.levels(self.scale), peaks, np.arange(len(peaks))
        for level, widths, hope in (levels.coarse, FROM_PEAK, HOPE[0]), (levels.middle, FROM_FIT, HOPE[1]):
            if not len(starts):
                break
            poses, promise = self._fit(level, starts, widths)
            kept, leading = self._hopeful(poses, promise, hope, RUNNER_UP)
            if len(doubtful := kept[leading & (promise[kept] < SURE) & (promise[kept] >= WORTH_A_RESTART)]):
                # From where the fit began, before it could be led astray.
                again, better = self._restarted(level, starts[doubtful])
                won = better > promise[doubtful]
                poses[doubtful[won]] = again[won]
            starts, origin = poses[kept], origin[kept]
        return starts, origin

    def _fit(self, level: int, poses: Table, widths: Table) -> tuple[Table, Table]:
        points = self.part.points_for(level, self.scale, QUICK_POINTS, strong=True)
        fitted, promise = self.windows.apply(
            level, poses, lambda edges, at: settle(points, edges, poses[at], self.freedom, widths), 1
        )
        return fitted, promise

    def _restarted(self, level: int, poses: Table) -> Sequence[NDArray]:
        points = self.part.points_for(level, self.scale, QUICK_POINTS, strong=True)
        return restart(points, self.windows, level, poses, self.freedom, self.nudges)

    def _hopeful(
        self, poses: Table, promise: Table, needed: float, runner_up: float
    ) -> tuple[Indices, NDArray[np.bool_]]:
        """The poses worth going on with, best first, and whether each is the best in its place."""
        order = np.argsort(-promise, kind="stable")
        order = order[: max(int(np.sum(promise >= needed)), 4 * self.spare)]
        order, cell = order[self._unlike(poses[order], 1.0)], self.part.cell * self.scale
        places = np.rint(poses[order, :2] / (PLACE * cell)) @ _KEY_WEIGHTS[::5]
        _, first, place = np.unique(places, return_index=True, return_inverse=True)
        rank, promise = np.arange(len(order)), promise[order]
        kept = (promise >= runner_up * promise[first[place]]) & ((promise >= needed) | (rank < self.spare))
        return order[kept], (first[place] == rank)[kept]
