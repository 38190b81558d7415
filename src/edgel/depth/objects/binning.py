"""Objects are found among cells of 2x2 pixels, and their outlines are then placed to the pixel.

A sensor's noise is correlated over about that distance, so little is lost, and the work falls to a quarter.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.surfaces.frame import CutFrame, Floats, Mask

Labels = NDArray[np.int32]

# A frame with fewer pixels than this has none to spare.
_FEWEST_PIXELS = 120_000


def binned(frame: CutFrame) -> CutFrame:
    """The frame at half its size each way, or itself if it is small."""
    height, width = frame.inverse.shape[0] // 2, frame.inverse.shape[1] // 2
    if 4 * height * width < _FEWEST_PIXELS:
        return frame
    old = frame.camera
    camera = replace(
        old, fx=old.fx / 2, fy=old.fy / 2, cx=(old.cx - 0.5) / 2, cy=(old.cy - 0.5) / 2, size=None
    )
    if old.directions is not None:
        cells = old.directions[: 2 * height, : 2 * width].reshape(height, 2, width, 2, 3)
        camera = replace(camera, directions=cells.mean(axis=(1, 3)))
    values, flags = np.empty((2, height, width), np.float32), np.zeros((3, height, width), bool)
    _bin(frame.inverse, frame.sigma, frame.flying, frame.cut_right, frame.cut_down, values, flags)
    depth = replace(frame.depth, z=frame.depth.z[: 2 * height : 2, : 2 * width : 2], camera=None)
    noise = replace(frame.noise, blur=frame.noise.blur / 2, correlation=frame.noise.correlation / 2)
    return CutFrame(depth, camera, noise, *values, *flags, known_scale=frame.scale)


def unbinned(labels: Labels, cells: CutFrame, frame: CutFrame) -> Labels:
    """Labels of cells as labels of pixels. On a border, a pixel goes with the cell nearest to it in depth."""
    if cells is frame:
        return labels
    out = np.empty(frame.inverse.shape, np.int32)
    _unbin(labels, cells.inverse, frame.inverse, out)
    return out


@kernel
def _bin(
    w: Floats, sigma: Floats, flying: Mask, cut_right: Mask, cut_down: Mask, values: Floats, flags: Mask
) -> None:
    """A cell is its readings' mean. If a jump crosses it, it is its first pixel, where cuts are read."""
    for row in range(values.shape[1]):
        y = 2 * row
        for column in range(values.shape[2]):
            x = np.uint64(2 * column)
            beside = x + np.uint64(1)
            a, b, c, d = w[y, x], w[y, beside], w[y + 1, x], w[y + 1, beside]
            crossed = cut_right[y, x] | cut_right[y + 1, x] | cut_down[y, x] | cut_down[y, beside]
            mixed = flying[y, x] | flying[y, beside] | flying[y + 1, x] | flying[y + 1, beside]
            total, noise = np.float32(0.25) * (a + b + c + d), sigma[y, x]
            right, down = cut_right[y, x] | cut_right[y, beside], cut_down[y, x] | cut_down[y + 1, x]
            if crossed or mixed or not total > 0:
                total, count = np.float32(0), 0
                for corner in range(1 if crossed else 4):
                    there, here = y + corner // 2, 2 * column + corner % 2
                    if w[there, here] > 0 and not flying[there, here]:
                        total, count, noise = total + w[there, here], count + 1, sigma[there, here]
                total /= np.float32(count)
                if not a > 0:
                    right |= cut_right[y + 1, x] | cut_right[y + 1, beside]
                    down |= cut_down[y, beside] | cut_down[y + 1, beside]
                if count == 0 and a > 0:
                    total, flags[0, row, column] = a, True
            values[0, row, column], values[1, row, column] = total, noise
            flags[1, row, column], flags[2, row, column] = right, down


@kernel
def _unbin(labels: Labels, cells: Floats, w: Floats, out: Labels) -> None:
    rows, columns = labels.shape
    for y in range(out.shape[0]):
        row = min(y // 2, rows - 1)
        other_row = min(max(row + 2 * (y % 2) - 1, 0), rows - 1)
        for column in range(columns):
            left, right = max(column - 1, 0), min(column + 1, columns - 1)
            own = labels[row, column]
            if labels[row, left] == own == labels[row, right] == labels[other_row, column] and right > column:
                out[y, 2 * column] = out[y, 2 * column + 1] = own
                continue
            for x in range(2 * column, out.shape[1] if column == columns - 1 else 2 * column + 2):
                label, other = own, right if x % 2 else left
                if w[y, x] > 0 and (labels[row, other] != own or labels[other_row, column] != own):
                    # Its own cell is three times as near, and a slope should not outweigh that.
                    least = abs(w[y, x] - cells[row, column]) / np.float32(2)
                    if not least >= 0:
                        least = np.float32(np.inf)
                    for there, here in ((row, other), (other_row, column), (other_row, other)):
                        if abs(w[y, x] - cells[there, here]) < least:
                            least, label = abs(w[y, x] - cells[there, here]), labels[there, here]
                out[y, x] = label
