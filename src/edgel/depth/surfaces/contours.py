"""Jumps as ordered polylines, in the picture and in space."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.surfaces.frame import CutFrame, Floats, Mask
from edgel.errors import EdgelError

# Steps to the eight neighbours. Those along rows and columns come first, so that a stair's corner is not
# skipped.
_DOWN, _RIGHT = (0, 1, 0, -1, 1, 1, -1, -1), (1, 0, -1, 0, 1, -1, -1, 1)
# A ramp is climbed for this many pixels at most. It goes on while each rise is this many times the next.
_LONGEST_RAMP, _EASING = 16, 1.25


@dataclass(frozen=True, eq=False)
class Contour:
    """One line of jump pixels.

    Attributes:
        pixels: (P, 2) integer ``x, y``, in order along the line.
        closed: Whether the last is beside the first.
    """

    pixels: NDArray[np.intp]
    closed: bool
    _points: Floats | str = field(repr=False)

    @property
    def points(self) -> Floats:
        """(P, 3) metres: on each pixel's ray, at the nearer surface's depth. Needs a camera and a unit."""
        if isinstance(self._points, str):
            raise EdgelError(self._points)
        return self._points

    def __len__(self) -> int:
        return len(self.pixels)


def find_contours(
    frame: CutFrame, line: Mask, sources: NDArray[np.intp] | None = None, width: int = 0
) -> list[Contour]:
    """The contours through the pixels of a ``line``, the longest first. Each pixel is in one.

    If the frame is a grid over an image of some ``width``, ``sources`` are its cells' flat indices there.
    """
    unvisited = np.pad(line, 1)
    order, starts = np.empty((2, np.count_nonzero(line) + 1), np.int64)
    count = _trace(unvisited.reshape(-1), np.flatnonzero(unvisited), unvisited.shape[1], order, starts)
    y, x = np.array(np.divmod(order[:-1], unvisited.shape[1]), np.intp) - 1
    inside = np.empty(len(x), np.float32)
    maps = frame.inverse, frame.sigma, frame.flying, frame.cut_right, frame.cut_down
    _nearer(*maps, round(2 * frame.noise.blur), y, x, inside)
    points: Floats | str
    try:
        points = frame.depth.points()[y, x] * (frame.inverse[y, x] / inside)[:, None]
    except EdgelError as error:
        points = str(error)
    cells = np.column_stack([x, y])
    pixels = cells if sources is None else np.column_stack(np.divmod(sources[y, x], width)[::-1])
    contours = []
    for start, stop in zip(starts[:count].tolist(), starts[1 : count + 1].tolist(), strict=True):
        closed = stop - start > 3 and np.abs(cells[start] - cells[stop - 1]).max() <= 1
        own = points if isinstance(points, str) else points[start:stop]
        contours.append(Contour(pixels[start:stop], bool(closed), own))
    return sorted(contours, key=len, reverse=True)


@kernel
def _trace(unvisited: Mask, seeds: NDArray, width: int, order: NDArray, starts: NDArray) -> int:
    """Follow each line from a seed to its end, turn what was found round, and go on from the seed."""
    count = used = 0
    for seed in seeds:
        if not unvisited[seed]:
            continue
        starts[count], order[used], unvisited[seed] = used, seed, False
        used += 1
        for half in range(2):
            side = 0
            while side < 8:
                other = order[used - 1] + _DOWN[side] * width + _RIGHT[side]
                side += 1
                if unvisited[other]:
                    order[used], unvisited[other], side = other, False, 0
                    used += 1
            for index in range(0 if half else (used - starts[count]) // 2):
                first, last = starts[count] + index, used - 1 - index
                order[first], order[last] = order[last], order[first]
        count += 1
    starts[count] = used
    return count


@kernel
def _nearer(
    w: Floats,
    sigma: Floats,
    flying: Mask,
    cut_right: Mask,
    cut_down: Mask,
    blur: int,
    ys: NDArray,
    xs: NDArray,
    out: Floats,
) -> None:
    """The inverse depth at the top of the ramp that each pixel lies on, by steepest ascent.

    There is a ramp if the pixel is flying, or the frame has a ``blur``, which is the least length of one.
    """
    height, width = w.shape
    for index in range(len(xs)):
        y, x = ys[index], xs[index]
        for step in range(_LONGEST_RAMP if blur or flying[y, x] else 0):
            rise, way = np.float32(0), -1
            for side in range(4):
                there, here = y + _DOWN[side], x + _RIGHT[side]
                if 0 <= there < height and 0 <= here < width and w[there, here] - w[y, x] > rise:
                    cut = (cut_down if side % 2 else cut_right)[min(y, there), min(x, here)]
                    if flying[y, x] or not cut:
                        rise, way = w[there, here] - w[y, x], side
            if way < 0:
                break
            there, here = y + _DOWN[way], x + _RIGHT[way]
            beyond = w[
                min(max(there + _DOWN[way], 0), height - 1), min(max(here + _RIGHT[way], 0), width - 1)
            ]
            easing = rise > _EASING * max(beyond - w[there, here], 0) + 3 * sigma[y, x]
            if not (flying[y, x] or easing or (step < blur and rise > 3 * sigma[y, x])):
                break
            y, x = there, here
        out[index] = w[y, x]
