"""A flat part at an unknown slant: affine views of it vote, as in ASIFT, and ICP then fits a homography."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import EdgelSource
from edgel.shape.examples import Box
from edgel.shape.matches import Matches, place
from edgel.shape.mixture import Mixture
from edgel.shape.perspective.homography import (
    Matrix,
    Points,
    affine,
    bounding_box,
    box_points,
    rotation,
    transform,
)
from edgel.shape.rigid.matcher import RigidMatcher
from edgel.shape.search import Fits, Poses, Search, linear_maps

# Views lie about this far apart in the logarithm of the ratio of their two axes.
VIEW_SPACING = 0.35
# They reach this many degrees past the tilt, since the example itself is seldom seen from straight above.
VIEW_SLACK = 10.0
# A place is this many cells of the vote wide, and so many of its peaks go on.
PLACE, PEAKS_IN_PLACE = 10, 20
# Eight parameters fit half of a plain outline to more clutter than four do, so the score takes this power.
STRICTNESS = 1.5
# A fit may be slanted this many degrees more than was asked: a part away from the picture's middle is seen
# more obliquely than the camera is tilted. It may also leave the angles by so many degrees, and the scales by
# this factor.
TILT_SLACK, ANGLE_SLACK, SCALE_SLACK = 17.0, 3.0, 1.1


def find_tilted(
    matcher: RigidMatcher,
    mixture: Mixture,
    source: EdgelSource,
    search: Search,
    box: Box,
    origin: tuple[float, float],
) -> Matches:
    """The matches of a part with this box and origin, at any slant up to ``search.tilt``."""
    views, mixtures = _foreshortened(mixture, matcher.part.pivot, search.tilt + VIEW_SLACK)
    peaks = matcher.vote(mixtures, source, search)
    peaks = peaks[_leading(peaks, PLACE * matcher.part.cell)]
    starts = _similarities(peaks) @ views[peaks.prototype]
    inner = replace(search, limit=None, min_score=search.min_score ** (1 / STRICTNESS))
    fits, homographies, covariance = matcher.refine_homographies(source, starts, inner)
    fits = replace(fits, score=fits.score**STRICTNESS)
    kept = _in_range(homographies, search) & search.holds(fits.x, fits.y) & (fits.score >= search.min_score)
    return _matches(fits[kept], homographies[kept], covariance[kept], box, np.array(origin))


def slanted_views(tilt: float) -> Matrix:
    """(V, 2, 2) foreshortenings that between them come near to any up to a tilt. The first changes nothing.

    The logarithm of a foreshortening and twice its direction are polar coordinates on a disc, which rings of
    views cover evenly.
    """
    widest = -math.log(math.cos(math.radians(tilt)))
    rings = math.ceil(widest / VIEW_SPACING - 0.25)
    views = [np.eye(2)]
    for ring in range(1, rings + 1):
        radius = widest * ring / rings
        count = max(round(2 * math.pi * radius / VIEW_SPACING), 4)
        turns = [rotation(180 * (number + ring / 2) / count) for number in range(count)]
        views += [turn @ np.diag([1, math.exp(-radius)]) @ turn.T for turn in turns]
    return np.array(views)


@lru_cache(maxsize=32)
def _foreshortened(mixture: Mixture, pivot: complex, tilt: float) -> tuple[Matrix, tuple[Mixture, ...]]:
    """(V, 3, 3) the views, about the pivot so that none outgrows the part's circle, and their mixtures."""
    linear, fixed = slanted_views(tilt), np.array([pivot.real, pivot.imag])
    views = affine(linear, fixed - linear @ fixed)
    angle = mixture.bin * mixture.period / mixture.bins
    normals = np.stack([np.cos(angle), np.sin(angle)], axis=-1) @ np.linalg.inv(linear)
    mixtures = tuple(
        replace(
            mixture,
            bin=mixture.bin_of(np.arctan2(normal[:, 1], normal[:, 0])),
            mean=transform(view, mixture.mean),
            covariance=view[:2, :2] @ mixture.covariance @ view[:2, :2].T,
        )
        for view, normal in zip(views, normals, strict=True)
    )
    return views, mixtures


