"""Poses as the kernels hold them: one row of numbers each, about the part's pivot.

A point ``p`` of the part is mirrored in x if the flip is -1, and then lands at

    (x, y) + exp(zoom) R(angle) [[1 + stretch, shear], [shear, 1 - stretch]] p / (1 + tilt · p)

The angle is in radians, counter-clockwise on screen like every other. The first four parameters are a
similarity, the first six an affine map, and all eight a homography. The skew, the shrinkage and the
swell are the amounts of three biases along the normals, in pixels of a level. The sign says which way round
edges are taken: 1 as in the example, -1 reversed, 0 either way, and between those a preference.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgel.shape.search import Poses, Range

Table = NDArray[np.float64]
Places = NDArray[np.complex128]
X, Y, ANGLE, ZOOM, STRETCH, SHEAR, TILT_X, TILT_Y, SKEW, SHRINKAGE, SWELL, FLIP, SIGN = range(13)
COLUMNS = SIGN + 1
SIMILARITY, HOMOGRAPHY = np.arange(STRETCH), np.arange(SKEW)
SIGNS = {"keep": (1.0,), "reverse": (1.0, -1.0), "ignore": (0.0,)}
# The angles of a search that is free to go all the way round.
ANY_ANGLE = (-math.inf, math.inf)
# A flat part at a slant of 70° is stretched by this much, and its near rim is this much nearer at most.
MOST_STRETCH, MOST_TILT = 0.5, 0.4


@dataclass(frozen=True, eq=False)
class Freedom:
    """A pose model: which parameters a fit may move, and how far.

    Attributes:
        free: (K,) columns of a pose.
        bounds: (2, COLUMNS) the least and the most of every column.
    """

    free: NDArray[np.int64]
    bounds: Table

    @classmethod
    def similarity(cls, angles: Range = ANY_ANGLE, scales: Range = (1e-9, 1e9)) -> "Freedom":
        """Position, angle and scale, within ranges of radians and of scales."""
        bounds = np.repeat([[-math.inf], [math.inf]], COLUMNS, axis=1)
        bounds[:, ANGLE], bounds[:, ZOOM] = angles, np.log(scales)
        return cls(SIMILARITY, bounds)

    @classmethod
    def homography(cls, radius: float) -> "Freedom":
        """Any view of a flat part of this radius."""
        bounds = cls.similarity().bounds
        bounds[:, STRETCH:SKEW] = np.outer((-1, 1), np.repeat((MOST_STRETCH, MOST_TILT / radius), 2))
        return cls(HOMOGRAPHY, bounds)

    @property
    def angles(self) -> Range:
        """The range of the angle."""
        return float(self.bounds[0, ANGLE]), float(self.bounds[1, ANGLE])

    def swelling(self, most: float) -> "Freedom":
        """The same, but all edges may also lie up to so far out or in, as the light moves them."""
        bounds = self.bounds.copy()
        bounds[:, SWELL] = -most, most
        return Freedom(np.append(self.free, SWELL), bounds)

    def widened(self, ratio: float) -> "Freedom":
        """The same, with scales that reach further by a ratio at both ends."""
        bounds = self.bounds.copy()
        bounds[:, ZOOM] += -math.log(ratio), math.log(ratio)
        return replace(self, bounds=bounds)


def angle_range(degrees: Range) -> Range:
    """A search's angles in radians."""
    low, high = degrees
    return ANY_ANGLE if high - low >= 360 else (math.radians(low), math.radians(high))


def middle_angle(angles: Range) -> float:
    """The middle of a range of angles, which is 0 for all of them."""
    return 0.0 if angles == ANY_ANGLE else (angles[0] + angles[1]) / 2


def nearest_angle(angle: Table, angles: Range) -> Table:
    """The same angles, within half a revolution of the middle of a range."""
    middle = middle_angle(angles)
    return middle + (angle - middle + np.pi) % (2 * np.pi) - np.pi


def rows(x: Table, y: Table, angle: Table | float, scale: Table | float, flip: Table | float = 1.0) -> Table:
    """Similarities as rows."""
    poses = np.zeros((len(x), COLUMNS))
    poses[:, X], poses[:, Y], poses[:, ANGLE] = x, y, angle
    poses[:, ZOOM], poses[:, FLIP] = np.log(scale), flip
    return poses


def arms(poses: Table, point: complex | NDArray) -> Places:
    """x + iy from the pivot in the image, for points that are x + iy from it in the part."""
    x, y = poses[..., FLIP] * point.real, point.imag
    flipped = x + 1j * y
    if poses[..., STRETCH:SKEW].any():
        flipped = flipped + (poses[..., STRETCH] + 1j * poses[..., SHEAR]) * flipped.conj()
        flipped /= 1 + poses[..., TILT_X] * x + poses[..., TILT_Y] * y
    return np.exp(poses[..., ZOOM] - 1j * poses[..., ANGLE]) * flipped


