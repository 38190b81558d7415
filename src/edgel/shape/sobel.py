"""A photograph's edgels: sub-pixel peaks of the Sobel gradient, each with the uncertainty of its angle."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Edgels, Floats, Window
from edgel.shape.pyramid import BAND_PIXELS, Patch, Planes, Pyramid
from edgel.threads import bands, spread

# The noise in each component of Sobel / 8, for unit pixel noise (Assheton and Hunter, eq. 16).
GRADIENT_NOISE = math.sqrt(12) / 8
# Weaker gradients, in units of that noise, are dropped. Noise alone passes at one pixel in 20.
WEAKEST = 2.5
# An edgel needs the gradients beside it, and they need the pixels beside them.
_MARGIN = 2
_DEEPEST_LEVEL = 30
# Above any gradient, and within a float32.
_MOST_NOISE = 1e30
# A plain edge is this many times the weakest, and this share of it is in lightness, so that it has a sign.
PLAIN, _IN_LIGHTNESS = 3.0, np.float32(0.3)
# A thin line's stronger side counts as this share of the weaker, whose peak then lies just within its pixel.
_FAR_SIDE = np.float32(0.9)


class PhotoEdgels:
    """A photograph as an :class:`edgel.edgels.EdgelSource`.

    Args:
        image: (H, W), or (H, W, C) with grey or colour channels and perhaps alpha, of any number type.
            NaN and infinity make no edges. It is read as needed and not copied.
        threads: For large images.

    Attributes:
        noise: The estimated standard deviation of the image's noise, in its own values.
        pyramid: Its pixels.
    """

    def __init__(self, image: Any, threads: int = 1) -> None:
        self.pyramid, self._threads = Pyramid(image, threads), threads
        self._levels: dict[int, Edgels] = {}
        self.noise = self.pyramid.noise

    @property
    def size(self) -> tuple[int, int]:
        """Width and height of the full image."""
        return self.pyramid.size(0)

    def edgels(self, level: int = 0, window: Window | None = None) -> Edgels:
        """Edgels about ``2**level`` pixels apart along each edge, all of them or those in a window.

        Whole levels are kept. A window costs in proportion to its own area.
        """
        level = min(level, _DEEPEST_LEVEL)
        whole = (0, 0, *self.pyramid.size(level))
        patch = whole if window is None else covering(window, level, whole)
        if patch != whole:
            found = self._extract(level, patch)
        elif level in self._levels:
            found = self._levels[level]
        else:
            self.pyramid.keep(level)
            found = self._levels[level] = self._extract(level, whole)
        return found if window is None else found.within(window)

    def _extract(self, level: int, patch: Patch) -> Edgels:
        left, top, right, bottom = patch
        width, height = self.pyramid.size(level)
        # Averaging four pixels halves white noise. The filter does better, but real noise is not white.
        noise = min(GRADIENT_NOISE * self.noise * self.pyramid.gain / 2**level, _MOST_NOISE)

        def peaks(band: tuple[int, int]) -> Floats:
            x, y = max(left - _MARGIN, 0), max(top + band[0] - _MARGIN, 0)
            padded = (x, y, min(right + _MARGIN, width), min(top + band[1] + _MARGIN, height))
            inner = (left - x, top + band[0] - y, right - x, top + band[1] - y)
            found = np.empty((5, (right - left) * (band[1] - band[0])), np.float32)
            count = _peaks(self.pyramid.planes(level, padded), *inner, x, y, WEAKEST * noise, found)
            return found[:, :count].copy()

        if right <= left or bottom <= top:
            return Edgels(*np.empty((5, 0), np.float32))
        rows = bands(bottom - top, -(-(right - left) * (bottom - top) // BAND_PIXELS))
        parts = spread(peaks, rows, self._threads if len(rows) > 2 else 1)
        x, y, gx, gy, weight = np.concatenate(parts, axis=1)
        step = 2**level
        shift = (step - 1) / 2
        return Edgels(x * step + shift, y * step + shift, np.arctan2(gy, gx), noise / weight, weight)


def sobel_gradient(image: Any) -> tuple[Floats, Floats]:
    """The (H, W) x and y gradients, Sobel / 8, with the border repeated.

    In colour the gradient lies along the greatest change of all channels together, towards the lighter side.

    Example:
        >>> gx, gy = sobel_gradient(np.arange(5.0) * np.ones((5, 1)))
        >>> float(gx[2, 2]), float(gy[2, 2])
        (1.0, 0.0)
    """
    pyramid = Pyramid(image)
    width, height = pyramid.size(0)
    planes = pyramid.planes(0, (0, 0, width, height))
    gradient, scratch = np.empty((height, 4, width), np.float32), np.empty((7, width + 2), np.float32)
    for y in range(height):
        _gradient_row(planes, y, scratch, gradient[y])
    return gradient[:, 0] / pyramid.gain, gradient[:, 1] / pyramid.gain


def covering(window: Window, level: int, whole: Patch) -> Patch:
    """The pixels of a level whose edgels may lie in a window."""
    left, top, right, bottom = ((min(max(edge, -1e9), 1e9) + 0.5) / 2**level for edge in window)
    return (
        max(math.floor(left) - 1, 0),
        max(math.floor(top) - 1, 0),
        min(math.ceil(right) + 1, whole[2]),
        min(math.ceil(bottom) + 1, whole[3]),
    )


@kernel
def _sobel_row(plane: NDArray, y: int, scratch: NDArray, gx: Floats, gy: Floats) -> None:
    height, width = plane.shape
    above, row, below = plane[max(y - 1, 0)], plane[y], plane[min(y + 1, height - 1)]
    smooth, change = scratch[0], scratch[1]
    eighth = np.float32(0.125)
    for x in range(width):
        smooth[x + 1] = above[x] + row[x] + row[x] + below[x]
        change[x + 1] = below[x] - above[x]
    smooth[0], smooth[width + 1] = smooth[1], smooth[width]
    change[0], change[width + 1] = change[1], change[width]
    for x in range(width):
        gx[x] = eighth * (smooth[x + 2] - smooth[x])
    for x in range(width):
        gy[x] = eighth * (change[x] + change[x + 1] + change[x + 1] + change[x + 2])


@kernel
def _gradient_row(planes: Planes, y: int, scratch: NDArray, out: NDArray) -> None:
    """One row's gx, gy and magnitude. Colour takes the structure tensor's main axis (Di Zenzo 1986).

    In colour, a fourth row says whether the gradient has a lighter side.
    """
    channels, _, width = planes.shape
    gx, gy, magnitude = out[0], out[1], out[2]
    if channels == 1:
        _sobel_row(planes[0], y, scratch, gx, gy)
        for x in range(width):
            magnitude[x] = np.sqrt(gx[x] * gx[x] + gy[x] * gy[x])
        return
    xx, xy, yy, sum_x, sum_y = scratch[2], scratch[3], scratch[4], scratch[5], scratch[6]
    zero, half, share = np.float32(0), np.float32(0.5), np.float32(1 / channels)
    for x in range(width):
        xx[x] = xy[x] = yy[x] = sum_x[x] = sum_y[x] = zero
    for channel in range(channels):
        _sobel_row(planes[channel], y, scratch, gx, gy)
        for x in range(width):
            xx[x] += gx[x] * gx[x]
            xy[x] += gx[x] * gy[x]
            yy[x] += gy[x] * gy[x]
        for x in range(width):
            sum_x[x] += gx[x]
            sum_y[x] += gy[x]
    for x in range(width):
        excess = half * (xx[x] - yy[x])
        root = np.sqrt(excess * excess + xy[x] * xy[x])
        magnitude[x] = np.sqrt(share * (half * (xx[x] + yy[x]) + root))
        gx[x] = root + excess if excess > 0 else xy[x]
        gy[x] = xy[x] if excess > 0 else root - excess
    for x in range(width):
        length = np.sqrt(gx[x] * gx[x] + gy[x] * gy[x])
        factor = magnitude[x] / length if length > 0 else zero
        factor = factor if gx[x] * sum_x[x] + gy[x] * sum_y[x] >= 0 else -factor
        gx[x] *= factor
        gy[x] *= factor
    for x in range(width):
        lightness = share * np.sqrt(sum_x[x] * sum_x[x] + sum_y[x] * sum_y[x])
        out[3, x] = lightness > _IN_LIGHTNESS * magnitude[x]


@kernel
def _peaks(
    planes: Planes,
    left: int,
    top: int,
    right: int,
    bottom: int,
    shift_x: int,
    shift_y: int,
    weakest: float,
    found: Floats,
) -> int:
    """Write x, y, gx, gy and magnitude of the gradient's peaks in a patch as columns, and count them.

    A peak is sought along the pixel axis nearer to the gradient, where a parabola through three magnitudes
    places a sharp step exactly (Devernay 1995).
    """
    _, height, width = planes.shape
    left, top, right, bottom = max(left, 1), max(top, 1), min(right, width - 1), min(bottom, height - 1)
    span = right - left
    if span <= 0 or bottom <= top:
        return 0
    rows, scratch = np.ones((3, 4, width), np.float32), np.empty((7, width + 2), np.float32)
    offset, chosen = np.empty(span, np.float32), np.empty(span + 1, np.uint32)
    least, half, no_peak = np.float32(weakest), np.float32(0.5), np.float32(9)
    plain, count = np.float32(PLAIN * weakest), 0
    for y in range(top - 2, bottom):
        _gradient_row(planes, y + 1, scratch, rows[(y + 1) % 3])
        if y < top:
            continue
        gx, gy, line = rows[y % 3, 0, left:], rows[y % 3, 1, left:], rows[y % 3, 2, left - 1 :]
        above, below = rows[(y - 1) % 3, 2, left:], rows[(y + 1) % 3, 2, left:]
        beside, signed = rows[y % 3, 0, left - 1 :], rows[y % 3, 3, left:]
        over, under = rows[(y - 1) % 3, 1, left:], rows[(y + 1) % 3, 1, left:]
        for x in range(span):
            across, middle = abs(gx[x]) >= abs(gy[x]), line[x + 1]
            west, east, north, south = line[x], line[x + 2], above[x], below[x]
            before, after = (west if across else north), (east if across else south)
            # The far side of a thin line faces the other way, and hides no plain edge, however strong it is.
            west, east, north, south = beside[x], beside[x + 2], over[x], under[x]
            sense = (gx[x] if across else gy[x]) * signed[x] * np.float32(middle > plain)
            if (before >= middle) & (sense * (west if across else north) < 0):
                before = _FAR_SIDE * middle
            if (after >= middle) & (sense * (east if across else south) < 0):
                after = _FAR_SIDE * middle
            vertex = half * (after - before) / ((middle - before) + (middle - after))
            offset[x] = vertex if (middle > before) & (middle >= after) & (middle > least) else no_peak
        hits = 0
        for x in range(span):
            chosen[hits] = x
            hits += offset[x] < no_peak
        for hit in range(hits):
            at = chosen[hit]
            along_x = offset[at] * np.float32(abs(gx[at]) >= abs(gy[at]))
            found[0, count] = np.float32(at + left + shift_x) + along_x
            found[1, count] = np.float32(y + shift_y) + (offset[at] - along_x)
            found[2, count], found[3, count], found[4, count] = gx[at], gy[at], line[at + 1]
            count += 1
    return count
