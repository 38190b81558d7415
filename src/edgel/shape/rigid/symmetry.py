"""The motions that map a part onto itself, exactly or nearly. The vote cannot tell them apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edgel.edgels import Edgels
from edgel.shape.rigid.coarse_to_fine import SCORED_POINTS, Candidate, Descent
from edgel.shape.rigid.evidence import weigh
from edgel.shape.rigid.grid import Grid
from edgel.shape.rigid.icp import pair, settle
from edgel.shape.rigid.part import Part
from edgel.shape.rigid.poses import ANY_TURN, FLIP, TURN, Table, X, Y, arms, middle_turn, nearest_turn
from edgel.shape.rigid.windows import MARGIN

# From one turn tried to the next, the rim moves by about twice the tolerance.
TURNS = 180
# A motion that keeps this share of the contour can be mistaken for none.
NEARLY = 0.7
# It is exact unless a run of this many points goes astray, as at a notch or a pin hole, or this share of all.
FEATURE, ASTRAY = 4, 0.1
# A part that this share of all turns leave exactly as it was is round.
ROUND = 0.6
# Exact motions give equal fits. One that loses more than this share of the score is not wanted after all.
EQUAL = 0.9
_WIDTHS = np.array([2.8, 2.0, 1.5, 1.1])


@dataclass(frozen=True, eq=False)
class Symmetry:
    """A part's motions onto itself, the identity first.

    Attributes:
        motions: (S, 6) each as a pose of the pivot.
        exact: (S,) whether nothing tells it from the identity.
    """

    motions: Table
    exact: NDArray[np.bool_]

    @classmethod
    def of(cls, part: Part, contours: Sequence[Edgels], mirror: bool) -> "Symmetry":
        """Fit a part to its own contours, from every turn."""
        x, y = part.pivot.real, part.pivot.imag
        turns = np.arange(TURNS) * 2 * np.pi / TURNS
        poses = np.array([(x, y, turn, 1, flip, 0) for flip in (1, -1)[: 1 + mirror] for turn in turns])
        coarsest, last, _ = part.levels(1.0)
        for level in range(coarsest, last - 1, -1):
            reach, points = part.radius + MARGIN * 2**level, part.points_for(level, 1.0, SCORED_POINTS)
            contour = contours[min(level, len(contours) - 1)]
            grid = Grid.of(contour, level, (x - reach, y - reach, x + reach, y + reach))
            poses = settle(points, grid, poses, np.array([ANY_TURN, (1, 1)]), _WIDTHS)[0]
            _, coverage, seen = weigh(points, pair(points, grid, poses), 0.7, part.length)
            steps = np.rint(poses[:, TURN] * TURNS / (2 * np.pi)) % TURNS + TURNS * (poses[:, FLIP] < 0)
            kept = np.sort(np.unique(steps, return_index=True)[1])
            kept = kept[coverage[kept] >= NEARLY * coverage[0]]
            poses, astray = poses[kept], seen[kept] < 0.5 * seen[0]
        marked = np.any(np.all(sliding_window_view(astray, FEATURE, axis=1), axis=2), axis=1)
        poses[:, :2] -= x, y
        poses[0, :3] = 0
        return cls(poses, ~marked & (astray.mean(axis=1) < ASTRAY))

    @property
    def round(self) -> bool:
        """Whether the part has no angle."""
        return bool(np.sum(self.exact & (self.motions[:, FLIP] > 0)) > ROUND * TURNS)

    def best_turned(self, descent: Descent, found: Candidate) -> Table:
        """The best fit among the poses like a candidate's; of equals, the nearest to the range's middle."""
        turns, pose = (descent.bounds[0, 0], descent.bounds[0, 1]), found.pose
        if not self.exact.all():
            fits = descent.score(found.level, _moved(pose, self.motions, turns))
            pose = max(fits, key=lambda each: each.score).pose
        if self.exact.sum() == 1:
            return pose
        fits = descent.score(found.level, _moved(pose, self.motions[self.exact], turns))
        poses = np.array([each.pose for each in fits if each.score >= EQUAL * fits[0].score])
        return poses[
            np.argmin(np.abs(poses[:, TURN] - middle_turn(turns)) + 2 * np.pi * (poses[:, FLIP] < 0))
        ]


def _moved(pose: Table, motions: Table, turns: tuple[float, float]) -> Table:
    """A pose after each motion that keeps it in a range of turns."""
    poses = np.tile(pose, (len(motions), 1))
    poses[:, :2] += arms(pose, motions[:, X] + 1j * motions[:, Y])[:, None].view(float)
    poses[:, FLIP] *= motions[:, FLIP]
    turn = nearest_turn(pose[TURN] + pose[FLIP] * motions[:, TURN], turns)
    poses[:, TURN] = turn.clip(*turns)
    return poses[(np.abs(turn - poses[:, TURN]) <= np.pi / TURNS) | (np.arange(len(poses)) == 0)]
