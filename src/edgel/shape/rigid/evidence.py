"""What an image's edges say about a pose: the part's that are there, those that are not, and foreign ones.

Every measure is taken twice: of the whole part, and of the side that is left when a cover is cut away.
"""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Floats
from edgel.shape.rigid.edge_map import AT_X, AT_Y, CONTRAST, FACING_X, FACING_Y, EdgeMap
from edgel.shape.rigid.footprint import SECTORS, Footprint
from edgel.shape.rigid.icp import AGREEMENT, GAP, PAIR_CONTRAST, PAIR_SALIENCE, PAIR_SIGMA, VISIBLE
from edgel.shape.rigid.part import NORMAL_X, NORMAL_Y, POINT_X, POINT_Y, SLACK, STRENGTH, WORTH
from edgel.shape.rigid.poses import ZOOM, Table, to_homographies

TIGHT, LOOSE, MISS, FIRM, RARE, RARER, SIGNED, FOREIGN, SHOWN, BEYOND, GAIN, GROUND, EXACT = range(13)
MEASURES = EXACT + 1
# What a point that is covered or over the image's border costs, as a share of one that is plainly missing.
HIDDEN_COST = 0.5
# The straight cuts that are tried as the rim of a cover: directions, and places across the part.
DIRECTIONS, CUTS = 16, 32
# An edgel counts in full from this share of the contrast round it, and from this agreement of angle.
SALIENT, ALIGNED = 0.35, 0.4
# A point's tolerance grows by this many times its slack, and is sharp up to this slack.
SLACK_GAIN, SHARP = 2.0, 0.3
GRADES = 12
_COMPASS = np.exp(2j * np.pi * np.arange(DIRECTIONS) / DIRECTIONS)


def seen_points(points: Floats, pairs: Floats, tolerance: float) -> Floats:
    """(N, P) how surely each point was seen, within twice a tolerance in the pairs' pixels."""
    seen = np.empty((len(pairs), points.shape[1]), np.float32)
    _see(points, pairs, tolerance, seen)
    return seen


def best_cuts(points: Floats, pairs: Floats, seen: Floats, radius: float) -> Table:
    """(N, 3) the line that best parts the seen points from a hidden side, where ``a x + b y > c``."""
    along = np.outer(_COMPASS.real, points[POINT_X]) + np.outer(_COMPASS.imag, points[POINT_Y])
    slices = ((along / radius + 1) * CUTS / 2).clip(0, CUTS - 1).astype(np.uint8)
    best = np.empty((len(pairs), 2), np.int64)
    _cut(points, pairs, seen, slices, np.empty((CUTS, 2), np.float32), best)
    direction = _COMPASS[best[:, 0]]
    return np.column_stack([direction.real, direction.imag, radius * ((best[:, 1] + 1) * 2 / CUTS - 1)])


def measure_edges(
    points: Floats,
    pairs: Floats,
    seen: Floats,
    edges: EdgeMap,
    poses: Table,
    cuts: Table,
    footprint: Footprint,
    contour: int,
    length: float,
    tolerance: float,
    radius: float,
) -> Table:
    """(N, 2, MEASURES)."""
    x, y, step = edges.frame
    to_map = np.array([(1, 0, -x), (0, 1, -y), (0, 0, step)]) @ to_homographies(poses) @ footprint.to_part
    height, width = footprint.inside.shape
    corners = to_map @ np.array([(0, width, 0, width), (0, 0, height, height), (1, 1, 1, 1)])
    corners = corners[:, :2] / np.maximum(corners[:, 2:], 1e-3)
    most = np.array(edges.starts.shape[::-1]) - (1, 0)
    boxes = np.hstack([corners.min(axis=2).clip(0, most), (corners.max(axis=2) + 1).clip(0, most)])
    lines = np.column_stack([cuts[:, :2], -cuts[:, 2]]) @ footprint.to_part / radius
    zoom = np.exp(poses[:, ZOOM]) / step
    sizes = np.column_stack([length * zoom, height * width * (footprint.to_part[0, 0] * zoom) ** 2])
    measures = np.zeros((len(poses), 2, MEASURES))
    ground = np.zeros((len(poses), SECTORS, GRADES), np.float32)
    _gains(points, pairs, seen, measures)
    _scan(
        edges.table,
        edges.starts,
        np.linalg.inv(to_map).astype(np.float32),
        boxes.astype(np.int64),
        lines.astype(np.float32),
        footprint.inside,
        footprint.explained[contour],
        ground,
        measures,
    )
    measures[..., [FOREIGN, BEYOND]] /= sizes[:, :1, None]
    ground = ground[..., ::-1].cumsum(axis=2)[..., ::-1] / sizes[:, 1:, None].astype(np.float32)
    ground = np.ascontiguousarray(ground + np.roll(ground, 1, axis=1) + np.roll(ground, -1, axis=1))
    _credit(points, pairs, seen, tolerance, np.ascontiguousarray(cuts), ground, measures)
    return measures


