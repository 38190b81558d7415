"""The motions that map a part onto itself, exactly or nearly. The vote cannot tell them apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edgel.edgels import Edgels, Floats
from edgel.shape.rigid.edge_map import EdgeMap
from edgel.shape.rigid.evidence import seen_points
from edgel.shape.rigid.icp import AGREEMENT, pair, settle
from edgel.shape.rigid.part import STRENGTH, Part
from edgel.shape.rigid.poses import (
    ANGLE,
    COLUMNS,
    FLIP,
    SIGN,
    Freedom,
    Table,
    from_homographies,
    middle_angle,
    nearest_angle,
    rows,
    to_homographies,
)
from edgel.shape.rigid.verify import SCORED_POINTS, Candidates, Verifier
from edgel.shape.rigid.windows import MARGIN

# From one turn tried to the next, the rim moves by about twice the tolerance.
TURNS = 180
# A motion that keeps this share of the contour can be mistaken for none.
NEARLY = 0.7
# It is exact unless a run of this many points goes astray, as at a notch or a pin hole, or this share of all.
FEATURE, ASTRAY = 4, 0.1
# A part that this share of all turns leave exactly as it was is round.
ROUND = 0.6
# The points that fit each motion to an image, and what the signs of its marks count for.
FITTED_POINTS, SIGN_WEIGHT = 192, 0.1
# A pose that loses more than this share of the score by a motion is kept as it was.
EQUAL = 0.95
_WIDTHS, _NUDGE = np.array([2.8, 2.0, 1.5, 1.1]), np.array([1.5])


@dataclass(frozen=True, eq=False)
class Symmetry:
    """A part's motions onto itself, the identity first.

    Attributes:
        motions: (S, COLUMNS) each as a pose of the pivot.
        exact: (S,) whether nothing tells it from the identity.
        points: A table of the points that were compared.
        telling: How well each tells the motions apart. What all of them share would only add noise.
    """

    motions: Table
    exact: NDArray[np.bool_]
    points: Floats
    telling: Table

    @classmethod
    def of(cls, part: Part, contours: Sequence[Edgels], mirror: bool) -> "Symmetry":
        """Fit a part to its own contours, from every turn."""
        x, y, count = part.pivot.real, part.pivot.imag, TURNS * (1 + mirror)
        turns = np.arange(count) * 2 * np.pi / TURNS
        poses = rows(np.full(count, x), np.full(count, y), turns, 1.0, 1.0 - 2 * (np.arange(count) >= TURNS))
        levels = part.levels(1.0)
        for level in range(levels.coarse, levels.fine - 1, -1):
            reach, contour = part.radius + MARGIN * 2**level, contours[min(level, len(contours) - 1)]
            edges = EdgeMap.of(contour, level, (x - reach, y - reach, x + reach, y + reach))
            points = part.points_for(level, 1.0, SCORED_POINTS)
            poses = settle(points, edges, poses, Freedom.similarity(scales=(1, 1)), _WIDTHS)[0]
            pairs = pair(points, edges, poses)
            seen = seen_points(points, pairs, 0.7)
            steps = np.rint(poses[:, ANGLE] * TURNS / (2 * np.pi)) % TURNS + TURNS * (poses[:, FLIP] < 0)
            kept, coverage = np.sort(np.unique(steps, return_index=True)[1]), seen @ points[STRENGTH]
            kept = kept[coverage[kept] >= NEARLY * coverage[0]]
            poses, astray = poses[kept], (seen * (pairs[:, AGREEMENT] > 0))[kept] < 0.5 * seen[0]
        marked = np.any(np.all(sliding_window_view(astray, FEATURE, axis=1), axis=2), axis=1)
        poses[:, :2] -= x, y
        poses[0, : ANGLE + 1], exact = 0, ~marked & (astray.mean(axis=1) < ASTRAY)
        exact[0] = True
        # A faint mark counts nearly as much as a strong edge.
        return cls(poses, exact, points, astray[~exact].sum(axis=0) * points[STRENGTH].astype(float) ** 0.25)

    @property
    def round(self) -> bool:
        """Whether the part has no angle."""
        return bool(np.sum(self.exact & (self.motions[:, FLIP] > 0)) > ROUND * TURNS)

    def resolved(self, verifier: Verifier, found: Candidates) -> Candidates:
        """Each object at the best of its poses; of equals, the nearest to the middle of the angles."""
        if len(self.motions) == 1 or self.round or not len(found):
            return found
        poses, angles, each = found.poses, verifier.freedom.angles, np.arange(len(found))
        if not self.exact.all():
            moved, allowed = _moved(poses, self.motions, angles)
            credit = np.full(allowed.shape, -1.0)
            credit[allowed] = self._credit(verifier, moved[allowed])
            poses = moved[each, credit.argmax(axis=1)]
        moved, allowed = _moved(poses, self.motions[self.exact], angles)
        oddness = np.abs(moved[..., ANGLE] - middle_angle(angles)) + 2 * np.pi * (moved[..., FLIP] < 0)
        poses = moved[each, np.where(allowed, oddness, np.inf).argmin(axis=1)]
        changed = np.flatnonzero(np.abs(poses - found.poses).max(axis=1) > 1e-6)
        if not len(changed):
            return found
        again = verifier.verify(poses[changed], found.origin[changed])
        better = np.flatnonzero(again.score >= EQUAL * found.score[changed])
        each[changed[better]] = len(found) + better
        return Candidates.join([found, again])[each]

    def _credit(self, verifier: Verifier, poses: Table) -> Table:
        """How much of what is telling each pose shows, with the sign that the rest of the part has."""
        level = verifier.part.levels(verifier.scale).fine
        points = verifier.part.points_for(level, verifier.scale, FITTED_POINTS)

        def work(edges: EdgeMap, at: NDArray[np.intp]) -> Sequence[NDArray]:
            pairs = pair(self.points, edges, settle(points, edges, poses[at], verifier.freedom, _NUDGE)[0])
            seen = seen_points(self.points, pairs, verifier.tolerance(level) / 2)
            signed = seen * np.sign(pairs[:, AGREEMENT])
            polarity = signed.sum(axis=1) / np.maximum(seen.sum(axis=1), 1)
            return [seen @ self.telling + SIGN_WEIGHT * polarity * (signed @ self.telling)]

        return verifier.windows.apply(level, poses, work)[0]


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
