"""Jumps come in lines: each cut's odds, given those of the cuts that continue it.

The cuts across one axis form chains from line to line. Along a chain, being a jump is a two-state Markov
process, so one pass each way gives every posterior.
"""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
f32 = np.float32

# How far a contour may shift from one line to the next, in pixels. Flatter ones are the other axis's.
_SHIFT = 1
# What a neighbour multiplies the odds by across a hole, where the prior is high already.
_HOLE_JOINED = 17.0
# The odds of a jump on a line where noise hid the cut, if the line before has a sure one.
_UNSEEN = f32(0.06)
# Odds beyond these are certainty, and would overflow.
_CERTAIN = f32(1e12)


def along_contours(
    near: Indices, far: Indices, odds: Floats, shape: tuple[int, ...], axis: int, alone: float, joined: float
) -> Floats:
    """The (N,) odds of cuts given by their pixels' flat indices and their own odds.

    A cut's prior odds are multiplied by ``joined`` for each neighbour that is a jump, and by ``alone`` for
    each that is not.
    """
    pitch = shape[1 - axis] + 2 * _SHIFT
    lines, slots, order = np.empty((3, len(odds)), np.uint32)
    _sort(near, far, shape[1], axis, pitch, np.zeros(shape[axis] + 1, np.uint32), lines, slots, order)
    # The odds that each slot last passed on, and from which line, for even and for odd lines.
    messages, senders = np.zeros((2, 2 * pitch), f32), np.empty((2, 2 * pitch), np.int32)
    holes, result = np.abs(far - near) > (shape[1] if axis else 1), np.minimum(odds, _CERTAIN)
    for way in (1, -1):
        senders.fill(-3)
        _pass_on(lines, slots, order, holes, odds, way, f32(alone), f32(joined), messages, senders, result)
    return result


@kernel
def _sort(
    near: Indices, far: Indices, width: int, axis: int, pitch: int, starts: NDArray, lines: NDArray,
    slots: NDArray, order: NDArray,
) -> None:  # fmt: skip
    """Each cut's line and its slot on that line, and the cuts in order of line (a counting sort)."""
    count = len(near)
    for cut in range(count):
        y = np.uint32(near[cut]) // np.uint32(width)
        x = np.uint32(near[cut] - y * width)
        lines[cut] = x if axis else y
        # Cuts that face opposite ways never join, so each way has its own slots.
        slots[cut] = (y if axis else x) + pitch * (far[cut] > near[cut])
        starts[lines[cut] + 1] += 1
    for line in range(len(starts) - 1):
        starts[line + 1] += starts[line]
    for cut in range(count):
        order[starts[lines[cut]]] = cut
        starts[lines[cut]] += 1


@kernel
def _pass_on(
    lines: NDArray, slots: NDArray, order: NDArray, holes: NDArray, odds: Floats, way: int, alone: np.float32,
    joined: np.float32, messages: Floats, senders: Indices, result: Floats,
) -> None:  # fmt: skip
    """Multiply each cut's ``result`` by the evidence from the lines before it (way 1) or after it (-1)."""
    for step in range(len(order)):
        cut = order[np.uint64(step if way > 0 else len(order) - 1 - step)]
        line, slot = np.int64(lines[cut]), np.int64(slots[cut])
        mine, theirs = np.uint64(line & 1), np.uint64(~line & 1)
        best = earlier = f32(0)
        for shift in range(2 * _SHIFT + 1):
            at = np.uint64(slot + shift)
            best = max(best, messages[theirs, at] * f32(senders[theirs, at] == line - way))
            earlier = max(earlier, messages[mine, at] * f32(senders[mine, at] == line - 2 * way))
        best = max(best, _UNSEEN * f32(not holes[cut]) * earlier / (f32(1) + earlier))
        factor = (alone + (f32(_HOLE_JOINED) if holes[cut] else joined) * best) / (f32(1) + best)
        at = np.uint64(slot + _SHIFT)
        messages[mine, at], senders[mine, at] = min(odds[cut], _CERTAIN) * factor, line
        result[cut] *= factor
