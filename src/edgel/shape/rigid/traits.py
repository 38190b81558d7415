"""What a part's own look says about how closely an instance must match it."""

import math
from dataclasses import dataclass

import numpy as np

from edgel.edgels import Floats
from edgel.shape.rigid.part import SLACK, STRENGTH, WORTH, Part, normals, places

# The cosine of the largest angle between a point's edge and a line or circle that it lies on: 15°, and 21°.
ON_LINE, ON_CIRCLE = 0.966, 0.93
# Chance matches more of a contour that has fewer points than this on the middle level.
AMPLE_POINTS = 200
# An example is clean from the first mean square strength of its edges, and wholly so at the second.
CLEAN = 0.75, 0.9
# It is dense from the first length of edge to the side of its area, and wholly so at the second. A disc has
# 3.5.
DENSE = 7.0, 12.0
# The usual example's mean square strength.
USUAL_CLARITY = 0.7


@dataclass(frozen=True)
class Traits:
    """Of a part, from its contours alone.

    Attributes:
        plainness: How much it is like the lines, bars, boxes and discs that clutter is full of; 0 to about 1.
        clarity: How far its edges are all strong, above the usual. Such an example repeats itself closely, as
            one of glints and shading does not.
        code: From 0 to 1, how far it is dense, clean print, whose every edge carries meaning.
        slack: How much its tolerance is widened for edges that are soft or that scatter. Chance fits more.
    """

    plainness: float
    clarity: float
    code: float
    slack: float

    @classmethod
    def of(cls, part: Part) -> "Traits":
        """The traits of a part at the scale of its example."""
        levels = part.levels(1.0)
        middle, fine = (part.contour_for(level, 1.0) for level in (levels.middle, levels.fine))
        points = part.points[middle]
        share, facing = points[STRENGTH] / points[STRENGTH].sum(), normals(points)
        straight = _on_four_lines(part.points_for(levels.fine, 1.0, 384), part.tolerance(1.0))
        bar, box = (abs(share @ facing**power) for power in (2, 4))
        short = math.log(max(AMPLE_POINTS / points[STRENGTH].sum(), 1))
        plainness = max(straight - 0.5, 0) + 0.3 * box + 0.2 * short
        plainness += (max(_on_one_circle(points, part.radius) - 0.5, 0) + max(bar - 0.3, 0)) / 2
        strength = part.points[fine][STRENGTH]
        clarity = float(np.sum(strength**3) / strength.sum())
        code = np.interp(clarity, CLEAN, (0, 1)) * np.interp(part.length(fine) / part.side, DENSE, (0, 1))
        return cls(float(plainness), clarity - USUAL_CLARITY, float(code), float(share @ points[SLACK]))


def _on_four_lines(points: Floats, tolerance: float) -> float:
    """The share of a contour's worth that its four best straight lines hold."""
    at, facing = points[:2].T, points[2:4].T
    distance = np.abs(facing @ at.T - np.sum(facing * at, axis=1)[:, None])
    on_line = (distance < tolerance) & (np.abs(facing @ facing.T) > ON_LINE)
    left = points[WORTH].copy()
    for _ in range(4):
        left[on_line[(on_line @ left).argmax()]] = 0
    return float(1 - left.sum() / points[WORTH].sum())


def _on_one_circle(points: Floats, radius: float) -> float:
    """The share of a contour's strength that its best circle about the pivot holds."""
    at = places(points)
    radial = np.abs((normals(points).conj() * at).real) > ON_CIRCLE * np.abs(at)
    on_circle = np.abs(np.abs(at) / radius - np.linspace(0.4, 1, 13)[:, None]) < 0.08
    return float((on_circle @ (radial * points[STRENGTH])).max() / points[STRENGTH].sum())
