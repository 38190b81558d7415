"""The few pairs of pixels that are worth a posterior. Nearly all neighbours plainly lie on one surface."""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
f32 = np.float32

# Not all of the shared slope is taken off, so that a sheer ramp passes however long it is.
_TREND = 0.9
# Equal slopes must not be told apart by rounding, or results would depend on the unit. As a share of depth.
_TIE = f32(1e-6)


def screen(w: Floats, sigma: Floats, rows: tuple[int, int], axis: int, bar: float, reach: int) -> NDArray:
    """Flat indices of the first pixels of the pairs worth a look, along some rows (axis 0) or down from them.

    They are the rims of holes, and the differences that are the largest of three and stand ``bar`` times
    ``sigma`` above the slope that both sides share. That is measured over ``reach`` pixels. With 0, every
    pair over the bar is kept.
    """
    top, bottom = rows
    flags = np.zeros((bottom - top, w.shape[1]), bool)
    padded = np.full((2, w.shape[1] + 2 * reach + 4), np.nan, f32)
    _flag_rows(w, sigma, top, axis, f32(bar), reach, padded, flags)
    return np.flatnonzero(flags) + top * w.shape[1]


@kernel
def _flag_rows(
    w: Floats, sigma: Floats, top: int, axis: int, bar: np.float32, reach: int, padded: Floats, flags: Mask
) -> None:
    height, width = w.shape
    line, blank, trend = padded[0], padded[1], f32(_TREND / reach if reach else 0)
    for y in range(top, min(top + len(flags), height - axis)):
        first, sigmas, marks = w[y], sigma[y], flags[y - top]
        if axis:
            behind, before = w[y - reach] if y >= reach else blank, w[y - 1] if y else blank
            second, after = w[y + 1], w[y + 2] if y + 2 < height else blank
            ahead = w[y + 1 + reach] if y + 1 + reach < height else blank
        else:
            behind, before, inner = line[1:], line[reach:], line[reach + 1 :]
            second, after, ahead = line[reach + 2 :], line[reach + 3 :], line[2 * reach + 2 :]
            for x in range(width):
                inner[x] = first[x]
        for x in range(width):
            here, there = first[x], second[x]
            size, sign = abs(there - here), f32(1) if there > here else f32(-1)
            # Comparisons with a missing neighbour are false, and so let the pair through.
            last, following = (here - before[x]) * sign, (after[x] - there) * sign
            beaten = (last + _TIE * here >= size) | (following > size + _TIE * here)
            over = size - bar * sigmas[x] * here
            even = ((here - behind[x]) * sign * trend > over) & ((ahead[x] - there) * sign * trend > over)
            marks[x] = ((over > 0) & ((trend == 0) | ~(beaten | even))) | ((here == here) & (there != there))