@kernel
def _see(points: Floats, pairs: Floats, tolerance: float, seen: Floats) -> None:
    zero, one, two, loose = np.float32(0), np.float32(1), np.float32(2), np.float32(2 * tolerance)
    for number in range(len(pairs)):
        own = pairs[number]
        for index in range(points.shape[1]):
            edge = min(abs(own[AGREEMENT, index]) / np.float32(ALIGNED), one)
            edge *= min(own[PAIR_SALIENCE, index] / (np.float32(SALIENT) * points[STRENGTH, index]), one)
            slack = own[PAIR_SIGMA, index] + np.float32(SLACK_GAIN) * points[SLACK, index]
            seen[number, index] = edge * min(
                max(two - two * abs(own[GAP, index]) / (loose + slack), zero), one
            )


@kernel
def _cut(points: Floats, pairs: Floats, seen: Floats, slices: NDArray, sums: Floats, best: NDArray) -> None:
    """The direction and slice with the best ratio of credit to stake, when what lies beyond is hidden."""
    whole = 0.0
    for index in range(points.shape[1]):
        whole += points[WORTH, index]
    for number in range(len(pairs)):
        most = -1.0
        for direction in range(DIRECTIONS):
            for cut in range(CUTS):
                sums[cut, 0] = sums[cut, 1] = 0
            for index in range(points.shape[1]):
                sums[slices[direction, index], 0] += points[WORTH, index] * seen[number, index]
                sums[slices[direction, index], 1] += points[WORTH, index] * pairs[number, VISIBLE, index]
            found = shown = 0.0
            for cut in range(CUTS):
                found, shown = found + sums[cut, 0], shown + sums[cut, 1]
                ratio = found / (shown + HIDDEN_COST * (whole - shown))
                if ratio > most:
                    most = ratio
                    best[number, 0], best[number, 1] = direction, cut


