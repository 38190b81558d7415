"""The few pairs of pixels that are worth a posterior. Nearly all neighbours plainly lie on one surface."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import i64, kernel

Floats = NDArray[np.float32]
Indices = NDArray[np.int32]
Mask = NDArray[np.bool_]
f32, u64 = np.float32, np.uint64

# Columns of the table of pairs: the flat index of the first pixel, the pixels from that to the second, and
# those from the border to the first.
FIRST, GAP, BEHIND, PAIR = range(4)

# A difference of this many σ is not noise, whether it crosses a hole or extends a transition.
PLAIN = f32(2.8)
# Not all of the shared slope is taken off, so that a sheer ramp passes however long it is.
_TREND = 0.9
# Equal slopes must not be told apart by rounding, or results would depend on the unit. As a share of depth.
_TIE = f32(1e-6)


def screen(
    w: Floats, sigmas: Sequence[Floats], rows: tuple[int, int], bar: float, terrace: float, reach: int,
    widest_hole: int,
) -> Iterator[Indices]:  # fmt: skip
    """The (N, PAIR) pairs worth a look along some rows, and then, in the same memory, those down from them.

    They are the rims of holes that are not level, and the differences that are the largest of three (non-
    maximum suppression) and stand ``bar`` times the axis's σ above the slope that both sides share. That is
    measured over ``reach`` pixels. With 0, every pair over the bar is kept. Rounding makes a slope uneven, so
    there the bar rises by up to ``terrace``, a quantisation step.
    """
    (top, bottom), width = rows, w.shape[1]
    flat, start, size = w.reshape(-1), top * width, (bottom - top) * width
    flags = np.empty((2, size // 8 + 1), u64)
    # The last row may have none below it.
    flags[:, -(width // 8 + 2) :] = 0
    along, down = (sigma[top:bottom].reshape(-1) for sigma in sigmas)
    _flag(flat[start:], along, down, width, f32(bar), *flags.view(np.bool_))
    # Room for every pixel to be a pair, in one block: glibc then keeps a frame's arrays for the next frame,
    # and spares it the page faults. Pages that are never written cost nothing.
    room = np.empty((PAIR + 2, 8 * flags.shape[1]), np.int32)
    pairs = room[2:].reshape(-1, PAIR)
    for axis, words in enumerate(flags):
        firsts = room[0, : _gather(words, start, room[1], room[0])]
        limits = f32(bar), f32(terrace), reach, widest_hole
        yield pairs[: _pair_up(flat, sigmas[axis].reshape(-1), len(w), width, axis, firsts, *limits, pairs)]


@kernel
def _flag(
    w: Floats, sigma: Floats, vertical: Floats, width: int, bar: np.float32, across: Mask, down: Mask
) -> None:
    """Flag the readings that come before a hole, or before a difference over the bar."""
    above = len(sigma) if len(sigma) < len(w) - width else len(w) - width
    for i in range(above):
        here = w[i]
        across[i] = (here == here) & (not abs(w[u64(i + 1)] - here) <= bar * here * sigma[i])
        down[i] = (here == here) & (not abs(w[u64(i + width)] - here) <= bar * here * vertical[i])
    for i in range(above, len(sigma) - 1):
        across[i] = (w[i] == w[i]) & (not abs(w[i + 1] - w[i]) <= bar * w[i] * sigma[i])


@kernel
def _gather(words: NDArray[np.uint64], offset: int, busy: Indices, found: Indices) -> int:
    """List the bytes that are set in some words. It has no branch to mispredict, unlike ``flatnonzero``."""
    filled = count = u64(0)
    for index in range(len(words)):
        busy[filled] = index
        filled += u64(words[index] != 0)
    for index in range(filled):
        word, at = words[u64(busy[index])], offset + 8 * i64(busy[index])
        for byte in range(8):
            found[count] = at + byte
            count += word >> u64(8 * byte) & u64(1)
    return i64(count)


@kernel
def _pair_up(
    w: Floats, sigma: Floats, height: int, width: int, axis: int, firsts: Indices, bar: np.float32,
    terrace: np.float32, reach: int, widest: int, pairs: Indices,
) -> int:  # fmt: skip
    stride, size, count = width if axis else 1, height if axis else width, u64(0)
    trend, neighbour = f32(_TREND / reach if reach else 0), stride if reach else 0
    for index in range(len(firsts)):
        first = i64(firsts[index])
        y = i64(np.uint32(first) // np.uint32(width))
        behind = y if axis else first - y * width
        gap, ahead, second = 1, size - 2 - behind, first + stride
        here, there = w[u64(first)], w[u64(second)]
        if there == there:
            # Beyond the border a pixel stands in for its neighbour. That, like a missing one, lets it pass.
            step, sign = abs(there - here), f32(1) if there > here else f32(-1)
            last = (here - w[u64(first - neighbour * (behind > 0))]) * sign
            following = (w[u64(second + neighbour * (ahead > 0))] - there) * sign
            before = (here - w[u64(first - reach * stride * (behind >= reach))]) * sign * trend
            after = (w[u64(second + reach * stride * (ahead >= reach))] - there) * sign * trend
            over, tie = step - bar * sigma[u64(first)] * here, _TIE * here
            over = over - terrace if over > f32(2) * terrace else over / f32(2)
            kept = not ((last + tie >= step) | (following > step + tie) | (before > over) & (after > over))
        else:
            while there != there and (gap < widest) & (gap <= ahead):
                gap += 1
                there = w[u64(first + gap * stride)]
            kept = abs(there - here) > PLAIN * sigma[u64(first)] * here
        pairs[count, FIRST], pairs[count, GAP], pairs[count, BEHIND] = first, gap, behind
        count += u64(kept & (ahead >= 0))
    return i64(count)
