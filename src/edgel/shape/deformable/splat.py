"""Sharing edgels among the cells and orientation channels of a grid."""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.edgels import Floats
from edgel.shape.deformable.scene import Level

# Over half a turn, since a kind may be lighter or darker than what is behind it. A power of 2, from 4 up.
CHANNELS = 8
# Edgels are mapped this many at a time, in loops that vectorise, and then added one by one.
_RUN = 512
_UNBENT = np.empty((0, 0, 5), np.float32)


def splat(level: Level, frames: NDArray, shares: NDArray, bends: Floats | None, sums: Floats) -> None:
    """Add each edgel to the 8 nearest cells and channels of each frame.

    Args:
        frames: (N, 8) x, y, the 2x2 map from cells to pixels, the log aspect and the turn.
        shares: (N,) what the edgels' weights are multiplied by.
        bends: (N, rows, columns, 5) from :meth:`Warp.fields`.
        sums: (N, CHANNELS, rows, columns).
    """
    fields = _UNBENT if bends is None else bends.reshape(len(frames), -1, 5)
    flat, (rows, columns) = sums.reshape(len(frames), -1), sums.shape[2:]
    scratch = np.empty((4, _RUN), np.float32), np.empty((2, _RUN), np.uint32)
    _splat(level.points, level.starts, level.tiling, frames, shares, fields, rows, columns, *scratch, flat)


@kernel
def _splat(
    points: Floats,
    starts: NDArray,
    tiling: NDArray,
    frames: NDArray,
    shares: NDArray,
    bends: Floats,
    rows: int,
    columns: int,
    mapped: Floats,
    cells: NDArray,
    sums: Floats,
) -> None:
    for n in range(len(frames)):
        if not shares[n] > 0:
            continue
        frame = frames[n]
        reach_x = (abs(frame[2]) * columns + abs(frame[3]) * rows) / 2
        reach_y = (abs(frame[4]) * columns + abs(frame[5]) * rows) / 2
        left, end = _tiles(frame[0] - tiling[0], reach_x, tiling[2], starts.shape[1] - 1)
        top, bottom = _tiles(frame[1] - tiling[1], reach_y, tiling[2], starts.shape[0])
        for row in range(top, bottom):
            for first in range(starts[row, left], starts[row, end], _RUN):
                count = min(starts[row, end] - first, _RUN)
                _to_grid(points, first, count, frame, shares[n], rows, columns, mapped)
                if len(bends):
                    _unbend(mapped, count, bends[n], rows, columns)
                _split(mapped, count, rows, columns, cells)
                _add(mapped, count, cells, columns, sums[n])


@kernel
def _tiles(centre: float, reach: float, side: float, count: int) -> tuple[int, int]:
    """The run of tiles that an interval touches: none, if it is not a number."""
    low, high = (centre - reach) / side, (centre + reach) / side
    if not (low < count and high >= 0):
        return 0, 0
    return int(max(low, 0.0)), int(min(high + 1, count))


@kernel
def _sine(turns: np.float32) -> np.float32:
    """The sine of 2π times this, as two parabolas. It is within 0.06, and only scales a small correction."""
    phase = turns - np.floor(turns + np.float32(0.5))
    return np.float32(16) * phase * (np.float32(0.5) - abs(phase))


@kernel
def _to_grid(
    points: Floats, first: int, count: int, frame: NDArray, share: float, rows: int, columns: int, out: Floats
) -> None:
    """Write each edgel's column, row, orientation as a share of π, and weight."""
    det = frame[2] * frame[5] - frame[3] * frame[4]
    ux, uy = np.float32(frame[5] / det), np.float32(-frame[3] / det)
    vx, vy = np.float32(-frame[4] / det), np.float32(frame[2] / det)
    centre_x, centre_y = np.float32(frame[0]), np.float32(frame[1])
    middle_u, middle_v = np.float32((columns - 1) / 2), np.float32((rows - 1) / 2)
    sign, turn = np.float32(1 if det > 0 else -1), np.float32(frame[7] / np.pi % 1)
    stretch, factor = np.float32(frame[6] / (2 * np.pi)), np.float32(share)
    x, y, turns, weight = points[0, first:], points[1, first:], points[2, first:], points[3, first:]
    u, v, t, w = out[0], out[1], out[2], out[3]
    for i in range(count):
        dx, dy = x[i] - centre_x, y[i] - centre_y
        u[i], v[i] = ux * dx + uy * dy + middle_u, vx * dx + vy * dy + middle_v
    for i in range(count):
        turned = sign * (turns[i] + turn)
        t[i], w[i] = turned - stretch * _sine(turned), factor * weight[i]


