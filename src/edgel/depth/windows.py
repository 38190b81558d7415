"""The four pixels by which each step is judged.

A real step is seldom between two neighbours: blur and mixed pixels spread it over a *transition*. The window
is the transition's two ends, and one more pixel on the surface beyond each.

The kernels' helpers are closures, which Numba inlines. Passing an array to another kernel counts references,
and that alone tripled the time.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.screen import Pairs

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
f32 = np.float32

# Rows of the table of places. The first four are flat indices: the nearer and the farther pixel of the cut,
# and the ends of the transition. Then come the index of its pair and its length in pixels.
NEAR, FAR, START, END, PAIR, LENGTH = range(6)
# Rows of the table of measures. The three links run outer to inner, inner to inner, and inner to outer.
RISES = 0  # Of the inverse depth along each link, over its mean at the inner pixels.
LENGTHS = 3  # In pixels; 0 to a missing outer pixel.
SIGMAS = 6  # At each inner pixel, as a share of its depth.
LOCATION, SPREAD = 8, 9  # Of the Cauchy law of a slope.
INCLINE = 10  # The slope that both surfaces have in the step's direction.
WIDTH = 11  # The transition's height over its steepest slope.
HOLE = 12  # Pixels with no reading inside it.
MEASURES = 13

# Equal steps must not be told apart by rounding, or results would depend on the unit. As a share of
# the reading; more than the screen's, so that no step yields to one that the screen has dropped.
_TIE = f32(1e-5)
# A pixel this far up a step is on its nearer side. Not one half, where a drawn ramp often has a pixel.
_HALF = f32(0.48)
# The tangent of 88°. No sensor sees a surface at a steeper angle.
_SHEER = f32(30)
# A slope of this share of the steepest is still the step's flank.
_FLANK = f32(0.6)
# A line on which a transition is this many times gentler than across it runs along the edge, not through it.
_ASKEW = f32(1.5)
# Outer links grow to this share of a hole's width, up to four times their usual length.
_HOLE_SPACING = f32(0.7)
# An outer link is shortened if its middle is this many σ off the straight line.
_BENT = f32(4)
# In pixels: more than the tread of a terrace.
_INCLINE_REACH = 6


class Reach(NamedTuple):
    """How a window is laid out."""

    margin: int  # Pixels that blur always adds to a transition, each side of its steepest pair.
    widest: int  # The most that it may grow on each side.
    spacing: int  # From its ends to the outer pixels.
    widest_hole: int
    plain: np.float32  # A difference of this many σ is not noise.
    convex: np.float32  # A step's tail flattens by more than this factor a pixel.


@kernel
def find_transitions(
    frame: Floats, offset: np.float32, distance: bool, axis: int, pairs: Pairs, reach: Reach
) -> tuple[Indices, int]:
    """The (6, N) places of the transitions of which some pairs are the steepest part, and how many there are."""
    z, size = frame.reshape(-1), frame.shape[1 - axis]
    stride = frame.shape[1] if axis else 1
    firsts, positions, gaps, measures = pairs
    margin, widest, _, _, plain, convex = reach

    def stored(at: int) -> np.float32:
        return z[np.uint64(at)] + offset

    def inverse(at: int) -> np.float32:
        return f32(1) / stored(at) if distance else stored(at)

    def grow(
        at: int, way: int, room: int, step: np.float32, bar: np.float32, cliff: np.float32, top: np.float32
    ) -> int:
        """Pixels that the transition goes on beyond ``at``, or -1 if it gets steeper than ``top``."""
        taken, sign, peak = 0, f32(1) if step > 0 else f32(-1), abs(step)
        here = inverse(at)
        while taken < min(room, widest):
            there = inverse(at + way)
            rise = (there - here) * sign
            if taken < margin:
                goes_on = rise > -bar * here
            elif abs(rise) > bar * here:
                later = (inverse(at + 2 * way) - there) * sign if taken + 2 <= room else f32(0)
                if rise > 0:
                    tail = rise - convex * (later if later > 0 else f32(0)) > bar * here
                    goes_on = tail | (rise > _FLANK * peak) | (rise > cliff * here)
                else:
                    # Two mixed pixels need not be in order.
                    goes_on = (
                        (taken == 0)
                        & (-rise < peak)
                        & (later + rise > 2 * bar * here)
                        & (later > cliff * here)
                    )
            else:
                goes_on = False
            if not goes_on:
                break
            if (rise > 0) & (abs(stored(at + way) - stored(at)) > top):
                taken = -1
                break
            taken, at, here = taken + 1, at + way, there
        # What never levels off is a surface.
        return margin if taken == widest else taken

    places, count = np.empty((6, len(firsts)), np.int32), 0
    for pair in range(len(firsts)):
        first, gap, behind = np.int64(firsts[pair]), np.int64(gaps[pair]), np.int64(positions[pair])
        second = first + gap * stride
        step, cliff = inverse(second) - inverse(first), _SHEER * measures[pair, 3]
        top = abs(stored(second) - stored(first)) + _TIE * abs(z[first])
        back = grow(first, -stride, behind, -step, plain * measures[pair, 0], cliff, top)
        if back < 0:
            continue
        on = grow(second, stride, size - 1 - behind - gap, step, plain * measures[pair, 1], cliff, top)
        if on < 0:
            continue
        start, end = first - back * stride, second + on * stride
        low = inverse(start)
        rise = inverse(end) - low
        if not rise * step > 0:
            continue
        # The cut is where the transition passes half its height.
        half = _HALF if step > 0 else f32(1) - _HALF
        cut, other = start, second if back == 0 else start + stride
        while other != end and (inverse(other) - low) / rise < half:
            cut, other = other, second if other == first else other + stride
        places[NEAR, count], places[FAR, count] = (other, cut) if step > 0 else (cut, other)
        places[START, count], places[END, count] = start, end
        places[PAIR, count], places[LENGTH, count] = pair, back + gap + on
        count += 1
    return places, count


@kernel
def lay_windows(
    frame: Floats,
    offset: np.float32,
    distance: bool,
    axis: int,
    pairs: Pairs,
    places: Indices,
    count: int,
    reach: Reach,
) -> Floats:
    """The (MEASURES, N) measures of the windows round some transitions. One that is no edge gets width 0."""
    z, size, width = frame.reshape(-1), frame.shape[1 - axis], frame.shape[1]
    stride = width if axis else 1
    firsts, positions, gaps, given = pairs
    across, usual, widest_hole = 1 if axis else width, reach.spacing, reach.widest_hole

    def inverse(at: int) -> np.float32:
        return f32(1) / (z[np.uint64(at)] + offset) if distance else z[np.uint64(at)] + offset

    def outer(
        at: int, way: int, length: int, here: np.float32, sigma: np.float32, gap: int
    ) -> tuple[int, np.float32]:
        """The longest straight link from ``at``, halving from ``length``, and its rise."""
        rise = f32(0)
        while length:
            rise = inverse(at + length * way) - here
            half = length >> 1
            bend = inverse(at + half * way) - here - rise * f32(half) / f32(length)
            # One hole is often among others, and then the link may cross those.
            if (abs(bend) <= _BENT * sigma * here) | ((gap > 1) & np.isnan(bend) & (rise == rise)):
                break
            length, rise = half, f32(0)
        return length, rise

    def hidden(at: int, way: int, room: int, rise: np.float32) -> bool:
        """Whether the step goes on across the hole beyond ``at``, by more than it has risen so far."""
        gap, last = 1, min(room, widest_hole)
        while gap < last and np.isnan(z[at + gap * way]):
            gap += 1
        return gap > 1 and (inverse(at + gap * way) - inverse(at)) / rise > 1

    def spike(at: int, least: np.float32) -> bool:
        """Whether a pixel is above all its valid neighbours, or below them all, by more than ``least``."""
        above = below = 0
        if width < at < len(z) - width - 1:
            for row in range(-1, 2):
                for column in range(-1, 2):
                    above += z[at + row * width + column] > z[at] - least
                    below += z[at + row * width + column] < z[at] + least
        return min(above, below) == 1

    measures = np.empty((MEASURES, count), np.float32)
    for index in range(count):
        pair, length = np.uint64(places[PAIR, index]), np.int64(places[LENGTH, index])
        start, end, first, gap = (
            np.int64(places[START, index]),
            np.int64(places[END, index]),
            firsts[pair],
            np.int64(gaps[pair]),
        )
        behind = positions[pair] - np.int64(np.uint32(first - start) // np.uint32(stride))
        ahead = size - 1 - behind - length
        low, high = inverse(start), inverse(end)
        rise, unit = high - low, f32(2) / (low + high)
        # On a steep surface a reading displaced sideways is wrong in depth, and many together make terraces.
        incline, far = f32(0), _INCLINE_REACH
        if usual and min(behind, ahead) >= far:
            left, right = (
                (low - inverse(start - far * stride)) / rise,
                (inverse(end + far * stride) - high) / rise,
            )
            incline = min(left, right, f32(1)) * abs(rise) if (left > 0) & (right > 0) else f32(0)

        displaced = incline * unit / f32(far)
        spacing = max(usual, min(int(f32(gap) * _HOLE_SPACING), 4 * usual))
        before, fall = outer(start, -stride, min(spacing, behind), low, given[pair, 0] + displaced, gap)
        after, climb = outer(end, stride, min(spacing, ahead), high, given[pair, 1] + displaced, gap)

        steepest = abs(inverse(places[NEAR, index]) - inverse(places[FAR, index]))
        spread_over = abs(rise) / max(steepest, abs(inverse(first + gap * stride) - inverse(first)))
        near = places[NEAR, index]
        if length > gap and gap == 1 and across <= near < len(z) - across:
            if abs(inverse(near + across) - inverse(near - across)) > f32(2) * _ASKEW * steepest:
                spread_over = f32(0)
        # A lone outlier makes no line, and a step that ends in a hole is judged across that hole.
        if usual and (before < 2 or after < 2):
            least = abs(z[start] - z[end]) / f32(3)
            if (
                (before == 0 and gap == 1 and hidden(start, -stride, behind, -rise))
                or (after == 0 and gap == 1 and hidden(end, stride, ahead, rise))
                or (fall / rise > 1 / 3 and spike(start, least))
                or (climb / rise < -1 / 3 and spike(end, least))
            ):
                spread_over = f32(0)

        measures[RISES, index], measures[LENGTHS, index] = -fall * unit, before
        measures[RISES + 1, index], measures[LENGTHS + 1, index] = rise * unit, length
        measures[RISES + 2, index], measures[LENGTHS + 2, index] = climb * unit, after
        measures[SIGMAS, index], measures[SIGMAS + 1, index] = given[pair, 0], given[pair, 1]
        measures[LOCATION, index], measures[SPREAD, index] = given[pair, 2], given[pair, 3]
        measures[INCLINE, index] = displaced
        measures[WIDTH, index], measures[HOLE, index] = spread_over, gap - 1
    return measures
