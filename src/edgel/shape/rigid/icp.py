"""Point-to-line ICP (iterative closest point), for any subset of a pose's parameters.

Each point of the part is paired with an edgel along its normal. Gauss-Newton steps then minimise Tukey's
biweight of the gaps. To add a parameter, give it a column in ``poses.py``, its effect in ``_place`` and its
derivative in ``_slopes``. Gaps are in the pixels of the map's level.
"""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Floats
from edgel.shape.rigid.edge_map import (
    AT_X,
    AT_Y,
    CONTRAST,
    FACING_X,
    FACING_Y,
    NORMAL_UNIT,
    OFFSET_UNIT,
    PAD,
    SALIENCE,
    SALIENCE_UNIT,
    SIGMA,
    EdgeMap,
)
from edgel.shape.rigid.part import (
    NORMAL_X,
    NORMAL_Y,
    POINT_X,
    POINT_Y,
    SHRINKS,
    SKEWS,
    STRENGTH,
    VARIANCE,
    WORTH,
)
from edgel.shape.rigid.poses import (
    ANGLE,
    FLIP,
    SHEAR,
    SHRINKAGE,
    SIGN,
    SKEW,
    STRETCH,
    SWELL,
    TILT_X,
    TILT_Y,
    ZOOM,
    Freedom,
    Table,
    X,
    Y,
)

# The rows of a table of pairs. For each point: the distance to its edgel; how well their angles agree, from 0
# to 1, and negative if the edge is reversed; the edgel's salience, sigma and contrast; whether the point is
# in the image; its place from the pivot and its normal in the map; and the point's speed along that normal by
# each of the pose's parameters, which is the Jacobian.
GAP, AGREEMENT, PAIR_SALIENCE, PAIR_SIGMA, PAIR_CONTRAST, VISIBLE, ARM_X, ARM_Y, TURNED_X, TURNED_Y = range(
    10
)
JACOBIAN = TURNED_Y + 1
PAIR_ROWS = JACOBIAN + FLIP
# The cosine of the largest angle between a point and its edgel: 35°.
LEAST_COSINE = 0.82
# From this salience the nearer of two edges wins, not the stronger: a neighbour's may be 2 px away.
PLAIN_EDGE = 0.5
# A point's promise falls to nothing at this many pixels from its edgel.
NEAR = 1.2
# What an edge of the rarer sign loses. A fit that mixes signs has more likely taken some wrong edges.
MIXED_COST = 0.4
# No edgel is placed better than this, in pixels, however clean the image.
LEAST_SIGMA = 0.03
# Tukey's biweight ends at this many standard deviations, and at this many pixels at most.
TUKEY, WIDEST = 4.685, 1.5
# The biweight never narrows below this spread of the gaps, as a share of what their noise predicts.
LEAST_SPREAD = 0.3
# Levenberg's damping, as a share of the information on each pair of parameters, in rough and in exact fits.
ROUGH_DAMPING, EXACT_DAMPING = 5e-3, 1e-4
# The prior standard deviations of the amounts of the biases: skew, shrinkage and swell.
USUAL_BIASES = 0.03, 1.0, 0.002
# Swell is rare, but may be large. So its prior widens by this share of the amount found (Student's t).
SWELL_TAIL = 0.2
# The first step allows for this much, or a slender part's scale would take it up and let go of the ends.
FIRST_SWELL = 0.5
_FIRST, _STRIDE = 7, 8


def settle(
    points: Floats, edges: EdgeMap, poses: Table, freedom: Freedom, widths: Table
) -> tuple[Table, Table]:
    """Poses after a rough fit within each of a series of widths, and each one's promise, from 0 to 1.

    The promise is the share of the points that have an edgel near, where one over the border counts half.
    """
    poses, promise = np.array(poses, order="C"), np.empty(len(poses))
    pairs, weights = np.empty((PAIR_ROWS, points.shape[1]), np.float32), np.empty_like(points[:2])
    image, model = (*edges.arrays, _room(points)), (freedom.free, freedom.bounds)
    _settle(points, *image, poses, *model, widths, pairs, weights[0], weights[1], _workspace(), promise)
    return poses, promise


def pair(points: Floats, edges: EdgeMap, poses: Table) -> Floats:
    """(N, JACOBIAN, P) each point's edgel under each pose."""
    pairs = np.empty((len(poses), JACOBIAN, points.shape[1]), np.float32)
    _pair_all(points, *edges.arrays, _room(points), np.ascontiguousarray(poses), pairs)
    return pairs


