"""What an image's edges say about a pose: the part's that are there, those that are not, and foreign ones.

Every measure is taken twice: of the whole part, and of the side that is left when a cover is cut away.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Floats
from edgel.shape.rigid.edge_map import AT_X, AT_Y, CONTRAST, FACING_X, FACING_Y, SIGMA, EdgeMap
from edgel.shape.rigid.footprint import Footprint
from edgel.shape.rigid.icp import AGREEMENT, GAP, PAIR_CONTRAST, PAIR_SALIENCE, PAIR_SIGMA, VISIBLE
from edgel.shape.rigid.part import NORMAL_X, POINT_X, POINT_Y, SLACK, STRENGTH, WORTH, Part
from edgel.shape.rigid.poses import ZOOM, Table, to_homographies
from edgel.shape.texture import BORDER_SIGMA

# The measures, each a share of the whole contour. It is in the image and on this side of the cut; has an edge
# running beside it; has one within twice the tolerance; within half of it; or all but exactly. Foreign edges
# lie on the part; or past the cut, as a cover's do.
SHOWN, BESIDE, SEEN, CLOSE, EXACT, FOREIGN, BEYOND = range(7)
MEASURES = BEYOND + 1
# The straight cuts that are tried as the rim of a cover: directions, and places across the part.
DIRECTIONS, CUTS = 24, 32
# In choosing the cut, a hidden point costs this share of one that is plainly missing.
HIDDEN_COST = 0.35
# A cover's rim may lie this share of the radius short of the cut.
RIM = 0.1
# An edgel counts in full from this share of the contrast round it, and from this agreement of angle.
SALIENT, ALIGNED = 0.35, 0.4
# A point's tolerance grows by this many times its slack.
SLACK_GAIN = 2.0
_COMPASS = np.exp(2j * np.pi * np.arange(DIRECTIONS) / DIRECTIONS)


@dataclass(frozen=True, eq=False)
class Paired:
    """Poses on one level, with the edgel that each point has there.

    Attributes:
        pairs: (N, rows, P) from :func:`edgel.shape.rigid.icp.pair`.
        tolerance: How far an edge may be from the part's, in pixels of the level.
        seen: (N, P) how surely each point was seen.
    """

    points: Floats
    poses: Table
    pairs: Floats
    tolerance: float
    seen: Floats


def seen_points(points: Floats, pairs: Floats, tolerance: float) -> Floats:
    """(N, P) how surely each point was seen, within twice a tolerance in the pairs' pixels."""
    seen = np.empty((len(pairs), points.shape[1]), np.float32)
    _see(points, pairs, tolerance, seen)
    return seen


def best_cuts(fits: Paired, radius: float) -> Table:
    """(N, 3) the line that best parts the seen points from a hidden side, where ``a x + b y > c``."""
    along = _COMPASS[:, None].view(float).astype(np.float32) @ fits.points[:NORMAL_X]
    slices = ((along / radius + 1) * (CUTS / 2)).clip(0, CUTS - 1).astype(np.uint8).T.copy()
    best, sums = np.empty((len(fits.pairs), 2), np.int64), np.empty((DIRECTIONS, CUTS, 2), np.float32)
    _cut(fits.points, fits.pairs, fits.seen, slices, sums, best)
    direction = _COMPASS[best[:, 0]]
    return np.column_stack([direction.real, direction.imag, radius * ((best[:, 1] + 1) * 2 / CUTS - 1)])


