"""How far a sensor smears a step, and how much it ripples beside one, measured at the strongest steps."""

import math
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.noise.quantisation import eight_bit_step
from edgel.depth.noise.readings import Readings
from edgel.depth.noise.scale import Scale
from edgel.depth.noise.transects import GAP

Floats = NDArray[np.float32]
f32, u64 = np.float32, np.uint64

# A step is strong if it changes the depth by this share, and by this many times the noise.
_STRONG_SHARE, _STRONG_SIGMAS = 0.04, 16.0
# A step ends where its slope falls below this share of its steepest, which must be within this many pixels.
_TAIL, _WIDEST = 0.04, 32
# A line that crosses an edge at a slant sees it wider than it is, so the answer lies below the median.
_QUANTILE = 0.35
_FEWEST_STEPS = 8
# If this share of the steps are sharp, the rest are ramps or mixed pixels, which count as this much blur.
_SHARPEST, _MIXED = 0.2, 0.5
# A strong step's steepest pixel holds at least one part in this many of the least strong one.
# So do those on each side of it, on average.
_BROADEST = 8
# Its steepest slope is at least this over the frame's longer side: about 72° at a usual field of view.
_STEEP = 4.0
# Beyond each end, for at least this many pixels, the mean slope is under this share of the steepest.
_LEVEL_RUN, _LEVEL = 3, 0.3
# Ripples are sought on this many pixels each side of a step. They count from this many times the noise.
_RIPPLE_RUN, _RIPPLE_SIGMAS, _FEWEST_RIPPLES = 6, 1.6, 6
# The mean height of a pixel beyond both its neighbours, for white noise of unit σ.
_ZIGZAG = 0.564


def measure_steps(frame: Readings, sigma: float) -> tuple[float, float]:
    """The blur in pixels, and the ringing in the readings' unit, given the noise as a share of the depth.

    Both are 0 without enough steps.
    """
    transects, side, scale = frame.transects, max(frame.w.shape), frame.scale
    strong = max(_STRONG_SHARE, _STRONG_SIGMAS * sigma)
    steps = np.empty((len(transects) // 2, 3), f32)
    count = _strong_steps(transects, f32(strong), f32(max(strong / _BROADEST, _STEEP / side)), steps)
    if count < _FEWEST_STEPS:
        return 0.0, 0.0
    shares, starts, ends = steps[:count].T
    usual, sharpest = np.sort(shares)[[math.floor((1 - part) * count) for part in (_QUANTILE, _SHARPEST)]]
    # The steepest pixel of a step blurred by b holds the share erf(0.5 / (b √2)) of it.
    blur = 0.0 if usual > 1 - _TAIL else 0.5 / NormalDist().inv_cdf((1 + float(usual)) / 2)
    if sharpest > 1 - _TAIL:
        blur = min(blur, _MIXED)
    # Only a picture of 8 bits can have been a JPEG. Elsewhere, ripples are the scene's own detail.
    level = eight_bit_step(frame.sample)
    ringing = _ringing(transects, starts.astype(int), ends.astype(int), scale) if level else 0.0
    return blur, max(ringing, level) if ringing > _RIPPLE_SIGMAS * sigma / scale.gain else 0.0


def _ringing(transects: Floats, starts: NDArray, ends: NDArray, scale: Scale) -> float:
    """The σ of white noise that would zigzag as much as the readings do beside the taller steps."""
    heights = np.abs(
        scale.sizes(transects[ends].astype(float)) - scale.sizes(transects[starts].astype(float))
    )
    tall, largest = heights >= np.median(heights), 0.0
    starts, ends = starts[tall], ends[tall]
    # Beside a blurred step the ripples are longer.
    for pace in (1, 2):
        run = np.arange(0, _RIPPLE_RUN + 2 * pace, pace)
        sides = transects.take(np.stack([starts[:, None] - run, ends[:, None] + run]), mode="clip")
        rises = np.diff(scale.sizes(sides.astype(float)))
        rises -= np.median(rises, axis=2, keepdims=True)
        back, on = rises[..., :-1], rises[..., 1:]
        zigzags = (np.minimum(np.abs(back), np.abs(on)) * (back * on < 0)).mean(axis=(0, 2))
        zigzags = np.sort(zigzags[zigzags == zigzags])
        if len(zigzags) >= _FEWEST_RIPPLES:
            largest = max(largest, float(zigzags[len(zigzags) // 2]) / _ZIGZAG)
    return largest


@kernel
def _strong_steps(w: Floats, strong: np.float32, steep: np.float32, steps: Floats) -> int:
    """Fill (N, 3) rows with the share of each step that its steepest pixel holds, and its two ends."""
    count = 0
    for x in range(GAP, len(w) - GAP):
        here = w[u64(x)]
        rise, span = w[u64(x + 1)] - here, w[u64(x + 2)] - w[u64(x - 1)]
        if not (abs(rise) > steep * here) & (abs(span) > f32(3 / _BROADEST) * strong * here):
            continue
        low, high = x, x + 1
        while low > x - _WIDEST and _TAIL < (w[low] - w[low - 1]) / rise < 1:
            low -= 1
        while high < x + _WIDEST and _TAIL < (w[high + 1] - w[high]) / rise <= 1:
            high += 1
        # Both sides must level off, or this is a face between two creases.
        run = max(_LEVEL_RUN, (high - low) // 2)
        if low < run or high + run >= len(w) or count == len(steps):
            continue
        level, height = _LEVEL * run * abs(rise), w[high] - w[low]
        ends = ((w[low] - w[low - 1]) / rise <= _TAIL) & ((w[high + 1] - w[high]) / rise <= _TAIL)
        ends &= (abs(w[low] - w[low - run]) < level) & (abs(w[high + run] - w[high]) < level)
        if ends & (abs(height) > strong * max(w[low], w[high])):
            steps[count, 0], steps[count, 1], steps[count, 2] = rise / height, low, high
            count += 1
    return count
