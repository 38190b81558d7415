"""How far a sensor smears a step, measured at the frame's strongest ones."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.noise.scale import Scale

# Rows, and as many columns, that are searched.
_LINES = 24
# A step is strong if it changes the depth by this share, and by this many times the noise.
_STRONG_SHARE, _STRONG_SIGMAS = 0.04, 16.0
# A step ends where its slope falls below this share of its steepest, which must be within this many pixels.
_TAIL, _WIDEST = 0.04, 32
# A line that crosses an edge at a slant sees it wider than it is, so the answer lies below the median.
_QUANTILE = 0.35
_FEWEST_STEPS = 4
# A strong step's steepest pixel holds at least one part in this many of the least strong one.
_BROADEST = 8
# Its steepest slope is at least this over the frame's longer side: about 72° at a usual field of view.
_STEEP = 4.0
# Beyond each end, for at least this many pixels, the mean slope is under this share of the steepest.
_LEVEL_RUN, _LEVEL = 3, 0.3


def estimate_blur(z: NDArray[np.float32], scale: Scale, sigma: float) -> float:
    """The blur in pixels, given the typical noise as a share of the depth. 0 without enough steps."""
    strong = np.float32(max(_STRONG_SHARE, _STRONG_SIGMAS * sigma))
    shares = np.sort(
        np.concatenate([_steepest_shares(z, scale.offset, scale.distance, axis, strong) for axis in range(2)])
    )
    if len(shares) < _FEWEST_STEPS:
        return 0.0
    share = float(shares[math.floor((1 - _QUANTILE) * len(shares))])
    # The steepest pixel of a step blurred by b holds the share erf(0.5 / (b √2)) of it.
    return 0.0 if share > 1 - _TAIL else 0.5 / NormalDist().inv_cdf((1 + share) / 2)


@kernel
def _steepest_shares(
    z: NDArray[np.float32], offset: np.float32, distance: bool, axis: int, strong: np.float32
) -> NDArray[np.float32]:
    """For each strong step along some rows (axis 0) or columns, the share that its steepest pixel holds."""
    flat, lines, width = z.reshape(-1), z.shape[axis], z.shape[1 - axis]
    across, along = (1, z.shape[1]) if axis else (z.shape[1], 1)
    pitch, count = max(1, lines // _LINES), 0
    shares, w = np.empty(_LINES * width, np.float32), np.empty(width, np.float32)
    least = np.float32(max(strong / _BROADEST, _STEEP / max(z.shape)))
    for line in range(pitch // 2, lines, pitch):
        for x in range(width):
            w[x] = flat[np.uint64(line * across + x * along)] + offset
        for x in range(width * distance):
            w[x] = np.float32(1) / w[x]
        for x in range(1, width - 2):
            rise = w[x + 1] - w[x]
            if not abs(rise) > least * w[x]:
                continue
            low, high = x, x + 1
            while low > max(0, x - _WIDEST) and _TAIL < (w[low] - w[low - 1]) / rise < 1:
                low -= 1
            while high < min(width - 1, x + _WIDEST) and _TAIL < (w[high + 1] - w[high]) / rise <= 1:
                high += 1
            # Both sides must level off, or this is a face between two creases.
            run = max(_LEVEL_RUN, (high - low) // 2)
            if low < run or high + run >= width or count == len(shares):
                continue
            level = _LEVEL * run * abs(rise)
            ends = (w[low] - w[low - 1]) / rise <= _TAIL and (w[high + 1] - w[high]) / rise <= _TAIL
            ends = ends and abs(w[low] - w[low - run]) < level and abs(w[high + run] - w[high]) < level
            if ends and abs(w[high] - w[low]) > strong * max(w[low], w[high]):
                shares[count] = rise / (w[high] - w[low])
                count += 1
    return shares[:count]
