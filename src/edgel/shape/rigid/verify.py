"""Each hopeful pose, fitted with more points and scored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.shape.rigid.coarse_to_fine import FROM_FIT
from edgel.shape.rigid.edge_map import EdgeMap
from edgel.shape.rigid.evidence import CLOSE, EXACT, SEEN, Paired, best_cuts, measure_edges, seen_points
from edgel.shape.rigid.footprint import Footprint
from edgel.shape.rigid.icp import AGREEMENT, PAIR_SIGMA, pair, settle
from edgel.shape.rigid.part import STRENGTH, Part
from edgel.shape.rigid.poses import SWELL, Freedom, Table
from edgel.shape.rigid.score import APART, LIKENESS, overshoot, score, shortfalls
from edgel.shape.rigid.traits import Traits
from edgel.shape.rigid.windows import Indices, Windows
from edgel.shape.rigid.witness import Witness
from edgel.shape.search import Range
from edgel.shape.texture import BORDER_SIGMA
from edgel.threads import spread

# The points of a fit that is scored.
SCORED_POINTS = 384
# No edge is held to fewer pixels of its level than this.
LEAST_TOLERANCE = 0.7
# All edges may lie this many pixels of their level too far out, or too far in, at no cost.
MOST_SWELL = 0.8
# A pose that the middle level scores this far under what is needed is not looked at on the others.
OUT_OF_REACH = 0.1
# A finer level that sees this share of what the middle one did is the one to refine from.
CONFIRMED = 0.8
# A fit of less merit may be blurred, and then the level above places its edges better.
SHARP = 0.9
# The border of a texture is only roughly the part's edge. A fit with this share of such must end on a finer
# level.
TEXTURED = 0.5
# Fewer poses take less time than starting a thread.
WORTH_A_THREAD = 10


@dataclass(frozen=True, eq=False)
class Candidates:
    """Scored poses, as parallel arrays.

    Attributes:
        level: Where its exact fit is to start.
        merit: The share of the fine contour that fits closely, which tells between poses of one object.
        coverage: The share of the contour that was seen.
        seen: (N, SCORED_POINTS) which points of the middle level's contour were seen.
        polarity: 1 if those have the example's sign, -1 if the other, and between if they are mixed.
        origin: The start that it came from.
        edges, likeness: The measures that make its score.
    """

    poses: Table
    level: NDArray[np.intp]
    score: Table
    merit: Table
    coverage: Table
    seen: NDArray[np.bool_]
    polarity: Table
    origin: NDArray[np.intp]
    edges: Table
    likeness: Table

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
    """The scoring of poses of about one scale in one image.

    Attributes:
        usual: The default range of the zoom, which a fit may leave at a cost; or None.
    """

    part: Part
    footprint: Footprint
    traits: Traits
    windows: Windows[EdgeMap]
    witness: Witness | None
    scale: float
    freedom: Freedom
    usual: Range | None

    def points(self, level: int) -> Floats:
        """The points that are scored on a level."""
        return self.part.points_for(level, self.scale, SCORED_POINTS)

    def tolerance(self, level: int) -> float:
        """How far an edge may be from the part's, in pixels of a level."""
        return max(self.part.tolerance(self.scale) / 2**level, LEAST_TOLERANCE)

    def verify(self, starts: Table, origin: Indices, needed: float = 0.0) -> Candidates:
        """Fit and score one or more poses. Those that cannot reach the score needed may be left out."""
        levels, threads = self.part.levels(self.scale), self.windows.threads_for(len(starts), WORTH_A_THREAD)
        # Shared by witness, not by pose: a matrix product's rounding changes with its number of rows.
        witnesses: tuple[Callable[[], Sequence[NDArray]], ...] = (
            partial(self._measured, levels.middle, starts, None, FROM_FIT),
            partial(self._likeness, starts),
        )
        (poses, cuts, middle, seen, textured, polarity), (aligned, likeness) = spread(
            lambda ask: ask(), witnesses, threads
        )
        likeness[:, APART] = np.hypot(*(aligned - poses)[:, :2].T) / (self.scale * self.part.side)
        edges = middle[:, None].repeat(3, axis=1)
        if needed > OUT_OF_REACH and levels.coarse > levels.fine:
            hoped = edges.copy()
            # A cover's rim pulls at a fit, and the fine level may still put its edges in their places.
            hoped[..., CLOSE] = hoped[..., EXACT] = hoped[..., SEEN]
            kept = self._scored(poses, hoped, likeness) >= needed - OUT_OF_REACH
            poses, cuts, edges, seen = poses[kept], cuts[kept], edges[kept], seen[kept]
            textured, polarity, likeness, origin = (
                textured[kept],
                polarity[kept],
                likeness[kept],
                origin[kept],
            )
        level, coverage = np.full(len(poses), levels.middle), self._coverage(levels.middle, seen)
        if len(poses) and levels.coarse > levels.middle:
            edges[:, 0] = self._measured(levels.coarse, poses, cuts, None)[2]
        if len(poses) and levels.fine < levels.middle:
            closer, _, edges[:, 2], seen_fine, *_ = self._measured(levels.fine, poses, cuts, FROM_FIT)
            confirmed = textured | (edges[:, 2, 0, SEEN] >= CONFIRMED * edges[:, 1, 0, SEEN])
            poses[confirmed], level[confirmed] = closer[confirmed], levels.fine
            coverage[confirmed] = self._coverage(levels.fine, seen_fine[confirmed])
        merit, padded = edges[:, 2, 0, CLOSE], np.zeros((len(poses), SCORED_POINTS), bool)
        level = np.minimum(level + ((merit < SHARP) & ~textured), levels.coarse)
        padded[:, : seen.shape[1]] = seen > 0.5
        worth = self._scored(poses, edges, likeness)
        return Candidates(poses, level, worth, merit, coverage, padded, polarity, origin, edges, likeness)

    def _likeness(self, starts: Table) -> tuple[Table, Table]:
        if self.witness is None:
            return starts, np.zeros((len(starts), LIKENESS))
        return self.witness.likeness(starts, self.scale, self.freedom)

    def _scored(self, poses: Table, edges: Table, likeness: Table) -> Table:
        terms = shortfalls(edges, likeness, overshoot(poses, self.usual), self.traits)
        return score(*terms, self.traits, None if self.witness is None else self.witness.fine.smoothness)

    def _coverage(self, level: int, seen: Floats) -> Table:
        strength = self.points(level)[STRENGTH].astype(float)
        return np.minimum(seen @ strength / strength.sum(), 1)

    def _measured(
        self, level: int, poses: Table, cuts: Table | None, widths: Table | None
    ) -> Sequence[NDArray]:
        """Poses, fitted if there are widths; their cuts, measures, seen points, hold on texture and sign."""
        points, tolerance = self.points(level), self.tolerance(level)
        contour, freedom = self.part.contour_for(level, self.scale), self.freedom.swelling(MOST_SWELL)

        def work(edges: EdgeMap, at: Indices) -> Sequence[NDArray]:
            run = poses[at]
            if widths is not None:
                # A thin gap seems wider on a coarser level, and its parts smaller. A swell would hide that.
                run = run if cuts is None else settle(points, edges, run, self.freedom, widths)[0]
                run = settle(points, edges, run, freedom, widths)[0]
            pairs = pair(points, edges, run)
            fits = Paired(points, run, pairs, tolerance, seen := seen_points(points, pairs, tolerance))
            lines = best_cuts(fits, self.part.radius) if cuts is None else cuts[at]
            measures = measure_edges(fits, lines, edges, self.part, self.footprint, contour)
            borders = np.sum(seen, axis=1, where=pairs[:, PAIR_SIGMA] == BORDER_SIGMA)
            run[:, SWELL] = 0
            signs, total = np.sum(np.copysign(seen, pairs[:, AGREEMENT]), axis=1), seen.sum(axis=1)
            return run, lines, measures, seen, borders > TEXTURED * total, signs / np.maximum(total, 1)

        return self.windows.apply(level, poses, work)
