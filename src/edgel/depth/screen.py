"""The few pairs of pixels that are worth a posterior, and the noise at each.

Nearly all neighbours plainly lie on one surface. This pass over the whole frame vectorises, and reads the
frame as it is: a full-size temporary would cost more than the pass itself.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel

Floats = NDArray[np.float32]

# The noise table has 32 entries to the octave, for levels from 2⁻⁸ to 2⁸. A float's top bits index it.
_SHIFT, _ENTRIES = 18, 512
_FIRST = (127 - 8) << 5
TABLE_LEVELS = (((np.arange(_ENTRIES, dtype=np.int32) + _FIRST) << _SHIFT) + (1 << _SHIFT - 1)).view(np.float32)
# Local noise is measured in tiles of 2⁴ px, on every fourth row.
TILE_BITS, _ROW_STRIDE = 4, 4
# A fifth of the pixels of white noise are spikes of over 1.3σ. Edges and poles make far fewer.
_SPIKY_SHARE, _SPIKE_SIGMAS = 0.2, 1.3
# A lesser excess is chance.
_LEAST_GAIN = 1.6
_SPIKE_SIZES = 16
# Equal slopes must not be told apart by rounding, or results would depend on the unit.
_TIE = np.float32(1.001)


class Pairs(NamedTuple):
    """Valid pixels that follow one another along a row or a column, perhaps across a hole. Arrays are (N,)."""

    first: NDArray[np.int32]  # Flat index of the upper or left pixel.
    gap: NDArray[np.int32]  # Pixels to the other one.
    sigmas: Floats  # (N, 2) noise at each, as a share of the depth.


@kernel
def _entry(level: np.float32) -> int:
    return min(max((np.float32(level).view(np.int32) >> _SHIFT) - _FIRST, 0), _ENTRIES - 1)


@kernel
def local_gains(z: Floats, offset: np.float32, gain: np.float32, table: Floats) -> Floats:
    """For each tile, how many times noisier than the table it is: dark, shiny and distant corners are.

    The measure is the height of spikes, pixels above or below both neighbours, which no step or slope makes.
    """
    height, width = z.shape
    rows, columns = ((height - 1) >> TILE_BITS) + 1, ((width - 1) >> TILE_BITS) + 1
    gains = np.ones((rows, columns), np.float32)
    tally, valid = np.empty((columns, _SPIKE_SIZES), np.int32), np.empty(columns, np.int32)
    spikes = np.empty(max(width - 2, 0), np.float32)
    for row in range(rows):
        tally[:], valid[:] = 0, 0
        for y in range((row << TILE_BITS) + 1, min((row + 1) << TILE_BITS, height), _ROW_STRIDE):
            left, middle, right = z[y, :-2], z[y, 1:-1], z[y, 2:]
            for x in range(len(spikes)):
                up, down = middle[x] - left[x], middle[x] - right[x]
                height_over = max(min(up, down), -max(up, down))
                spikes[x] = height_over / (middle[x] + offset) + np.float32(0) * (up + down)
            for x in range(len(spikes)):
                size = spikes[x] / table[_entry((middle[x] + offset) * gain)]
                valid[x >> TILE_BITS] += size == size
                if size > _SPIKE_SIGMAS * _LEAST_GAIN:
                    half_octaves = int(2 * np.log2(size / (_SPIKE_SIGMAS * _LEAST_GAIN)))
                    tally[x >> TILE_BITS, min(half_octaves, _SPIKE_SIZES - 1)] += 1
        for column in range(columns):
            count = 0
            for size_index in range(_SPIKE_SIZES - 1, -1, -1):
                count += tally[column, size_index]
                if count > max(_SPIKY_SHARE * valid[column], 3):
                    gains[row, column] = _LEAST_GAIN * 2 ** ((size_index + 0.5) / 2)
                    break
    # A noisy patch does not end at a tile's border.
    spread = np.ones_like(gains)
    for row in range(rows):
        for column in range(columns):
            if gains[row, column] > 1:
                for y in range(max(row - 1, 0), min(row + 2, rows)):
                    for x in range(max(column - 1, 0), min(column + 2, columns)):
                        share = 1.0 if y == row and x == column else 0.7
                        spread[y, x] = max(spread[y, x], share * gains[row, column])
    return spread


@kernel
def _flag(before: Floats, first: Floats, second: Floats, after: Floats, bars: Floats, peak: np.float32, flags: NDArray) -> None:
    """Mark the rims of holes, and the differences that pass their bar and are the largest of three.

    On an even slope the largest stands out by less than ``peak`` times the bar. A negative ``peak`` asks for
    the bar alone.
    """
    for x in range(len(bars)):
        rise = second[x] - first[x]
        size, sign = abs(rise), np.float32(1) if rise > 0 else np.float32(-1)
        last, following = (first[x] - before[x]) * sign, (after[x] - second[x]) * sign
        # Comparisons with a missing neighbour are false, and so let the pair through.
        beaten = (last * _TIE >= size) | (following > size * _TIE)
        even = (size - last < peak * bars[x]) & (size - following < peak * bars[x])
        step = (size > bars[x]) & ((peak < 0) | ~(beaten | even))
        flags[x] = step | ((first[x] == first[x]) & (second[x] != second[x]))


@kernel
def screen(
    z: Floats, offset: np.float32, gain: np.float32, table: Floats, gains: Floats, tile_bits: int,
    top: int, bottom: int, bar: np.float32, peak: np.float32,
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:  # fmt: skip
    """Flat indices of the first pixels of the pairs worth a look in some rows: along rows, and down columns.

    A pixel's noise is ``table`` at its level times ``gains`` at its tile. ``bar`` counts in that noise.
    """
    height, width = z.shape
    found = np.empty((2, (bottom - top) * width), np.int32)
    counts = np.zeros(2, np.int64)
    bars, row_gains = np.empty(width, np.float32), np.empty(width, np.float32)
    entries = np.empty(width, np.uint16)
    padded, blank = np.full(width + 3, np.nan, np.float32), np.full(width, np.nan, np.float32)
    flags = np.zeros((width + 7) // 8 * 8, np.uint8)
    words = flags.view(np.uint64)
    for y in range(top, bottom):
        row, inner = z[y], padded[1:]
        if y == top or y >> tile_bits != (y - 1) >> tile_bits:
            for x in range(width):
                row_gains[x] = bar * gains[y >> tile_bits, x >> tile_bits]
        for x in range(width):
            inner[x] = row[x]
            entries[x] = _entry((row[x] + offset) * gain)
        for x in range(width):
            bars[x] = table[entries[x]]
        for x in range(width):
            bars[x] *= row_gains[x] * (row[x] + offset)
        for axis in range(2 if y + 1 < height else 1):
            if axis == 0:
                _flag(padded, inner, padded[2:], padded[3:], bars, peak, flags)
                flags[width - 1] = 0
            else:
                _flag(z[y - 1] if y else blank, row, z[y + 1], z[y + 2] if y + 2 < height else blank, bars, peak, flags)
            count = counts[axis]
            for word in range(len(words)):
                if words[word]:
                    for x in range(8 * word, min(8 * word + 8, width)):
                        found[axis, count] = y * width + x
                        count += flags[x]
            counts[axis] = count
    return found[0, : counts[0]], found[1, : counts[1]]


@kernel
def pair_up(
    z: Floats, offset: np.float32, gain: np.float32, table: Floats, gains: Floats, tile_bits: int,
    firsts: NDArray[np.int32], axis: int, widest: int, bar: np.float32,
) -> tuple[NDArray[np.int32], NDArray[np.int32], Floats]:  # fmt: skip
    """The fields of :class:`Pairs`, without those across a hole that is too wide or has level rims."""
    height, width = z.shape
    kept, gaps = np.empty_like(firsts), np.empty_like(firsts)
    sigmas = np.empty((len(firsts), 2), np.float32)
    count = 0
    for first in firsts:
        y = np.uint32(first) // np.uint32(width)
        x = first - y * width
        room = min(widest, height - 1 - y if axis else width - 1 - x)
        for gap in range(1, room + 1):
            other_y, other_x = y + gap * axis, x + gap * (1 - axis)
            there = z[other_y, other_x] + offset
            if there == there:
                here = z[y, x] + offset
                sigmas[count, 0] = table[_entry(here * gain)] * gains[y >> tile_bits, x >> tile_bits]
                sigmas[count, 1] = table[_entry(there * gain)] * gains[other_y >> tile_bits, other_x >> tile_bits]
                kept[count], gaps[count] = first, gap
                count += gap == 1 or abs(there - here) > bar * sigmas[count, 0] * here
                break
    return kept[:count], gaps[:count], sigmas[:count]
