"""Moving poses onto an image's edgels, by weighted least squares on the distances across each edge.

A pose is a row of x, y, turn, scale, flip and sign. The turn is in radians from x towards y; the flip is -1 for
a mirror image; the sign is 1 or -1 for edges that must be as in the example or reversed, and 0 for either.
"""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Floats
from edgel.shape.rigid.grid import PAD, Grid

Table = NDArray[np.float64]
X, Y, TURN, SCALE, FLIP, SIGN = range(6)
# What is known of each point under a pose: its distance from its edgel, how well their angles agree, the
# edgel's salience, sigma and weight, whether it is in the image, and the distance's derivatives.
GAP, AGREEMENT, SALIENCE, SIGMA, CONTRAST, VISIBLE, JACOBIAN = range(7)
PAIR_COLUMNS = JACOBIAN + 4
# The cosine of the largest angle between a point and its edgel.
LEAST_COSINE = 0.82
# No edgel is placed better than this, in pixels, however clean the image.
LEAST_SIGMA = 0.03
# Tukey's biweight ends at this many standard deviations.
TUKEY = 4.685


def settle(
    points: Floats, grid: Grid, poses: Table, bounds: Table, widths: tuple[float, ...]
) -> tuple[Table, Floats]:
    """Poses after one step for each of a series of tolerances, and their (N, P, PAIR_COLUMNS) pairs."""
    local, limits = _to_grid(poses, bounds, grid)
    pairs = np.empty((len(poses), len(points), PAIR_COLUMNS), np.float32)
    _settle(points, grid.table, grid.cells, local, limits, np.array(widths, float), pairs)
    return _from_grid(local, grid), pairs


def polish(points: Floats, grid: Grid, poses: Table, bounds: Table) -> tuple[Table, Floats, Table]:
    """Settled poses made exact, their pairs, and the (N, P) weight that each pair ended with."""
    local, limits = _to_grid(poses, bounds, grid)
    pairs = np.empty((len(poses), len(points), PAIR_COLUMNS), np.float32)
    weights = np.empty(pairs.shape[:2])
    _polish(points, grid.table, grid.cells, local, limits, pairs, weights)
    return _from_grid(local, grid), pairs, weights


def _to_grid(poses: Table, bounds: Table, grid: Grid) -> tuple[Table, Table]:
    local = (poses - (*grid.origin, 0, 0, 0, 0)) / (grid.step, grid.step, 1, grid.step, 1, 1)
    return np.ascontiguousarray(local), bounds / ((1,), (grid.step,))


def _from_grid(local: Table, grid: Grid) -> Table:
    return local * (grid.step, grid.step, 1, grid.step, 1, 1) + (*grid.origin, 0, 0, 0, 0)


@kernel
def _pair(points: Floats, table: Floats, cells: NDArray, pose: NDArray, reach: int, pairs: Floats) -> None:
    """Find each point's edgel along the pixel axis nearer to its normal, which the edge must cross."""
    height, width = cells.shape
    flat = cells.ravel()
    cos, sin, scale = np.float32(np.cos(pose[TURN])), np.float32(np.sin(pose[TURN])), np.float32(pose[SCALE])
    centre_x, centre_y = np.float32(pose[X]), np.float32(pose[Y])
    flip, sign, either = np.float32(pose[FLIP]), np.float32(pose[SIGN]), np.float32(pose[SIGN] == 0)
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    least, fall = np.float32(LEAST_COSINE), np.float32(1 / (reach + 1) ** 2)
    for index in range(len(points)):
        px, py, qx, qy = flip * points[index, 0], points[index, 1], flip * points[index, 2], points[index, 3]
        arm_x, arm_y = scale * (cos * px - sin * py), scale * (sin * px + cos * py)
        nx, ny = cos * qx - sin * qy, sin * qx + cos * qy
        x, y = centre_x + arm_x, centre_y + arm_y
        visible = (x >= PAD) & (x <= width - 1 - PAD) & (y >= PAD) & (y <= height - 1 - PAD)
        best, most = np.uint32(0), zero
        if visible:
            stride = 1 if abs(nx) >= abs(ny) else width
            start = int(y + half) * width + int(x + half) - reach * stride
            for count in range(2 * reach + 1):
                other = flat[np.uint64(start + count * stride)]
                cosine = nx * table[other, 2] + ny * table[other, 3]
                gap = nx * (table[other, 0] - x) + ny * (table[other, 1] - y)
                merit = max(sign * cosine + either * abs(cosine) - least, zero) * (one - fall * gap * gap)
                merit *= table[other, 4]
                best = other if merit > most else best
                most = max(merit, most)
        cosine = nx * table[best, 2] + ny * table[best, 3]
        # Across the mean of the two normals, two points of one circle are no distance apart.
        share = half if cosine > 0 else -half
        mean_x, mean_y = half * nx + share * table[best, 2], half * ny + share * table[best, 3]
        gap = mean_x * (table[best, 0] - x) + mean_y * (table[best, 1] - y)
        pairs[index, GAP] = gap if best > 0 else zero
        pairs[index, AGREEMENT] = np.copysign(max(abs(cosine) - least, zero) / (one - least), cosine)
        pairs[index, SALIENCE], pairs[index, SIGMA] = table[best, 4], table[best, 5]
        pairs[index, CONTRAST], pairs[index, VISIBLE] = table[best, 6], visible
        pairs[index, JACOBIAN], pairs[index, JACOBIAN + 1] = nx, ny
        pairs[index, JACOBIAN + 2], pairs[index, JACOBIAN + 3] = (
            ny * arm_x - nx * arm_y,
            nx * arm_x + ny * arm_y,
        )


