"""The few pairs of pixels that are worth a posterior, and the noise at each.

Nearly all neighbours plainly lie on one surface. This pass over the whole frame vectorises, and reads the
frame as it is: a full-size temporary would cost more than the pass itself.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.noise.slopes import CELL_BITS

Floats = NDArray[np.float32]
f32 = np.float32

# The noise table has 32 entries to the octave, for levels from 2⁻⁸ to 2⁸. A float's top bits index it.
_SHIFT, _ENTRIES = 18, 512
_FIRST = (127 - 8) << 5
TABLE_LEVELS = (((np.arange(_ENTRIES, dtype=np.int32) + _FIRST) << _SHIFT) + (1 << _SHIFT - 1)).view(
    np.float32
)
# Local noise is measured in tiles of 2⁴ px, on every other row.
TILE_BITS, _ROW_STRIDE = 4, 2
# One pixel in 25 of white noise is a spike of over 1.5σ.
_SPIKY_SHARE, _SPIKE_SIGMAS = 0.04, 1.5
# A lesser excess is chance, and a greater leaves nothing to find.
_LEAST_GAIN, _MOST_GAIN = 1.4, 1e4
# A noisy patch does not end at a tile's border: the tiles around take this share of its gain.
_SPILL = 0.7
# Not all of the shared slope is taken off, so that a sheer ramp passes however long it is.
_TREND = 0.9
# Equal slopes must not be told apart by rounding, or results would depend on the unit. As a share of
# the reading.
_TIE = f32(1e-6)


class Pairs(NamedTuple):
    """Valid pixels that follow one another on a row or a column, perhaps across a hole. Arrays are (N,)."""

    first: NDArray[np.int32]  # Flat index of the upper or left pixel.
    position: NDArray[np.int32]  # Its index along its row or column.
    gap: NDArray[np.int32]  # Pixels to the other one.
    measures: Floats  # (N, 4) σ at each as a share of the depth, then the slope law's location and scale.


@kernel
def _entry(level: np.float32) -> np.uint16:
    bits = np.int32((f32(level).view(np.int32) >> _SHIFT) - _FIRST)
    return np.uint16(min(max(bits, np.int32(0)), np.int32(_ENTRIES - 1)))


@kernel
def look_up(z: Floats, offset: np.float32, gain: np.float32, table: Floats) -> Floats:
    """A table's entry for each pixel."""
    readings, entries = z.reshape(-1), np.empty(z.size, np.float32)
    for index in range(len(entries)):
        entries[index] = table[_entry((readings[index] + offset) * gain)]
    return entries.reshape(z.shape)


