"""Pixels that lie on neither side of a jump."""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel

Floats = NDArray[np.float32]

# A pixel inside a transition flies if it is this many σ from both surfaces, as they are seen to continue.
_INSIDE = 3.0
# The same for the pixel at either end. Most of those are sound, so it takes more to condemn one.
_AT_END = 4.5
# Pixels beyond an end that show where its surface is heading.
_RUN = 4
_WIDEST_HOLE = 24


@kernel
def _heading(w: Floats, sigma: Floats, at: int, stride: int, room: int) -> tuple[bool, float, float]:
    """Whether a surface is seen beyond ``at``, its value if continued to ``at``, and its slope outwards."""
    skipped = 0
    while skipped < min(room - 1, _WIDEST_HOLE) and np.isnan(w[at + (skipped + 1) * stride]):
        skipped += 1
    count, total, moment = 0, 0.0, 0.0
    while count < min(room - skipped, _RUN):
        here = at + (skipped + count + 1) * stride
        bend = w[here] - 2 * w[here - stride] + w[here - 2 * stride] if count >= 2 else 0 * w[here]
        if not abs(bend) <= 8 * sigma[here]:
            break
        count += 1
        total += w[here]
        moment += count * w[here]
    if count < 3:
        return False, w[at], 0.0
    if skipped:
        # Across a hole a slope is no guide, and a surface may have moved.
        return abs(total / count - w[at]) > _INSIDE * sigma[at], total / count, 0.0
    middle = (count + 1) / 2
    slope = (moment - middle * total) / (count * (count * count - 1) / 12)
    return True, total / count - slope * middle, slope


@kernel
def mark_flying(
    inverse: Floats, noise: Floats, starts: NDArray[np.int32], ends: NDArray[np.int32], axis: int, flying: NDArray[np.bool_]
) -> None:
    """Mark in (H, W) ``flying`` the pixels of some transitions that are far from the surfaces at both ends."""
    height, width = inverse.shape
    w, sigma, marks = inverse.reshape(-1), noise.reshape(-1), flying.reshape(-1)
    stride = width if axis else 1
    for index in range(len(starts)):
        start, end = starts[index], ends[index]
        length = (end - start) // stride
        behind = start // width if axis else start % width
        ahead = (height if axis else width) - 1 - behind - length
        before, first, fall = _heading(w, sigma, start, -stride, behind)
        after, last, climb = _heading(w, sigma, end, stride, ahead)
        sign = 1 if w[end] > w[start] else -1
        for step in range(length + 1):
            at = start + step * stride
            if (step == 0 and not before) or (step == length and not after):
                continue
            bar = _INSIDE if 0 < step < length else _AT_END
            left, right = first - fall * min(step, 1), last - climb * min(length - step, 1)
            if (w[at] - left) * sign > bar * sigma[start] and (right - w[at]) * sign > bar * sigma[end]:
                marks[at] = True
