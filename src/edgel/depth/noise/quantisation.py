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
# In pixels. Even steps with narrower treads are a ramp.
_NARROWEST_TREAD = 4
_FEWEST_PATCHES, _WIDEST_PATCH = 8, 16
# No enlargement worth undoing leaves this many lines in a row unrepeated.
_PROBE = 8
# Lines repeated along one axis only may be a drawn staircase, unless they are as narrow as this.
_WIDEST_STRIP = 4

Patches = tuple[NDArray[np.intp], NDArray[np.intp]]


def quantisation_steps(readings: NDArray, at: NDArray, distance: bool, side: int) -> NDArray[np.float64]:
    """The quantisation step near each of the rising readings ``at``, from the gaps in a sorted sample.

    ``side`` is the longer side of the frame that was sampled.
    """
    rises = np.flatnonzero(readings[1:] > readings[:-1])
    if len(rises) >= _MANY_VALUES:
        return _voted_steps(readings, rises, at, distance)
    if len(rises) > 1 and np.median(np.diff(rises)) * side < _NARROWEST_TREAD * len(readings):
        return np.zeros(len(at))
    low, high = readings[rises].astype(float), readings[rises + 1].astype(float)
    gaps = (high - low) / (low * high) if distance else high - low
    return at ** (2 * distance) * _lattice_step(gaps, high - low, distance, not np.any(readings % 1))


@kernel
def _voted_steps(
    readings: NDArray[np.float32], rises: NDArray[np.intp], at: NDArray[np.float64], distance: bool
) -> NDArray[np.float64]:
    """The median of the gaps near each reading if they agree, and else nearly the least."""
    steps, votes, least = np.empty(len(at)), np.empty(_VOTERS), np.inf
    for count in range(len(at)):
        index = len(at) - 1 - count if distance else count
        first = 0
        while first < len(rises) - _VOTERS and readings[rises[first + _VOTERS // 2]] < at[index]:
            first += 1
        for voter in range(_VOTERS):
            low, high = (
                np.float64(readings[rises[first + voter]]),
                np.float64(readings[rises[first + voter] + 1]),
            )
            # Triangulating sensors step evenly in inverse depth, so gaps are compared there.
            vote, place = (high - low) * (at[index] ** 2 / (low * high) if distance else 1), voter
            while place and votes[place - 1] > vote:
                votes[place], place = votes[place - 1], place - 1
            votes[place] = vote
        agreeing = 0
        for vote in votes:
            agreeing += abs(vote / votes[_VOTERS // 2] - 1) < _AGREEMENT
        step = votes[_VOTERS // 2 if agreeing >= _VOTERS - 2 else 1]
        # No sensor's steps shrink with distance. Larger ones are the gaps in a blurred edge.
        least = min(least, step)
        steps[index] = min(step, (1 + _AGREEMENT) * least)
    return steps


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


def patch_starts(z: NDArray[np.float32]) -> Patches | None:
    """If a frame was enlarged by repeating pixels, the first row and the first column of each patch."""
    # Nearly every frame is dismissed by a few lines from its middle.
    y, x = (max(size // 2 - _PROBE, 0) for size in z.shape)
    band, strip = z[y : y + _PROBE], np.ascontiguousarray(z[:, x : x + _PROBE])
    if len(_fresh_lines(band, 0)) == len(_fresh_lines(strip, 1)) == _PROBE:
        return None
    fresh = [_fresh_lines(z, axis) for axis in range(2)]
    widths = [_patch_width(starts, size) for starts, size in zip(fresh, z.shape, strict=True)]
    if not all(widths) and not 0 < max(widths) <= _WIDEST_STRIP:
        return None
    rows, columns = (
        starts if width else np.arange(size)
        for starts, width, size in zip(fresh, widths, z.shape, strict=True)
    )
    return rows, columns


def _patch_width(starts: NDArray[np.intp], size: int) -> int:
    """About how many lines each patch spans, or 0 if they are not repeated evenly."""
    if not _FEWEST_PATCHES < len(starts) < size * 0.8:
        return 0
    widths = np.diff(starts)[1:]
    usual = int(np.sort(widths)[len(widths) // 2])
    # Patches that happen to be equal merge, and a factor such as 2.5 alternates between two widths.
    even = np.mean(np.abs(widths - usual) <= 1) > 0.8 and np.mean(widths > 1) > 0.25
    return usual if even and usual <= _WIDEST_PATCH else 0


@kernel
def _fresh_lines(z: NDArray[np.float32], axis: int) -> NDArray[np.intp]:
    """The rows (axis 0) or columns that differ from the one before."""
    flat, length = z.reshape(-1), z.shape[1 - axis]
    across, along = (1, z.shape[1]) if axis else (z.shape[1], 1)
    fresh, count = np.zeros(z.shape[axis], np.intp), 1
    # Where two lines differ the next two probably do, so each search starts there.
    place = length // 2
    for line in range(1, len(fresh)):
        for _ in range(length):
            this, last = flat[line * across + place * along], flat[(line - 1) * across + place * along]
            if this != last and (this == this or last == last):
                fresh[count] = line
                count += 1
                break
            place = place + 1 if place + 1 < length else 0
    return fresh[:count]
