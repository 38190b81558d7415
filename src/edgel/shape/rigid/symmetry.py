"""The turns that map a part onto itself, exactly or nearly. The vote cannot tell them apart."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Edgels
from edgel.shape.rigid.align import FLIP, SCALE, TURN, Table, polish, settle
from edgel.shape.rigid.descent import LATER_POINTS, Descent
from edgel.shape.rigid.evidence import COVERAGE, weigh
from edgel.shape.rigid.grid import Grid
from edgel.shape.rigid.part import Part

# The turns tried move the rim by about a pixel and a half of the level at which a part is judged.
TURNS = 180
# A turn that keeps this share of the contour can be mistaken for none.
NEARLY = 0.7
# It is exact if no run of this many points goes astray, as would at a notch or a pin hole.
FEATURE = 4


@dataclass(frozen=True, eq=False)
class Symmetry:
    """A part's motions onto itself, the identity first.

    Attributes:
        motions: (S, 6) each as a pose of the pivot.
        exact: (S,) whether nothing at all tells it from the identity.
    """

    motions: Table
    exact: NDArray[np.bool_]

    @property
    def round(self) -> bool:
        """Whether the part has no angle."""
        return bool(self.exact.sum() > 0.6 * TURNS)

    @classmethod
    def of(cls, part: Part, contours: tuple[Edgels, ...], mirror: bool) -> "Symmetry":
        """Fit the part to its own contours from every turn."""
        flips = (1, -1)[: 1 + mirror]
        poses = np.array(
            [
                (part.pivot.real, part.pivot.imag, turn, 1, flip, 0)
                for flip in flips
                for turn in np.arange(TURNS) * 2 * np.pi / TURNS
            ]
        )
        bounds = np.array([(-np.inf, np.inf), (1, 1)])
        last = min(max(round(math.log2(0.02 * part.radius)), 0), len(contours) - 1)
        for level in range(len(contours) - 1, last - 1, -1):
            reach = part.radius + 8 * 2**level
            window = (
                part.pivot.real - reach,
                part.pivot.imag - reach,
                part.pivot.real + reach,
                part.pivot.imag + reach,
            )
            grid, points = Grid.of(contours[level], level, window), part.points[level]
            poses, pairs = settle(points, grid, poses, bounds, (2.5, 2.0, 1.5, 1.2))
            verdicts, seen = weigh(points, pairs, 1.5)
            keys = np.rint(poses[:, TURN] * TURNS / (2 * np.pi)) % TURNS + TURNS * (poses[:, FLIP] < 0)
            first = np.unique(keys, return_index=True)[1]
            first = first[(verdicts[first, COVERAGE] >= NEARLY * verdicts[0, COVERAGE]) | (first == 0)]
            poses, astray = poses[first], seen[first] < 0.5 * seen[0]
        runs = np.lib.stride_tricks.sliding_window_view(astray, FEATURE, axis=1).all(axis=2)
        poses[:, :2] -= part.pivot.real, part.pivot.imag
        poses[0, :3] = 0
        return cls(poses, ~runs.any(axis=1) & (astray.mean(axis=1) < 0.1))

    def best_turned(self, descent: Descent, pose: Table, level: int) -> Table:
        """The pose that fits best among those like this one; of equals, the one in the middle of the range."""
        poses, _ = self._like(pose, descent.bounds)
        points = descent.points(level, LATER_POINTS)
        if not np.all(self.exact):
            poses, verdicts, _ = descent.fit(level, points, poses, (1.5,))
            pose = poses[verdicts[:, 0].argmax()]
        poses, exact = self._like(pose, descent.bounds)
        poses = poses[exact]
        if len(poses) == 1:
            return poses[0]
        poses, verdicts, _ = descent.fit(level, points, poses, (1.5,))
        low, high = descent.bounds[0]
        middle = (low + high) / 2 if np.isfinite(low) else 0
        distance = np.abs(_wrapped(poses[:, TURN] - middle)) + 2 * np.pi * (poses[:, FLIP] < 0)
        return poses[np.where(verdicts[:, 0] >= 0.85 * verdicts[0, 0], distance, np.inf).argmin()]

    def _like(self, pose: Table, bounds: Table) -> tuple[Table, NDArray[np.bool_]]:
        """The pose after each motion that keeps it in range, and which of those motions are exact."""
        x, y, turn, scale, flip, _ = pose
        shift = scale * np.exp(1j * turn) * (flip * self.motions[:, 0] + 1j * self.motions[:, 1])
        poses = np.tile(pose, (len(self.motions), 1))
        poses[:, 0], poses[:, 1], poses[:, FLIP] = (
            x + shift.real,
            y + shift.imag,
            flip * self.motions[:, FLIP],
        )
        low, high = bounds[0]
        middle = (low + high) / 2 if np.isfinite(low) else 0
        poses[:, TURN] = middle + _wrapped(turn + flip * self.motions[:, TURN] - middle)
        inside = np.abs(poses[:, TURN] - middle) <= (high - low) / 2 + np.pi / TURNS
        inside[0] = True
        poses[:, TURN] = poses[:, TURN].clip(low, high)
        return poses[inside], self.exact[inside]


def _wrapped(turn: Table) -> Table:
    return (turn + np.pi) % (2 * np.pi) - np.pi
