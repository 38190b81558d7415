"""Where a picture does not look like the supports, patterned or not."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.surfaces.frame import Floats, Mask
from edgel.depth.surfaces.masks import eroded
from edgel.depth.surfaces.plane_fit import interpolation, smoothed

# A colour is its log brightness and two log ratios. This is added to each channel first, as noise is.
_BLACK = 16.0
_LOGS = np.log(np.arange(1021, dtype=np.float32) / 4 + np.float32(_BLACK))
# In those three terms: the width of a histogram's bin, and the difference that is plain.
_BIN, _PLAIN = (0.12, 0.05, 0.05), (0.5, 0.2)
_BINS, CODES = 32, 512
# The support's colour is sampled at every so many cells, and smoothed over so many samples in turn.
_SAMPLING, _WIDTHS = 6, (7.0, 3.5, 1.5)
# A colour belongs to a pattern if it is found in this share of the support's tiles, of which there are 8x8.
_TILES, _WIDESPREAD = 8, 0.25
# A shadow darkens by up to this much, and tints by up to this much and a quarter of its darkening.
_DARKEST, _TINT = 1.0, 0.17


@dataclass(frozen=True, eq=False)
class ColorCues:
    """Each array is (H, W), at the cells.

    Attributes:
        odd: Unlike any colour of the support nearby.
        foreign: Nor could a shadow explain it.
        plain: And it differs by much.
        code: uint16 below ``CODES``: the colour itself, coarsely.
    """

    odd: Mask
    foreign: Mask
    plain: Mask
    code: NDArray[np.uint16]

    @classmethod
    def of(cls, picture: NDArray[np.uint8], support: Mask) -> "ColorCues":
        """From an RGB picture of one or two pixels to a cell each way, and the cells of the supports."""
        height, width = support.shape
        colors, code = np.empty((3, height, width), np.float32), np.empty((height, width), np.uint16)
        _colors(picture, len(picture) // height, _LOGS, colors, code)
        light = _lighting(colors[:, ::_SAMPLING, ::_SAMPLING], support[::_SAMPLING, ::_SAMPLING])
        rows, columns = (
            interpolation(n, m, _SAMPLING, 0.0) for n, m in zip(support.shape, light.shape[1:], strict=True)
        )
        colors -= rows @ (light @ columns.T)
        bins, kinds = np.empty((height, width), np.uint16), np.empty((2, height, width), bool)
        _classify(colors, bins, kinds)
        odd = ~_widespread(bins, eroded(support, 2)).take(bins)
        foreign = odd & ~kinds[0]
        return cls(odd, foreign, foreign & kinds[1], code)


def _lighting(colors: Floats, support: Mask) -> Floats:
    """The support's own colour, by normalised convolutions that narrow as they leave out what differs."""
    light, used = np.zeros_like(colors), support
    for width in _WIDTHS if support.any() else ():
        rest = (colors - light) * used
        mean, prior = (
            rest.sum(axis=(1, 2), keepdims=True) / np.float32(np.count_nonzero(used)),
            np.float32(0.01),
        )
        light += (smoothed(rest, width) + prior * mean) / (smoothed(used.astype(np.float32), width) + prior)
        squares = np.sum(((colors - light) / np.array(_BIN, np.float32)[:, None, None]) ** 2, axis=0)
        used = support & (squares <= max(4, 6 * np.median(squares[support])))
    return light


def _widespread(bins: NDArray[np.uint16], support: Mask) -> Mask:
    """Which bins hold the support's colours, or lie beside one. A book fills few tiles, a pattern many."""
    rows, columns = (np.arange(size) * _TILES // size for size in bins.shape)
    counts, areas = np.zeros((_BINS**3, 2), np.int32), np.zeros(_TILES**2, np.int32)
    tiles = np.zeros(_BINS**3, np.int32)
    tops, lefts = (np.searchsorted(lines, np.arange(_TILES + 1)) for lines in (rows, columns))
    _count_tiles(bins, support, tops, lefts, counts, tiles, areas)
    common = tiles > _WIDESPREAD * np.count_nonzero(areas > bins.size / _TILES**2 / 12)
    common = common.reshape(_BINS, _BINS, _BINS)
    common[_BINS // 2, _BINS // 2, _BINS // 2] = True
    wide = common.copy()
    for axis in range(3):
        wide |= np.roll(common, 1, axis) | np.roll(common, -1, axis)
    return wide.ravel()


@kernel
def _colors(picture: NDArray, step: int, logs: Floats, colors: Floats, code: NDArray) -> None:
    last = step - 1
    for y in range(len(code)):
        above, below = picture[step * y].reshape(-1), picture[step * y + last].reshape(-1)
        for x in range(code.shape[1]):
            for channel in range(3):
                at, other = np.uint64(3 * step * x + channel), np.uint64(3 * (step * x + last) + channel)
                colors[channel, y, x] = logs[np.uint64(above[at]) + above[other] + below[at] + below[other]]
        for x in range(code.shape[1]):
            red, green, blue = colors[0, y, x], colors[1, y, x], colors[2, y, x]
            bright, first = (red + green + blue) / np.float32(3), red - green
            second = (red + green) / np.float32(2) - blue
            colors[0, y, x], colors[1, y, x], colors[2, y, x] = bright, first, second
            code[y, x] = (
                64 * _level(2.5 * bright - 6.75, 8)
                + 8 * _level(3 * first + 4.0, 8)
                + _level(3 * second + 4.0, 8)
            )


@kernel
def _level(value: float, count: int) -> np.int32:
    return np.int32(min(max(value, 0.0), count - 1.0))


@kernel
def _classify(colors: Floats, bins: NDArray, kinds: Mask) -> None:
    """Each difference's bin; whether a shadow could explain it; and whether it is plain."""
    middle = _BINS / 2 + 0.5
    for y in range(len(bins)):
        for x in range(bins.shape[1]):
            bright, first, second = colors[0, y, x], colors[1, y, x], colors[2, y, x]
            index = _level(bright / _BIN[0] + middle, _BINS) * _BINS + _level(first / _BIN[1] + middle, _BINS)
            bins[y, x] = index * _BINS + _level(second / _BIN[2] + middle, _BINS)
            tint = first * first + second * second
            kinds[0, y, x] = (bright < 0) & (bright > -_DARKEST) & (tint < (_TINT - bright / 4) ** 2)
            kinds[1, y, x] = (bright / _PLAIN[0]) ** 2 + tint / _PLAIN[1] ** 2 > 1


@kernel
def _count_tiles(
    bins: NDArray,
    support: Mask,
    rows: NDArray,
    columns: NDArray,
    counts: NDArray,
    tiles: NDArray,
    areas: NDArray,
) -> None:
    """For each bin, the tiles where it has three cells. ``counts`` holds its last tile and its cells."""
    for tile in range(len(areas)):
        for y in range(rows[tile // _TILES], rows[tile // _TILES + 1]):
            for x in range(columns[tile % _TILES], columns[tile % _TILES + 1]):
                if support[y, x]:
                    at = bins[y, x]
                    counts[at, 1] = 1 + (counts[at, 1] if counts[at, 0] == tile else 0)
                    counts[at, 0] = tile
                    tiles[at] += counts[at, 1] == 3
                    areas[tile] += 1
