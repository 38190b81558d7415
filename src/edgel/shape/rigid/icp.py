"""Moving poses onto an image's edgels, by weighted least squares on the distances across each edge.

The kernels work in the pixels of one level. ``bounds`` is (2, 2): the least and most turn, and scale.
"""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Floats
from edgel.shape.rigid.grid import AT_X, AT_Y, FACING_X, FACING_Y, PAD, SALIENCE, SIGMA, Grid
from edgel.shape.rigid.part import NORMAL_X, NORMAL_Y, POINT_X, POINT_Y, STRENGTH, VARIANCE, WORTH
from edgel.shape.rigid.poses import FLIP, SCALE, SIGN, TURN, Table, X, Y

# The rows of a table of pairs. For each point: the distance to its edgel; how well their angles agree, from 0
# to 1, and negative if the edge is reversed; the edgel's salience and sigma; whether the point is in the
# image; and, in four rows, the distance's derivatives by x, y, turn and log scale.
GAP, AGREEMENT, PAIR_SALIENCE, PAIR_SIGMA, VISIBLE, JACOBIAN = range(6)
PAIR_ROWS = JACOBIAN + 4
# The cosine of the largest angle between a point and its edgel: 35°.
LEAST_COSINE = 0.82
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
# Levenberg's damping, as a share of the whole information, in rough and in exact fits.
ROUGH_DAMPING, EXACT_DAMPING = 5e-3, 1e-4


def settle(points: Floats, grid: Grid, poses: Table, bounds: Table, widths: Table) -> tuple[Table, Table]:
    """Poses after a rough fit within each of a series of widths, and each one's promise, from 0 to 1.

    The promise is the share of the points that have an edgel near, where one over the border counts half.
    """
    origin, unit = _frame(grid)
    local, promise = (poses - origin) / unit, np.empty(len(poses))
    _settle(points, grid.table, grid.cells, local, bounds / unit[TURN:FLIP, None], widths, promise)
    return local * unit + origin, promise


def pair(points: Floats, grid: Grid, poses: Table) -> Floats:
    """(N, PAIR_ROWS, P) each point's edgel under each pose."""
    origin, unit = _frame(grid)
    pairs = np.empty((len(poses), PAIR_ROWS, len(points)), np.float32)
    for pose, own in zip((poses - origin) / unit, pairs, strict=True):
        _pair(points, grid.table, grid.cells, pose, 2, own)
    return pairs


def polish(points: Floats, grid: Grid, poses: Table, bounds: Table) -> tuple[Table, Floats, Floats]:
    """Settled poses made exact, their pairs, and the (N, P) weight that each pair ended with."""
    origin, unit = _frame(grid)
    local = (poses - origin) / unit
    pairs = np.empty((len(poses), PAIR_ROWS, len(points)), np.float32)
    weights = np.empty((len(poses), len(points)), np.float32)
    _polish(points, grid.table, grid.cells, local, bounds / unit[TURN:FLIP, None], pairs, weights)
    return local * unit + origin, pairs, weights


def _frame(grid: Grid) -> tuple[Table, Table]:
    return np.array((*grid.origin, 0, 0, 0, 0)), np.array((grid.step, grid.step, 1, grid.step, 1, 1), float)


