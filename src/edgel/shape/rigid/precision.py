"""The last fit of a pose, and how far it can be trusted."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.shape.rigid.align import GAP, JACOBIAN, LEAST_SPREAD, polish
from edgel.shape.rigid.descent import Candidate, Descent
from edgel.shape.rigid.grid import Grid
from edgel.shape.rigid.poses import Table

# Errors are alike over about this many neighbouring edgels.
RUN = 10
# The biweight hides scatter and flattens the minimum, and the fit itself absorbs some more.
INFLATION = 1.5
# A finer level must find edgels for this share as many of its points, or it sees only noise.
SUPPORT = 0.5


def finish(descent: Descent, found: Sequence[Candidate]) -> tuple[Table, Table, Table]:
    """Poses polished at whichever level fixes each best, their covariances, and their errors in pixels.

    The (N, 4, 4) covariances are over x, y, turn and log scale.
    """
    poses, levels = np.array([each.pose for each in found]), np.array([each.level for each in found])
    covariance, error = np.empty((len(found), 4, 4)), np.empty(len(found))
    doubt, support, gaining = np.zeros(len(found)), np.zeros(len(found)), np.zeros(len(found), bool)
    for level in range(levels.max(), descent.part.levels(descent.scale)[2] - 1, -1):
        at = np.flatnonzero(gaining | (levels == level))
        fitted, spread, rms, share = descent.on_grids(level, poses[at], partial(_polished, descent, level))
        size = np.linalg.slogdet(spread)[1]
        gaining[at] = won = (levels[at] == level) | ((size < doubt[at]) & (share >= SUPPORT * support[at]))
        at = at[won]
        poses[at], covariance[at], error[at] = fitted[won], spread[won], rms[won]
        doubt[at], support[at] = size[won], share[won]
    return poses, covariance, error


def _polished(descent: Descent, level: int, grid: Grid, poses: Table) -> tuple[NDArray, ...]:
    poses, pairs, weights = polish(descent.part.points_for(level, descent.scale), grid, poses, descent.bounds)
    inliers = weights > 0
    squares = np.sum(inliers * pairs[:, GAP] ** 2, axis=1) / np.maximum(inliers.sum(axis=1), 1)
    return (
        poses,
        _covariance(descent, pairs, weights, grid.step),
        grid.step * np.sqrt(squares),
        inliers.mean(axis=1),
    )


def _covariance(descent: Descent, pairs: Floats, weights: Floats, step: int) -> Table:
    """Newey and West's sandwich along the contour, so that errors which neighbours share count in full."""
    jacobian = pairs[:, JACOBIAN:] / np.array([[step], [step], [1], [1]])
    weighted = jacobian * weights[:, None]
    information = weighted @ jacobian.transpose(0, 2, 1)
    sums = np.zeros((len(pairs), 4, weights.shape[1] + 2 * RUN))
    sums[..., RUN:-RUN] = weighted * pairs[:, GAP, None]
    sums = sums.cumsum(axis=2)
    runs = sums[..., RUN:] - sums[..., :-RUN]
    scatter = INFLATION / RUN * runs @ runs.transpose(0, 2, 1) + LEAST_SPREAD**2 * information
    # What the edges leave open is still known to lie in its range, with the variance of a uniform law.
    (low, high), (least, most) = descent.bounds
    width = 2 * descent.part.radius * descent.scale
    prior = np.diag(
        12 / np.maximum([width, width, min(high - low, 2 * np.pi), np.log(most / least)], 1e-6) ** 2
    )
    inverse = np.linalg.inv(information + prior)
    return inverse @ (scatter + prior) @ inverse