def _leading(peaks: Poses, side: float) -> NDArray[np.intp]:
    """The peaks, which are best first, that lead in their place: a square of this side at the part's scale.

    Every view answers to an object, so most peaks are worse poses of what a better one has found. The very
    best is often wrong on a busy surface, where a narrow view wins votes from any bundle of parallel edges.
    """
    octave = np.rint(np.log2(peaks.scale))
    column, row = np.floor(np.array([peaks.x, peaks.y]) / (side * 2**octave))
    rows = 2.0**20
    keys = (octave * rows + row) * rows + column
    order = np.argsort(keys, kind="stable")
    rank = np.arange(len(order)) - np.searchsorted(keys[order], keys[order])
    return np.sort(order[rank < PEAKS_IN_PLACE])


def _similarities(poses: Poses) -> Matrix:
    linear = linear_maps(poses.angle, poses.scale, poses.mirrored, np.ones(len(poses)))
    return affine(linear, np.stack([poses.x, poses.y], axis=-1))


def _tangent(homographies: Matrix, point: Points) -> tuple[Points, Matrix]:
    """(..., 2) where a point goes under (..., 3, 3) homographies, and (..., 2, 2) their derivatives there."""
    lifted = homographies @ np.append(point, 1)
    place = lifted[..., :2] / lifted[..., 2:]
    linear = homographies[..., :2, :2] - place[..., None] * homographies[..., 2:, :2]
    return place, linear / lifted[..., 2:, None]


def _polar(linear: Matrix) -> tuple[NDArray[np.float64], ...]:
    """The angle in degrees, and the larger and smaller scale, of (..., 2, 2) maps. A mirror comes first."""
    flip = np.sign(np.linalg.det(linear))
    a, b, c, d = flip * linear[..., 0, 0], linear[..., 0, 1], flip * linear[..., 1, 0], linear[..., 1, 1]
    mean, spread = np.hypot(a + d, b - c) / 2, np.hypot(a - d, b + c) / 2
    return np.degrees(np.arctan2(b - c, a + d)), mean + spread, mean - spread


def _in_range(homographies: Matrix, search: Search) -> NDArray[np.bool_]:
    angle, larger, smaller = _polar(_tangent(homographies, np.zeros(2))[1])
    (low, high), (least, most) = search.angles, search.scales
    kept = smaller >= larger * math.cos(math.radians(search.tilt + TILT_SLACK))
    kept &= (larger >= least / SCALE_SLACK) & (larger <= most * SCALE_SLACK)
    return kept & ((angle - low + ANGLE_SLACK) % 360 <= high - low + 2 * ANGLE_SLACK)


def _matches(fits: Fits, homographies: Matrix, covariance: Matrix, box: Box, origin: Points) -> Matches:
    """Homographies from offsets from the box's centre, with their (N, 8, 8) covariances, as matches."""
    centre = np.array(box[:2]) + (np.array(box[2:]) - 1) / 2

    def pose(each: Matrix) -> NDArray[np.float64]:
        angle, scale, _ = _polar(_tangent(each, np.zeros(2))[1])
        return np.concatenate(
            [_tangent(each, origin - centre)[0], np.stack([angle, scale], axis=-1)], axis=-1
        )

    step = 1e-7
    here = pose(homographies)
    moves = pose(homographies[:, None] + step * np.eye(9)[:8].reshape(8, 3, 3)) - here[:, None]
    moves[..., 2] = (moves[..., 2] + 180) % 360 - 180
    linear = _tangent(homographies, origin - centre)[1]
    placement = homographies @ affine(np.eye(2), -centre)
    return replace(
        place(fits, box, origin.tolist()),
        x=here[:, 0],
        y=here[:, 1],
        angle=here[:, 2],
        scale=here[:, 3],
        box=bounding_box(transform(placement, box_points(box, 2))),
        matrix=affine(linear, here[:, :2] - linear @ origin)[:, :2],
        homography=placement,
        placement=placement,
        covariance=moves.transpose(0, 2, 1) @ covariance @ moves / step**2,
        outline=transform(homographies, fits.outline),
    )