@kernel
def _pair(points: Floats, table: Floats, cells: NDArray, pose: Table, reach: int, pairs: Floats) -> None:
    """Find each point's edgel along the pixel axis nearer to its normal, which the edge must cross."""
    height, width = cells.shape
    flat = cells.ravel()
    cos, sin, scale = np.float32(np.cos(pose[TURN])), np.float32(np.sin(pose[TURN])), np.float32(pose[SCALE])
    pivot_x, pivot_y, flip = np.float32(pose[X]), np.float32(pose[Y]), np.float32(pose[FLIP])
    kept, flipped = np.float32(min(1 + pose[SIGN], 1)), np.float32(min(1 - pose[SIGN], 1))
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    least, fall = np.float32(LEAST_COSINE), np.float32(1 / (reach + 1) ** 2)
    for index in range(len(points)):
        px, py = flip * points[index, POINT_X], points[index, POINT_Y]
        qx, qy = flip * points[index, NORMAL_X], points[index, NORMAL_Y]
        arm_x, arm_y = scale * (cos * px - sin * py), scale * (sin * px + cos * py)
        nx, ny = cos * qx - sin * qy, sin * qx + cos * qy
        x, y = pivot_x + arm_x, pivot_y + arm_y
        visible = (x >= PAD) & (x <= width - 1 - PAD) & (y >= PAD) & (y <= height - 1 - PAD)
        best, most = np.uint32(0), zero
        if visible:
            stride = 1 if abs(nx) >= abs(ny) else width
            start = int(y + half) * width + int(x + half) - reach * stride
            for count in range(2 * reach + 1):
                other = flat[np.uint64(start + count * stride)]
                cosine = nx * table[other, FACING_X] + ny * table[other, FACING_Y]
                gap = nx * (table[other, AT_X] - x) + ny * (table[other, AT_Y] - y)
                merit = max(abs(cosine) - least, zero) * (one - fall * gap * gap)
                merit *= table[other, SALIENCE] * (kept if cosine > 0 else flipped)
                best = other if merit > most else best
                most = max(merit, most)
        cosine = nx * table[best, FACING_X] + ny * table[best, FACING_Y]
        # Across the mean of their two normals, two points of one circle are no distance apart.
        share = np.copysign(half, cosine)
        mean_x, mean_y = half * nx + share * table[best, FACING_X], half * ny + share * table[best, FACING_Y]
        gap = mean_x * (table[best, AT_X] - x) + mean_y * (table[best, AT_Y] - y)
        pairs[GAP, index] = gap * np.float32(best > 0)
        pairs[AGREEMENT, index] = np.copysign(max(abs(cosine) - least, zero) / (one - least), cosine)
        pairs[PAIR_SALIENCE, index], pairs[PAIR_SIGMA, index] = table[best, SALIENCE], table[best, SIGMA]
        pairs[VISIBLE, index] = visible
        pairs[JACOBIAN, index], pairs[JACOBIAN + 1, index] = nx, ny
        pairs[JACOBIAN + 2, index] = ny * arm_x - nx * arm_y
        pairs[JACOBIAN + 3, index] = nx * arm_x + ny * arm_y


@kernel
def _step(pairs: Floats, weights: Floats, pose: Table, bounds: Table, damping: float) -> None:
    """One Gauss-Newton step in x, y, turn (t) and log scale (s), within the bounds. The gaps follow it."""
    xx = xy = xt = xs = yy = yt = ys = tt = ts = ss = x = y = t = s = 0.0
    for index in range(len(weights)):
        weight, gap = np.float64(weights[index]), pairs[GAP, index]
        a, b = pairs[JACOBIAN, index], pairs[JACOBIAN + 1, index]
        c, d = pairs[JACOBIAN + 2, index], pairs[JACOBIAN + 3, index]
        wa, wb, wc, wd = weight * a, weight * b, weight * c, weight * d
        xx, xy, xt, xs, x = xx + wa * a, xy + wa * b, xt + wa * c, xs + wa * d, x + wa * gap
        yy, yt, ys, y = yy + wb * b, yt + wb * c, ys + wb * d, y + wb * gap
        tt, ts, ss, t, s = tt + wc * c, ts + wc * d, ss + wd * d, t + wc * gap, s + wd * gap
    shift, swing = damping * (xx + yy) + 1e-9, damping * (tt + ss) + 1e-9
    xx, yy, tt, ss = xx + shift, yy + shift, tt + swing, ss + swing
    # Eliminating x and y leaves a 2x2 system in turn and scale, on which the bounds are easy to keep.
    det = xx * yy - xy * xy
    x_by_t, y_by_t = (yy * xt - xy * yt) / det, (xx * yt - xy * xt) / det
    x_by_s, y_by_s = (yy * xs - xy * ys) / det, (xx * ys - xy * xs) / det
    x, y = (yy * x - xy * y) / det, (xx * y - xy * x) / det
    tt, ts = tt - xt * x_by_t - yt * y_by_t, ts - xt * x_by_s - yt * y_by_s
    ss, t, s = ss - xs * x_by_s - ys * y_by_s, t - xt * x - yt * y, s - xs * x - ys * y
    least_turn, most_turn = bounds[0, 0] - pose[TURN], bounds[0, 1] - pose[TURN]
    turn = min(max((ss * t - ts * s) / (tt * ss - ts * ts), least_turn), most_turn)
    growth = min(max((s - ts * turn) / ss, bounds[1, 0] / pose[SCALE] - 1), bounds[1, 1] / pose[SCALE] - 1)
    turn = min(max((t - ts * growth) / tt, least_turn), most_turn)
    x, y = x - x_by_t * turn - x_by_s * growth, y - y_by_t * turn - y_by_s * growth
    if not abs(x + y + turn + growth) < 1e6:
        return
    pose[X], pose[Y], pose[TURN] = pose[X] + x, pose[Y] + y, pose[TURN] + turn
    pose[SCALE] *= 1 + growth
    for index in range(len(weights)):
        moved = x * pairs[JACOBIAN, index] + y * pairs[JACOBIAN + 1, index]
        pairs[GAP, index] -= moved + turn * pairs[JACOBIAN + 2, index] + growth * pairs[JACOBIAN + 3, index]


