"""The few pairs of pixels that are worth a posterior. Nearly all neighbours plainly lie on one surface."""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
f32, u64 = np.float32, np.uint64

# Not all of the shared slope is taken off, so that a sheer ramp passes however long it is.
_TREND = 0.9
# Equal slopes must not be told apart by rounding, or results would depend on the unit. As a share of depth.
_TIE = f32(1e-6)


def screen(w: Floats, sigma: Floats, rows: tuple[int, int], bar: float, reach: int) -> list[Indices]:
    """Flat indices of the first pixels of the pairs worth a look, along some rows and down from them.

    They are the rims of holes, and the differences that are the largest of three and stand ``bar`` times
    ``sigma`` above the slope that both sides share. That is measured over ``reach`` pixels. With 0, every
    pair over the bar is kept.
    """
    (top, bottom), width = rows, w.shape[1]
    size = (bottom - top) * width
    flags = np.zeros((2, size // 8 + 1), np.uint64)
    padded = np.full((2, width + 2 * reach + 4), np.nan, f32)
    _flag(w, sigma, top, bottom, f32(bar), reach, padded, flags.view(np.uint8))
    found, busy = np.empty((2, size + 8), np.int32), np.empty(flags.shape[1], np.uint32)
    return [found[axis, : _gather(flags[axis], top * width, busy, found[axis])] for axis in range(2)]


@kernel
def _flag(
    w: Floats, sigma: Floats, top: int, bottom: int, bar: np.float32, reach: int, padded: Floats,
    flags: NDArray[np.uint8],
) -> None:  # fmt: skip
    height, width = w.shape
    line, blank, trend = padded[0], padded[1], f32(_TREND / reach if reach else 0)
    for y in range(top, bottom):
        first, sigmas, inner = w[y], sigma[y], line[reach + 1 :]
        for x in range(width):
            inner[x] = first[x]
        for axis in range(min(2, height - y)):
            marks = flags[axis, (y - top) * width :]
            if axis:
                behind, before = w[y - reach] if y >= reach else blank, w[y - 1] if y else blank
                second, after = w[y + 1], w[y + 2] if y + 2 < height else blank
                ahead = w[y + 1 + reach] if y + 1 + reach < height else blank
            else:
                behind, before = line[1:], line[reach:]
                second, after, ahead = line[reach + 2 :], line[reach + 3 :], line[2 * reach + 2 :]
            for x in range(width):
                here, there = first[x], second[x]
                size, sign = abs(there - here), f32(1) if there > here else f32(-1)
                # Comparisons with a missing neighbour are false, and so let the pair through.
                last, following = (here - before[x]) * sign, (after[x] - there) * sign
                beaten = (last + _TIE * here >= size) | (following > size + _TIE * here)
                over = size - bar * sigmas[x] * here
                even = ((here - behind[x]) * sign * trend > over) & ((ahead[x] - there) * sign * trend > over)
                step = (over > 0) & ((trend == 0) | ~(beaten | even))
                marks[x] = step | ((here == here) & (there != there))


@kernel
def _gather(words: NDArray[np.uint64], offset: int, busy: NDArray[np.uint32], found: Indices) -> int:
    """List the bytes that are set in some words. It has no branch to mispredict, unlike ``flatnonzero``."""
    filled = count = u64(0)
    for index in range(len(words)):
        busy[filled] = index
        filled += u64(words[index] != 0)
    for index in range(filled):
        word, at = words[busy[index]], offset + 8 * np.int64(busy[index])
        for byte in range(8):
            found[count] = at + byte
            count += word >> u64(8 * byte) & u64(1)
    return np.int64(count)
