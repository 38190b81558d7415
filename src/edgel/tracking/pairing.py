"""Which fit belongs to which track."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np
from numpy.typing import NDArray

from edgel.shape.search import Fits
from edgel.tracking.kalman import poses_of
from edgel.tracking.track import Track

# Fits of separate searches that are closer than this, in sizes, are one object.
SAME_PLACE = 0.1
# A later search's fit replaces an earlier one only if it scores this much more. So a symmetric part keeps the
# angle that its own track predicts.
BETTER = 0.02

_NONE = np.empty(0)
_NO_FITS = Fits(
    *(_NONE, _NONE, _NONE, _NONE, _NONE.astype(bool), _NONE.astype(np.int64), _NONE, _NONE),
    *(np.empty((0, 4, 4)), _NONE, _NONE, np.empty((0, 0)), np.empty((0, 0, 2))),
)


def joined(parts: Sequence[Fits]) -> Fits:
    """The rows of several fits of one model."""
    parts = [part for part in parts if len(part)] or [_NO_FITS]
    if len(parts) == 1:
        return parts[0]
    return Fits(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Fits)))


def pooled(searches: Sequence[Fits], side: float) -> Fits:
    """The fits of several searches, each object once. ``side`` is the model's size at scale 1."""
    fits = joined(searches)
    if sum(len(search) > 0 for search in searches) < 2:
        return fits
    origin = np.repeat(np.arange(len(searches)), [len(search) for search in searches])
    places, kept = fits.x + 1j * fits.y, np.ones(len(fits), bool)
    for row in range(len(fits)):
        near = np.abs(places - places[row]) < SAME_PLACE * side * fits.scale[row]
        alike = np.abs(np.log(fits.scale / fits.scale[row])) < 2 * SAME_PLACE
        rivals = np.flatnonzero(near & alike & kept & (origin < origin[row]))
        if len(rivals):
            beaten = rivals[fits.score[rivals] + BETTER < fits.score[row]]
            kept[beaten], kept[row] = False, len(beaten) > 0
    return fits[kept]


def pair(tracks: Sequence[Track], fits: Fits) -> dict[Track, int]:
    """The row of the fits that falls to each track that gets one, for the greatest sum of affinities."""
    if not tracks or not len(fits):
        return {}
    poses = poses_of(fits)
    affinity = np.array([track.affinity(poses, fits.score) for track in tracks])
    return {tracks[i]: int(j) for i, j in _assigned(affinity) if affinity[i, j] > 0}


def _assigned(affinity: NDArray[np.float64]) -> list[tuple[int, int]]:
    if len(affinity) == 1:  # Spares a command that follows one object the import.
        return [(0, int(affinity.argmax()))]
    from scipy.optimize import linear_sum_assignment

    return list(zip(*linear_sum_assignment(affinity, maximize=True), strict=True))
