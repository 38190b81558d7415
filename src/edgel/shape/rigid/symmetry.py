"""The motions that map a part onto itself, exactly or nearly. The vote cannot tell them apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edgel.edgels import Edgels, Floats
from edgel.shape.rigid.edge_map import EdgeMap
from edgel.shape.rigid.evidence import seen_points
from edgel.shape.rigid.icp import AGREEMENT, GAP, pair, settle
from edgel.shape.rigid.part import MOST_POINTS, STRENGTH, Part
from edgel.shape.rigid.poses import (
    ANGLE,
    ANY_ANGLE,
    COLUMNS,
    FLIP,
    SIGN,
    Freedom,
    Table,
    from_homographies,
    middle_angle,
    nearest_angle,
    placed,
    rows,
    to_homographies,
)
from edgel.shape.rigid.verify import SCORED_POINTS, Candidates, Verifier
from edgel.shape.rigid.windows import MARGIN

# From one turn tried to the next, the rim moves by about twice the tolerance.
TURNS = 180
# The tolerance, in pixels of a level, within which a part lies on itself.
OWN = 0.7
# A motion that keeps this share of the contour can be mistaken for none.
NEARLY = 0.7
# A turn stays as it was tried unless a fit sees more by this ratio. A round rim's would drift, and leave
# gaps.
GAIN = 1.02
# A motion is exact unless a run of this many points goes astray, as at a notch or a pin hole, or this share
# of all.
FEATURE, ASTRAY = 4, 0.1
# A part that this share of all turns leave exactly as it was is round.
ROUND = 0.6
# Exact turns that are fewer steps apart than this are one.
RUN = 2.6
# Marks are compared on a level on which the part's radius is at most this.
DETAIL = 128
# The points that fit each motion to an image, the marks that judge it, and what their signs count for.
FITTED_POINTS, MARKS, SIGN_WEIGHT = 96, 96, 0.1
# A pose whose outline moves by fewer pixels than this is not scored again.
SAME_POSE = 0.3
# A contour's points may lie on the borders between a map's pixels, where a scan would miss them.
_OFF_GRID = 0.2 + 0.2j
# A pose that loses more than this share of the score by a motion is kept as it was.
EQUAL = 0.95
_WIDTHS, _NUDGE = np.array([2.8, 2.0, 1.5, 1.1]), np.array([1.5])


@dataclass(frozen=True, eq=False)
class Symmetry:
    """A part's motions onto itself, the identity first.

    Attributes:
        motions: (S, COLUMNS) each as a pose of the pivot.
        exact: (S,) whether nothing tells it from the identity.
        marks: A table of the points that tell the others from it. What all share would only add noise.
    """

    motions: Table
    exact: NDArray[np.bool_]
    marks: Floats

    @classmethod
    def of(cls, part: Part, contours: Sequence[Edgels], mirror: bool) -> "Symmetry":
        """Fit a part to its own contours, from every turn."""
        pivot, count = part.pivot + _OFF_GRID, TURNS * (1 + mirror)
        turns, flips = np.arange(count) * 2 * np.pi / TURNS, 1.0 - 2 * (np.arange(count) >= TURNS)
        poses = rows(np.full(count, pivot.real), np.full(count, pivot.imag), turns, 1.0, flips)
        levels = part.levels(1.0)
        for level in range(levels.coarse, levels.fine - 1, -1):
            poses = _onto_itself(part, _own_edges(part, contours, level), level, poses)
        level = _detail(part, 1.0)
        points = part.points_for(level, 1.0, MOST_POINTS)
        pairs = pair(points, _own_edges(part, contours, level), poses)
        seen = seen_points(points, pairs, OWN)
        astray = seen * (pairs[:, AGREEMENT] > 0) < 0.5 * seen[0]
        marked = np.any(np.all(sliding_window_view(astray, FEATURE, axis=1), axis=2), axis=1)
        poses[:, :2] -= pivot.real, pivot.imag
        poses[0, : ANGLE + 1], exact = 0, ~marked & (astray.mean(axis=1) < ASTRAY)
        exact[0] = True
        if not _is_round(poses[exact]):
            best = _best_of_runs(poses, exact, _closeness(points, pairs, OWN).sum(axis=1))
            kept = best | ~exact.all()
            poses, exact, astray = poses[kept], best[kept], astray[kept]
        # A faint mark counts nearly as much as a strong edge.
        claims = np.cumsum(astray[~exact].sum(axis=0) * points[STRENGTH].astype(float) ** 0.25)
        marks = points[:, np.searchsorted(claims, (np.arange(MARKS) + 0.5) * claims[-1] / MARKS)]
        return cls(poses, exact, np.ascontiguousarray(marks))

    @property
    def round(self) -> bool:
        """Whether the part has no angle."""
        return _is_round(self.motions[self.exact])

    def resolved(self, verifier: Verifier, found: Candidates) -> Candidates:
        """Each object at the best of its poses; of equals, the nearest to the middle of the angles."""
        if len(self.motions) == 1 or self.round or not len(found):
            return found
        poses, angles, each = found.poses, verifier.freedom.angles, np.arange(len(found))
        if not self.exact.all():
            moved, allowed = _moved(poses, self.motions, angles)
            credit = np.full(allowed.shape, -1.0)
            moved[allowed], credit[allowed] = self._tried(verifier, moved[allowed])
            poses = moved[each, credit.argmax(axis=1)]
        moved, allowed = _moved(poses, self.motions[self.exact], angles)
        oddness = np.abs(moved[..., ANGLE] - middle_angle(angles)) + 2 * np.pi * (moved[..., FLIP] < 0)
        poses = moved[each, np.where(allowed, oddness, np.inf).argmin(axis=1)]
        shift = np.abs(placed(poses, verifier.part.hull) - placed(found.poses, verifier.part.hull))
        changed = np.flatnonzero(shift.max(axis=1) > SAME_POSE)
        if not len(changed):
            return found
        again = verifier.verify(poses[changed], found.origin[changed])
        better = np.flatnonzero(again.score >= EQUAL * found.score[changed])
        each[changed[better]] = len(found) + better
        return Candidates.join([found, again])[each]

    def _tried(self, verifier: Verifier, poses: Table) -> Sequence[NDArray]:
        """Each pose fitted, and how well it shows the marks with the sign that the rest has."""
        part, level = verifier.part, _detail(verifier.part, verifier.scale)
        points, tolerance = part.points_for(level, verifier.scale, FITTED_POINTS), verifier.tolerance(level)
        # A round rim has no hold on the angle, but the noise of its normals would drown that of the marks.
        turning = replace(verifier.freedom, free=np.array([ANGLE]))

        def work(edges: EdgeMap, at: NDArray[np.intp]) -> Sequence[NDArray]:
            fits = settle(points, edges, poses[at], verifier.freedom, _NUDGE)[0]
            polarity = np.sign(pair(points, edges, fits)[:, AGREEMENT]).mean(axis=1, keepdims=True)
            if _is_round(self.motions):
                fits = settle(self.marks, edges, fits, turning, _WIDTHS[::2])[0]
            pairs = pair(self.marks, edges, fits)
            signs = 1 + SIGN_WEIGHT * polarity * np.sign(pairs[:, AGREEMENT])
            return fits, np.sum(_closeness(self.marks, pairs, tolerance) * signs, axis=1, dtype=float)

        return verifier.windows.apply(level, poses, work)


def _detail(part: Part, scale: float) -> int:
    """The level on which marks are compared."""
    return min(max(math.ceil(math.log2(scale * part.radius / DETAIL)), 0), part.levels(scale).fine)


def _own_edges(part: Part, contours: Sequence[Edgels], level: int) -> EdgeMap:
    contour, reach = contours[min(level, len(contours) - 1)], part.radius + MARGIN * 2**level
    x, y = part.pivot.real, part.pivot.imag
    shifted = replace(contour, x=contour.x + _OFF_GRID.real, y=contour.y + _OFF_GRID.imag)
    return EdgeMap.of(shifted, level, (x - reach, y - reach, x + reach, y + reach))


def _onto_itself(part: Part, edges: EdgeMap, level: int, poses: Table) -> Table:
    """The distinct fits to a part's own edges that see nearly as much as the first."""
    points = part.points_for(level, 1.0, SCORED_POINTS)
    fits = settle(points, edges, poses, Freedom.similarity(scales=(1, 1)), _WIDTHS)[0]
    before, after = (
        seen_points(points, pair(points, edges, at), OWN) @ points[STRENGTH] for at in (poses, fits)
    )
    poses = np.where((after > GAIN * before)[:, None], fits, poses)
    steps = np.rint(poses[:, ANGLE] * TURNS / (2 * np.pi)) % TURNS + TURNS * (poses[:, FLIP] < 0)
    kept = np.sort(np.unique(steps, return_index=True)[1])
    return poses[kept[after[kept] >= NEARLY * after[0]]]