@kernel
def _step(pairs: Floats, weights: NDArray, pose: NDArray, limits: Table, damping: float) -> None:
    """One Gauss-Newton step in x, y, turn and log scale, within the limits. The pairs' gaps follow it."""
    xx = xy = xt = xs = yy = yt = ys = tt = ts = ss = x = y = t = s = 0.0
    for index in range(len(pairs)):
        weight, gap = weights[index], pairs[index, GAP]
        a, b, c, d = pairs[index, 6], pairs[index, 7], pairs[index, 8], pairs[index, 9]
        wa, wb, wc, wd = weight * a, weight * b, weight * c, weight * d
        xx, xy, xt, xs, x = xx + wa * a, xy + wa * b, xt + wa * c, xs + wa * d, x + wa * gap
        yy, yt, ys, y = yy + wb * b, yt + wb * c, ys + wb * d, y + wb * gap
        tt, ts, ss, t, s = tt + wc * c, ts + wc * d, ss + wd * d, t + wc * gap, s + wd * gap
    shift, swing = damping * (xx + yy) + 1e-9, damping * (tt + ss) + 1e-9
    xx, yy, tt, ss = xx + shift, yy + shift, tt + swing, ss + swing
    # Eliminating x and y leaves a 2x2 system in turn and scale, on which the limits are easy to keep.
    det = xx * yy - xy * xy
    xt_, yt_ = (yy * xt - xy * yt) / det, (xx * yt - xy * xt) / det
    xs_, ys_ = (yy * xs - xy * ys) / det, (xx * ys - xy * xs) / det
    x_, y_ = (yy * x - xy * y) / det, (xx * y - xy * x) / det
    tt, ts, ss = tt - xt * xt_ - yt * yt_, ts - xt * xs_ - yt * ys_, ss - xs * xs_ - ys * ys_
    t, s = t - xt * x_ - yt * y_, s - xs * x_ - ys * y_
    least_turn, most_turn = limits[0, 0] - pose[TURN], limits[0, 1] - pose[TURN]
    least_growth, most_growth = limits[1, 0] / pose[SCALE] - 1, limits[1, 1] / pose[SCALE] - 1
    turn = min(max((ss * t - ts * s) / (tt * ss - ts * ts), least_turn), most_turn)
    growth = min(max((s - ts * turn) / ss, least_growth), most_growth)
    turn = min(max((t - ts * growth) / tt, least_turn), most_turn)
    x, y = x_ - xt_ * turn - xs_ * growth, y_ - yt_ * turn - ys_ * growth
    if not abs(x + y + turn + growth) < 1e6:
        return
    pose[X], pose[Y], pose[TURN], pose[SCALE] = (
        pose[X] + x,
        pose[Y] + y,
        pose[TURN] + turn,
        pose[SCALE] * (1 + growth),
    )
    for index in range(len(pairs)):
        pairs[index, GAP] -= (
            x * pairs[index, 6] + y * pairs[index, 7] + turn * pairs[index, 8] + growth * pairs[index, 9]
        )


@kernel
def _settle(
    points: Floats, table: Floats, cells: NDArray, poses: Table, limits: Table, widths: NDArray, pairs: Floats
) -> None:
    weights = np.empty(len(points))
    for number in range(len(poses)):
        pose, own = poses[number], pairs[number]
        for width in widths:
            _pair(points, table, cells, pose, 3 if width > 3 else 2, own)
            for narrowing in (1.0, 0.7):
                for index in range(len(points)):
                    inlier = max(1 - (own[index, GAP] / (narrowing * width)) ** 2, 0.0)
                    weights[index] = (
                        inlier**2 * abs(own[index, AGREEMENT]) * own[index, SALIENCE] * points[index, 4]
                    )
                _step(own, weights, pose, limits, 0.005)


@kernel
def _polish(
    points: Floats, table: Floats, cells: NDArray, poses: Table, limits: Table, pairs: Floats, weights: Table
) -> None:
    precision = np.empty(len(points))
    for number in range(len(poses)):
        pose, own, weight = poses[number], pairs[number], weights[number]
        spread = 1e3
        for _ in range(2):
            _pair(points, table, cells, pose, 2, own)
            for index in range(len(points)):
                variance = LEAST_SIGMA**2 + own[index, SIGMA] ** 2 + points[index, 5]
                precision[index] = 1 / variance if own[index, AGREEMENT] != 0 else 0.0
            for _ in range(5):
                squares = count = 1e-9
                for index in range(len(points)):
                    square = own[index, GAP] ** 2
                    inlier = (
                        max(1 - max(square * precision[index] / (TUKEY * spread) ** 2, square / 2.25), 0.0)
                        ** 2
                    )
                    weight[index] = inlier * precision[index]
                    squares += weight[index] * square
                    count += inlier * (precision[index] > 0)
                # The biweight hides a sixth of a Gaussian's variance.
                spread = max(np.sqrt(1.2 * squares / count), 0.3)
                _step(own, weight, pose, limits, 1e-4)