@kernel
def local_gains(z: Floats, offset: np.float32, gain: np.float32, table: Floats) -> Floats:
    """For each tile, how many times noisier than the table it is: dark, shiny and distant corners are.

    The measure is the height of spikes, pixels above or below all four neighbours, which no step, slope or
    pole makes.
    """
    height, width = z.shape
    rows, columns = ((height - 1) >> TILE_BITS) + 1, ((width - 1) >> TILE_BITS) + 1
    gains = np.ones((rows, columns), np.float32)
    spikes = np.full(((1 << TILE_BITS) // _ROW_STRIDE, columns << TILE_BITS), np.nan, np.float32)
    entries, sigmas = np.empty(max(width - 2, 0), np.uint16), np.empty(max(width - 2, 0), np.float32)
    counts = np.empty((2, spikes.shape[1]), np.int32)
    for row in range(rows):
        counts[:] = 0
        valid, high = counts[0], counts[1]
        lines = 0
        for y in range((row << TILE_BITS) + 1, min((row + 1) << TILE_BITS, height - 1), _ROW_STRIDE):
            left, middle, right, above, below = z[y], z[y][1:], z[y][2:], z[y - 1][1:], z[y + 1][1:]
            line = spikes[lines]
            lines += 1
            for x in range(len(entries)):
                entries[x] = _entry((middle[x] + offset) * gain)
            for x in range(len(entries)):
                sigmas[x] = table[entries[x]]
            for x in range(len(entries)):
                a, b, c, d, here = left[x], right[x], above[x], below[x], middle[x]
                size = max(here - max(max(a, b), max(c, d)), min(min(a, b), min(c, d)) - here)
                line[x] = f32(np.nan) if np.isnan(a + b + c + d) else size / (sigmas[x] * (here + offset))
            for x in range(len(entries)):
                valid[x] += line[x] == line[x]
                high[x] += line[x] > f32(_SPIKE_SIGMAS * _LEAST_GAIN)
        for column in range(columns):
            seen = over = 0
            for x in range(column << TILE_BITS, (column + 1) << TILE_BITS):
                seen, over = seen + valid[x], over + high[x]
            level = f32(_LEAST_GAIN)
            while over > max(_SPIKY_SHARE * seen, 2) and level < _MOST_GAIN:
                gains[row, column] = level * 2**0.25
                level, over = level * f32(2**0.5), 0
                for y in range(lines):
                    for x in range(column << TILE_BITS, (column + 1) << TILE_BITS):
                        over += spikes[y, np.uint64(x)] > level * f32(_SPIKE_SIGMAS)
    return _spilled(gains)


@kernel
def _spilled(gains: Floats) -> Floats:
    rows, columns = gains.shape
    spread = np.ones((rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            if gains[row, column] > 1:
                for y in range(max(row - 1, 0), min(row + 2, rows)):
                    for x in range(max(column - 1, 0), min(column + 2, columns)):
                        share = 1.0 if y == row and x == column else _SPILL
                        spread[y, x] = max(spread[y, x], share * gains[row, column])
    return spread


@kernel
def _flag(
    line: tuple[Floats, ...], bars: Floats, trend: np.float32, terrace: np.float32, flags: NDArray[np.uint8]
) -> None:
    """Mark the rims of holes, and the differences that are the largest of three and pass their bar.

    ``line`` has six arrays: the pixels far before, just before, in, and just and far after each pair. The
    slope that both sides share, times ``trend``, is taken off first. With no trend, only the bar counts.
    """
    behind, before, first, second, after, ahead = line
    for x in range(len(bars)):
        rise = second[x] - first[x]
        size, sign = abs(rise), f32(1) if rise > 0 else f32(-1)
        last, following = (first[x] - before[x]) * sign, (after[x] - second[x]) * sign
        left, right = (first[x] - behind[x]) * sign, (ahead[x] - second[x]) * sign
        # Comparisons with a missing neighbour are false, and so let the pair through.
        tie = _TIE * abs(first[x])
        beaten = (last + tie >= size) | (following > size + tie)
        over = size - bars[x]
        faint = max(over - terrace * bars[x], terrace * over)
        even = (left * trend > faint) & (right * trend > faint)
        step = (over > 0) & ((trend == 0) | ~(beaten | even))
        flags[x] = step | ((first[x] == first[x]) & (second[x] != second[x]))


@kernel
def screen(
    z: Floats, offset: np.float32, gain: np.float32, table: Floats, gains: Floats, tile_bits: int,
    top: int, bottom: int, bar: np.float32, reach: int, terrace: np.float32,
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:  # fmt: skip
    """Flat indices of the first pixels of the pairs worth a look in some rows: along rows, and down columns.

    A pixel's noise is ``table`` at its level times ``gains`` at its tile. ``bar`` counts in that noise. The
    slope on each side is measured over ``reach`` pixels; with 0, every pair over the bar is kept. On a
    slope the bar is higher by up to the share ``terrace``.
    """
    height, width = z.shape
    found = np.empty((2, (bottom - top) * width + 8), np.int32)
    counts = np.zeros(2, np.int64)
    bars, row_gains = np.empty(width, np.float32), np.empty(width, np.float32)
    entries = np.empty(width, np.uint16)
    padded, blank = np.full(width + 2 * reach + 3, np.nan, np.float32), np.full(width, np.nan, np.float32)
    flags = np.zeros((width + 7) // 8 * 8, np.uint8)
    words = flags.view(np.uint64)
    trend = f32(_TREND / reach if reach else 0)
    shifted = (
        padded[1:],
        padded[reach:],
        padded[reach + 1 :],
        padded[reach + 2 :],
        padded[reach + 3 :],
        padded[2 * reach + 2 :],
    )
    inner = shifted[2]

    def row_at(y: int) -> Floats:
        return z[y] if 0 <= y < height else blank

    for y in range(top, bottom):
        row = z[y]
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
                _flag(shifted, bars, trend, terrace, flags)
                flags[width - 1] = 0
            else:
                column = row_at(y - reach), row_at(y - 1), row, z[y + 1], row_at(y + 2), row_at(y + 1 + reach)
                _flag(column, bars, trend, terrace, flags)
            count = counts[axis]
            for word in range(len(words)):
                if words[word]:
                    for byte in range(8):
                        found[axis, np.uint64(count)] = y * width + 8 * word + byte
                        count += flags[8 * word + byte]
            counts[axis] = count
    return found[0, : counts[0]], found[1, : counts[1]]


@kernel
def pair_up(
    z: Floats, offset: np.float32, gain: np.float32, table: Floats, gains: Floats, tile_bits: int,
    firsts: NDArray[np.int32], axis: int, widest: int, bar: np.float32, laws: Floats,
) -> Pairs:  # fmt: skip
    """The pairs that start at some pixels, without those across a hole that is too wide or has level rims."""
    height, width = z.shape
    flat, stride, size = z.reshape(-1), width if axis else 1, height if axis else width
    kept, positions, gaps = np.empty_like(firsts), np.empty_like(firsts), np.empty_like(firsts)
    measures = np.empty((len(firsts), 4), np.float32)
    count = np.uint64(0)
    for first in firsts:
        y = np.uint32(first) // np.uint32(width)
        x = np.uint32(first - y * width)
        position = y if axis else x
        gap, room = 1, min(widest, size - 1 - position)
        while np.isnan(flat[np.uint64(first + gap * stride)]) and gap < room:
            gap += 1
        here, there = flat[np.uint64(first)] + offset, flat[np.uint64(first + gap * stride)] + offset
        other_y, other_x = y + gap * axis, x + gap * (1 - axis)
        sigma = table[_entry(here * gain)] * gains[np.uint32(y >> tile_bits), np.uint32(x >> tile_bits)]
        measures[count, 0] = sigma
        measures[count, 1] = (
            table[_entry(there * gain)]
            * gains[np.uint32(other_y >> tile_bits), np.uint32(other_x >> tile_bits)]
        )
        for part in range(2):
            measures[count, 2 + part] = laws[np.uint32(y >> CELL_BITS), np.uint32(x >> CELL_BITS), part]
        kept[count], positions[count], gaps[count] = first, position, gap
        count += np.uint64(abs(there - here) > (bar * sigma * here if gap > 1 else f32(0)))
    return Pairs(kept[:count], positions[:count], gaps[:count], measures[:count])