def _closeness(points: Floats, pairs: Floats, tolerance: float) -> Floats:
    """(N, P) how surely and how closely each point was seen. The best of some small turns stands out."""
    return seen_points(points, pairs, tolerance / 2) / (1 + np.abs(pairs[:, GAP]))


def _is_round(motions: Table) -> bool:
    return bool(np.sum(motions[:, FLIP] > 0) > ROUND * TURNS)


def _best_of_runs(motions: Table, exact: NDArray[np.bool_], fit: Floats) -> NDArray[np.bool_]:
    """A slight turn hardly moves a bore's flat. Of a run of turns that pass as exact, only the best is."""
    at = np.flatnonzero(exact)
    apart = np.abs(nearest_angle(motions[at, ANGLE, None] - motions[at, ANGLE], ANY_ANGLE))
    linked = (apart < RUN * 2 * np.pi / TURNS) & (motions[at, FLIP, None] == motions[at, FLIP])
    run = np.arange(len(at))
    while not np.array_equal(run, least := np.where(linked, run, len(at)).min(axis=1)):
        run = least
    order = np.lexsort((-fit[at], at > 0))
    return np.isin(np.arange(len(exact)), at[order[np.unique(run[order], return_index=True)[1]]])


def _moved(poses: Table, motions: Table, angles: tuple[float, float]) -> tuple[Table, NDArray[np.bool_]]:
    """(N, S, COLUMNS) each pose after each motion, and (N, S) whether that is in a range of angles."""
    matrices = to_homographies(poses)[:, None] @ to_homographies(motions)
    moved = from_homographies(matrices.reshape(-1, 3, 3)).reshape(len(poses), -1, COLUMNS)
    angle = nearest_angle(moved[..., ANGLE], angles)
    moved[..., ANGLE], moved[..., SIGN] = angle.clip(*angles), poses[:, SIGN, None]
    allowed = np.abs(angle - moved[..., ANGLE]) <= np.pi / TURNS
    moved[:, 0], allowed[:, 0] = poses, True
    moved[:, 0, ANGLE] = angle[:, 0].clip(*angles)
    return moved, allowed