def polish(points: Floats, edges: EdgeMap, poses: Table, freedom: Freedom) -> tuple[Table, Floats, Floats]:
    """Settled poses made exact with their biases, their pairs, and the (N, P) weight that each pair has."""
    poses, free = np.array(poses, order="C"), np.append(freedom.free, (SKEW, SHRINKAGE, SWELL))
    poses[:, SKEW:FLIP] = 0
    pairs = np.zeros((len(poses), PAIR_ROWS, points.shape[1]), np.float32)
    weights = np.empty((len(poses) + 1, points.shape[1]), np.float32)
    image = *edges.arrays, _room(points)
    _polish(points, *image, poses, free, freedom.bounds, pairs, weights[1:], weights[0], _workspace())
    return poses, pairs, weights[1:]


def _room(points: Floats) -> NDArray[np.int32]:
    """For each point, the codes of the pixels that it scans, the first of those, and their stride."""
    return np.empty((_STRIDE + 1, points.shape[1]), np.int32)


def _workspace() -> Table:
    """Room for the normal equations, a copy to eliminate, and the step."""
    return np.empty((3, FLIP, FLIP + 1))


@kernel
def _place(points: Floats, pose: Table, step: float, pairs: Floats) -> None:
    """Each point's arm and normal under a pose. The normal comes from the tangent, which maps as a vector."""
    scale, flip = np.exp(pose[ZOOM]) / step, pose[FLIP]
    cos, sin = scale * np.cos(pose[ANGLE]), scale * np.sin(pose[ANGLE])
    wide, tall, shear = 1 + pose[STRETCH], 1 - pose[STRETCH], pose[SHEAR]
    xx, xy = np.float32(flip * (cos * wide + sin * shear)), np.float32(cos * shear + sin * tall)
    yx, yy = np.float32(flip * (cos * shear - sin * wide)), np.float32(cos * tall - sin * shear)
    tilt_x, tilt_y, sense = np.float32(flip * pose[TILT_X]), np.float32(pose[TILT_Y]), np.float32(flip)
    one = np.float32(1)
    for index in range(points.shape[1]):
        x, y = points[POINT_X, index], points[POINT_Y, index]
        along_x, along_y = -points[NORMAL_Y, index], points[NORMAL_X, index]
        nearness = one / (one + tilt_x * x + tilt_y * y)
        arm_x, arm_y = nearness * (xx * x + xy * y), nearness * (yx * x + yy * y)
        receding = tilt_x * along_x + tilt_y * along_y
        dx = xx * along_x + xy * along_y - receding * arm_x
        dy = yx * along_x + yy * along_y - receding * arm_y
        unit = sense / np.sqrt(dx * dx + dy * dy)
        pairs[ARM_X, index], pairs[ARM_Y, index] = arm_x, arm_y
        pairs[TURNED_X, index], pairs[TURNED_Y, index] = unit * dy, -unit * dx


@kernel
def _slopes(points: Floats, pose: Table, step: float, free: NDArray, pairs: Floats) -> None:
    """The Jacobian's rows for the free columns of a pose, and perhaps for others."""
    per_pixel = np.float32(1 / step)
    for index in range(points.shape[1]):
        nx, ny = pairs[TURNED_X, index], pairs[TURNED_Y, index]
        pairs[JACOBIAN + X, index], pairs[JACOBIAN + Y, index] = nx * per_pixel, ny * per_pixel
        pairs[JACOBIAN + ANGLE, index] = nx * pairs[ARM_Y, index] - ny * pairs[ARM_X, index]
        pairs[JACOBIAN + ZOOM, index] = nx * pairs[ARM_X, index] + ny * pairs[ARM_Y, index]
    for index in range(points.shape[1]):
        pairs[JACOBIAN + SWELL, index] = 1
    if len(free) <= STRETCH or free[STRETCH] == SWELL:
        return
    scale = np.exp(pose[ZOOM]) / step
    cos, sin = scale * np.cos(pose[ANGLE]), scale * np.sin(pose[ANGLE])
    for index in range(points.shape[1]):
        x, y = pose[FLIP] * points[POINT_X, index], points[POINT_Y, index]
        nearness = 1 / (1 + pose[TILT_X] * x + pose[TILT_Y] * y)
        x, y, outward = nearness * x, nearness * y, pairs[JACOBIAN + ZOOM, index]
        nx = cos * pairs[TURNED_X, index] - sin * pairs[TURNED_Y, index]
        ny = sin * pairs[TURNED_X, index] + cos * pairs[TURNED_Y, index]
        pairs[JACOBIAN + STRETCH, index], pairs[JACOBIAN + SHEAR, index] = nx * x - ny * y, nx * y + ny * x
        pairs[JACOBIAN + TILT_X, index], pairs[JACOBIAN + TILT_Y, index] = -outward * x, -outward * y
        pairs[JACOBIAN + SKEW, index] = points[SKEWS, index]
        pairs[JACOBIAN + SHRINKAGE, index] = points[SHRINKS, index]


