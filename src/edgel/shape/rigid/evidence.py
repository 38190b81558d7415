"""The score: how much of a part a pose's pairs show, given that something may lie on one side of it."""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Floats
from edgel.shape.rigid.icp import AGREEMENT, GAP, PAIR_SALIENCE, PAIR_SIGMA, VISIBLE
from edgel.shape.rigid.part import POINT_X, POINT_Y, SLACK, STRENGTH, WORTH
from edgel.shape.rigid.poses import Table

# What a point that is covered or over the image's border costs, as a share of one that is plainly missing.
HIDDEN_COST = 0.5
# What an edge that runs beside a sharp point, but too far off, costs besides: the shape there is another one.
NEAR_MISS_COST = 0.3
# The straight cuts that are tried as the rim of a cover: directions, and places across the part.
DIRECTIONS, CUTS = 16, 32
# An edgel counts in full from this share of the contrast round it, and from this agreement of angle.
SALIENT, ALIGNED = 0.35, 0.4
# A point's tolerance grows by this many times its slack, and is sharp up to this slack.
SLACK_GAIN, SHARP = 2.0, 0.3
# Chance matches more of a short contour. Below this length in pixels, what is missing counts for more.
AMPLE_LENGTH, SHORTNESS_POWER = 300.0, 0.3


def weigh(points: Floats, pairs: Floats, tolerance: float, length: float) -> tuple[Table, Table, Floats]:
    """The (N,) score and coverage of each pose, and (N, P) how surely each point was seen.

    Args:
        tolerance: In the pairs' pixels.
        length: Of the part's curves in the image.
    """
    share, seen = np.empty(len(pairs)), np.empty((len(pairs), len(points)), np.float32)
    _weigh(points, pairs, tolerance, share, seen)
    # The second term only keeps hopeless poses in order.
    score = np.maximum(1 - (1 - share) * _severity(length), 0.05 * np.maximum(share, 0))
    return np.minimum(score, 1), np.minimum(seen @ points[:, STRENGTH] / points[:, STRENGTH].sum(), 1), seen


def share_needed(score: float, length: float) -> float:
    """The share of a contour that must be seen to earn a score."""
    return 1 - (1 - score) / _severity(length)


def _severity(length: float) -> float:
    return max(AMPLE_LENGTH / length, 1) ** SHORTNESS_POWER


@kernel
def _weigh(points: Floats, pairs: Floats, tolerance: float, share: Table, seen: Floats) -> None:
    cuts = _cuts(points)
    gain, stake = np.empty(len(points)), np.empty(len(points))
    for number in range(len(pairs)):
        own, whole = pairs[number], 0.0
        for index in range(len(points)):
            edge = min(abs(own[AGREEMENT, index]) / ALIGNED, 1.0)
            edge *= min(own[PAIR_SALIENCE, index] / (SALIENT * points[index, STRENGTH]), 1.0)
            slack = own[PAIR_SIGMA, index] + SLACK_GAIN * points[index, SLACK]
            # Half of the credit is for a close fit, and half for one within twice the tolerance.
            tight = min(max(2 - 2 * abs(own[GAP, index]) / (0.5 * tolerance + slack), 0.0), 1.0)
            loose = min(max(2 - 2 * abs(own[GAP, index]) / (2 * tolerance + slack), 0.0), 1.0)
            near_miss = NEAR_MISS_COST * (1 - loose) * (points[index, SLACK] < SHARP)
            seen[number, index] = edge * loose
            gain[index] = points[index, WORTH] * edge * ((tight + loose) / 2 - near_miss)
            stake[index] = points[index, WORTH] * own[VISIBLE, index]
            whole += points[index, WORTH]
        share[number] = _best_share(gain, stake, whole, cuts)


@kernel
def _cuts(points: Floats) -> NDArray[np.uint8]:
    """(DIRECTIONS, P) the slice of the part that each point is in, along each direction."""
    radius = 1e-6
    for index in range(len(points)):
        radius = max(radius, points[index, POINT_X] ** 2 + points[index, POINT_Y] ** 2)
    radius = np.sqrt(radius)
    cuts = np.empty((DIRECTIONS, len(points)), np.uint8)
    for direction in range(DIRECTIONS):
        cos, sin = np.cos(2 * np.pi * direction / DIRECTIONS), np.sin(2 * np.pi * direction / DIRECTIONS)
        for index in range(len(points)):
            along = (cos * points[index, POINT_X] + sin * points[index, POINT_Y]) / radius
            cuts[direction, index] = min(max(int((along + 1) * CUTS / 2), 0), CUTS - 1)
    return cuts


@kernel
def _best_share(gain: Table, stake: Table, whole: float, cuts: NDArray[np.uint8]) -> float:
    """The best ratio of gain to stake, when the points beyond any one cut may be declared hidden."""
    best, slices = 0.0, np.empty((CUTS, 2))
    for direction in range(DIRECTIONS):
        for cut in range(CUTS):
            slices[cut, 0] = slices[cut, 1] = 0
        for index in range(len(gain)):
            slices[cuts[direction, index], 0] += gain[index]
            slices[cuts[direction, index], 1] += stake[index]
        found = shown = 0.0
        for cut in range(CUTS):
            found, shown = found + slices[cut, 0], shown + slices[cut, 1]
            best = max(best, found / (shown + HIDDEN_COST * (whole - shown)))
    return best
