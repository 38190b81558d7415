"""A photograph of any number type as float32 planes, at any level of a pyramid, a window at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.errors import EdgelError
from edgel.limits import check_pixels
from edgel.threads import bands, spread

Planes = NDArray[np.float32]
# Left, top, right, bottom, in whole pixels of one level. Right and bottom are excluded.
Patch = tuple[int, int, int, int]

# The noise is read from a grid of this many pixels a side, so its cost does not go with the image.
_SAMPLES = 48
# A picture whose noise is under the first share of its range is a rendering, and is given the second.
_NOISELESS, _LEAST_NOISE = 1e-5, 1e-3
# A stuck pixel differs from its neighbours by the picture's range, and by this many times their own.
_STUCK = 4
_AROUND = np.array([(y, x) for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y]).T
# The median of |N(0, 1)|, times the norm of the 3x3 filter that cancels straight ramps (Immerkær 1996).
_MEDIAN_RESPONSE = 0.6745 * 6
# Values are rescaled when their range is outside this, so that fourth powers fit a float32.
_USUAL_RANGE = (1e-4, 1e6)
# Values are shifted when they lie this many times their range from 0. One beyond the clip is no reading.
_FAR, _CLIP = 50, 1e8
# Pixels to a band: its planes stay in the cache.
BAND_PIXELS = 1 << 17


class Pyramid:
    """Levels of halving size. Pixel ``i`` of level ``n`` lies at ``(i + 0.5) * 2**n - 0.5`` in the image.

    Attributes:
        noise: The standard deviation of the image's noise, in its own values.
        gain: What the image's values are multiplied by: 1, unless their range is extreme.
        extent: The range of those values, stuck pixels apart.
        toned: Whether its values are tones, as those of a boolean silhouette are not.
    """

    def __init__(self, image: Any, threads: int = 1) -> None:
        self._image, self._threads = _checked(image), threads
        self._levels: dict[int, Planes] = {}
        self._opaque, self.toned = 0.0, self._image.dtype != bool
        if self._image.shape[2] in (2, 4):
            self._read_alpha()
        samples = _neighbourhoods(self._image[..., : -1 if self._opaque else None])
        # The median of each neighbourhood, which a stuck pixel cannot move.
        usual = _middle(*_middle(*samples))
        usual = usual[np.isfinite(usual)] if np.isfinite(usual).any() else np.zeros(1)
        level, extent = float(usual[0]), _extent(usual) or _departure(self._image, float(usual[0])) or 1.0
        self._range = float(usual.min()) - extent, float(usual.max()) + extent, extent
        self.gain = 1.0 if _USUAL_RANGE[0] < extent < _USUAL_RANGE[1] else 1 / extent
        self.extent = extent * self.gain
        # A float32 cannot hold small changes to a large value.
        self._offset = level if abs(level) > _FAR * extent else 0.0
        rounding = 12**-0.5 if self._image.dtype.kind in "ui" and extent > 16 else 0
        noise = _noise(samples, max(extent, _extent(samples)))
        self.noise = max(noise if noise > _NOISELESS * extent else _LEAST_NOISE * extent, rounding)

    @property
    def colour(self) -> bool:
        """Whether it has colour channels."""
        return self._image.shape[2] > 2

    def size(self, level: int) -> tuple[int, int]:
        """Width and height of a level."""
        height, width = self._image.shape[:2]
        return -(-width >> level), -(-height >> level)

    def planes(self, level: int, patch: Patch) -> Planes:
        """(C, h, w) pixels of a patch that lies inside the level. Only that patch is computed."""
        left, top, right, bottom = patch
        if level == 0:
            return self._converted(self._repaired(self._image[top:bottom, left:right], left, top))
        if level in self._levels:
            return np.ascontiguousarray(self._levels[level][:, top:bottom, left:right])
        width, height = self.size(level - 1)
        x, y = max(2 * left - 1, 0), max(2 * top - 1, 0)
        finer = self.planes(level - 1, (x, y, min(2 * right + 1, width), min(2 * bottom + 1, height)))
        halved = np.empty((len(finer), bottom - top, right - left), np.float32)
        _halve(finer, 2 * left - x, 2 * top - y, halved)
        return halved

    def keep(self, level: int) -> None:
        """Compute the whole of every level from 1 to this one, once."""
        if level == 0 or level in self._levels:
            return
        self.keep(level - 1)
        width, height = self.size(level)
        rows = bands(height, -(-4 * width * height // BAND_PIXELS))
        threads = self._threads if len(rows) > 4 else 1
        parts = spread(lambda band: self.planes(level, (0, band[0], width, band[1])), rows, threads)
        self._levels[level] = np.concatenate(parts, axis=1)

    def _read_alpha(self) -> None:
        """A constant alpha channel is dropped. One that varies is a cut-out, whose rim is an edge."""
        alpha = self._image[..., -1]
        if _extent(alpha):
            self._opaque = max(float(alpha[np.isfinite(alpha)].max()), 0.0)
        if not self._opaque:
            self._image = self._image[..., :-1]

    def _repaired(self, pixels: NDArray, left: int, top: int) -> NDArray:
        """Pixels with the hot and dead ones replaced. In bytes, none can outshine the edges round it."""
        low, high, extent = self._range
        if pixels.itemsize == 1 or not pixels.size or self._opaque:
            return pixels
        if low <= float(np.fmin.reduce(pixels, None)) and float(np.fmax.reduce(pixels, None)) <= high:
            return pixels
        y, x, channel = np.nonzero((pixels < np.float64(low)) | (pixels > np.float64(high)))
        height, width = self._image.shape[:2]
        rows, columns = _mirrored(top + y, _AROUND[0], height), _mirrored(left + x, _AROUND[1], width)
        around = np.sort(self._image[rows, columns, channel], axis=0)
        with np.errstate(all="ignore"):
            # The extremes are left out, since stuck pixels come in pairs too.
            spread = around[-2].astype(float) - around[1]
            stuck = np.abs(pixels[y, x, channel] - around[4].astype(float)) > extent + _STUCK * spread
        pixels = pixels.copy()
        pixels[y[stuck], x[stuck], channel[stuck]] = around[4, stuck]
        return pixels

    def _converted(self, pixels: NDArray) -> Planes:
        pixels = pixels.transpose(2, 0, 1)
        if pixels.dtype.kind != "f" and pixels.itemsize <= 2 and not self._opaque:
            return pixels.astype(np.float32, order="C")
        with np.errstate(all="ignore"):
            scaled = (
                pixels
                if (self.gain, self._offset) == (1, 0)
                else (pixels - np.float64(self._offset)) * self.gain
            )
            planes = scaled.astype(np.float32, order="C")
            if self._opaque:
                planes[:-1] *= (pixels[-1] / self._opaque).astype(np.float32)
            np.copyto(planes, np.float32(np.nan), where=np.abs(planes) > _CLIP)
        return planes


def _checked(image: Any) -> NDArray:
    """(H, W, C) view of a photograph."""
    try:
        array = np.asarray(image)
    except ValueError:
        raise EdgelError("an image must be an array, with rows of one length") from None
    pixels = array[..., None] if array.ndim == 2 else array
    if pixels.ndim != 3 or not 1 <= pixels.shape[2] <= 4 or pixels.dtype.kind not in "buif":
        raise EdgelError(
            f"an image must be numbers of shape (H, W) or (H, W, 3), not {array.dtype} of shape {array.shape}"
        )
    check_pixels(pixels.shape[1], pixels.shape[0])
    return pixels


def _neighbourhoods(image: NDArray) -> NDArray[np.float64]:
    """(3, 3, rows, columns, C) neighbourhoods of a grid of pixels."""
    if min(image.shape[:2]) < 3:
        image = np.pad(image, ((1, 1), (1, 1), (0, 0)), "edge")
    height, width, channels = image.shape
    # Odd steps, so that the samples do not all fall alike in a JPEG's blocks or a Bayer pattern.
    down, across = height // _SAMPLES | 1, width // _SAMPLES | 1
    shape = (height - 3) // down + 1, (width - 3) // across + 1, channels
    samples = np.empty((3, 3, *shape))
    with np.errstate(all="ignore"):
        for y, x in np.ndindex(3, 3):
            samples[y, x] = image[y : height - 2 + y : down, x : width - 2 + x : across]
    return samples


def _extent(values: NDArray) -> float:
    """The range of the finite values, or 0 if there are none."""
    finite = values[np.isfinite(values)] if values.dtype.kind == "f" else values
    return min(float(finite.max()) - float(finite.min()), 1e300) if finite.size else 0.0


def _middle(a: NDArray, b: NDArray, c: NDArray) -> NDArray:
    return np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))


def _departure(image: NDArray, level: float) -> float:
    """How far the pixels that differ from a flat ground typically do."""
    with np.errstate(all="ignore"):
        gaps = np.abs(image[image != np.float64(level)].astype(float) - level)
    gaps = gaps[np.isfinite(gaps)]
    return min(float(np.quantile(gaps, 0.9, method="lower")), 1e300) if gaps.size else 0.0


def _mirrored(places: NDArray, steps: NDArray, length: int) -> NDArray:
    """(steps, places) indices, reflected at the border."""
    return (length - 1 - np.abs(length - 1 - np.abs(places + steps[:, None]))).clip(0)


def _noise(samples: NDArray[np.float64], extent: float) -> float:
    with np.errstate(all="ignore"):
        rows = samples[0] - 2 * samples[1] + samples[2]
        response = np.abs(rows[0] - 2 * rows[1] + rows[2])
    response = response[np.isfinite(response)]
    if not response.size:
        return 0.0
    return min(
        float(np.partition(response, response.size // 2)[response.size // 2]) / _MEDIAN_RESPONSE, extent
    )


@kernel
def _halve(finer: Planes, left: int, top: int, halved: Planes) -> None:
    """Filter by (1, 3, 3, 1) / 8 each way and keep every other pixel. The border is repeated."""
    channels, height, width = finer.shape
    columns = halved.shape[2]
    line = np.empty(width + 4, np.float32)
    inner, start = line[1:], line[left:]
    three, norm = np.float32(3), np.float32(1 / 64)
    for channel in range(channels):
        for row in range(halved.shape[1]):
            y = top + 2 * row
            a, b = finer[channel, max(y - 1, 0)], finer[channel, y]
            c, d = finer[channel, min(y + 1, height - 1)], finer[channel, min(y + 2, height - 1)]
            for x in range(width):
                inner[x] = a[x] + d[x] + three * (b[x] + c[x])
            line[0] = line[1]
            line[width + 1] = line[width + 2] = line[width]
            out = halved[channel, row]
            for x in range(columns):
                out[x] = norm * (
                    start[2 * x] + start[2 * x + 3] + three * (start[2 * x + 1] + start[2 * x + 2])
                )