@kernel
def _pair(
    table: Floats,
    starts: NDArray,
    codes: NDArray,
    frame: Table,
    room: NDArray,
    pose: Table,
    width: float,
    pairs: Floats,
) -> None:
    """Find each placed point's edgel along the pixel axis nearer to its normal, which the edge must cross.

    The loops that look pixels up do nothing else, so that those which compute are vectorised. Meanwhile the
    rows of ``pairs`` hold the gap to the middle pixel, its change by a stride, and the best merit and pixel.
    """
    count, columns, reach = pairs.shape[1], np.int32(frame[4]), np.int32(3 if width > 2.5 else 2)
    pivot_x, pivot_y = (
        np.float32((pose[X] - frame[0]) / frame[2]),
        np.float32((pose[Y] - frame[1]) / frame[2]),
    )
    kept, flipped = np.float32(min(1 + pose[SIGN], 1.0)), np.float32(min(1 - pose[SIGN], 1.0))
    zero, half, one, swell = np.float32(0), np.float32(0.5), np.float32(1), np.float32(pose[SWELL])
    least, fall = np.float32(LEAST_COSINE), np.float32(1 / (reach + 1) ** 2)
    plain = np.float32(PLAIN_EDGE * SALIENCE_UNIT)
    low, right, bottom = np.float32(PAD), np.float32(frame[4] - 2 - PAD), np.float32(frame[3] - 1 - PAD)
    for index in range(count):
        x, y = pivot_x + pairs[ARM_X, index], pivot_y + pairs[ARM_Y, index]
        nx, ny = pairs[TURNED_X, index], pairs[TURNED_Y, index]
        visible, across = (x >= low) & (x <= right) & (y >= low) & (y <= bottom), abs(nx) >= abs(ny)
        column, row = np.int32(x + half if visible else zero), np.int32(y + half if visible else zero)
        stride = np.int32(visible * (1 if across else columns))
        room[_FIRST, index], room[_STRIDE, index] = row * columns + column - reach * stride, stride
        pairs[GAP, index] = nx * (np.float32(column) - x) + ny * (np.float32(row) - y)
        pairs[AGREEMENT, index], pairs[VISIBLE, index] = nx if across else ny, visible
        pairs[PAIR_SALIENCE, index] = pairs[PAIR_SIGMA, index] = zero
    for index in range(count):
        first, stride = room[_FIRST, index], room[_STRIDE, index]
        for cell in range(_FIRST):
            room[cell, index] = codes[np.uint32(first + cell * stride)]
    for cell in range(2 * reach + 1):
        number, steps = np.float32(cell), np.float32(cell - reach)
        for index in range(count):
            code, nx, ny = room[cell, index], pairs[TURNED_X, index], pairs[TURNED_Y, index]
            cosine = nx * np.float32(np.int8(code >> 24)) + ny * np.float32(np.int8(code >> 16))
            offset = nx * np.float32(np.int8(code >> 8 & 240)) + ny * np.float32(np.int8(code >> 4 & 240))
            gap = (
                pairs[GAP, index]
                + steps * pairs[AGREEMENT, index]
                + offset * np.float32(1 / 16 / OFFSET_UNIT)
            )
            merit = max(abs(cosine) - least * np.float32(NORMAL_UNIT), zero) * (one - fall * gap * gap)
            merit *= (
                min(np.float32(np.uint8(code)), plain)
                * (kept if cosine > 0 else flipped)
                * pairs[VISIBLE, index]
            )
            most, best = pairs[PAIR_SALIENCE, index], pairs[PAIR_SIGMA, index]
            pairs[PAIR_SALIENCE, index], pairs[PAIR_SIGMA, index] = (
                max(merit, most),
                number if merit > most else best,
            )
    for index in range(count):
        found = pairs[PAIR_SALIENCE, index] > 0
        pixel = room[_FIRST, index] + np.int32(pairs[PAIR_SIGMA, index]) * room[_STRIDE, index]
        own = np.uint32(found * starts[np.uint32(found * pixel + 1)])
        nx, ny = pairs[TURNED_X, index], pairs[TURNED_Y, index]
        cosine = nx * table[own, FACING_X] + ny * table[own, FACING_Y]
        # Across the mean of their two normals, two points of one circle are no distance apart.
        share = np.copysign(half, cosine)
        mean_x, mean_y = half * nx + share * table[own, FACING_X], half * ny + share * table[own, FACING_Y]
        gap = mean_x * (table[own, AT_X] - pivot_x - pairs[ARM_X, index])
        gap += mean_y * (table[own, AT_Y] - pivot_y - pairs[ARM_Y, index])
        pairs[GAP, index], pairs[AGREEMENT, index] = gap, cosine
        pairs[PAIR_SALIENCE, index], pairs[PAIR_SIGMA, index] = table[own, SALIENCE], table[own, SIGMA]
        pairs[PAIR_CONTRAST, index] = table[own, CONTRAST]
    for index in range(count):
        gap, cosine = pairs[GAP, index], pairs[AGREEMENT, index]
        pairs[GAP, index] = gap - swell if cosine != 0 else zero
        pairs[AGREEMENT, index] = np.copysign(max(abs(cosine) - least, zero) / (one - least), cosine)


