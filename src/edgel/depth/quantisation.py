"""The grids that a frame's numbers were forced onto: steps in value, and patches in space."""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel

# Fewer distinct readings than this may be a drawn scene of flat plates and no quantisation at all.
_MANY_VALUES = 16
# How many gaps between distinct readings vote on a step, and how far from it an agreeing one may lie.
_VOTERS, _AGREEMENT = 7, 0.3
# The same share for the few gaps of a drawn scene, and how many must agree.
_CLOSE_AGREEMENT, _FEWEST_GAPS = 0.04, 3
_FEWEST_PATCHES, _WIDEST_PATCH = 8, 16


def quantisation_steps(readings: NDArray, at: NDArray, distance: bool) -> NDArray[np.float64]:
    """The quantisation step near each of the readings ``at``, from the gaps in a sorted sample."""
    rises = np.flatnonzero(readings[1:] > readings[:-1])
    low, high = readings[rises].astype(float), readings[rises + 1].astype(float)
    # Triangulating sensors step evenly in inverse depth, so gaps are compared there.
    gaps, stretch = ((high - low) / (low * high), at**2) if distance else (high - low, np.ones(len(at)))
    if len(gaps) < _MANY_VALUES:
        return stretch * _lattice_step(gaps, high - low, distance, not np.any(readings % 1))
    first = np.clip(np.searchsorted(low, at) - _VOTERS // 2, 0, len(gaps) - _VOTERS)
    votes = np.sort(gaps[first[:, None] + np.arange(_VOTERS)])
    middle = votes[:, _VOTERS // 2]
    agreed = (np.abs(votes / middle[:, None] - 1) < _AGREEMENT).sum(axis=1) >= _VOTERS - 2
    return stretch * np.where(agreed, middle, votes[:, 0])


def _lattice_step(gaps: NDArray, plain_gaps: NDArray, distance: bool, whole: bool) -> float:
    """Among few readings only even steps of disparity count: even steps of distance are a staircase."""
    if len(gaps) == 0:
        return 0.0
    least = float(gaps.min())
    if whole and not distance and least == 1:
        return least
    even = gaps < least * (1 + _CLOSE_AGREEMENT)
    if even.sum() < _FEWEST_GAPS or (distance and np.ptp(plain_gaps[even]) < 1e-3 * plain_gaps[even][0]):
        return 0.0
    return least


def patch_starts(z: NDArray[np.float32]) -> tuple[NDArray[np.intp], NDArray[np.intp]] | None:
    """If a frame was enlarged by repeating pixels, the first row and the first column of each patch."""
    starts = []
    for lines in (z, z.T):
        fresh = np.flatnonzero(_fresh_lines(lines))
        widths = np.diff(fresh)[1:]
        if len(widths) < _FEWEST_PATCHES:
            return None
        # Patches that happen to be equal merge, and a factor such as 2.5 alternates between two widths.
        usual = int(np.sort(widths)[len(widths) // 2])
        regular = np.mean(np.abs(widths - usual) <= 1) > 0.8 and usual <= _WIDEST_PATCH
        if not regular or np.mean(widths > 1) < 0.25:
            return None
        starts.append(fresh)
    return starts[0], starts[1]


@kernel
def _fresh_lines(lines: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Whether each row differs from the one before."""
    fresh = np.zeros(lines.shape[0], np.bool_)
    fresh[0] = True
    width = lines.shape[1]
    for y in range(1, lines.shape[0]):
        # From the middle, since the margins are often blank.
        for step in range(width):
            x = step + width // 2 - (width if step + width // 2 >= width else 0)
            this, last = lines[y, x], lines[y - 1, x]
            if this != last and (this == this or last == last):
                fresh[y] = True
                break
    return fresh
