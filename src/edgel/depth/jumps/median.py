"""A joint bilateral weighted median of inverse depth: each pixel's voters count by how alike they look."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.threads import bands, spread

Floats = NDArray[np.float32]
Mask = NDArray[np.bool_]
f32, u64 = np.float32, np.uint64

# Pixels are taken this many at a time along a row, so that the loops vectorise. Rows are padded by as many.
_TILE = 32
# The voters lie on a sunflower spiral, whose radius grows as this power: denser at the middle.
_VOTERS, _SPIRAL = 48, 0.65
# Slopes are measured over this many pixels, twice on each side.
_SLOPE_RUN = 6
# The median is bracketed by bisection, and is then the mean of the votes in the bracket.
_HALVINGS = 6
# Voters are tallied this many at a time, in registers.
_GROUP = 8
# The padded planes: the readings, the same with holes filled, three of colour, the bars, and the two results.
_OWN, _VOTES, _LUMA, _, _, _BARS, _MEDIANS, _SHARES, _PLANES = range(9)
# Rows of the kernels' table for one tile. After them, each voter has a row of values and one of weights.
_ACROSS, _DOWN, _LOW, _HIGH, _TOTAL, _SUM, _MASS, _BAR, _BEHIND, _VALUES = (row * _TILE for row in range(10))
_WEIGHTS = _VALUES + _VOTERS * _TILE


class Ballot(NamedTuple):
    """(N,) results for the pixels that were asked for, row by row."""

    median: Floats
    behind: Floats  # The share of the weight that lies farther than the pixel's bar.


def weighted_median(
    w: Floats, picture: NDArray[np.uint8], mixing: Floats, bars: Floats, wanted: Mask, reach: float,
    quantile: float, threads: int,
) -> Ballot:  # fmt: skip
    """A weighted quantile of the readings within ``reach`` (at most 32 px) of the ``wanted`` pixels.

    Args:
        w: (h, w) inverse depth.
        picture: (h, w, 3).
        mixing: (3, 3), to channels in which a weight falls by about e for each unit of summed difference.
        bars: For each wanted pixel, row by row, the inverse depth below which a voter counts as behind it.
    """
    (height, width), margin = w.shape, max(math.ceil(reach), 2 * _SLOPE_RUN)
    pitch = width + 3 * _TILE
    planes = np.empty((_PLANES, height + 2 * margin, pitch), f32)
    for border in (np.s_[:margin, :], np.s_[-margin:, :], np.s_[:, :_TILE], np.s_[:, _TILE + width :]):
        planes[:_LUMA, *border], planes[_LUMA:_MEDIANS, *border] = np.nan, 0
    places, tiles = np.empty(len(bars), np.intp), np.empty(len(bars), np.intp)
    _lay_out(w, picture, mixing, margin, planes)
    tiles = tiles[: _cover(wanted, bars, margin, pitch, planes[_BARS].reshape(-1), places, tiles)]

    rank = np.arange(_VOTERS)
    spiral = reach * (rank / _VOTERS) ** _SPIRAL * np.exp(1j * math.pi * (3 - math.sqrt(5)) * rank)
    offsets = np.rint([spiral.imag, spiral.real, spiral.imag / 2, spiral.real / 2]).astype(np.int64)

    def vote(band: tuple[int, int]) -> None:
        table = np.empty(_WEIGHTS + _VOTERS * _TILE, f32)
        own, voters, luma, red, blue, bars, medians, shares = planes.reshape(_PLANES, -1)
        run = tiles[slice(*band)]
        _vote(own, voters, luma, red, blue, bars, medians, shares, pitch, run, offsets, f32(quantile), table)

    spread(vote, bands(len(tiles), threads), threads)
    return Ballot(planes[_MEDIANS].take(places), planes[_SHARES].take(places))


@kernel
def _lay_out(w: Floats, picture: NDArray[np.uint8], mixing: Floats, margin: int, planes: Floats) -> None:
    """Copy a frame and its colours. A hole votes as its farther rim along the row: shadows are background."""
    for y in range(len(w)):
        row, last = u64(y + margin), -1
        for channel in range(3):
            a, b, c = mixing[channel, 0], mixing[channel, 1], mixing[channel, 2]
            line, colours = planes[_LUMA + channel, row, _TILE:], picture[y].reshape(-1)
            for x in range(w.shape[1]):
                line[x] = a * f32(colours[3 * x]) + b * f32(colours[3 * x + 1]) + c * f32(colours[3 * x + 2])
        for x in range(w.shape[1]):
            planes[_OWN, row, x + _TILE] = planes[_VOTES, row, x + _TILE] = w[y, x]
            planes[_BARS, row, x + _TILE] = 0
        for x in range(w.shape[1]):
            if w[y, x] > 0:
                for hole in range(last + 1, x if last >= 0 else 0):
                    planes[_VOTES, row, hole + _TILE] = w[y, last] if w[y, last] < w[y, x] else w[y, x]
                last = x


@kernel
def _cover(
    wanted: Mask, bars: Floats, margin: int, pitch: int, plane: Floats, places: NDArray, tiles: NDArray
) -> int:
    """Put the wanted pixels' bars in a flat plane, list their places, and list tiles that cover those."""
    count = covered = done = 0
    for y in range(len(wanted)):
        for x in range(wanted.shape[1]):
            if wanted[y, x]:
                at = (y + margin) * pitch + x + _TILE
                plane[at], places[done] = bars[done], at
                done += 1
                if at >= covered:
                    tiles[count], covered = at, at + _TILE
                    count += 1
    return count