@kernel
def _pair_all(
    points: Floats,
    table: Floats,
    starts: NDArray,
    codes: NDArray,
    frame: Table,
    room: NDArray,
    poses: Table,
    pairs: Floats,
) -> None:
    for number in range(len(poses)):
        _place(points, poses[number], frame[2], pairs[number])
        _pair(table, starts, codes, frame, room, poses[number], 2.0, pairs[number])


@kernel
def _step(
    pairs: Floats,
    weights: Floats,
    pose: Table,
    free: NDArray,
    bounds: Table,
    damping: float,
    prior: float,
    work: Table,
) -> None:
    """One Gauss-Newton step in the free parameters, within their bounds. The gaps follow it.

    The biases' priors count ``prior`` times: 0 in a rough fit, whose weights are no precisions.
    """
    count = len(free)
    for i in range(count):
        for j in range(i, count + 1):
            first, second = np.uint64(JACOBIAN + free[i]), np.uint64(JACOBIAN + free[j] if j < count else GAP)
            total = np.float32(0)
            for index in range(len(weights)):
                total += weights[index] * pairs[first, index] * pairs[second, index]
            work[0, i, j] = total
        work[2, 1, i] = work[0, i, i]
    for i in range(count):
        work[0, i, i] += damping * (work[2, 1, i] + work[2, 1, min(i ^ 1, count - 1)]) + 1e-9
        if free[i] >= SKEW:
            swell = pose[SWELL] if pose[SWELL] else FIRST_SWELL
            variance = USUAL_BIASES[free[i] - SKEW] ** 2 + (free[i] == SWELL) * (SWELL_TAIL * swell) ** 2
            precision = prior / variance
            work[0, i, i] += precision
            work[0, i, count] -= precision * pose[free[i]]
    # A parameter that would leave its bounds is held there by a stiff spring, and the rest are solved again.
    for _ in range(3):
        _solve(work, count)
        held = False
        for i in range(count):
            wanted = work[2, 0, i]
            allowed = min(max(wanted, bounds[0, free[i]] - pose[free[i]]), bounds[1, free[i]] - pose[free[i]])
            work[2, 0, i] = allowed
            if abs(allowed - wanted) > 1e-7:
                work[0, i, i] = work[0, i, i] * 1e9
                work[0, i, count], held = work[0, i, i] * allowed, True
        if not held:
            break
    for i in range(count):
        if abs(work[2, 0, i]) < 1e6:
            pose[free[i]] += work[2, 0, i]
            change, row = np.float32(work[2, 0, i]), np.uint64(JACOBIAN + free[i])
            for index in range(len(weights)):
                pairs[GAP, index] -= change * pairs[row, index]


@kernel
def _solve(work: Table, count: int) -> None:
    """Gaussian elimination on the upper triangle of ``work[0]``. The solution goes to ``work[2, 0]``."""
    for i in range(count):
        for j in range(i, count + 1):
            value = work[0, i, j]
            for k in range(i):
                value -= work[1, k, i] * work[1, k, j] * work[2, 2, k]
            work[1, i, j] = value
        work[2, 2, i] = 1 / work[1, i, i]
    for i in range(count - 1, -1, -1):
        value = work[1, i, count]
        for j in range(i + 1, count):
            value -= work[1, i, j] * work[2, 0, j]
        work[2, 0, i] = value * work[2, 2, i]


