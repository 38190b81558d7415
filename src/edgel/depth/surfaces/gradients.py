"""The slopes of inverse depth, smoothed more and more but never across a jump."""

from collections.abc import Iterable, Iterator

import numpy as np

from edgel.compiled import kernel
from edgel.depth.surfaces.connectivity import DOWN, LEFT, RIGHT, UP, Connectivity, Runs
from edgel.depth.surfaces.frame import Floats, skirt


def smoothed_slopes(grid: Connectivity, blur: float, spacings: Iterable[int]) -> Iterator[Floats]:
    """The (2, H, W) slopes along x and y after each further pass. The next pass reuses their memory."""
    slopes, spare = np.empty((2, 2, *grid.w.shape), np.float32)
    width = grid.w.shape[1]
    _slopes(grid.w, grid.runs, np.zeros(width + 2, np.float32), spare)
    _mend_rims(spare, grid.runs, 1 + skirt(blur))
    _smooth(spare, grid.runs, np.zeros(width + 2, np.float32), slopes)
    for spacing in spacings:
        _smooth(slopes, grid.runs, np.zeros(width + 2 * spacing, np.float32), spare)
        slopes, spare = spare, slopes
        yield slopes


@kernel
def _slopes(w: Floats, runs: Runs, line: Floats, out: Floats) -> None:
    """Central differences along x and y; one-sided beside a jump or a hole, and 0 between two."""
    height, width = w.shape
    zero, half = np.float32(0), np.float32(0.5)
    middle = line[1:]
    for y in range(height):
        row = w[y]
        for x in range(width):
            middle[x] = row[x]
        for axis in range(2):
            before, after = (w[max(y - 1, 0)], w[min(y + 1, height - 1)]) if axis else (line, line[2:])
            forth, back, slope = runs[axis, y], runs[axis + 2, y], out[axis, y]
            for x in range(width):
                ahead, behind = after[x] - row[x], row[x] - before[x]
                rise = (ahead if forth[x] else zero) + (behind if back[x] else zero)
                slope[x] = half * rise if (forth[x] > 0) & (back[x] > 0) else rise


@kernel
def _mend_rims(slopes: Floats, runs: Runs, rim: int) -> None:
    """Give the pixels at the end of a run the slope from further in: blur and mixing bend them."""
    _, height, width = slopes.shape
    for down in range(2):
        for y in range(height):
            forth, back = runs[RIGHT + down, y], runs[LEFT + down, y]
            for x in range(width):
                if min(forth[x], back[x]) < rim:
                    length = np.int64(forth[x]) + back[x]
                    inner = min(rim, length // 2)
                    shift = min(max(np.int64(back[x]), inner), length - inner) - back[x]
                    slopes[down, y, x] = slopes[down, y + down * shift, x + (1 - down) * shift]


@kernel
def _smooth(slopes: Floats, runs: Runs, line: Floats, out: Floats) -> None:
    """Filter by (1, 2, 1) at a spacing along each axis, without the taps that lie on another surface.

    Smoothing slopes leaves a plane as it is. Smoothing depths from one side would bend it beside every jump.
    ``line`` is a row of zeros, longer than the frame's by the spacing at each end.
    """
    _, height, width = slopes.shape
    spacing = (len(line) - width) // 2
    least = np.uint8(spacing)
    for axis in range(2):
        for y in range(height):
            above, below = slopes[axis, max(y - spacing, 0)], slopes[axis, min(y + spacing, height - 1)]
            _blend(above, slopes[axis, y], below, runs[UP, y], runs[DOWN, y], least, line[spacing:])
            _blend(
                line, line[spacing:], line[2 * spacing :], runs[LEFT, y], runs[RIGHT, y], least, out[axis, y]
            )


@kernel
def _blend(
    before: Floats, row: Floats, after: Floats, back: Runs, forth: Runs, least: np.uint8, out: Floats
) -> None:
    for x in range(len(back)):
        first, second = np.float32(back[x] >= least), np.float32(forth[x] >= least)
        out[x] = (first * before[x] + row[x] + row[x] + second * after[x]) / (np.float32(2) + first + second)