def placed(poses: Table, points: NDArray) -> Places:
    """(N, P) x + iy in the image of (P,) points of the part."""
    return arms(poses[:, None], points) + (poses[:, X, None] + 1j * poses[:, Y, None])


def to_homographies(poses: Table) -> Table:
    """(N, 3, 3) from offsets from the pivot to the image."""
    turn, place = np.exp(poses[:, ZOOM] - 1j * poses[:, ANGLE]), poses[:, X] + 1j * poses[:, Y]
    strain = turn * (poses[:, STRETCH] + 1j * poses[:, SHEAR])
    images, matrices = np.zeros((len(poses), 3), complex), np.ones((len(poses), 3, 3))
    images[:, 0], images[:, 1], matrices[:, 2, :2] = (
        turn + strain,
        1j * (turn - strain),
        poses[:, TILT_X:SKEW],
    )
    images += place[:, None] * matrices[:, 2]
    matrices[:, 0], matrices[:, 1] = images.real, images.imag
    matrices[:, :, 0] *= poses[:, FLIP, None]
    return matrices


def from_homographies(matrices: Table) -> Table:
    """The rows of (N, 3, 3) homographies from offsets from the pivot to the image."""
    matrices = matrices / matrices[:, 2:, 2:]
    images = matrices[:, 0] + 1j * matrices[:, 1]
    right, down = (images[:, :2] - images[:, 2:] * matrices[:, 2, :2]).T
    flip = np.where((right.conj() * down).imag < 0, -1.0, 1.0)
    turn, strain = (flip * right - 1j * down) / 2, (flip * right + 1j * down) / 2
    poses = rows(images[:, 2].real, images[:, 2].imag, -np.angle(turn), np.abs(turn), flip)
    poses[:, STRETCH], poses[:, SHEAR] = (strain / turn).real, (strain / turn).imag
    poses[:, TILT_X], poses[:, TILT_Y] = flip * matrices[:, 2, 0], matrices[:, 2, 1]
    return poses


def signed(poses: Table, polarity: str) -> Table:
    """A row for each pose and each sign that the polarity allows."""
    repeated = np.repeat(poses, len(SIGNS[polarity]), axis=0)
    repeated[:, SIGN] = np.tile(SIGNS[polarity], len(poses))
    return repeated


def from_public(public: Poses, pivot: complex, freedom: Freedom) -> Table:
    """Poses of the centre of the box as rows, within bounds."""
    angle = nearest_angle(np.radians(public.angle), freedom.angles)
    poses = rows(public.x, public.y, angle, public.scale, np.where(public.mirrored, -1, 1))
    poses[:, :2] += arms(poses, pivot)[:, None].view(float)
    return poses.clip(*freedom.bounds)


def to_public(poses: Table, pivot: complex, score: Table) -> Poses:
    """Poses of the centre of the box. A homography gives its nearest similarity there."""
    if poses[:, STRETCH:SKEW].any():
        poses, pivot = from_homographies(to_homographies(poses) @ shift(-pivot)), 0j
    arm, angle, scale = arms(poses, pivot), np.degrees(poses[:, ANGLE]), np.exp(poses[:, ZOOM])
    x, y = poses[:, X] - arm.real, poses[:, Y] - arm.imag
    return Poses(x, y, angle, scale, poses[:, FLIP] < 0, np.zeros(len(poses), np.int64), score)


def shift(by: complex) -> Table:
    """The homography that moves every point by x + iy."""
    return np.array([(1, 0, by.real), (0, 1, by.imag), (0, 0, 1)])


def public_covariance(covariance: Table, poses: Table, pivot: complex) -> Table:
    """Covariances over the pivot, radians and zoom as ones over the box's centre, degrees and scale."""
    arm = arms(poses, pivot)
    jacobian = np.tile(np.diag([1, 1, 180 / np.pi, 1]), (len(poses), 1, 1))
    jacobian[:, X, ANGLE], jacobian[:, Y, ANGLE] = -arm.imag, arm.real
    jacobian[:, X, ZOOM], jacobian[:, Y, ZOOM] = -arm.real, -arm.imag
    jacobian[:, ZOOM, ZOOM] = np.exp(poses[:, ZOOM])
    moved = jacobian @ covariance[:, :STRETCH, :STRETCH] @ jacobian.transpose(0, 2, 1)
    return (moved + moved.transpose(0, 2, 1)) / 2


def public_homographies(poses: Table, covariance: Table, pivot: complex) -> tuple[Table, Table]:
    """(N, 3, 3) homographies from the centre of the box, and the covariance of their first eight entries."""
    nudge = 1e-7
    nudged = poses[:, None] + nudge * np.eye(SKEW + 1, COLUMNS, -1)
    matrices = (to_homographies(nudged.reshape(-1, COLUMNS)) @ shift(-pivot)).reshape(-1, SKEW + 1, 9)
    matrices /= matrices[..., 8:]
    slopes = (matrices[:, 1:, :8] - matrices[:, :1, :8]) / nudge
    return matrices[:, 0].reshape(-1, 3, 3), slopes.transpose(0, 2, 1) @ covariance @ slopes
