"""Which fit belongs to which track: gating by a spatial index, and then the best assignment."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np
from numpy.typing import NDArray

from edgel.shape.search import Column, Fits
from edgel.shape.spatial import SpatialIndex
from edgel.tracking.kalman import ANGLE, GATE, ZOOM, Motion, State, X, Y

Rows = NDArray[np.intp]

# A symmetric part may be fitted at another angle, so a wrong angle costs only this share of an affinity.
ANGLE_COST = 0.25

_NONE = np.empty(0)
NO_FITS = Fits(
    *(_NONE, _NONE, _NONE, _NONE, _NONE.astype(bool), _NONE.astype(np.int64), _NONE, _NONE),
    *(np.empty((0, 4, 4)), _NONE, _NONE, np.empty((0, 0)), np.empty((0, 0, 2))),
)


def joined(parts: Sequence[Fits]) -> Fits:
    """The rows of several fits of one model."""
    parts = [part for part in parts if len(part)] or [NO_FITS]
    if len(parts) == 1:
        return parts[0]
    return Fits(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Fits)))


def affinities(motion: Motion, gates: State, states: State, score: Column) -> tuple[Rows, Rows, Column]:
    """The pairs of a track and a fit that lies in its gate, and how well each suits.

    Args:
        gates: (N, 4) the half axes of an ellipsoid round each prediction. That of the angle is not used.

    Returns:
        The tracks' rows, the fits' rows, and affinities that are greatest at a narrow gate's middle.
    """
    tracks, fits = close_pairs(motion.state[:, :2], gates[:, :2].max(axis=1), states[:, :2])
    motion, gates = motion[tracks], gates[tracks]
    error = motion.error(states[fits])
    nearness = 1 - np.sum((error / gates)[:, [X, Y, ZOOM]] ** 2, axis=1)
    turned = np.minimum(np.abs(error[:, ANGLE]) / (GATE * motion.spread[:, ANGLE]), 1)
    affinity = nearness * score[fits] ** 2 * motion.size / gates[:, X] * (1 - ANGLE_COST * turned)
    return tracks[affinity > 0], fits[affinity > 0], affinity[affinity > 0]


def close_pairs(centres: NDArray, reach: Column, points: NDArray) -> tuple[Rows, Rows]:
    """Rows of centres and of points: every pair within the centre's reach, and some that are nearly."""
    if not len(centres) or not len(points):
        return np.empty(0, np.intp), np.empty(0, np.intp)
    low, high = points.min(axis=0) - 1, points.max(axis=0) + 1
    side = max(float(np.median(reach)), float((high - low).max()) / np.sqrt(4 * len(points)))
    index = SpatialIndex.of(points[:, 0], points[:, 1], (*low, *high), side)
    buckets = index.starts.shape[1] - 1, index.starts.shape[0]
    first, last = (
        (np.floor((centres + way * reach[:, None] - low) / side) + (way > 0)).clip(0, buckets).astype(np.intp)
        for way in (-1, 1)
    )
    centre, row = _ranges(first[:, 1], last[:, 1])
    run, at = _ranges(index.starts[row, first[centre, 0]], index.starts[row, last[centre, 0]])
    return centre[run], index.order[at].astype(np.intp)


def assign(tracks: Rows, fits: Rows, affinity: Column) -> dict[int, int]:
    """The fit of each track that gets one, for the greatest sum of affinities (Jonker and Volgenant)."""
    if len(tracks) and max(np.bincount(tracks).max(), np.bincount(fits).max()) > 1:
        if len(set(tracks.tolist())) == 1:  # Spares a command that follows one object the import.
            return {int(tracks[0]): int(fits[affinity.argmax()])}
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import min_weight_full_bipartite_matching

        # Each track may also take a column of its own, which stands for no fit.
        every, count = np.arange(tracks.max() + 1), fits.max() + 1
        weights = np.append(1 + affinity, np.ones(len(every)))
        ends = np.append(tracks, every).astype(np.int32), np.append(fits, count + every).astype(np.int32)
        tracks, fits = min_weight_full_bipartite_matching(csr_array((weights, ends)), maximize=True)
        tracks, fits = tracks[fits < count], fits[fits < count]
    return dict(zip(tracks.tolist(), fits.tolist(), strict=True))


def _ranges(starts: NDArray, stops: NDArray) -> tuple[Rows, Rows]:
    """Every number in some ranges, after the index of its range."""
    counts = stops - starts
    which = np.repeat(np.arange(len(counts)), counts)
    return which, np.arange(len(which)) + (starts - counts.cumsum() + counts)[which]