def measure_edges(
    fits: Paired, cuts: Table, edges: EdgeMap, part: Part, footprint: Footprint, contour: int
) -> Table:
    """(N, 2, MEASURES) of the whole part and of its side of the cut, for the points of one contour."""
    (x, y, step), (height, width), count = edges.frame, footprint.solid.shape, len(cuts)
    to_map = (
        np.array([(1, 0, -x), (0, 1, -y), (0, 0, step)]) @ to_homographies(fits.poses) @ footprint.to_part
    )
    corners = to_map @ np.array([(0, width, 0, width), (0, 0, height, height), (1, 1, 1, 1)])
    corners = corners[:, :2] / np.maximum(corners[:, 2:], 1e-3)
    most = np.array(edges.starts.shape[::-1]) - (1, 0)
    boxes = np.hstack([corners.min(axis=2).clip(0, most), (corners.max(axis=2) + 1).clip(0, most)])
    lines = (cuts * (1, 1, -1)) @ footprint.to_part / part.radius + (0, 0, RIM)
    weights, strength = fits.seen * fits.points[STRENGTH], fits.points[STRENGTH]
    # The contrast that an edge of full strength has in each fit.
    gains = (np.einsum("np,np->n", weights, fits.pairs[:, PAIR_CONTRAST]) + 1e-20) / (
        weights @ strength + 1e-20
    )
    measures = np.zeros((count, 2, MEASURES))
    views = np.column_stack([np.linalg.inv(to_map).reshape(-1, 9), lines, gains]).astype(np.float32)
    rasters = footprint.solid, footprint.explained[contour]
    _scan(edges.table, edges.starts, views, boxes.astype(np.int64), *rasters, measures)
    zoom = np.exp(fits.poses[:, ZOOM, None, None]) / step
    measures[..., FOREIGN:] /= zoom * part.length(contour)
    _credit(fits.points, fits.pairs, fits.seen, fits.tolerance, cuts, measures)
    measures[..., :FOREIGN] /= fits.points[WORTH].sum()
    return measures


@kernel
def _see(points: Floats, pairs: Floats, tolerance: float, seen: Floats) -> None:
    zero, one, two, loose = np.float32(0), np.float32(1), np.float32(2), np.float32(2 * tolerance)
    for number in range(len(pairs)):
        for index in range(points.shape[1]):
            edge = min(abs(pairs[number, AGREEMENT, index]) / np.float32(ALIGNED), one)
            edge *= min(
                pairs[number, PAIR_SALIENCE, index] / (np.float32(SALIENT) * points[STRENGTH, index]), one
            )
            reach = loose + pairs[number, PAIR_SIGMA, index] + np.float32(SLACK_GAIN) * points[SLACK, index]
            seen[number, index] = edge * min(
                max(two - two * abs(pairs[number, GAP, index]) / reach, zero), one
            )


@kernel
def _cut(points: Floats, pairs: Floats, seen: Floats, slices: NDArray, sums: Floats, best: NDArray) -> None:
    """The direction and slice with the best ratio of credit to stake, when what lies beyond is hidden."""
    for number in range(len(pairs)):
        for direction in range(DIRECTIONS):
            for cut in range(CUTS):
                sums[direction, cut, 0] = sums[direction, cut, 1] = 0
        whole, most = 0.0, -1.0
        for index in range(points.shape[1]):
            worth = points[WORTH, index]
            credit, stake, whole = (
                worth * seen[number, index],
                worth * pairs[number, VISIBLE, index],
                whole + worth,
            )
            for direction in range(DIRECTIONS):
                sums[direction, slices[index, direction], 0] += credit
                sums[direction, slices[index, direction], 1] += stake
        for direction in range(DIRECTIONS):
            found = shown = 0.0
            for cut in range(CUTS):
                found, shown = found + sums[direction, cut, 0], shown + sums[direction, cut, 1]
                ratio = found / (shown + HIDDEN_COST * (whole - shown))
                if ratio > most:
                    most = ratio
                    best[number, 0], best[number, 1] = direction, cut


@kernel
def _sector(x: float, y: float) -> int:
    """Which eighth of half a turn a direction lies in."""
    cos, sin = x * x - y * y, (x + x) * y
    lower, second = sin < 0, (sin < 0) != (cos < 0)
    return 4 * lower + 2 * second + ((abs(sin) > abs(cos)) != second)


