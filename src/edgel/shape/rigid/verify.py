"""Each hopeful pose, fitted with more points and scored."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.shape.rigid import evidence as ev
from edgel.shape.rigid.coarse_to_fine import FROM_FIT
from edgel.shape.rigid.edge_map import EdgeMap
from edgel.shape.rigid.evidence import best_cuts, measure_edges, seen_points
from edgel.shape.rigid.footprint import Footprint
from edgel.shape.rigid.icp import PAIR_SIGMA, pair, settle
from edgel.shape.rigid.part import STRENGTH, Part
from edgel.shape.rigid.poses import Freedom, Table
from edgel.shape.rigid.windows import Windows
from edgel.shape.texture import BORDER_SIGMA

# The points of a fit that is scored.
SCORED_POINTS = 384
# A finer level that sees this share of what the middle one did is the one to refine from.
CONFIRMED = 0.8
# A fit of less merit may be blurred, and then the level above places its edges better.
SHARP = 0.9
# The border of a texture is only roughly the part's edge. A fit with this share of such must end on a finer
# level.
TEXTURED = 0.5


@dataclass(frozen=True, eq=False)
class Candidates:
    """Scored poses, as parallel arrays.

    Attributes:
        level: Where its exact fit is to start.
        merit: The share of the fine contour that fits closely, which tells between poses of one object.
        coverage: The share of the contour that was seen.
        seen: (N, SCORED_POINTS) which points of the middle level's contour were seen.
        origin: The start that it came from.
    """

    poses: Table
    level: NDArray[np.intp]
    score: Table
    merit: Table
    coverage: Table
    seen: NDArray[np.bool_]
    origin: NDArray[np.intp]
    measures: Table

    def __len__(self) -> int:
        return len(self.poses)

    def __getitem__(self, index: Any) -> "Candidates":
        return Candidates(*(getattr(self, field.name)[index] for field in fields(self)))

    @staticmethod
    def join(parts: Sequence["Candidates"]) -> "Candidates":
        """The rows of one or more sets."""
        return Candidates(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(Candidates)))


@dataclass(frozen=True, eq=False)
class Verifier:
    """The scoring of poses of about one scale in one image."""

    part: Part
    footprint: Footprint
    windows: Windows
    scale: float
    freedom: Freedom

    def points(self, level: int) -> Floats:
        """The points that are scored on a level."""
        return self.part.points_for(level, self.scale, SCORED_POINTS)

    def tolerance(self, level: int) -> float:
        """How far an edge may be from the part's, in pixels of a level."""
        return max(self.part.tolerance(self.scale) / 2**level, 0.7)

    def verify(self, starts: Table, origin: NDArray[np.intp]) -> Candidates:
        """Fit and score one or more poses."""
        levels = self.part.levels(self.scale)
        poses, cuts, middle, seen, textured = self._measured(levels.middle, starts, None, True)
        coarse = fine = middle
        level, coverage = np.full(len(poses), levels.middle), self._coverage(levels.middle, seen)
        if levels.coarse > levels.middle:
            coarse = self._measured(levels.coarse, poses, cuts, False)[2]
        if levels.fine < levels.middle:
            closer, _, fine, seen_fine, _ = self._measured(levels.fine, poses, cuts, True)
            confirmed = textured | (fine[:, 0, ev.LOOSE] >= CONFIRMED * middle[:, 0, ev.LOOSE])
            poses[confirmed], level[confirmed] = closer[confirmed], levels.fine
            coverage[confirmed] = self._coverage(levels.fine, seen_fine[confirmed])
        level = np.minimum(level + ((fine[:, 0, ev.TIGHT] < SHARP) & ~textured), levels.coarse)
        measures = np.stack([coarse, middle, fine], axis=1)
        m = measures
        share = ((m[..., ev.TIGHT] + m[..., ev.LOOSE]) / 2 - 0.3 * m[..., ev.MISS]) / (
            0.5 + 0.5 * m[..., ev.SHOWN]
        )
        score = share[:, 1:].max(axis=(1, 2))
        padded = np.zeros((len(poses), SCORED_POINTS), bool)
        padded[:, : seen.shape[1]] = seen > 0.5
        return Candidates(
            poses, level, score.clip(0, 1), fine[:, 0, ev.TIGHT], coverage, padded, origin, measures
        )

    def _coverage(self, level: int, seen: Floats) -> Table:
        strength = self.points(level)[STRENGTH].astype(float)
        return np.minimum(seen @ strength / strength.sum(), 1)

    def _measured(self, level: int, poses: Table, cuts: Table | None, fit: bool) -> Sequence[NDArray]:
        part, points, tolerance = self.part, self.points(level), self.tolerance(level)
        contour = part.contour_for(level, self.scale)
        length = part.spacing[contour] * float(part.points[contour][STRENGTH].sum())

        def work(edges: EdgeMap, at: NDArray[np.intp]) -> Sequence[NDArray]:
            run = settle(points, edges, poses[at], self.freedom, FROM_FIT)[0] if fit else poses[at]
            pairs = pair(points, edges, run)
            seen = seen_points(points, pairs, tolerance)
            lines = best_cuts(points, pairs, seen, part.radius) if cuts is None else cuts[at]
            measures = measure_edges(
                points,
                pairs,
                seen,
                edges,
                run,
                lines,
                self.footprint,
                contour,
                length,
                tolerance,
                part.radius,
            )
            borders = np.sum(seen * (pairs[:, PAIR_SIGMA] == BORDER_SIGMA), axis=1)
            return run, lines, measures, seen, borders > TEXTURED * seen.sum(axis=1)

        return self.windows.apply(level, poses, work)