@kernel
def _settle(
    points: Floats, table: Floats, cells: NDArray, poses: Table, bounds: Table, widths: Table, promise: Table
) -> None:
    pairs = np.empty((PAIR_ROWS, len(points)), np.float32)
    trust, weights = np.empty(len(points), np.float32), np.empty(len(points), np.float32)
    zero, one, two = np.float32(0), np.float32(1), np.float32(2)
    for number in range(len(poses)):
        pose = poses[number]
        sign = np.float32(pose[SIGN])
        for width in widths:
            _pair(points, table, cells, pose, 2 + (width > 2.5), pairs)
            for index in range(len(points)):
                agreement = pairs[AGREEMENT, index]
                agreement = min(two * abs(agreement), one) * min(
                    one + sign * np.copysign(one, agreement), one
                )
                trust[index] = agreement * min(two * pairs[PAIR_SALIENCE, index], points[index, STRENGTH])
            for narrowing in (1.0, 0.7):
                fall = np.float32(1 / (narrowing * width) ** 2)
                for index in range(len(points)):
                    inlier = max(one - fall * pairs[GAP, index] * pairs[GAP, index], zero)
                    weights[index] = inlier * inlier * trust[index]
                _step(pairs, weights, pose, bounds, ROUGH_DAMPING)
        found = balance = expected = 0.0
        for index in range(len(points)):
            close = max(one - abs(pairs[GAP, index]) / np.float32(NEAR), zero)
            gain = trust[index] * close * points[index, WORTH] / points[index, STRENGTH]
            found, balance = found + gain, balance + np.copysign(gain, pairs[AGREEMENT, index])
            expected += points[index, WORTH] * (one + pairs[VISIBLE, index]) / two
        promise[number] = (found - MIXED_COST * (found - abs(balance)) / 2) / expected


@kernel
def _polish(
    points: Floats, table: Floats, cells: NDArray, poses: Table, bounds: Table, pairs: Floats, weights: Floats
) -> None:
    """Each pair weighs by its own uncertainty, and by a biweight that narrows to the spread of the gaps."""
    precision = np.empty(len(points))
    for number in range(len(poses)):
        pose, own, weight = poses[number], pairs[number], weights[number]
        spread = 1e3
        for _ in range(2):
            _pair(points, table, cells, pose, 2, own)
            for index in range(len(points)):
                variance = LEAST_SIGMA**2 + own[PAIR_SIGMA, index] ** 2 + points[index, VARIANCE]
                precision[index] = (own[AGREEMENT, index] != 0) / variance
            for _ in range(5):
                squares = count = 1e-9
                for index in range(len(points)):
                    square = own[GAP, index] ** 2
                    excess = square * max(precision[index] / (TUKEY * spread) ** 2, 1 / WIDEST**2)
                    inlier = max(1 - excess, 0.0) ** 2 * (precision[index] > 0)
                    weight[index] = inlier * precision[index]
                    squares += weight[index] * square
                    count += inlier
                # The biweight hides a sixth of a Gaussian's variance.
                spread = max(np.sqrt(1.2 * squares / count), LEAST_SPREAD)
                _step(own, weight, pose, bounds, EXACT_DAMPING)
