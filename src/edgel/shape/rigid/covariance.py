"""The last fit of a pose, and how far it can be trusted."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.shape.rigid.coarse_to_fine import SURE, Candidate, Descent
from edgel.shape.rigid.grid import Grid
from edgel.shape.rigid.icp import GAP, JACOBIAN, polish
from edgel.shape.rigid.part import NORMAL_X, NORMAL_Y, SHRINKAGE, SKEW
from edgel.shape.rigid.poses import Table

# A finer level must find edgels for this share as many of its points, or it sees only noise.
SUPPORT = 0.5
# Its median gap may be this many times as large. Blur leaves larger ones, whose errors the edgels share.
FINER_GAPS = 1.15
# Neighbouring edgels share pixels, and a whole side may share one error. These are the two lengths in points,
# and what the scatter over each counts for. The biweight and the fit itself hide much of it, so the factors
# were set on scenes with known poses.
SHORT_RUN, LONG_RUN, SHORT_FACTOR, LONG_FACTOR = 6, 100, 1.1, 2.2
# The least share of the edgels' own variance that is believed, even of a perfect fit.
LEAST_SCATTER = 0.02
# All the edges may be too far out together, unseen, by this share of their own errors.
SWELLING = 0.1
# The prior standard deviations of the amounts of the two biases.
USUAL_SKEW, USUAL_SHRINKAGE = 0.03, 1.0
# The amount of skew stays in doubt by this share, and this many pixels besides.
SKEW_DOUBT, LEAST_SKEW = 0.7, 0.005


def finish(descent: Descent, found: Sequence[Candidate]) -> tuple[Table, Table, Table]:
    """Poses polished at whichever level fixes each best, their covariances, and their errors in pixels.

    The (N, 4, 4) covariances are over x, y, turn and log scale.
    """
    coarsest, _, finest = descent.part.levels(descent.scale)
    poses = np.array([each.pose for each in found])
    # Under blur, the finest level still finds edgels, but the one above it places them better.
    first = np.minimum([each.level + (each.merit < SURE) for each in found], coarsest)
    covariance, error = np.empty((len(found), 4, 4)), np.zeros(len(found))
    (usual, support), gaining = np.zeros((2, len(found))), np.zeros(len(found), bool)
    for level in range(first.max(), finest - 1, -1):
        at = np.flatnonzero(gaining | (first == level))
        if not len(at):
            continue
        fitted, spread, gaps = descent.grids.apply(level, poses[at], partial(_polished, descent, level))
        rms, median, share = gaps.T
        better = (median <= FINER_GAPS * usual[at]) & (share >= SUPPORT * support[at])
        gaining[at] = won = better | (first[at] == level)
        at = at[won]
        poses[at], covariance[at], error[at] = fitted[won], spread[won], rms[won]
        usual[at], support[at] = median[won], share[won]
    return poses, covariance, error


def _polished(descent: Descent, level: int, grid: Grid, poses: Table) -> tuple[NDArray, ...]:
    """Poses, covariances, and (N, 3) the inliers' root mean square gap, median gap and share."""
    points = descent.part.points_for(level, descent.scale)
    poses, pairs, weights = polish(points, grid, poses, descent.bounds)
    biases, prior = points[:, [SKEW, SHRINKAGE]].T, _prior(descent)
    doubt, summary = np.empty((len(poses), 4, 1)), np.empty((len(poses), 3))
    for at, pose in enumerate(poses[:, None]):
        amounts, leverage = _biases(biases, pairs[at], weights[at], prior)
        moved = points.copy()
        moved[:, :NORMAL_X] += (grid.step * amounts @ biases)[:, None] * points[:, NORMAL_X : NORMAL_Y + 1]
        pose[:], pairs[at, None], weights[at, None] = polish(moved, grid, pose, descent.bounds)
        doubt[at, :, 0] = leverage[:, 0] * (SKEW_DOUBT * abs(amounts[0]) + LEAST_SKEW)
        gaps = np.sort(np.append(grid.step * np.abs(pairs[at, GAP, weights[at] > 0]), 0))
        summary[at] = np.sqrt(gaps @ gaps / len(gaps)), gaps[len(gaps) // 2], len(gaps) / len(points)
    doubt[:, :2] *= grid.step
    return poses, _covariance(descent, pairs, weights, grid.step) + doubt * doubt.transpose(0, 2, 1), summary


def _biases(biases: Floats, pairs: Floats, weights: Floats, prior: Table) -> tuple[Table, Table]:
    """How much of each bias one fit's gaps show, and (4, 2) how far a unit of each would move its pose."""
    jacobian = np.vstack([pairs[JACOBIAN:], biases], dtype=float)
    weighted = jacobian * weights
    information = weighted @ jacobian.T + np.diag([*prior.diagonal(), USUAL_SKEW**-2, USUAL_SHRINKAGE**-2])
    amounts = np.linalg.solve(information, weighted @ pairs[GAP])[4:]
    return amounts, np.linalg.solve(information[:4, :4], information[:4, 4:])


def _covariance(descent: Descent, pairs: Floats, weights: Floats, step: int) -> Table:
    """Newey and West's sandwich along the contour, so that errors which neighbours share count in full."""
    jacobian, gaps = pairs[:, JACOBIAN:] / np.array([[step], [step], [1], [1]]), pairs[:, GAP]
    weighted = jacobian * weights[:, None]
    information, prior = weighted @ jacobian.transpose(0, 2, 1), _prior(descent)
    inverse = np.linalg.inv(information + prior)
    pulls = weighted * gaps[:, None]
    # A contour holds too few long runs to give a matrix, so they only scale the information.
    excess = np.sum(inverse * _scatter(pulls, min(LONG_RUN, gaps.shape[1] // 4)), axis=(1, 2)) / 4
    swelling = SWELLING**2 * np.sum(weights * gaps**2, axis=1) / np.maximum(weights.sum(axis=1), 1e-9)
    outward = weighted.sum(axis=2)
    scatter = SHORT_FACTOR * _scatter(pulls, SHORT_RUN)
    scatter += (LONG_FACTOR * excess + LEAST_SCATTER)[:, None, None] * information
    scatter += swelling[:, None, None] * outward[:, :, None] * outward[:, None]
    # Where the finest level is of no use, blur moves the edges in ways that the gaps do not show.
    scatter *= step / 2 ** descent.part.levels(descent.scale)[2]
    return inverse @ (scatter + prior) @ inverse


def _scatter(pulls: Table, run: int) -> Table:
    """(N, 4, 4) the outer products of the sums over every run of this many points, per point of a run."""
    sums = np.zeros((len(pulls), 4, pulls.shape[2] + 2 * run))
    sums[..., run:-run] = pulls
    sums = sums.cumsum(axis=2)
    runs = sums[..., run:] - sums[..., :-run]
    return runs @ runs.transpose(0, 2, 1) / run


def _prior(descent: Descent) -> Table:
    """What the edges leave open still lies in its range: the precision of a uniform law over each."""
    (low, high), (least, most) = descent.bounds
    width = 2 * descent.part.radius * descent.scale
    return np.diag(
        12 / np.maximum([width, width, min(high - low, 2 * np.pi), np.log(most / least)], 1e-6) ** 2
    )
