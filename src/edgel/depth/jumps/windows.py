"""The four pixels by which a step is judged: its transition's ends, and one on the surface beyond each."""

import numpy as np

from edgel.compiled import kernel
from edgel.depth.jumps.candidates import Pairs
from edgel.depth.jumps.transitions import END, FAR, LENGTH, NEAR, PAIR, START, Floats, Indices, Reach

f32 = np.float32

# Rows of the table of measures. The three links run outer to inner, inner to inner, and inner to outer.
RISES = 0  # Of the inverse depth along each link, over its mean at the inner pixels.
LENGTHS = 3  # In pixels; 0 to a missing outer pixel.
SIGMAS = 6  # At each inner pixel, as a share of its depth.
LOCATION, SPREAD = 8, 9  # Of the Cauchy law of a slope.
INCLINE = 10  # The slope that both surfaces have in the step's direction.
WIDTH = 11  # The transition's height over its steepest slope.
HOLE = 12  # Pixels with no reading inside it.
MEASURES = 13

# A line on which a transition is this many times gentler than across it runs along the edge, not through it.
_ASKEW = f32(1.5)
# Outer links grow to this share of a hole's width, up to four times their usual length.
_HOLE_SPACING = f32(0.7)
# An outer link is shortened if its middle is this many σ off the straight line.
_BENT = f32(4)
# In pixels: more than the tread of a terrace.
_INCLINE_REACH = 10
# The tangent of 80°. A steeper incline is other jumps, not a face.
_STEEPEST_INCLINE = f32(6)
# Under blur, a step that backs onto one this many times its size is the overshoot of bicubic resizing.
_RINGING = f32(4)
# An outlier stands out from all its neighbours by this share of the step.
_SPIKE = f32(1 / 3)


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
        return gap > 1 and bool((inverse(at + gap * way) - inverse(at)) / rise > 1)

    def spike(at: int, least: np.float32) -> bool:
        """Whether a pixel is above all its valid neighbours, or below them all, by more than ``least``."""
        above = below = 0
        if width < at < len(z) - width - 1:
            for row in range(-1, 2):
                for column in range(-1, 2):
                    above += z[at + row * width + column] > z[at] - least
                    below += z[at + row * width + column] < z[at] + least
        return min(above, below) == 1

    def incline(start: int, end: int, low: np.float32, high: np.float32) -> np.float32:
        """The slope that both surfaces have in the step's direction, kept near the lesser of the two."""
        left = (low - inverse(start - _INCLINE_REACH * stride)) / (high - low)
        right = (inverse(end + _INCLINE_REACH * stride) - high) / (high - low)
        share = (
            min((left + right) / f32(2), f32(2) * min(left, right)) if (left > 0) & (right > 0) else f32(0)
        )
        return share * abs(high - low) / f32(_INCLINE_REACH)

    def askew(at: int, slope: np.float32) -> bool:
        if not across <= at < len(z) - across:
            return False
        here, bar = inverse(at), _ASKEW * slope
        before, after = inverse(at - across) - here, inverse(at + across) - here
        return bool(before * after < 0 and max(abs(before), abs(after)) > bar)

    lobe = reach.margin + 2
    measures = np.empty((MEASURES, count), np.float32)
    for index in range(count):
        pair, length = np.uint64(places[PAIR, index]), int(places[LENGTH, index])
        start, end = int(places[START, index]), int(places[END, index])
        first, gap = firsts[pair], int(gaps[pair])
        behind = positions[pair] - np.int64(np.uint32(first - start) // np.uint32(stride))
        ahead = size - 1 - behind - length
        low, high = inverse(start), inverse(end)
        rise, unit = high - low, f32(2) / (low + high)

        # On a steep surface a reading displaced sideways is wrong in depth, and many together make terraces.
        slope = f32(0)
        if usual and min(behind, ahead) >= _INCLINE_REACH:
            slope = min(incline(start, end, low, high) * unit, _STEEPEST_INCLINE * given[pair, 3])
        spacing = max(usual, min(int(f32(gap) * _HOLE_SPACING), 4 * usual))
        before, fall = outer(start, -stride, min(spacing, behind), low, given[pair, 0] + slope, gap)
        after, climb = outer(end, stride, min(spacing, ahead), high, given[pair, 1] + slope, gap)

        at_cut = abs(inverse(places[NEAR, index]) - inverse(places[FAR, index]))
        steepest = max(at_cut, abs(inverse(first + gap * stride) - inverse(first)))
        edge = not (gap == 1 and length > 1 and askew(places[NEAR, index], at_cut))
        if edge and reach.margin and min(behind, ahead) >= lobe:
            # Resizing acts on the stored values, so the lobes are in proportion there.
            back, on = z[start] - z[start - lobe * stride], z[end + lobe * stride] - z[end]
            edge = not (back / (z[end] - z[start]) < -_RINGING or on / (z[end] - z[start]) < -_RINGING)
        if edge and usual and (before < 2 or after < 2):
            # A step that ends in a hole is judged across that hole, and a lone outlier makes no line.
            least = abs(z[start] - z[end]) * _SPIKE
            edge = not (
                (before == 0 and gap == 1 and hidden(start, -stride, behind, -rise))
                or (after == 0 and gap == 1 and hidden(end, stride, ahead, rise))
                or (fall / rise > _SPIKE and spike(start, least))
                or (climb / rise < -_SPIKE and spike(end, least))
            )

        measures[RISES, index], measures[LENGTHS, index] = -fall * unit, before
        measures[RISES + 1, index], measures[LENGTHS + 1, index] = rise * unit, length
        measures[RISES + 2, index], measures[LENGTHS + 2, index] = climb * unit, after
        measures[SIGMAS, index], measures[SIGMAS + 1, index] = given[pair, 0], given[pair, 1]
        measures[LOCATION, index], measures[SPREAD, index] = given[pair, 2], given[pair, 3]
        measures[INCLINE, index], measures[HOLE, index] = slope, gap - 1
        measures[WIDTH, index] = abs(rise) / steepest if edge else f32(0)
    return measures
