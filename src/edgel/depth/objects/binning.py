"""Objects are found among cells of 2x2 pixels, and their outlines are then placed to the pixel.

A sensor's noise is correlated over about that distance, so little is lost, and the work falls to a quarter.
"""

from dataclasses import replace

import numpy as np

from edgel.compiled import kernel
from edgel.depth.surfaces.frame import CutFrame, Floats, Mask
from edgel.depth.surfaces.masks import Labels, dilated, outlines

# A frame with fewer pixels than this has none to spare.
_FEWEST_PIXELS = 150_000
# In cells: how far from its true place a border along a crease may lie.
_SEAM = 2
# A blurred outline drags the readings within so many times the blur towards the other side.
_SKIRT = 2.0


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
    _bin(
        frame.inverse,
        frame.sigma,
        frame.flying,
        frame.cut_right,
        frame.cut_down,
        np.empty(2 * width, bool),
        values,
        flags,
    )
    noise = replace(frame.noise, blur=frame.noise.blur / 2, correlation=frame.noise.correlation / 2)
    (inverse, sigma), (flying, right, down) = values, flags
    return CutFrame(frame.depth, camera, noise, inverse, sigma, flying, right, down, frame.scale)


def unbinned(labels: Labels, cells: CutFrame, frame: CutFrame) -> Labels:
    """Cells' labels as pixels'. Round those over 0, a pixel goes with the cell nearest to it in depth."""
    if cells is frame:
        return labels
    out = np.empty(frame.inverse.shape, np.int32)
    _unbin(labels, cells.inverse, frame.inverse, outlines(labels), out)
    return out


def doubtful(labels: Labels, core: Mask, on: Mask, cells: CutFrame, frame: CutFrame) -> Mask:
    """The pixels of objects whose readings may be another surface's.

    They lie outside the ``core`` cells, on a blurred outline, or near a crease with anything but
    the supports that they stand ``on``, which is
    placed only to a cell or two.
    """
    seam, solid = (
        np.zeros(labels.shape, bool),
        (cells.inverse > 0) & ~cells.flying & ((labels > 0) | ~dilated(on)),
    )
    for cuts, first, second in (
        (cells.cut_down, np.s_[:-1], np.s_[1:]),
        (cells.cut_right, np.s_[:, :-1], np.s_[:, 1:]),
    ):
        meet = (labels[first] != labels[second]) & solid[first] & solid[second] & ~cuts[first]
        seam[first] |= meet
        seam[second] |= meet
    seam = dilated(seam, _SEAM) | ((labels > 0) & ~core)
    if skirt := round(_SKIRT * cells.noise.blur):
        seam |= dilated(outlines(labels), skirt - 1)
    if cells is frame:
        return seam
    out = np.zeros(frame.inverse.shape, bool)
    wide = (seam * np.uint16(0x0101)).view(bool)
    out[0 : 2 * len(seam) : 2, : wide.shape[1]] = out[1 : 2 * len(seam) : 2, : wide.shape[1]] = wide
    return out


@kernel
def _bin(
    w: Floats,
    sigma: Floats,
    flying: Mask,
    cut_right: Mask,
    cut_down: Mask,
    odd: Mask,
    values: Floats,
    flags: Mask,
) -> None:
    """A cell is its readings' mean. If a jump crosses it, it is its first pixel, where cuts are read."""
    for row in range(values.shape[1]):
        y = 2 * row
        above, below, noise, means, noises = w[y], w[y + 1], sigma[y], values[0, row], values[1, row]
        for at in range(len(odd)):
            cut = cut_right[y, at] | cut_right[y + 1, at] | cut_down[y, at] | cut_down[y + 1, at]
            odd[at] = cut | flying[y, at] | flying[y + 1, at] | ((above[at] > 0) != (below[at] > 0))
        for column in range(len(means)):
            x, beside = np.uint64(2 * column), np.uint64(2 * column + 1)
            means[column] = np.float32(0.25) * (above[x] + above[beside] + below[x] + below[beside])
            noises[column] = noise[x]
        for column in range(len(means)):
            x, beside = np.uint64(2 * column), np.uint64(2 * column + 1)
            if not (odd[x] | odd[beside] | ((above[x] > 0) != (above[beside] > 0))):
                continue
            crossed = cut_right[y, x] | cut_right[y + 1, x] | cut_down[y, x] | cut_down[y, beside]
            total, count, blank = np.float32(0), 0, not above[x] > 0
            for corner in range(1 if crossed else 4):
                there, here = y + corner // 2, 2 * column + corner % 2
                if w[there, here] > 0 and not flying[there, here]:
                    total, count, noises[column] = total + w[there, here], count + 1, sigma[there, here]
            means[column] = total / np.float32(count) if count else above[x]
            flags[0, row, column] = count == 0 and not blank
            right, down = cut_right[y, x] | cut_right[y, beside], cut_down[y, x] | cut_down[y + 1, x]
            # If this cell or the next lacks its first pixel, the way between them is by their second line.
            next_x, next_y = min(2 * column + 2, len(above) - 1), min(y + 2, len(w) - 1)
            if blank or not above[next_x] > 0:
                right |= cut_down[y, x] | cut_right[y + 1, x] | cut_right[y + 1, beside] | cut_down[y, next_x]
            if blank or not w[next_y, x] > 0:
                down |= cut_right[y, x] | cut_down[y, beside] | cut_down[y + 1, beside] | cut_right[next_y, x]
            flags[1, row, column], flags[2, row, column] = right, down


@kernel
def _unbin(labels: Labels, cells: Floats, w: Floats, border: Mask, out: Labels) -> None:
    rows, columns = labels.shape
    for y in range(out.shape[0]):
        row = min(y // 2, rows - 1)
        other_row = min(max(row + 2 * (y % 2) - 1, 0), rows - 1)
        own, line, flagged = labels[row], out[y], border[row]
        for column in range(columns):
            line[np.uint64(2 * column)] = line[np.uint64(2 * column + 1)] = own[column]
        line[len(line) - 1] = own[columns - 1]
        for column in range(columns):
            if not flagged[column]:
                continue
            for x in range(2 * column, 2 * column + 2):
                other = min(max(column + 2 * (x % 2) - 1, 0), columns - 1)
                # Its own cell is nearer, and a slope should not outweigh that.
                least = (
                    abs(w[y, x] - cells[row, column]) / np.float32(2) if cells[row, column] > 0 else np.inf
                )
                for corner in range(1, 4):
                    there, here = other_row if corner > 1 else row, other if corner % 2 else column
                    if abs(w[y, x] - cells[there, here]) < least:
                        least, line[x] = abs(w[y, x] - cells[there, here]), labels[there, here]
