"""Poses as the kernels hold them: rows of x, y, turn, scale, flip and sign.

``x, y`` place the part's pivot. The turn is in radians from x towards y, so clockwise on screen. The flip is
-1 for a mirror image. The sign says which way round edges are taken: 1 as in the example, -1 reversed, 0
either way, and between those a preference.
"""

import math

import numpy as np
from numpy.typing import NDArray

from edgel.shape.search import Poses, Range

Table = NDArray[np.float64]
X, Y, TURN, SCALE, FLIP, SIGN = range(6)
SIGNS = {"keep": (1.0,), "reverse": (1.0, -1.0), "ignore": (0.0,)}
# The turns of a search that is free to go all the way round.
ANY_TURN = (-math.inf, math.inf)


def turn_range(angles: Range) -> Range:
    """A search's angles as turns."""
    return ANY_TURN if angles[1] - angles[0] >= 360 else (-math.radians(angles[1]), -math.radians(angles[0]))


def middle_turn(turns: Range) -> float:
    """The middle of a range of turns, which is 0 for all of them."""
    return 0.0 if turns == ANY_TURN else (turns[0] + turns[1]) / 2


def nearest_turn(turn: Table, turns: Range) -> Table:
    """The same turns, within half a revolution of the middle of a range."""
    middle = middle_turn(turns)
    return middle + (turn - middle + np.pi) % (2 * np.pi) - np.pi


def arms(poses: Table, point: complex | NDArray) -> NDArray[np.complex128]:
    """x + iy from the pivot in the image, for points that are x + iy from it in the part."""
    flipped = poses[..., FLIP] * point.real + 1j * point.imag
    return poses[..., SCALE] * np.exp(1j * poses[..., TURN]) * flipped


def from_public(peaks: Poses, pivot: complex, turns: Range, polarity: str) -> Table:
    """A row for each peak and each sign that the polarity allows."""
    turn = nearest_turn(-np.radians(peaks.angle), turns).clip(*turns)
    poses = np.column_stack([peaks.x, peaks.y, turn, peaks.scale, np.where(peaks.mirrored, -1, 1), turn])
    poses[:, :2] += arms(poses, pivot)[:, None].view(float)
    poses = np.repeat(poses, len(SIGNS[polarity]), axis=0)
    poses[:, SIGN] = np.tile(SIGNS[polarity], len(peaks))
    return poses


def to_public(poses: Table, pivot: complex, score: Table) -> Poses:
    """Poses of the centre of the box."""
    arm = arms(poses, pivot)
    x, y, angle = poses[:, X] - arm.real, poses[:, Y] - arm.imag, 0 - np.degrees(poses[:, TURN])
    return Poses(x, y, angle, poses[:, SCALE], poses[:, FLIP] < 0, np.zeros(len(poses), np.int64), score)


def public_covariance(covariance: Table, poses: Table, pivot: complex) -> Table:
    """Covariances over the pivot, turn and log scale as ones over the box's centre, angle and scale."""
    arm = arms(poses, pivot)
    jacobian = np.tile(np.diag([1, 1, -180 / np.pi, 1]), (len(poses), 1, 1))
    jacobian[:, X, TURN], jacobian[:, Y, TURN] = arm.imag, -arm.real
    jacobian[:, X, SCALE], jacobian[:, Y, SCALE] = -arm.real, -arm.imag
    jacobian[:, SCALE, SCALE] = poses[:, SCALE]
    moved = jacobian @ covariance @ jacobian.transpose(0, 2, 1)
    return (moved + moved.transpose(0, 2, 1)) / 2
