"""Jumps come in lines: each cut's odds, given those of the cuts that continue it.

The cuts across one axis form chains from line to line. Along a chain, being a jump is a two-state Markov
process, so one pass each way (the forward-backward algorithm) gives every posterior.
"""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import i64, kernel
from edgel.depth.jumps.cuts import Cuts
from edgel.depth.jumps.transitions import END, FAR, NEAR, START

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
f32, u64 = np.float32, np.uint64

# How far a contour may shift from one line to the next, in pixels. Flatter ones are the other axis's.
_SHIFT = 1
# What a neighbour multiplies the odds by if either cut spans a hole, where the prior is high already.
_HOLE_JOINED = 17.0
# The chance of a jump on a line where noise hid the cut, if the line before has a sure one.
_UNSEEN = 0.057
# Odds beyond these are certainty, and would overflow.
_CERTAIN = f32(1e12)
# A cut is forgotten if one sure neighbour would leave its odds below this.
_HOPELESS = 0.3
# Rows of the sorted table: a cut's four pixels, its line, its slot on that line, and whether it spans a hole.
_NEAR, _FAR, _START, _END, _LINE, _SLOT, _HOLE, _ROWS = range(8)


def along_contours(
    places: Indices, odds: Floats, shape: tuple[int, ...], axis: int, alone: float, joined: float
) -> Cuts:
    """The cuts of a table of transitions whose own odds are ``odds``, in order of line.

    A cut's prior odds are multiplied by ``joined`` for each neighbour that is a jump, and by ``alone`` for
    each that is not.
    """
    pitch, starts = shape[1 - axis] + 2 * _SHIFT, np.zeros(shape[axis] + 1, np.uint32)
    table, (own, result) = np.empty((_ROWS, len(odds)), np.int32), np.empty((2, len(odds)), f32)
    count = _sort(places, odds, f32(_HOPELESS / joined), shape[1], axis, pitch, starts, table, own, result)
    # For each way, and for even and for odd lines: what each slot last passed on, with no hole and with one.
    for way, messages in zip((1, -1), np.full((2, 2, 2 * pitch, 2), -np.inf), strict=True):
        _pass_on(table, own[:count], way, float(alone), float(joined), messages, result)
    near, far, start, end = table[:_LINE, :count]
    return Cuts(near, far, start, end, result[:count])


@kernel
def _sort(
    places: Indices, odds: Floats, least: np.float32, width: int, axis: int, pitch: int, starts: NDArray,
    table: Indices, own: Floats, result: Floats,
) -> int:  # fmt: skip
    """Fill a table with the cuts of over the ``least`` odds, in order of line (a counting sort)."""
    for cut in range(len(odds)):
        y = np.uint32(places[cut, NEAR]) // np.uint32(width)
        starts[u64(places[cut, NEAR] - y * width if axis else y) + u64(1)] += odds[cut] > least
    for line in range(len(starts) - 1):
        starts[line + 1] += starts[line]
    for cut in range(len(odds)):
        if odds[cut] > least:
            near, far = places[cut, NEAR], places[cut, FAR]
            y = np.uint32(near) // np.uint32(width)
            x = np.uint32(near - y * width)
            at = starts[x if axis else y]
            starts[x if axis else y] += 1
            table[_NEAR, at], table[_FAR, at] = near, far
            table[_START, at], table[_END, at] = places[cut, START], places[cut, END]
            # Cuts that face opposite ways never join, so each way has its own slots.
            table[_LINE, at], table[_SLOT, at] = x if axis else y, (y if axis else x) + pitch * (far > near)
            table[_HOLE, at] = abs(far - near) > (width if axis else 1)
            own[at] = result[at] = odds[cut] if odds[cut] < _CERTAIN else _CERTAIN
    return i64(starts[-1])


@kernel
def _pass_on(
    table: Indices, odds: Floats, way: int, alone: float, joined: float, messages: NDArray, result: Floats
) -> None:
    """Multiply each cut's ``result`` by the evidence from the lines before it (way 1) or after it (-1).

    A message is a probability plus the number of its line, so one from an older line reads as less than 0.
    """
    for step in range(len(odds)):
        cut = u64(step if way > 0 else len(odds) - 1 - step)
        line, slot, hole = i64(table[_LINE, cut]), u64(table[_SLOT, cut]), table[_HOLE, cut]
        mine, theirs, now = u64(line & 1), u64(~line & 1), float(line * way)
        plain, across, earlier = now - 1, now - 1, now - 2
        for shift in range(2 * _SHIFT + 1):
            at = slot + u64(shift)
            last, spanning, older = messages[theirs, at, 0], messages[theirs, at, 1], messages[mine, at, 0]
            plain, across = last if last > plain else plain, spanning if spanning > across else across
            earlier = older if (older > earlier) & (older < now) else earlier
        chance, unseen = plain - (now - 1), (0.0 if hole else _UNSEEN) * (earlier - (now - 2))
        gain = ((_HOLE_JOINED if hole else joined) - alone) * (chance if chance > unseen else unseen)
        shadowed = (_HOLE_JOINED - alone) * (across - (now - 1))
        factor = alone + (gain if gain > shadowed else shadowed)
        messages[mine, slot + u64(_SHIFT), u64(hole)] = now + 1 - 1 / (1 + odds[cut] * factor)
        result[cut] *= factor