@kernel
def _gains(points: Floats, pairs: Floats, seen: Floats, measures: Table) -> None:
    """The contrast that an edge of full strength has in each fit."""
    for number in range(len(pairs)):
        found = expected = 1e-30
        for index in range(points.shape[1]):
            weight = seen[number, index] * points[STRENGTH, index]
            found += weight * pairs[number, PAIR_CONTRAST, index]
            expected += weight * points[STRENGTH, index]
        measures[number, 0, GAIN] = measures[number, 1, GAIN] = found / expected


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
    to_cells: Floats,
    boxes: NDArray,
    lines: Floats,
    inside: Floats,
    explained: NDArray,
    ground: Floats,
    measures: Table,
) -> None:
    """Sort the edgels that each pose does not explain: by sector and contrast, and by where they lie."""
    height, width = inside.shape
    zero, one = np.float32(0), np.float32(1)
    for number in range(len(boxes)):
        m, line, per_gain = to_cells[number], lines[number], np.float32(1 / measures[number, 0, GAIN])
        whole = shown = beyond = first = second = zero
        for row in range(boxes[number, 1], boxes[number, 3]):
            for at in range(starts[row, boxes[number, 0]], starts[row, boxes[number, 2]]):
                own = np.uint32(at + 1)
                x, y = table[own, AT_X], table[own, AT_Y]
                nearness = one / (m[2, 0] * x + m[2, 1] * y + m[2, 2])
                u = nearness * (m[0, 0] * x + m[0, 1] * y + m[0, 2])
                v = nearness * (m[1, 0] * x + m[1, 1] * y + m[1, 2])
                if not ((u >= zero) & (u < width) & (v >= zero) & (v < height)):
                    continue
                nx, ny = table[own, FACING_X], table[own, FACING_Y]
                sector = _sector(m[1, 1] * nx - m[1, 0] * ny, m[0, 0] * ny - m[0, 1] * nx)
                foreign = np.float32(1 - (explained[np.uint32(v), np.uint32(u)] >> sector & 1))
                contrast = min(table[own, CONTRAST] * per_gain, np.float32(2))
                ground[number, np.uint32(sector), np.uint32(np.float32(8) * np.sqrt(contrast))] += foreign
                first += foreign * contrast
                second += foreign * contrast * contrast
                past, contrast = line[0] * u + line[1] * v + line[2], min(contrast, one)
                on_part = foreign * inside[np.uint32(v), np.uint32(u)] * contrast * contrast
                whole += on_part
                shown += on_part if past < -0.1 else zero
                beyond += foreign * min(np.float32(9) * contrast * contrast, one) if past >= -0.1 else zero
        measures[number, 0, FOREIGN], measures[number, 1, FOREIGN] = whole, shown
        measures[number, 1, BEYOND] = beyond
        measures[number, 0, GROUND] = measures[number, 1, GROUND] = second / (first + 1e-9)


@kernel
def _credit(
    points: Floats,
    pairs: Floats,
    seen: Floats,
    tolerance: float,
    cuts: Table,
    ground: Floats,
    measures: Table,
) -> None:
    for number in range(len(pairs)):
        own, whole, gain = pairs[number], 0.0, measures[number, 0, GAIN]
        for index in range(points.shape[1]):
            worth, loose, gap = points[WORTH, index], seen[number, index], abs(own[GAP, index])
            whole += worth
            edge = min(abs(own[AGREEMENT, index]) / ALIGNED, 1.0)
            edge *= min(own[PAIR_SALIENCE, index] / (SALIENT * points[STRENGTH, index]), 1.0)
            slack = own[PAIR_SIGMA, index] + SLACK_GAIN * points[SLACK, index]
            tight = edge * min(max(2 - 2 * gap / (0.5 * tolerance + slack), 0.0), 1.0)
            exact = edge * max(1 - gap / (0.25 * tolerance + 0.5 * slack), 0.0)
            contrast = min(own[PAIR_CONTRAST, index] / gain, 2.0)
            firm = loose * min(contrast / (0.5 * points[STRENGTH, index]), 1.0)
            sector = _sector(points[NORMAL_X, index], points[NORMAL_Y, index])
            density = ground[number, sector, int(8 * np.sqrt(0.6 * contrast))]
            x, y = points[POINT_X, index], points[POINT_Y, index]
            for side in range(2 if cuts[number, 0] * x + cuts[number, 1] * y <= cuts[number, 2] else 1):
                out = measures[number, side]
                out[TIGHT] += worth * tight
                out[EXACT] += worth * exact
                out[LOOSE] += worth * loose
                out[MISS] += worth * (edge - loose) * (points[SLACK, index] < SHARP)
                out[FIRM] += worth * firm
                out[RARE] += worth * loose / (1 + 12 * density)
                out[RARER] += worth * loose / (1 + 40 * density * (gap + 0.1))
                out[SIGNED] += worth * np.copysign(loose, own[AGREEMENT, index])
                out[SHOWN] += worth * own[VISIBLE, index]
        for side in range(2):
            for column in (TIGHT, EXACT, LOOSE, MISS, FIRM, RARE, RARER, SIGNED, SHOWN):
                measures[number, side, column] /= whole