@kernel
def _unbend(mapped: Floats, count: int, bends: Floats, rows: int, columns: int) -> None:
    half, quarter, last_u, last_v = (
        np.float32(0.5),
        np.float32(0.25),
        np.float32(columns - 1),
        np.float32(rows - 1),
    )
    u, v, t = mapped[0], mapped[1], mapped[2]
    for i in range(count):
        if (u[i] >= 0) & (v[i] >= 0) & (u[i] < last_u) & (v[i] < last_v):
            at = np.uint32(np.int32(v[i] + half) * columns + np.int32(u[i] + half))
            u[i] -= bends[at, 0]
            v[i] -= bends[at, 1]
            t[i] += bends[at, 2] + bends[at, 3] * _sine(t[i] + quarter) + bends[at, 4] * _sine(t[i])


@kernel
def _split(mapped: Floats, count: int, rows: int, columns: int, cells: NDArray) -> None:
    """Leave the fractions of each coordinate, and write the cell's index in its two channels.

    An edgel that is off the grid loses its weight.
    """
    one, last_u, last_v = np.float32(1), np.float32(columns - 1), np.float32(rows - 1)
    u, v, t, w, lower, upper = mapped[0], mapped[1], mapped[2], mapped[3], cells[0], cells[1]
    stride, plane = np.int32(columns), np.int32(rows * columns)
    # One loop over all six arrays would not vectorise.
    for i in range(count):
        inside = (u[i] >= 0) & (v[i] >= 0) & (u[i] < last_u) & (v[i] < last_v)
        w[i] = w[i] * np.float32(inside)
    for i in range(count):
        column, row = np.floor(u[i]), np.floor(v[i])
        u[i], v[i] = u[i] - column, v[i] - row
        lower[i] = _whole(row, last_v - one) * stride + _whole(column, last_u - one)
    for i in range(count):
        turns = (t[i] - np.floor(t[i])) * np.float32(CHANNELS)
        channel = _whole(turns, np.float32(CHANNELS - 1))
        t[i] = turns - np.float32(channel)
        lower[i], upper[i] = lower[i] + channel * plane, lower[i] + ((channel + 1) & (CHANNELS - 1)) * plane


@kernel
def _whole(value: np.float32, last: np.float32) -> np.int32:
    """The whole part of a value, kept from 0 to ``last`` even if it is not a number."""
    low = value if value > 0 else np.float32(0)
    return np.int32(low if low < last else last)


@kernel
def _add(mapped: Floats, count: int, cells: NDArray, columns: int, sums: Floats) -> None:
    u, v, t, w, lower, upper = mapped[0], mapped[1], mapped[2], mapped[3], cells[0], cells[1]
    right, below = np.uint64(1), np.uint64(columns)
    for i in range(count):
        if w[i] == 0:
            continue
        bottom = w[i] * v[i]
        top_right, bottom_right = (w[i] - bottom) * u[i], bottom * u[i]
        top_left, bottom_left = w[i] - bottom - top_right, bottom - bottom_right
        for at, part in ((np.uint64(lower[i]), np.float32(1) - t[i]), (np.uint64(upper[i]), t[i])):
            sums[at] += part * top_left
            sums[at + right] += part * top_right
            sums[at + below] += part * bottom_left
            sums[at + below + right] += part * bottom_right
