"""The last fit of a pose, and how far it can be trusted."""

import numpy as np

from edgel.edgels import Floats
from edgel.shape.rigid.align import GAP, JACOBIAN, SCALE, Table, polish
from edgel.shape.rigid.descent import Descent

# Errors are alike over about this many neighbouring edgels.
RUN = 10
INFLATION = 1.5
LEAST_SPREAD = 0.3


def exact(descent: Descent, poses: Table, levels: np.ndarray) -> tuple[Table, Table, Table]:
    """Poses polished at whichever level fixes each best, their (N, 4, 4) covariances, and their errors."""
    poses, covariance, error = poses.copy(), np.tile(np.eye(4), (len(poses), 1, 1)), np.zeros(len(poses))
    doubt, support = np.full(len(poses), np.inf), np.zeros(len(poses))
    better = np.zeros(len(poses), bool)
    for level in range(levels.max(), descent.part.levels(descent.scale)[1] - 1, -1):
        which = np.flatnonzero(better | (levels == level))
        if not len(which):
            continue
        points = descent.points(level, 10**6)
        for grid, run in descent.grids(level, poses[which]):
            at = which[run]
            fitted, pairs, weights = polish(points, grid, poses[at], descent.bounds)
            spread = _covariance(pairs, weights, fitted[:, SCALE], 2**level, descent)
            size, share = np.linalg.slogdet(spread)[1], np.mean(weights > 0, axis=1)
            better[at] = won = (size < doubt[at]) & (share >= 0.5 * support[at])
            squares = np.sum((weights > 0) * pairs[..., GAP] ** 2, axis=1) / np.maximum(
                share * len(points), 1
            )
            at = at[won]
            poses[at], covariance[at], doubt[at], support[at] = (
                fitted[won],
                spread[won],
                size[won],
                share[won],
            )
            error[at] = np.sqrt(squares[won]) * 2**level
    return poses, covariance, error


def _covariance(pairs: Floats, weights: Table, scale: Table, step: int, descent: Descent) -> Table:
    """Newey and West's sandwich, along the contour, over x, y, turn and log scale."""
    jacobian = pairs[..., JACOBIAN:] / np.array([step, step, 1, 1])
    weighted = jacobian * weights[..., None]
    information = weighted.transpose(0, 2, 1) @ jacobian
    sums = np.cumsum(np.pad(weighted * pairs[..., GAP, None], ((0, 0), (RUN, RUN), (0, 0))), axis=1)
    runs = sums[:, RUN:] - sums[:, :-RUN]
    scatter = INFLATION * runs.transpose(0, 2, 1) @ runs / RUN + LEAST_SPREAD**2 * information
    radius = descent.part.radius * descent.scale
    (low, high), (least, most) = descent.bounds
    ranges = np.array([2 * radius, 2 * radius, min(high - low, 2 * np.pi), np.log(most / least)])
    prior = np.diag(12 / np.maximum(ranges, 1e-6) ** 2)
    inverse = np.linalg.inv(information + prior)
    return inverse @ (scatter + prior) @ inverse
