"""How far each step extends.

A real step is seldom between two neighbours: blur and mixed pixels spread it over a *transition*. One is
grown from its steepest pair, or from the two rims of a hole, so that its ends lie on the two surfaces.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.jumps.candidates import BEHIND, FIRST, GAP, PAIR, PLAIN
from edgel.depth.noise.slopes import CELL_BITS

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
f32, u64 = np.float32, np.uint64

# A table of places has a pair's columns, with BEHIND counted to the transition's start, and then these. Four
# are flat indices: the nearer and the farther pixel of the cut, and the ends of the transition.
NEAR, FAR, START, END, LENGTH, PLACES = range(PAIR, PAIR + 6)

# Equal steps must not be told apart by rounding, or results would depend on the unit. As a share of depth;
# more than the screen's, so that no step yields to one that the screen has dropped.
_TIE = f32(1e-5)
# A pixel this far up a step is on its nearer side. Over one half, so that an even mix goes to the farther.
_HALF = f32(0.53)
# The tangent of 88°. No sensor sees a surface at a steeper angle.
_SHEER = f32(30)
# The tangent of 80°. Without blur, an even slope that is gentler is a surface, such as a floor.
_STEEP = f32(6)
# A slope of this share of the steepest is still the step's flank. Under a blur of b px, that is b px long.
_FLANK = f32(0.6)
# Beyond a flank of b px, a Gaussian's slope falls by about 1 + 1/b a pixel. A surface's does not fall. The
# factor is at most this.
_CONVEX = f32(1.5)


class Reach(NamedTuple):
    """How a window is laid out, in pixels."""

    margin: int  # What blur always adds to a transition, each side of its steepest pair.
    widest: int  # The most that it may grow on each side.
    spacing: int  # From its ends to the outer pixels.


def find_transitions(
    w: Floats, sigma: Floats, laws: Floats, pairs: Indices, axis: int, reach: Reach, difference: float
) -> Indices:
    """The (N, PLACES) transitions that have one of some pairs as their steepest, along rows or down columns.

    ``difference`` is the noise between neighbours, over what it would be if they were independent.
    """
    places = np.empty((len(pairs), PLACES), np.int32)
    line = (w.reshape(-1), sigma.reshape(-1), len(w), w.shape[1], axis, laws)
    return places[: _grow(*line, reach.margin, reach.widest, f32(PLAIN * difference), pairs, places)]


@kernel
def _grow(
    w: Floats, sigma: Floats, height: int, width: int, axis: int, laws: Floats, margin: int, widest: int,
    plain: np.float32, pairs: Indices, places: Indices,
) -> int:  # fmt: skip
    stride, size, count = width if axis else 1, height if axis else width, 0
    for pair in range(len(pairs)):
        first, gap, behind = np.int64(pairs[pair, FIRST]), pairs[pair, GAP], pairs[pair, BEHIND]
        second, y = first + gap * stride, np.uint32(first) // np.uint32(width)
        step, product = w[u64(second)] - w[u64(first)], w[u64(second)] * w[u64(first)]
        cliff = _SHEER * laws[y >> CELL_BITS, u64(first - y * width) >> CELL_BITS, 1]
        peak, steepest, back, on = abs(step), True, 0, 0
        for side in range(2):
            at, way, room = (second, stride, size - 1 - behind - gap) if side else (first, -stride, behind)
            sign, bar = f32(1) if (step > 0) == side else f32(-1), plain * sigma[u64(at)]
            taken, flank = 0, max(margin, 1)
            while taken < min(room, widest):
                here, there = w[u64(at)], w[u64(at + way)]
                rise = (there - here) * sign
                if not rise > (-bar if taken < margin else bar) * here:
                    break
                if rise > peak + _TIE * here:
                    steepest = False
                    break
                # A ramp may be even in depth, and not in its inverse.
                even = (rise > _FLANK * peak) | (rise * product > _FLANK * peak * here * there)
                if even & ((margin > 0) | (rise > _STEEP / _SHEER * cliff * here)):
                    flank = max(flank, taken + 1)
                elif (taken >= margin) & (rise <= cliff * here):
                    later = (w[u64(at + 2 * way)] - there) * sign if taken + 2 <= room else f32(0)
                    tail = min(_CONVEX, f32(1) + f32(1) / f32(flank)) * (later if later > 0 else f32(0))
                    if rise - tail <= (f32(0) if margin else bar * here):
                        break
                taken, at = taken + 1, at + way
            # What never levels off is a surface.
            back, on = on, margin if taken == widest else taken
        start, end = first - back * stride, second + on * stride
        low, high = w[u64(start)], w[u64(end)]
        if steepest & ((high - low) * step > 0):
            # The cut is where the transition passes half its height. A blur averages inverse depths, and a
            # mixed pixel depths.
            half = _HALF if step > 0 else f32(1) - _HALF
            cut, other = start, second if back == 0 else start + stride
            while other != end:
                here = w[u64(other)]
                if (here - low) / (high - low) * (f32(1) if margin else high / here) >= half:
                    break
                cut, other = other, second if other == first else other + stride
            row = u64(count)
            places[row, NEAR], places[row, FAR] = other if step > 0 else cut, cut if step > 0 else other
            places[row, START], places[row, END], places[row, FIRST] = start, end, first
            places[row, GAP], places[row, BEHIND], places[row, LENGTH] = gap, behind - back, back + gap + on
            count += 1
    return count
