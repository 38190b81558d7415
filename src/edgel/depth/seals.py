"""A frame's jumps as cuts between pixels, with the gaps in them closed.

A line of jump pixels is judged by its length, and may skip a corner. One gap would hang a skirt from a mesh,
or let a slope leak from one surface into the next.
"""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from edgel.depth.scoring import near

if TYPE_CHECKING:
    from edgel.depth.jumps import Jumps

Mask = NDArray[np.bool_]

# A cliff is steeper than this tangent, falls by this many σ, and has levelled off this many pixels away.
_STEEPEST, _PLAIN_FALL, _SLOPE_RUN = 12.0, 8.0, 3
# Within this many pixels of a jump, a step that is this share of a cliff belongs to it.
_BESIDE, _SHARE_BESIDE = 2, 0.6


def sealed_cuts(jumps: "Jumps") -> tuple[Mask, Mask]:
    """(H, W) whether each pixel is parted from the one to its right, and from the one below."""
    beside = near(jumps.cut_right | jumps.cut_down, _BESIDE)
    return (
        jumps.cut_right | _cliffs(jumps, beside, 1, jumps.camera.fx),
        jumps.cut_down | _cliffs(jumps, beside, beside.shape[1], jumps.camera.fy),
    )


def _cliffs(jumps: "Jumps", beside: Mask, stride: int, focal: float) -> Mask:
    """Pixels whose step to the one ``stride`` further on is nearly along the line of sight.

    A floor seen at a grazing angle is spared, because its slope goes on.
    """
    w, cliffs = jumps.inverse.ravel(), np.zeros_like(beside)
    falls = np.abs(w[stride:] - w[:-stride])
    steepest = np.float32(_STEEPEST / abs(focal))
    at = np.flatnonzero(falls > w[:-stride] * (_SHARE_BESIDE * steepest))
    least = np.maximum(w[at] * steepest, _PLAIN_FALL * jumps.inverse_sigma.take(at))
    at = at[falls[at] > least * np.where(beside.take(at), _SHARE_BESIDE, 1)]
    before, after = (falls.take(at + way * _SLOPE_RUN * stride, mode="clip") for way in (-1, 1))
    cliffs.put(at[~(2 * np.minimum(before, after) > falls[at])], True)
    return cliffs
