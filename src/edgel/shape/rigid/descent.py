"""Coarse to fine: many poses are fitted roughly, and fewer at each finer level."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import EdgelSource, Floats
from edgel.shape.rigid.align import PAIR_COLUMNS, SCALE, TURN, Table, settle
from edgel.shape.rigid.evidence import COVERAGE, PROMISE, SCORE, weigh
from edgel.shape.rigid.grid import Grid, clipped
from edgel.shape.rigid.part import Part

# An edge counts within this distance of the part's, in pixels or as a share of its radius if that is more.
TOLERANCE, RELATIVE_TOLERANCE = 1.0, 0.02
# The points of the first fit, which most poses do not survive, and of the later ones.
FIRST_POINTS, LATER_POINTS = 48, 400
# Setting up a window costs as much as reading this many pixels.
WINDOW_COST = 20_000
MARGIN = 8


@dataclass(frozen=True, eq=False)
class Candidate:
    """A pose at the finest level that confirms it.

    Attributes:
        seen: (M,) x + iy in the image of the points that were seen.
    """

    pose: Table
    level: int
    score: float
    coverage: float
    seen: NDArray[np.complex128]
    verdicts: list = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Descent:
    """The refinement of poses of about one scale in one image.

    Attributes:
        bounds: (2, 2) the least and most turn, and scale.
    """

    part: Part
    source: EdgelSource
    scale: float
    bounds: Table
    _grids: dict = field(default_factory=dict)

    @property
    def tolerance(self) -> float:
        """How far an edge may be from the part's, in pixels."""
        return max(TOLERANCE * max(self.scale, 1), RELATIVE_TOLERANCE * self.part.radius * self.scale)

    def points(self, level: int, most: int) -> Floats:
        """At most this many points for a level of the image."""
        points = self.part.points_for(level, self.scale)
        return points if len(points) <= most else points[np.arange(most) * len(points) // most]

    def grids(self, level: int, poses: Table) -> Iterator[tuple[Grid, slice]]:
        """A grid for each run of poses: one round them all, or one each if that is less work."""
        reach = self.part.radius * poses[:, SCALE, None] + MARGIN * 2**level
        windows = np.hstack([poses[:, :2] - reach, poses[:, :2] + reach])
        left, top, right, bottom = union = clipped(
            (*windows[:, :2].min(0), *windows[:, 2:].max(0)), self.source.size
        )
        if (right - left) * (bottom - top) <= np.sum(4 * reach**2 + WINDOW_COST * 4**level):
            runs = [(union, slice(None))]
        else:
            runs = [
                (clipped(tuple(each), self.source.size), slice(at, at + 1)) for at, each in enumerate(windows)
            ]
        for window, run in runs:
            yield self._grid(level, window), run

    def _grid(self, level: int, window: tuple) -> Grid:
        slack = MARGIN / 2 * 2**level
        for known, grid in self._grids.get(level, ()):
            if (
                min(window[0] - known[0], window[1] - known[1], known[2] - window[2], known[3] - window[3])
                >= -slack
            ):
                return grid
        grid = Grid.of(self.source.edgels(level, window), level, window)
        if len(self._grids.setdefault(level, [])) < 8:
            self._grids[level].append((window, grid))
        return grid

    def fit(
        self, level: int, points: Floats, poses: Table, widths: tuple[float, ...]
    ) -> tuple[Table, Table, Floats]:
        """Poses settled on one level, their verdicts, and how surely each point was seen."""
        parts = []
        for grid, run in self.grids(level, poses):
            for start in range(0, len(poses[run]), 2000):
                settled, pairs = settle(points, grid, poses[run][start : start + 2000], self.bounds, widths)
                parts.append((settled, *weigh(points, pairs, self.tolerance / 2**level)))
        settled, verdicts, seen = (np.concatenate(column) for column in zip(*parts, strict=True))
        return settled, verdicts, seen

    def screen(self, poses: Table, min_score: float, spare: int) -> Table:
        """The distinct poses that a quick fit at the coarsest level leaves hope for."""
        level = self.part.levels(self.scale)[0]
        poses, verdicts, _ = self.fit(level, self.points(level, FIRST_POINTS), poses, (2.8, 2.0))
        return poses[self._hopeful(poses, verdicts[:, PROMISE], min_score, spare + len(poses) // 8)]

    def confirm(self, poses: Table, min_score: float, spare: int) -> list[Candidate]:
        """Follow poses down to the level at which the tolerance is a pixel."""
        coarsest, finest = self.part.levels(self.scale)
        last = min(max(finest, round(math.log2(self.tolerance))), coarsest)
        best: dict[int, Candidate] = {}
        alive = np.arange(len(poses))
        for level in range(coarsest, last - 1, -1):
            if not len(poses):
                break
            points = self.points(level, LATER_POINTS)
            poses, verdicts, seen = self.fit(level, points, poses, (2.0, 1.2))
            kept = self._hopeful(poses, verdicts[:, PROMISE], min_score, spare + len(poses) // 4)
            for at in kept:
                score, before = verdicts[at, SCORE], best.get(alive[at])
                log = [*(before.verdicts if before else []), verdicts[at]]
                if before is None or score >= 0.85 * before.score:
                    score = max(score, before.score if before else 0)
                    places = placed(points[seen[at] > 0.5], poses[at])
                    best[alive[at]] = Candidate(poses[at], level, score, verdicts[at, COVERAGE], places, log)
                else:
                    before.verdicts.append(verdicts[at])
            poses, alive = poses[kept], alive[kept]
        return list(best.values())

    def _hopeful(self, poses: Table, promise: Table, min_score: float, most: int) -> NDArray[np.intp]:
        order = np.argsort(-promise, kind="stable")
        cell = self.part.cell * self.scale
        steps = (cell, cell, cell / (self.part.radius * self.scale), cell / self.part.radius, 1, 1)
        keys = np.rint(poses[order] / steps) @ np.pi ** np.arange(0, 12, 2)
        order = order[np.sort(np.unique(keys, return_index=True)[1])]
        sure = promise[order] >= max(1.3 * min_score, 0.65)
        return order[(promise[order] >= 0.8 * min_score) & (sure | (np.arange(len(order)) < most))]


def placed(points: Floats, pose: Table) -> NDArray[np.complex128]:
    """(P,) x + iy of a table's points in the image."""
    x, y, turn, scale, flip, _ = pose
    return complex(x, y) + scale * np.exp(1j * turn) * (flip * points[:, 0] + 1j * points[:, 1])
