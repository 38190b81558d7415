"""How far each step extends.

A real step is seldom between two neighbours: blur and mixed pixels spread it over a *transition*. One is
grown from its steepest pair, so that its ends lie on the two surfaces.

The kernel's helpers are closures, which Numba inlines. Passing an array to another kernel counts references,
which takes longer than the work.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.jumps.candidates import Pairs

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
f32 = np.float32

# Rows of the table of places. The first four are flat indices: the nearer and the farther pixel of the cut,
# and the ends of the transition. Then come the index of its pair and its length in pixels.
NEAR, FAR, START, END, PAIR, LENGTH = range(6)

# Equal steps must not be told apart by rounding, or results would depend on the unit. As a share of
# the reading; more than the screen's, so that no step yields to one that the screen has dropped.
_TIE = f32(1e-5)
# A pixel this far up a step is on its nearer side. Over one half, so that an even mix goes to the farther.
_HALF = f32(0.53)
# The tangent of 88°. No sensor sees a surface at a steeper angle.
_SHEER = f32(30)
# A slope of this share of the steepest is still the step's flank.
_FLANK = f32(0.6)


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
    """The (6, N) places of the transitions whose steepest parts are some pairs, and how many are filled."""
    z, size = frame.reshape(-1), frame.shape[1 - axis]
    stride = frame.shape[1] if axis else 1
    firsts, positions, gaps, measures = pairs
    margin, widest, _, _, plain, convex = reach

    def stored(at: int) -> np.float32:
        return z[np.uint64(at)] + offset

    def inverse(at: int) -> np.float32:
        return f32(1) / stored(at) if distance else stored(at)

    def climbed(here: np.float32, low: np.float32, high: np.float32) -> np.float32:
        """The share of a step below a pixel. A blur averages inverse depths, and a mixed pixel depths."""
        return (here - low) / (high - low) * (f32(1) if margin else high / here)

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
                    tail = rise - convex * (later if later > 0 else f32(0)) > (
                        f32(0) if margin else bar * here
                    )
                    flank = (rise > _FLANK * peak) | (abs(stored(at + way) - stored(at)) > _FLANK * top)
                    goes_on = tail | flank | (rise > cliff * here)
                else:
                    # Two mixed pixels need not be in order.
                    goes_on = (
                        (taken == 0)
                        & (-rise < peak)
                        & (later + rise > 2 * bar * here)
                        & (later > cliff * here)
                    )
            else:
                break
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
        first, gap, behind = int(firsts[pair]), int(gaps[pair]), int(positions[pair])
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
        low, high = inverse(start), inverse(end)
        if not (high - low) * step > 0:
            continue
        # The cut is where the transition passes half its height.
        half = _HALF if step > 0 else f32(1) - _HALF
        cut, other = start, second if back == 0 else start + stride
        while other != end and climbed(inverse(other), low, high) < half:
            cut, other = other, second if other == first else other + stride
        places[NEAR, count], places[FAR, count] = (other, cut) if step > 0 else (cut, other)
        places[START, count], places[END, count] = start, end
        places[PAIR, count], places[LENGTH, count] = pair, back + gap + on
        count += 1
    return places, count