@kernel
def _settle(
    points: Floats,
    table: Floats,
    starts: NDArray,
    codes: NDArray,
    frame: Table,
    room: NDArray,
    poses: Table,
    free: NDArray,
    bounds: Table,
    widths: Table,
    pairs: Floats,
    trust: Floats,
    weights: Floats,
    work: Table,
    promise: Table,
) -> None:
    zero, one, two = np.float32(0), np.float32(1), np.float32(2)
    for number in range(len(poses)):
        pose = poses[number]
        sign = np.float32(pose[SIGN])
        for stage in range(2 * len(widths)):
            width = widths[stage // 2]
            if stage % 2 == 0:
                _place(points, pose, frame[2], pairs)
                _pair(table, starts, codes, frame, room, pose, width, pairs)
                _slopes(points, pose, frame[2], free, pairs)
                for index in range(len(trust)):
                    agreement = pairs[AGREEMENT, index]
                    favour = min(one + sign * np.copysign(one, agreement), one)
                    salience = min(two * pairs[PAIR_SALIENCE, index], points[STRENGTH, index])
                    trust[index] = min(two * abs(agreement), one) * favour * salience
            fall = np.float32(1 / (width * (0.7 if stage % 2 else 1.0)) ** 2)
            for index in range(len(trust)):
                inlier = max(one - fall * pairs[GAP, index] * pairs[GAP, index], zero)
                weights[index] = inlier * inlier * trust[index]
            _step(pairs, weights, pose, free, bounds, np.float64(ROUGH_DAMPING), np.float64(0), work)
        found = balance = expected = zero
        for index in range(len(trust)):
            close = max(one - abs(pairs[GAP, index]) / np.float32(NEAR), zero)
            gain = trust[index] * close * points[WORTH, index] / points[STRENGTH, index]
            found, balance = found + gain, balance + np.copysign(gain, pairs[AGREEMENT, index])
            expected += points[WORTH, index] * (one + pairs[VISIBLE, index]) / two
        promise[number] = (found - MIXED_COST * (found - abs(balance)) / 2) / expected


@kernel
def _polish(
    points: Floats,
    table: Floats,
    starts: NDArray,
    codes: NDArray,
    frame: Table,
    room: NDArray,
    poses: Table,
    free: NDArray,
    bounds: Table,
    pairs: Floats,
    weights: Floats,
    precision: Floats,
    work: Table,
) -> None:
    """Each pair weighs by its own uncertainty, and by a biweight that narrows to the spread of the gaps."""
    zero, one = np.float32(0), np.float32(1)
    for number in range(len(poses)):
        pose, own, weight = poses[number], pairs[number], weights[number]
        spread = 1e3
        for stage in range(12):
            if stage % 4 == 0:
                _place(points, pose, frame[2], own)
                _pair(table, starts, codes, frame, room, pose, 2.0, own)
                _slopes(points, pose, frame[2], free, own)
                for index in range(len(weight)):
                    variance = LEAST_SIGMA**2 + own[PAIR_SIGMA, index] ** 2 + points[VARIANCE, index]
                    precision[index] = (own[AGREEMENT, index] != 0) / variance
                    own[GAP, index] -= pose[SKEW] * points[SKEWS, index]
                    own[GAP, index] -= pose[SHRINKAGE] * points[SHRINKS, index]
            squares = count = np.float32(1e-9)
            fall, widest = np.float32(1 / (TUKEY * spread) ** 2), np.float32(1 / WIDEST**2)
            for index in range(len(weight)):
                square = own[GAP, index] * own[GAP, index]
                inlier = max(one - square * max(precision[index] * fall, widest), zero)
                inlier = inlier * inlier if precision[index] > 0 else zero
                weight[index] = inlier * precision[index]
                squares += weight[index] * square
                count += inlier
            # The biweight hides a sixth of a Gaussian's variance.
            spread = max(np.sqrt(1.2 * squares / count), LEAST_SPREAD)
            # A part that is not quite the example's shape is no evidence of a bias.
            _step(
                own,
                weight,
                pose,
                free,
                bounds,
                np.float64(EXACT_DAMPING),
                np.float64(max(spread, 1) ** 2),
                work,
            )