@kernel
def _vote(
    own: Floats, voters: Floats, luma: Floats, red: Floats, blue: Floats, bars: Floats, medians: Floats,
    behind: Floats, pitch: int, tiles: NDArray, offsets: NDArray, quantile: np.float32, table: Floats,
) -> None:  # fmt: skip
    zero, one = f32(0), f32(1)
    for tile in tiles:
        # Votes are carried to the pixel along its surface's slope: the gentlest of four, if they all agree.
        for axis in range(2):
            run = _SLOPE_RUN * (pitch if axis else 1)
            for x in range(_TILE):
                low, high = f32(np.inf), f32(-np.inf)
                for part in range(-2, 2):
                    rise = own[u64(tile + x + (part + 1) * run)] - own[u64(tile + x + part * run)]
                    low, high = rise if rise < low else low, rise if rise > high else high
                slope = low if low > 0 else high if high < 0 else zero
                table[u64(axis * _DOWN + x)] = slope * f32(1 / _SLOPE_RUN) if low < high else zero
        for x in range(_TILE):
            table[_LOW + x] = table[_HIGH + x] = own[u64(tile + x)]
            table[_TOTAL + x], table[_BEHIND + x], table[_BAR + x] = zero, zero, bars[u64(tile + x)]
        for voter in range(_VOTERS):
            down, across = offsets[0, voter], offsets[1, voter]
            far, half = tile + down * pitch + across, tile + offsets[2, voter] * pitch + offsets[3, voter]
            for x in range(_TILE):
                at, to, mid = u64(tile + x), u64(far + x), u64(half + x)
                # The pixel half-way must look alike too, or the voter is beyond an edge.
                unlike = max(
                    abs(luma[to] - luma[at]) + abs(red[to] - red[at]) + abs(blue[to] - blue[at]),
                    abs(luma[mid] - luma[at]) + abs(red[mid] - red[at]) + abs(blue[mid] - blue[at]),
                )
                value = voters[to] - table[_ACROSS + x] * f32(across) - table[_DOWN + x] * f32(down)
                weight = (one / (one + unlike * f32(1 / 8))) ** 8
                table[_VALUES + voter * _TILE + x] = value
                table[_WEIGHTS + voter * _TILE + x] = weight if value > 0 else zero
        _bisect(table, quantile)
        for x in range(_TILE):
            mass = table[_MASS + x]
            medians[u64(tile + x)] = table[_SUM + x] / mass if mass > 0 else own[u64(tile + x)]
            behind[u64(tile + x)] = table[_BEHIND + x] / table[_TOTAL + x]


@kernel
def _bisect(table: Floats, quantile: np.float32) -> None:
    """Leave the weight of the votes at the quantile in ``_MASS``, and their weighted sum in ``_SUM``."""
    zero = f32(0)
    for voter in range(_VOTERS):
        for x in range(_TILE):
            value, weight = table[_VALUES + voter * _TILE + x], table[_WEIGHTS + voter * _TILE + x]
            table[_LOW + x] = value if (value < table[_LOW + x]) & (value > 0) else table[_LOW + x]
            table[_HIGH + x] = value if value > table[_HIGH + x] else table[_HIGH + x]
            table[_TOTAL + x] += weight
            table[_BEHIND + x] += weight if value < table[_BAR + x] else zero
    for _ in range(_HALVINGS):
        for x in range(_TILE):
            table[_SUM + x], table[_MASS + x] = (table[_LOW + x] + table[_HIGH + x]) / f32(2), zero
        for group in range(0, _VOTERS * _TILE, _GROUP * _TILE):
            for x in range(_TILE):
                middle, mass = table[_SUM + x], table[_MASS + x]
                for voter in range(_GROUP):
                    at = group + voter * _TILE + x
                    weight = table[_WEIGHTS + at]
                    mass += weight if table[_VALUES + at] < middle else zero
                table[_MASS + x] = mass
        for x in range(_TILE):
            under = table[_MASS + x] < quantile * table[_TOTAL + x]
            table[_LOW + x] = table[_SUM + x] if under else table[_LOW + x]
            table[_HIGH + x] = table[_HIGH + x] if under else table[_SUM + x]
    for x in range(_TILE):
        table[_SUM + x] = table[_MASS + x] = zero
    for voter in range(_VOTERS):
        for x in range(_TILE):
            value, weight = table[_VALUES + voter * _TILE + x], table[_WEIGHTS + voter * _TILE + x]
            inside = (value >= table[_LOW + x]) & (value <= table[_HIGH + x])
            table[_SUM + x] += weight * value if inside else zero
            table[_MASS + x] += weight if inside else zero
