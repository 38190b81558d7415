"""Ramp edges: steps too low or too gentle to be jumps, which still outline a shape.

Seen from above, a flat part shows its side wall over a few pixels, or barely clears the noise. No one pair of
pixels is then a jump, but many faint ramps in the right places are a part.
"""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Floats

# In pixels: a ramp is a fall over twice the first of these, beyond the slope over the second on either side.
_HALF_WIDTH, _SIDE = 2, 8
_REACH = _HALF_WIDTH + _SIDE
# In units of the noise in that fall: the faintest ramp, and the one that weighs as much as a sure jump.
FAINTEST, _PLAINEST = 1.5, 5.0
# That noise is measured at every so many pixels. It is taken to be at least this many times a pixel's noise,
# which keeps out the terraces of rounding, and this many times a pixel's width.
_SAMPLING, _LEAST_GAIN, _LEAST_WIDTHS = 53, 1.3, 0.8
_MEDIAN_OVER_SIGMA = 0.6745


def find_ramps(w: Floats, sigma: Floats, focal: float) -> tuple[NDArray, NDArray, Floats, Floats]:
    """Ramps in (H, W) inverse depth with noise ``sigma``, as four arrays of shape (N,).

    Returns:
        The flat index of a pixel; the side on which the surface falls away (right, down, left, up); the
        ramp's offset that way, in pixels; and its weight, from 0 to 1.
    """
    smooth = np.empty_like(w)
    _smooth(w, np.full(w.shape[1] + 4, np.nan, np.float32), smooth)
    pixel, side = np.empty((2, w.size), np.int32)
    offset, height = np.empty((2, w.size), np.float32)
    count = _ramps(
        smooth,
        sigma,
        _noise_gain(smooth, sigma),
        _LEAST_WIDTHS / focal,
        np.empty(w.shape[1], np.float32),
        pixel,
        side,
        offset,
        height,
    )
    return pixel[:count], side[:count], offset[:count], np.minimum(height[:count] / _PLAINEST, 1) ** 2


def _noise_gain(w: Floats, sigma: Floats) -> float:
    at = np.arange(_REACH, w.size - _REACH, _SAMPLING)
    first, before, after, last = (
        w.take(at + shift) for shift in (-_REACH, -_HALF_WIDTH, _HALF_WIDTH, _REACH)
    )
    fall = before - after - (first - before + after - last) * _HALF_WIDTH / _SIDE
    ratios = np.abs(fall) / np.maximum(sigma.take(at), 1e-7 * before)
    ratios = ratios[np.isfinite(ratios)]
    return max(float(np.median(ratios)) / _MEDIAN_OVER_SIGMA, _LEAST_GAIN) if len(ratios) else _LEAST_GAIN


@kernel
def _smooth(w: Floats, line: Floats, out: Floats) -> None:
    """The binomial filter of five taps. It is NaN beside a hole and along the frame's border."""
    height, width = w.shape
    four, six = np.float32(4), np.float32(6)
    middle, share = line[2:], np.float32(1 / 256)
    for y in range(height):
        row = out[y]
        if y < 2 or y >= height - 2:
            for x in range(width):
                row[x] = np.nan
            continue
        a, b, c, d, e = w[y - 2], w[y - 1], w[y], w[y + 1], w[y + 2]
        for x in range(width):
            middle[x] = a[x] + e[x] + four * (b[x] + d[x]) + six * c[x]
        for x in range(width):
            row[x] = share * (line[x] + line[x + 4] + four * (line[x + 1] + line[x + 3]) + six * line[x + 2])


@kernel
def _ramps(
    w: Floats,
    sigma: Floats,
    gain: float,
    least: float,
    excess: Floats,
    pixel: NDArray,
    side: NDArray,
    offset: Floats,
    heights: Floats,
) -> int:
    """Write the ramps and count them. A crease is none: its fall lies between the slopes on each side."""
    height, width = w.shape
    flat, count = w.reshape(-1), 0
    scale, zero = np.float32(2 * _HALF_WIDTH / _SIDE), np.float32(0)
    for down in range(2):
        stride, left, top = (width, 0, _REACH) if down else (1, _REACH, 0)
        near, far, span = _HALF_WIDTH * stride, _REACH * stride, width - 2 * left
        for y in range(top, height - top if span > 0 else 0):
            start = y * width + left
            first, before, after, last = (
                flat[start - far :],
                flat[start - near :],
                flat[start + near :],
                flat[start + far :],
            )
            spread = sigma[y, left:]
            for x in range(span):
                fall = before[x] - after[x]
                over_first, over_last = (
                    fall - scale * (first[x] - before[x]),
                    fall - scale * (after[x] - last[x]),
                )
                lesser = over_first if abs(over_first) < abs(over_last) else over_last
                noise = max(np.float32(gain) * spread[x], np.float32(least) * before[x])
                excess[x] = lesser / noise if over_first * over_last > 0 else zero
            for x in range(span):
                if abs(excess[x]) > FAINTEST:
                    at, sign = start + x, 1.0 if excess[x] > 0 else -1.0
                    back = sign * (flat[at - stride - near] - flat[at - stride + near])
                    forth = sign * (flat[at + stride - near] - flat[at + stride + near])
                    peak = sign * (before[x] - after[x])
                    if back < peak >= forth and count < len(pixel):
                        pixel[count], side[count], heights[count] = at, down + 2 * (sign < 0), abs(excess[x])
                        offset[count] = sign * 0.5 * (forth - back) / ((peak - back) + (peak - forth))
                        count += 1
    return count
