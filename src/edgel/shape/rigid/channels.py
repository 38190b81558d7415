"""An image's edgels as one small picture for each orientation, ready to be shifted and added."""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import EdgelSource, Floats
from edgel.shape.rigid.edge_map import AT_X, AT_Y, FACING_X, FACING_Y, SALIENCE, SIGMA, EdgeMap, clipped

# Channels in half a turn.
ORIENTATIONS = 16
# The strongest response. Eight of them add up in a byte.
FULL = 31
# What a cell outside the image answers: more than clutter, since the part may go on there.
UNSEEN = 6
# A stroke's standard deviation across the edge, in cells, with what the grid of poses adds to it.
BLUR = 0.95
# An edge with this share of the contrast round it votes in full.
SALIENT = 0.25
# A vote fades as its angle's standard deviation nears this, in radians, and reaches this many bins each way.
USELESS_SIGMA, BINS_REACHED = 0.5, 2.2
# What is left of a full stroke's 255 when the mean over the orientations has been taken away.
CLEAN_STROKE = 200


def draw_channels(
    source: EdgelSource,
    level: int,
    origin: tuple[float, float],
    cell: float,
    shape: tuple[int, int],
    signed: bool,
) -> NDArray[np.uint8]:
    """(bins, h, w) responses, with cell (0, 0) at ``origin`` in the image. Signed bins span a whole turn."""
    window = clipped((*origin, origin[0] + shape[1] * cell, origin[1] + shape[0] * cell), source.size)
    edges = EdgeMap.of(source.edgels(level, window), level, window)
    table, channels = edges.table[1:], np.zeros((ORIENTATIONS * (1 + signed), *shape), np.uint8)
    x, y = ((table[:, at] * edges.step + float(edges.frame[at] - origin[at])) / cell for at in (AT_X, AT_Y))
    bins = np.arctan2(table[:, FACING_Y], table[:, FACING_X]) * np.float32(ORIENTATIONS / np.pi)
    _draw(x.astype(np.float32), y.astype(np.float32), bins, table, np.empty(16, np.float32), channels)
    _subtract_clutter(channels.reshape(len(channels), -1), np.zeros(shape[0] * shape[1], np.uint16))
    left, top = (max(round(-start / cell), 0) for start in origin)
    right, bottom = (
        max(round((end - 1 - start) / cell) + 1, 0) for start, end in zip(origin, source.size, strict=True)
    )
    channels[:, :top] = channels[:, bottom:] = channels[:, :, :left] = channels[:, :, right:] = UNSEEN
    return channels


@kernel
def _draw(x: Floats, y: Floats, bins: Floats, table: Floats, stroke: Floats, channels: NDArray) -> None:
    """Each cell keeps the best stroke that reaches it, so a crowd of edgels counts as one."""
    count, height, width = channels.shape
    zero, one, fall = np.float32(0), np.float32(1), np.float32(1 / (2.3 * BLUR) ** 2)
    for index in range(len(x)):
        if not (1 <= x[index] < width - 2 and 1 <= y[index] < height - 2):
            continue
        left, top, first = int(x[index]) - 1, int(y[index]) - 1, int(np.floor(bins[index])) - 1
        strength = np.float32(
            255
            * min(table[index, SALIENCE] / SALIENT, 1)
            * max(1 - (table[index, SIGMA] / USELESS_SIGMA) ** 2, 0.1)
        )
        nx, ny = table[index, FACING_X], table[index, FACING_Y]
        for place in range(16):
            dx, dy = np.float32(left + (place & 3)) - x[index], np.float32(top + (place >> 2)) - y[index]
            across, along = nx * dx + ny * dy, nx * dy - ny * dx
            # A biweight that ends at 2.3 standard deviations stands in for the Gaussian.
            bell = max(one - fall * (across * across + np.float32(0.3) * along * along), zero)
            stroke[place] = strength * bell * bell
        for turn in range(4):
            share = np.float32(max(1 - ((first + turn - bins[index]) / BINS_REACHED) ** 2, 0.0))
            channel = np.uint64((first + turn) & (count - 1))
            for row in range(4):
                for column in range(4):
                    at = channel, np.uint64(top + row), np.uint64(left + column)
                    channels[at] = max(channels[at], np.uint8(share * stroke[4 * row + column]))


@kernel
def _subtract_clutter(channels: NDArray[np.uint8], mean: NDArray[np.uint16]) -> None:
    """Keep what each orientation has over the mean of all, which is the local uniform component."""
    count, length = channels.shape
    for number in range(count):
        channel = channels[number]
        for at in range(length):
            mean[at] += channel[at]
    share, gain = np.float32(1 / count), np.float32(FULL / CLEAN_STROKE)
    for number in range(count):
        channel = channels[number]
        for at in range(length):
            excess = gain * (np.float32(channel[at]) - share * np.float32(mean[at]))
            channel[at] = np.int32(min(max(excess, np.float32(0)), np.float32(FULL)))
