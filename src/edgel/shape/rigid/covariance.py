"""The last fit of a pose, and how far it can be trusted."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.shape.rigid.edge_map import EdgeMap
from edgel.shape.rigid.icp import GAP, JACOBIAN, polish
from edgel.shape.rigid.poses import SKEW, Table
from edgel.shape.rigid.verify import Candidates, Verifier

# More points than this add time and no accuracy.
POLISHED_POINTS = 1200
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
# The amount of skew stays in doubt by this share, and this many pixels besides.
SKEW_DOUBT, LEAST_SKEW = 0.7, 0.005


def finish(verifier: Verifier, found: Candidates) -> tuple[Table, Table, Table, NDArray[np.intp]]:
    """Poses polished at whichever level fixes each best, their covariances, errors in pixels, and levels.

    The (N, K, K) covariances are over the free parameters.
    """
    levels, poses = verifier.part.levels(verifier.scale), found.poses.copy()
    first, last = found.level, found.level.copy()
    free = len(verifier.freedom.free)
    covariance, error = np.empty((len(found), free, free)), np.zeros(len(found))
    (usual, support), gaining = np.zeros((2, len(found))), np.zeros(len(found), bool)
    for level in range(first.max(), levels.finest - 1, -1):
        at = np.flatnonzero(gaining | (first == level))
        if not len(at):
            continue
        # The level above a scored fit's own may be misled, by a near neighbour, so the next starts afresh.
        starts = np.where(first[at, None] - level == 1, found.poses[at], poses[at])
        fitted, spread, rms, median, share = _polished(verifier, level, starts)
        better = (median <= FINER_GAPS * usual[at]) & (share >= SUPPORT * support[at])
        gaining[at] = won = better | (first[at] == level)
        at = at[won]
        poses[at], covariance[at], error[at] = fitted[won], spread[won], rms[won]
        usual[at], support[at], last[at] = median[won], share[won], level
    return poses, covariance, error, last


def _polished(verifier: Verifier, level: int, starts: Table) -> Sequence[NDArray]:
    """Poses, covariances, and the inliers' root mean square gap, median gap and share."""
    points = verifier.part.points_for(level, verifier.scale, POLISHED_POINTS)
    # Where the finest level is of no use, blur moves the edges in ways that the gaps do not show.
    blur, prior = 2 ** (level - verifier.part.levels(verifier.scale).finest), _prior(verifier)
    # The pyramid's filter takes the skew out of the coarser contours.
    resampled = verifier.part.contour_for(level, verifier.scale) == 0

    def work(edges: EdgeMap, at: NDArray[np.intp]) -> Sequence[NDArray]:
        poses, pairs, weights = polish(points, edges, starts[at], verifier.freedom)
        skew = resampled * (SKEW_DOUBT * np.abs(poses[:, SKEW]) + LEAST_SKEW)
        covariance = _covariance(pairs, weights, skew, prior, blur)
        gaps, count = (
            np.where(weights > 0, edges.step * np.abs(pairs[:, GAP]), 0),
            np.sum(weights > 0, axis=1),
        )
        middle = np.sort(gaps, axis=1)[np.arange(len(at)), -1 - count // 2]
        return (
            poses,
            covariance,
            np.sqrt(np.sum(gaps**2, axis=1) / (count + 1)),
            middle,
            count / gaps.shape[1],
        )

    return verifier.windows.apply(level, starts, work)


def _covariance(pairs: Floats, weights: Floats, skew: Table, prior: Table, blur: float) -> Table:
    """Newey and West's sandwich along the contour, so that errors which neighbours share count in full."""
    jacobian, gaps = pairs[:, JACOBIAN : JACOBIAN + len(prior)].astype(float), pairs[:, GAP]
    weighted = jacobian * weights[:, None]
    information = weighted @ jacobian.transpose(0, 2, 1)
    inverse = np.linalg.inv(information + prior)
    pulls = weighted * gaps[:, None]
    # A contour holds too few long runs to give a matrix, so they only scale the information.
    excess = np.sum(inverse * _scatter(pulls, min(LONG_RUN, gaps.shape[1] // 4)), axis=(1, 2)) / len(prior)
    swelling = SWELLING**2 * np.sum(weights * gaps**2, axis=1) / np.maximum(weights.sum(axis=1), 1e-9)
    outward = weighted.sum(axis=2)
    scatter = SHORT_FACTOR * _scatter(pulls, SHORT_RUN)
    scatter += (LONG_FACTOR * excess + LEAST_SCATTER)[:, None, None] * information
    scatter += swelling[:, None, None] * outward[:, :, None] * outward[:, None]
    doubt = weighted @ pairs[:, JACOBIAN + SKEW, :, None] * skew[:, None, None]
    scatter = blur * scatter + prior + doubt * doubt.transpose(0, 2, 1)
    return inverse @ scatter @ inverse


def _scatter(pulls: Table, run: int) -> Table:
    """(N, K, K) the outer products of the sums over every run of this many points, per point of a run."""
    sums = np.zeros((*pulls.shape[:2], pulls.shape[2] + 2 * run))
    sums[..., run:-run] = pulls
    sums = sums.cumsum(axis=2)
    runs = sums[..., run:] - sums[..., :-run]
    return runs @ runs.transpose(0, 2, 1) / run


def _prior(verifier: Verifier) -> Table:
    """What the edges leave open still lies in its range: the precision of a uniform law over each."""
    low, high = verifier.freedom.bounds[:, verifier.freedom.free]
    spans = np.minimum(high - low, 2 * np.pi)
    spans[:2] = 2 * verifier.part.radius * verifier.scale
    return np.diag(12 / np.maximum(spans, 1e-6) ** 2)
