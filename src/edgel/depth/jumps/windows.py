"""The four pixels by which a step is judged: its transition's ends, and one on the surface beyond each."""

import numpy as np

from edgel.compiled import kernel
from edgel.depth.jumps.candidates import BEHIND, FIRST, GAP
from edgel.depth.jumps.transitions import END, LENGTH, START, Floats, Indices, Reach
from edgel.depth.noise.slopes import CELL_BITS

f32, u64 = np.float32, np.uint64

# Rows of the table of measures. The three links run outer to inner, inner to inner, and inner to outer.
RISES = 0  # Of the inverse depth along each link, over its mean at the inner pixels.
LENGTHS = 3  # In pixels; 0 to a missing outer pixel.
SIGMAS = 6  # At each inner pixel, as a share of its depth.
LOCATION, SPREAD = 8, 9  # Of the Cauchy law of a slope.
INCLINE = 10  # The slope that both surfaces have in the step's direction.
WIDTH = 11  # The transition's height over its steepest slope; 0 if it is no edge.
SHOULDERS = 12  # Pixels over which its slope is neither level nor the steepest: 2.94 times a Gaussian's σ.
HOLE = 13  # Pixels with no reading inside it.
MEASURES = 14
# Windows are taken this many at a time, in a flat table with a row for each measure. Rows at distances that
# are known when compiling are what lets the posterior's loops vectorise. A power of 2 would clash in cache.
BATCH = 2064

# In pixels: more than the tread of a terrace.
_INCLINE_REACH = 10
# The tangent of 80°. A steeper incline is other jumps, not a face.
_STEEPEST_INCLINE = f32(6)
# Under blur, a step that backs onto one this many times its size is the overshoot of bicubic resizing.
_OVERSHOOT = f32(4)
# Under blur, a line on which a step is this many times gentler than across it runs along the edge.
_ASKEW = f32(1.5)
# An outlier stands out from all its neighbours by this share of the step.
_SPIKE = f32(1 / 3)


def lay_windows(
    w: Floats, sigma: Floats, laws: Floats, axis: int, places: Indices, reach: Reach, table: Floats
) -> None:
    """Fill a flat (MEASURES, BATCH) table with the windows round up to ``BATCH`` transitions."""
    line = (w.reshape(-1), len(w), w.shape[1], axis, places)
    _measure(*line, sigma.reshape(-1), laws, reach.spacing, table)
    if reach.spacing:
        _veto(*line, reach.margin, table)


@kernel
def _measure(
    w: Floats, height: int, width: int, axis: int, places: Indices, sigma: Floats, laws: Floats, spacing: int,
    table: Floats,
) -> None:  # fmt: skip
    stride, size = width if axis else 1, height if axis else width
    for i in range(len(places)):
        start, end, first, gap = places[i, START], places[i, END], places[i, FIRST], places[i, GAP]
        length, behind = places[i, LENGTH], np.int64(places[i, BEHIND])
        ahead, y = size - 1 - behind - length, np.uint32(first) // np.uint32(width)
        row, column = y >> CELL_BITS, u64(first - y * width) >> CELL_BITS
        low, high = w[u64(start)], w[u64(end)]
        rise, unit, spread = high - low, f32(2) / (low + high), laws[row, column, 1]

        # On a steep surface a reading displaced sideways is wrong in depth, and many together make terraces.
        incline = f32(0)
        if min(behind, ahead) >= _INCLINE_REACH:
            sign = unit if rise > 0 else -unit
            left = (low - w[u64(start - _INCLINE_REACH * stride)]) * sign
            right = (w[u64(end + _INCLINE_REACH * stride)] - high) * sign
            shared = min((left + right) * f32(0.5), f32(2) * min(left, right)) * f32(1 / _INCLINE_REACH)
            incline = min(shared, _STEEPEST_INCLINE * spread) if (left > 0) & (right > 0) else f32(0)

        for side in range(2):
            at, way, room = (end, stride, ahead) if side else (start, -stride, behind)
            # An outer link that would end in a hole is halved.
            link = spacing if spacing < room else room
            while not w[u64(at + link * way)] > 0 and link:
                link >>= 1
            climb = (w[u64(at + link * way)] - w[u64(at)]) * (unit if side else -unit)
            table[(RISES + 2 * side) * BATCH + i], table[(LENGTHS + 2 * side) * BATCH + i] = climb, link
            table[(SIGMAS + side) * BATCH + i] = sigma[u64(first + side * gap * stride)]

        steepest, shoulders = w[u64(first + gap * stride)] - w[u64(first)], f32(0)
        for step in range(length if (gap == 1) & (length > 1) else 0):
            share = (w[u64(start + (step + 1) * stride)] - w[u64(start + step * stride)]) / steepest
            shoulders += f32(4) * share * (f32(1) - share) * f32((share > 0) & (share < 1))
        table[(RISES + 1) * BATCH + i], table[(LENGTHS + 1) * BATCH + i] = rise * unit, length
        table[LOCATION * BATCH + i], table[SPREAD * BATCH + i] = laws[row, column, 0], spread
        table[INCLINE * BATCH + i], table[HOLE * BATCH + i] = incline, gap - 1
        table[WIDTH * BATCH + i], table[SHOULDERS * BATCH + i] = rise / steepest, shoulders


@kernel
def _veto(w: Floats, height: int, width: int, axis: int, places: Indices, margin: int, table: Floats) -> None:
    """Take the width from steps that run along an edge, or end at an outlier or a larger step's overshoot."""
    stride, size = width if axis else 1, height if axis else width
    for i in range(len(places)):
        # Without blur there are only outliers, beyond which the surface turns back.
        least = -_SPIKE * table[(RISES + 1) * BATCH + i] ** 2
        left, middle = table[RISES * BATCH + i], table[(RISES + 1) * BATCH + i]
        if (left * middle > least) & (table[(RISES + 2) * BATCH + i] * middle > least) & (margin == 0):
            continue
        start, end, behind = places[i, START], places[i, END], np.int64(places[i, BEHIND])
        first, across = np.int64(places[i, FIRST]), 1 if axis else width
        if (margin > 0) & (places[i, GAP] == 1) & (across <= first) & (first < len(w) - across):
            before, after = w[u64(first - across)] - w[u64(first)], w[u64(first + across)] - w[u64(first)]
            steep = _ASKEW * abs(w[u64(first + stride)] - w[u64(first)])
            if (before * after < 0) & ((abs(before) > steep) | (abs(after) > steep)):
                table[WIDTH * BATCH + i] = 0
        for side in range(2 if places[i, GAP] == 1 else 0):
            at, way, other = (end, stride, start) if side else (start, -stride, end)
            room, here = size - 1 - behind - places[i, LENGTH] if side else behind, w[u64(at)]
            unit, vetoed = f32(1) / (here - w[u64(other)]), False
            if 0 < margin < room - 1:
                # Resizing acts on the stored values, which may be depths or their inverses.
                beyond = w[u64(at + (margin + 2) * way)]
                fall = (here - beyond) * unit
                vetoed = (fall > _OVERSHOOT) | (fall * w[u64(other)] > _OVERSHOOT * beyond)
            if width < at < len(w) - width - 1 and not (here - w[u64(at + way)]) * unit < _SPIKE:
                alike = 0
                for around in range(9):
                    alike += (here - w[u64(at + (around // 3 - 1) * width + around % 3 - 1)]) * unit < _SPIKE
                vetoed |= alike == 1
            if vetoed:
                table[WIDTH * BATCH + i] = 0
