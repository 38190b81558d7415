"""The four pixels by which each step is judged.

A real step is seldom between two neighbours: blur and mixed pixels spread it over a *transition*. The window
is the transition's two ends, and one more pixel on the surface beyond each.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.slopes import CELL_BITS

Floats = NDArray[np.float32]
f32 = np.float32

# Rows of the table of places, as flat indices: the cut's nearer and farther pixel, and the transition's ends.
NEAR, FAR, START, END = range(4)
# Rows of the table of measures. Links run outer-inner, inner-inner and inner-outer. RISES are those of the
# inverse depth over its mean at the inner pixels, LENGTHS are in pixels, and a missing outer pixel has length 0.
RISES, LENGTHS, VARIANCES, LOCATION, SPREAD, WIDTH, HOLE, MEASURES = 0, 3, 6, 8, 9, 10, 11, 12


class Reach(NamedTuple):
    """How a window is laid out, in pixels unless noted."""

    margin: int  # Always part of the transition, each side of its steepest pair.
    widest: int  # The most that it may grow on each side.
    spacing: int  # From its ends to the outer pixels.
    plain: np.float32  # A slope of this many σ is not noise.
    sheer: np.float32  # The tangent of an angle at which no sensor sees a surface.
    sideways: np.float32  # How far a reading may have been displaced across the image.
    flank: np.float32
    convex: np.float32


@kernel
def _inverse(z: Floats, at: int, offset: np.float32, distance: bool) -> np.float32:
    value = z[np.uint64(at)] + offset
    return f32(1) / value if distance else value


@kernel
def _grow(
    z: Floats, offset: np.float32, distance: bool, at: int, stride: int, room: int, sign: np.float32,
    peak: np.float32, sigma: np.float32, spread: np.float32, margin: int, reach: Reach,
) -> int:  # fmt: skip
    """How many pixels beyond ``at`` the transition goes on. Its differences, times ``sign``, are positive."""
    taken = 0
    here = _inverse(z, at, offset, distance)
    limit = min(room, reach.widest)
    while taken < limit:
        there = _inverse(z, at + (taken + 1) * stride, offset, distance)
        beyond = _inverse(z, at + (taken + 2) * stride, offset, distance) if taken + 2 <= room else f32(np.nan)
        rise, later = (there - here) * sign, (beyond - there) * sign
        bar = reach.plain * sigma * here
        if taken < margin:
            goes_on = rise > -bar
        elif rise > bar:
            tail = rise - reach.convex * max(later, f32(0)) > bar
            goes_on = tail or rise > reach.flank * peak or rise > reach.sheer * spread * here
        else:
            # Two mixed pixels need not be in order.
            goes_on = taken == 0 and rise > -peak and later > max(-rise, f32(0)) + f32(2) * bar and later > reach.sheer * spread * here and rise < -bar
        if not goes_on:
            break
        taken += 1
        here = there
    return taken


@kernel
def _outer(
    z: Floats, offset: np.float32, distance: bool, at: int, stride: int, most: int, sigma: np.float32
) -> tuple[int, np.float32]:
    """How far the surface at ``at`` can be followed, up to ``most`` pixels, and its rise over them."""
    start = here = _inverse(z, at, offset, distance)
    slope = f32(0)
    for taken in range(most):
        there = _inverse(z, at + (taken + 1) * stride, offset, distance)
        if there != there or (taken and abs(there - here - slope) > f32(6) * sigma * start + abs(slope)):
            return taken, here - start
        slope, here = there - here, there
    return most, here - start


@kernel
def _hides_in_hole(
    z: Floats, offset: np.float32, distance: bool, at: int, stride: int, room: int, rise: np.float32
) -> bool:
    """Whether a hole starts beyond ``at``, across which the step goes on by more than ``rise``."""
    for gap in range(1, room + 1):
        there = _inverse(z, at + gap * stride, offset, distance)
        if there == there:
            return gap > 1 and (there - _inverse(z, at, offset, distance)) / rise > 1
    return False


@kernel
def lay_windows(
    frame: Floats, offset: np.float32, distance: bool, laws: Floats, axis: int, widest_hole: int,
    firsts: NDArray[np.int32], gaps: NDArray[np.int32], sigmas: Floats, reach: Reach,
) -> tuple[NDArray[np.int32], Floats, int]:  # fmt: skip
    """The (4, N) places and (MEASURES, N) measures of the windows round some pairs, and how many are filled."""
    height, width = frame.shape
    z, stride = frame.reshape(-1), width if axis else 1
    places, measures = np.empty((4, len(firsts)), np.int32), np.empty((MEASURES, len(firsts)), np.float32)
    count = 0
    for index in range(len(firsts)):
        first, gap = np.int64(firsts[index]), np.int64(gaps[index])
        y = np.int64(np.uint32(first) // np.uint32(width))
        x = first - y * width
        second = first + gap * stride
        behind = y if axis else x
        ahead = (height if axis else width) - 1 - behind - gap
        spread = laws[axis, y >> CELL_BITS, x >> CELL_BITS, 1]
        sigma_a, sigma_b = sigmas[index, 0], sigmas[index, 1]

        peak = _inverse(z, second, offset, distance) - _inverse(z, first, offset, distance)
        sign, peak = f32(1) if peak > 0 else f32(-1), abs(peak)
        back = _grow(z, offset, distance, first, -stride, behind, -sign, peak, sigma_a, spread, reach.margin, reach)
        on = _grow(z, offset, distance, second, stride, ahead, sign, peak, sigma_b, spread, reach.margin, reach)
        start, end = first - back * stride, second + on * stride
        behind, ahead = behind - back, ahead - on
        low, high = _inverse(z, start, offset, distance), _inverse(z, end, offset, distance)
        rise = high - low
        if not rise * sign > 0:
            continue

        spacing = max(reach.spacing, min(gap // 2, 3 * reach.spacing))
        before, fall = _outer(z, offset, distance, start, -stride, min(spacing, behind), sigma_a)
        after, climb = _outer(z, offset, distance, end, stride, min(spacing, ahead), sigma_b)
        if gap == 1 and spacing and (
            (before == 0 and _hides_in_hole(z, offset, distance, start, -stride, min(behind, widest_hole), -rise))
            or (after == 0 and _hides_in_hole(z, offset, distance, end, stride, min(ahead, widest_hole), rise))
        ):  # fmt: skip
            continue

        # The cut is where the transition passes half its height.
        mean = (low + high) / f32(2)
        cut = other = start
        while other != end:
            cut, other = other, second if other == first else other + stride
            if (_inverse(z, other, offset, distance) - mean) * sign > f32(1e-3) * abs(rise):
                break
        steepest = abs(_inverse(z, other, offset, distance) - _inverse(z, cut, offset, distance))
        places[NEAR, count], places[FAR, count] = (other, cut) if sign > 0 else (cut, other)
        places[START, count], places[END, count] = start, end

        # On a steep surface a reading displaced sideways is wrong in depth, and many together make terraces.
        slope = f32(0)
        far = 2 * spacing + 2
        if spacing and far <= behind and far <= ahead:
            left = (low - _inverse(z, start - far * stride, offset, distance)) * sign
            right = (_inverse(z, end + far * stride, offset, distance) - high) * sign
            if left > 0 and right > 0:
                slope = min(left, right, abs(rise)) / f32(far)
        displaced = (reach.sideways * slope / mean) ** 2
        measures[RISES, count] = -fall / mean
        measures[RISES + 1, count] = rise / mean
        measures[RISES + 2, count] = climb / mean
        measures[LENGTHS, count] = before
        measures[LENGTHS + 1, count] = back + gap + on
        measures[LENGTHS + 2, count] = after
        measures[VARIANCES, count] = (sigma_a * low / mean) ** 2 + displaced
        measures[VARIANCES + 1, count] = (sigma_b * high / mean) ** 2 + displaced
        measures[LOCATION, count] = laws[axis, y >> CELL_BITS, x >> CELL_BITS, 0]
        measures[SPREAD, count] = spread
        measures[WIDTH, count] = abs(rise) / max(steepest, peak)
        measures[HOLE, count] = gap - 1
        count += 1
    return places, measures, count
