"""A few dozen rows and columns of a frame, end to end, on which its noise and its history are measured."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel

Floats = NDArray[np.float32]
f32 = np.float32

# Rows that are taken, and as many columns.
_LINES = 24
# Missing pixels before and after each line, so that nothing is measured from one to the next.
GAP = 8
# Lines lie at multiples of the golden ratio, which no lattice or relief keeps step with.
_GOLDEN = (5**0.5 - 1) / 2
# A reading at a hole's rim has had a zero blended in if it is smaller than the next by this factor.
_DIP = f32(1.1)


class Survey(NamedTuple):
    """Counts along the transects.

    Attributes:
        readings: Valid pixels.
        rims: Those that come before a hole.
        dips: Rims whose stored value sinks towards the hole, on whichever side of holes has fewer.
        slopes: Pairs of pixels between two plain rises, or two plain falls.
        repeats: Those of them that are equal.
    """

    readings: int
    rims: int
    dips: int
    slopes: int
    repeats: int


def transects_of(w: Floats) -> Floats:
    """Some rows and columns of an (H, W) map as one (N,) array, with NaN between them."""
    rows, columns = w[_lines(w.shape[0])], w[:, _lines(w.shape[1])].T
    sizes = [len(lines) * (lines.shape[1] + GAP) for lines in (rows, columns)]
    joined = np.full(sum(sizes) + GAP, np.nan, f32)
    for lines, part in ((rows, joined[: sizes[0]]), (columns, joined[sizes[0] : -GAP])):
        part.reshape(len(lines), lines.shape[1] + GAP)[:, GAP:] = lines
    return joined


def survey(transects: Floats, distance: bool, plain: float) -> Survey:
    """Look for the marks of resampling in inverse depth. A rise of the share ``plain`` is not rounding."""
    readings, rims, before, after, slopes, repeats = _count(transects, distance, f32(plain))
    return Survey(readings, rims, min(before, after), slopes, repeats)


@lru_cache(maxsize=8)
def _lines(size: int) -> NDArray[np.intp]:
    places = (np.arange(_LINES) + np.arange(1, _LINES + 1) * _GOLDEN % 1) * size / _LINES
    return np.array(sorted(set(places.astype(int).tolist()))[:size], np.intp)


@kernel
def _count(w: Floats, distance: bool, plain: np.float32) -> tuple[int, int, int, int, int, int]:
    readings = rims = before = after = slopes = repeats = 0
    for x in range(len(w) - 3):
        a, b, c, d = w[x], w[x + 1], w[x + 2], w[x + 3]
        left, right = (c, b) if distance else (b, c)
        readings += c == c
        rims += (c == c) & (d != d)
        before += (d != d) & (left > _DIP * right)
        after += (a != a) & (right > _DIP * left)
        slope = ((b - a) * (d - c) > 0) & (abs(b - a) > plain * b) & (abs(d - c) > plain * b)
        slopes += slope
        repeats += slope & (b == c)
    return readings, rims, before, after, slopes, repeats
