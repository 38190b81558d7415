"""The steps that a frame's readings were rounded to."""

import numpy as np
from numpy.typing import NDArray

# Fewer distinct readings than this may be a drawn scene of flat plates and no quantisation at all.
MANY_VALUES = 16
# How many gaps between distinct readings vote on a step, and how far from it an agreeing one may lie.
_VOTERS, _AGREEMENT = 7, 0.3
# The same share for the few gaps of a drawn scene, and how many must agree.
_CLOSE_AGREEMENT, _FEWEST_GAPS = 0.04, 3
# In pixels. Even steps with narrower treads are a ramp.
_NARROWEST_TREAD = 4
# Readings flicker if this share stand alone between equal neighbours, by under this share of the depth.
_FLICKERING, _SLIGHT = 0.01, 0.01


def quantisation_steps(readings: NDArray, at: NDArray, distance: bool, side: int) -> NDArray[np.float64]:
    """The quantisation step near each of the rising readings ``at``, from the gaps in a sorted sample.

    ``side`` is the longer side of the frame that was sampled.
    """
    rises = np.flatnonzero(readings[1:] > readings[:-1])
    if len(rises) >= MANY_VALUES:
        return _voted_steps(readings, rises, at, distance)
    if len(rises) > 1 and np.median(np.diff(rises)) * side < _NARROWEST_TREAD * len(readings):
        return np.zeros(len(at))
    low, high = readings[rises].astype(float), readings[rises + 1].astype(float)
    gaps = (high - low) / (low * high) if distance else high - low
    return at ** (2 * distance) * _lattice_step(gaps, high - low, distance, not np.any(readings % 1))


def _voted_steps(readings: NDArray, rises: NDArray[np.intp], at: NDArray, distance: bool) -> NDArray:
    """The median of the gaps near each reading if they agree, and else nearly the least."""
    first = np.minimum(np.maximum(readings[rises].searchsorted(at) - _VOTERS // 2, 0), len(rises) - _VOTERS)
    voters = rises[first[:, None] + np.arange(_VOTERS)]
    low, high = readings[voters].astype(float), readings[voters + 1].astype(float)
    # Triangulating sensors step evenly in inverse depth, so gaps are compared there.
    votes = np.sort((high - low) * (at[:, None] ** 2 / (low * high) if distance else 1))
    median = votes[:, _VOTERS // 2]
    agreeing = (np.abs(votes / median[:, None] - 1) < _AGREEMENT).sum(axis=1)
    steps = np.where(agreeing >= _VOTERS - 2, median, votes[:, 1])
    # No sensor's steps shrink with distance. Larger ones are the gaps in a blurred edge.
    inwards = np.s_[::-1] if distance else np.s_[:]
    steps = np.minimum(steps, (1 + _AGREEMENT) * np.minimum.accumulate(steps[inwards])[inwards])
    # Uneven gaps between readings that never repeat are only the gaps in the sample.
    return steps * ((agreeing >= _VOTERS - 2) | (voters[:, -1] - voters[:, 0] >= _VOTERS))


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


def flicker_step(w: NDArray) -> float:
    """The step of inverse depth by which a line of readings flickers, or 0.

    A plane that faces a sensor squarely has too few distinct readings for their gaps to show a step.
    """
    rises = np.abs(w[1:-1] - w[:-2])
    alone = rises[(w[:-2] == w[2:]) & (rises > 0) & (rises < _SLIGHT * w[2:])]
    return float(np.median(alone)) if len(alone) > _FLICKERING * len(w) else 0.0


def eight_bit_step(readings: NDArray) -> float:
    """The step between levels, if a sorted sample lies on at most 256 evenly spaced ones. Otherwise 0."""
    gaps = readings[1:] - readings[:-1]
    gaps = gaps[gaps > 0]
    step = float(gaps.min()) if len(gaps) > MANY_VALUES else 0.0
    return step if readings[-1] - readings[0] < 256 * step else 0.0