@kernel
def _scan(
    table: Floats,
    starts: NDArray,
    views: Floats,
    boxes: NDArray,
    solid: Floats,
    explained: NDArray,
    measures: Table,
) -> None:
    """Count the edgels that each pose does not explain, by where they lie.

    A row of ``views`` is the homography from the map to the rasters, the cut as a line in them, and gain.
    """
    height, width = solid.shape
    zero, one = np.float32(0), np.float32(1)
    for number in range(len(boxes)):
        view = views[number]
        a, b, c, d, e, f, g, h, i = (
            view[0],
            view[1],
            view[2],
            view[3],
            view[4],
            view[5],
            view[6],
            view[7],
            view[8],
        )
        whole = shown = beyond = zero
        for row in range(boxes[number, 1], boxes[number, 3]):
            for at in range(starts[row, boxes[number, 0]], starts[row, boxes[number, 2]]):
                own = np.uint32(at + 1)
                x, y = table[own, AT_X], table[own, AT_Y]
                nearness = one / (g * x + h * y + i)
                u, v = nearness * (a * x + b * y + c), nearness * (d * x + e * y + f)
                if not ((u >= zero) & (u < width) & (v >= zero) & (v < height)):
                    continue
                nx, ny = table[own, FACING_X], table[own, FACING_Y]
                sector = _sector(e * nx - d * ny, a * ny - b * nx)
                foreign = np.float32(1 - (explained[np.uint32(v), np.uint32(u)] >> sector & 1))
                contrast = min(one, table[own, CONTRAST] / view[12])
                # Squared, so that faint texture counts for next to nothing.
                energy = foreign * contrast * contrast
                # The border of a texture is placed too roughly to lie on the part rather than round it.
                on_part = solid[np.uint32(v), np.uint32(u)] * energy * (table[own, SIGMA] != BORDER_SIGMA)
                hidden = np.float32(view[9] * u + view[10] * v + view[11] >= zero)
                whole, shown = whole + on_part, shown + (one - hidden) * on_part
                beyond += hidden * min(np.float32(9) * energy, one)
        measures[number, 0, FOREIGN], measures[number, 1, FOREIGN], measures[number, 1, BEYOND] = (
            whole,
            shown,
            beyond,
        )


@kernel
def _credit(
    points: Floats,
    pairs: Floats,
    seen: Floats,
    tolerance: float,
    cuts: Table,
    measures: Table,
) -> None:
    zero, one, two, tight = np.float32(0), np.float32(1), np.float32(2), np.float32(tolerance / 2)
    for number in range(len(pairs)):
        a, b = np.float32(cuts[number, 0]), np.float32(cuts[number, 1])
        for side in range(2):
            limit = np.float32(cuts[number, 2] if side else 1e30)
            shown = beside = loose = close = exact = zero
            for index in range(points.shape[1]):
                worth = points[WORTH, index] * np.float32(
                    a * points[POINT_X, index] + b * points[POINT_Y, index] <= limit
                )
                edge = worth * min(abs(pairs[number, AGREEMENT, index]) / np.float32(ALIGNED), one)
                edge *= min(
                    pairs[number, PAIR_SALIENCE, index] / (np.float32(SALIENT) * points[STRENGTH, index]), one
                )
                slack = pairs[number, PAIR_SIGMA, index] + np.float32(SLACK_GAIN) * points[SLACK, index]
                width = two * abs(pairs[number, GAP, index]) / (tight + slack)
                shown += worth * pairs[number, VISIBLE, index]
                beside, loose = beside + edge, loose + worth * seen[number, index]
                close, exact = (
                    close + edge * min(max(two - width, zero), one),
                    exact + edge * max(one - width, zero),
                )
            measures[number, side, SHOWN], measures[number, side, BESIDE] = shown, beside
            measures[number, side, SEEN], measures[number, side, CLOSE] = loose, close
            measures[number, side, EXACT] = exact
