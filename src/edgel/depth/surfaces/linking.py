"""Edge linking: the gaps in a frame's jumps are closed, so that they part the surfaces.

A line of jump pixels is judged by its length, and may skip a corner. One gap would hang a skirt from a mesh,
or let a slope leak from one surface into the next. So a step nearly along the line of sight is cut too.
"""

from dataclasses import replace

import numpy as np

from edgel.compiled import kernel
from edgel.depth.surfaces.frame import CutFrame, Floats, Mask

# Such a step is steeper than this tangent, falls by this many σ, and is not repeated within this many pixels.
_STEEPEST, _PLAIN_FALL, _SLOPE_RUN = 12.0, 8.0, 8
# Within this many pixels of a jump, a step that is this share of that belongs to it.
_BESIDE, _SHARE_BESIDE = 2, 0.6


def linked(frame: CutFrame) -> CutFrame:
    """The frame with the gaps in its cuts closed."""
    cuts = frame.cut_right.copy(), frame.cut_down.copy()
    sizes = np.empty(frame.inverse.shape[1], np.float32)
    for down, focal in enumerate((frame.camera.fx, frame.camera.fy)):
        steepest = np.float32(_STEEPEST / abs(focal))
        _link(frame.inverse, frame.sigma, frame.cut_right, frame.cut_down, down, steepest, sizes, cuts[down])
    cuts[0][:, -1] = False
    return replace(frame, cut_right=cuts[0], cut_down=cuts[1])


@kernel
def _link(
    w: Floats,
    sigma: Floats,
    cut_right: Mask,
    cut_down: Mask,
    down: int,
    steepest: np.float32,
    sizes: Floats,
    out: Mask,
) -> None:
    height, width = w.shape
    for y in range(height - down):
        row, after, noise, cut, steps = w[y], w[y + down, 1 - down :], sigma[y], out[y], 0
        for x in range(len(after)):
            size = abs(after[x] - row[x]) / max(row[x] * steepest, np.float32(_PLAIN_FALL) * noise[x])
            sizes[x] = np.float32(0) if cut[x] else size
            steps += sizes[x] > np.float32(_SHARE_BESIDE)
        for x in range(len(after) if steps else 0):
            if sizes[x] > np.float32(_SHARE_BESIDE):
                beside, steep = False, sizes[x] > 1
                for there in range(max(y - _BESIDE, 0), min(y + _BESIDE + 1, height)):
                    reach = _BESIDE - abs(there - y)
                    for here in range(max(x - reach, 0), min(x + reach + 1, width)):
                        beside |= cut_right[there, here] | cut_down[there, here]
                cut[x] = (beside and steep) or ((beside or steep) and not _goes_on(w, y, x, down))


@kernel
def _goes_on(w: Floats, y: int, x: int, down: int) -> bool:
    """Whether a step is repeated on both sides, as on a grazing floor, or on the only side that is seen."""
    right, repeated, excused = 1 - down, 0, 0
    rise = w[y + down, x + right] - w[y, x]
    for side in range(2):
        again = unseen = False
        for distance in range(1, _SLOPE_RUN + 1):
            there, here = y + (2 * side - 1) * distance * down, x + (2 * side - 1) * distance * right
            ratio = np.nan
            if min(there, here) >= 0 and there + down < w.shape[0] and here + right < w.shape[1]:
                ratio = (w[there + down, here + right] - w[there, here]) / rise
            again, unseen = again or ratio > 0.5, unseen or ratio != ratio
        repeated, excused = repeated + again, excused + (again or unseen)
    return repeated > 0 and excused == 2
