"""A picture in another frame: a photograph's pixels are resampled, and other sources' edgels are moved."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Edgels, EdgelSource, Window
from edgel.shape.perspective.homography import Map, Points, box_points
from edgel.shape.pyramid import Planes
from edgel.shape.sobel import PhotoEdgels
from edgel.threads import bands, spread

# The map is computed at every so many pixels. Between them it is linear to about a thousandth of a pixel.
MESH = 4
# Edgels that a map pulls further apart than this are copied along their edge, up to so many times.
WIDEST_SPACING, MOST_COPIES = 1.1, 8
# Pixels to a band of the output.
BAND = 1 << 17


@dataclass(frozen=True, eq=False)
class Remap:
    """A frame of some width and height, and the maps between its pixels and a picture's."""

    to_image: Map
    from_image: Map
    size: tuple[int, int]

    def source(self, source: EdgelSource, threads: int = 1) -> EdgelSource:
        """The picture's edgels in this frame."""
        if isinstance(source, PhotoEdgels):
            return WarpedPhoto(source, self, threads)
        return MovedEdgels(source, self)

    def picture(self, photo: PhotoEdgels, threads: int = 1) -> NDArray[np.float32]:
        """(H, W, C) a photograph in this frame, by cubic convolution (Keys 1981). NaN outside it."""
        mesh, (width, height) = self._mesh, self.size
        low = np.nan_to_num(np.fmin.reduce(mesh, axis=(0, 1))) - 2
        high = np.nan_to_num(np.fmax.reduce(mesh, axis=(0, 1))) + 3
        left, top = np.clip(low, 0, np.subtract(photo.size, 1)).astype(int).tolist()
        right, bottom = np.clip(high, (left + 1, top + 1), photo.size).astype(int).tolist()
        planes = photo.pyramid.planes(0, (left, top, right, bottom))
        warped = np.empty((len(planes), height, width), np.float32)
        rows = bands(height, -(-width * height // BAND))
        spread(lambda band: _resample(planes, mesh, left, top, *band, warped), rows, threads)
        return np.moveaxis(warped, 0, -1)

    def mask(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """An (H, W) mask of the picture in this frame."""
        return self.picture(PhotoEdgels(mask))[..., 0] > 0.5

    @cached_property
    def _mesh(self) -> Points:
        x, y = (MESH * np.arange((length - 1) // MESH + 2.0) for length in self.size)
        return np.ascontiguousarray(self.to_image(np.stack(np.meshgrid(x, y), axis=-1)))


class MovedEdgels:
    """An :class:`edgel.edgels.EdgelSource`: another's edgels, in a frame of about the same resolution."""

    def __init__(self, source: EdgelSource, warp: Remap) -> None:
        self.size, self._source, self._warp = warp.size, source, warp

    def edgels(self, level: int = 0, window: Window | None = None) -> Edgels:
        """Edgels about ``2**level`` pixels apart along each edge, all of them or those in a window."""
        whole = (-0.5, -0.5, self.size[0] - 0.5, self.size[1] - 0.5)
        left, top, right, bottom = np.clip(window or whole, whole[:2] * 2, whole[2:] * 2).tolist()
        seen = self._warp.to_image(box_points((left + 0.5, top + 0.5, right - left, bottom - top), 5))
        low, high = (seen.min(axis=0) - 2**level).tolist(), (seen.max(axis=0) + 2**level).tolist()
        edgels = self._source.edgels(level, (*low, *high) if np.isfinite(seen).all() else None)
        return _moved(edgels, self._warp.from_image, 2**level).within((left, top, right, bottom))


class WarpedPhoto(PhotoEdgels):
    """A resampled photograph, whose finest edgels are still those of the camera's own pixels.

    Interpolation shifts a sharp edge by a few hundredths of a pixel, which would triple the error of a pose.
    """

    def __init__(self, photo: PhotoEdgels, warp: Remap, threads: int) -> None:
        super().__init__(warp.picture(photo, threads), threads)
        # Interpolation also smooths the noise from pixel to pixel, where it is measured, but not beyond.
        self.noise = max(self.noise, photo.noise * photo.pyramid.gain)
        self._finest = MovedEdgels(photo, warp)

    def edgels(self, level: int = 0, window: Window | None = None) -> Edgels:
        """Edgels about ``2**level`` pixels apart along each edge, all of them or those in a window."""
        return super().edgels(level, window) if level else self._finest.edgels(0, window)


def _moved(edgels: Edgels, mapping: Map, step: int) -> Edgels:
    """Edgels under a map. One that is stretched along its edge becomes several, so as to leave no gaps."""
    places = np.stack([edgels.x, edgels.y], axis=-1).astype(float)
    along = np.stack([-np.sin(edgels.angle), np.cos(edgels.angle)], axis=-1)
    places, ahead = mapping(np.stack([places, places + along]))
    along = ahead - places
    counts = np.ceil(np.nan_to_num(np.hypot(*along.T)) / WIDEST_SPACING).clip(max=MOST_COPIES).astype(int)
    index = np.repeat(np.arange(len(edgels)), counts)
    share = (np.arange(len(index)) - (counts.cumsum() - counts)[index] + 0.5) / counts[index] - 0.5
    x, y = (places[index] + step * share[:, None] * along[index]).T
    angle = np.arctan2(-along[:, 0], along[:, 1])
    return Edgels(x, y, angle[index], edgels.sigma[index], edgels.weight[index])


@kernel
def _cubic(share: np.float32) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    """The weights of four pixels, for a point that is some share of the way from the second to the third."""
    half, one = np.float32(0.5), np.float32(1)
    bulge = half * share * (one - share)
    first, last = bulge * (share - one), -bulge * share
    return first, one - share - first - first + last, share + first - last - last, last


@kernel
def _resample(
    planes: Planes, mesh: Points, left: int, top: int, start: int, stop: int, warped: Planes
) -> None:
    """Fill some rows from planes whose first pixel is at ``left, top`` of the picture."""
    channels, height, width = planes.shape
    for row in range(start, stop):
        above, down = row // MESH, row % MESH / MESH
        for node in range(mesh.shape[1] - 1):
            x0 = (1 - down) * mesh[above, node, 0] + down * mesh[above + 1, node, 0] - left
            y0 = (1 - down) * mesh[above, node, 1] + down * mesh[above + 1, node, 1] - top
            x1 = (1 - down) * mesh[above, node + 1, 0] + down * mesh[above + 1, node + 1, 0] - left
            y1 = (1 - down) * mesh[above, node + 1, 1] + down * mesh[above + 1, node + 1, 1] - top
            for column in range(node * MESH, min((node + 1) * MESH, warped.shape[2])):
                across = column / MESH - node
                x, y = x0 + across * (x1 - x0), y0 + across * (y1 - y0)
                if not (-0.5 <= x <= width - 0.5 and -0.5 <= y <= height - 0.5):
                    for channel in range(channels):
                        warped[channel, row, column] = np.nan
                    continue
                i, j = math.floor(x), math.floor(y)
                a, b, c, d = _cubic(np.float32(x - i))
                weights = _cubic(np.float32(y - j))
                ia, ib = np.uint64(max(i - 1, 0)), np.uint64(max(i, 0))
                ic, id_ = np.uint64(min(i + 1, width - 1)), np.uint64(min(i + 2, width - 1))
                for channel in range(channels):
                    total = np.float32(0)
                    for tap in range(4):
                        line = np.uint64(min(max(j - 1 + tap, 0), height - 1))
                        near = b * planes[channel, line, ib] + c * planes[channel, line, ic]
                        far = a * planes[channel, line, ia] + d * planes[channel, line, id_]
                        total += weights[tap] * (near + far)
                    warped[channel, row, column] = total
