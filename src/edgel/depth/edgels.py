"""Jumps as oriented edge points, so that shapes can be learned from depth and found in it.

A jump is first a crack: the short side that two pixels share, which faces along an axis. An edgel is a line
fitted through the staircase of cracks around one of them.
"""

import math

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.surfaces.ramps import find_ramps
from edgel.edgels import Edgels, Floats, Window

# Less probable jumps are left out. Doubtful ones still help a shape, in proportion to their weight.
FAINTEST = 0.1
# The Gaussian over which cracks are pooled: wide enough to even out a staircase, or else about as wide as a
# photograph's pyramid blurs. In pixels, and in steps of the level.
_FINEST_SPREAD, _SPREAD_PER_STEP = 1.8, 0.75
# The angle's error, in radians, on a clean staircase.
_STAIRCASE_SIGMA = 0.02
# A ramp within this many pixels of a sharp jump is that jump.
_SAME_STEP = 3
_DEEPEST_LEVEL = 20
# Towards the farther surface, in the order of ``Jumps.directions``.
_RIGHT, _DOWN = np.array([1, 0, -1, 0]), np.array([0, 1, 0, -1])


class JumpEdgels:
    """A frame's jumps as an :class:`edgel.edgels.EdgelSource`.

    An edgel's normal points to the nearer surface. Its weight is the jump's probability, and less where the
    edge is shorter than the level can resolve. Ramps, which are too faint to be jumps, fill in between.
    """

    def __init__(self, directions: Floats, w: Floats, sigma: Floats, focal: float, blur: float) -> None:
        """From (4, H, W) jump probabilities, (H, W) inverse depth and its noise. Lengths are pixels."""
        self._height, self._width = w.shape
        sharp, faint = (
            _jump_cracks(directions, w, sigma, blur),
            _ramp_cracks(directions, w, sigma, focal, blur),
        )
        parts = zip(sharp, faint, strict=True)
        pixel, side, out, weight = (np.concatenate(part) for part in parts)
        order = np.argsort(pixel, kind="stable")
        side, out, weight = side[order], out[order], weight[order]
        (self._y, self._x), right, down = np.divmod(pixel[order], self._width), _RIGHT[side], _DOWN[side]
        columns = (self._x + out * right, self._y + out * down, -right, -down, weight)
        self._cracks = np.stack(columns, axis=1, dtype=np.float32)
        self._row_starts = np.searchsorted(self._y, np.arange(self._height + 1))
        self._levels: dict[int, Edgels] = {}

    @property
    def size(self) -> tuple[int, int]:
        """Width and height of the full image."""
        return self._width, self._height

    def edgels(self, level: int = 0, window: Window | None = None) -> Edgels:
        """Edgels about ``2**level`` pixels apart along each edge, all of them or those in a window."""
        level = min(level, _DEEPEST_LEVEL)
        if level not in self._levels:
            self._levels[level] = self._pooled(2**level)
        return self._levels[level] if window is None else self._levels[level].within(window)

    def _pooled(self, step: int) -> Edgels:
        along = np.where(self._cracks[:, 2] == 0, self._x, self._y)
        chosen = np.flatnonzero(along % step == step // 2)
        spread = max(_FINEST_SPREAD, _SPREAD_PER_STEP * step)
        found = np.empty((6, len(chosen)), np.float32)
        around = np.empty((len(self._cracks), 5))
        count = _pool(self._cracks, self._x, self._y, self._row_starts, chosen, spread, around, found)
        x, y, nx, ny, wobble, weight = found[:, :count]
        return Edgels(x, y, np.arctan2(ny, nx), np.hypot(wobble, _STAIRCASE_SIGMA), weight)


def _jump_cracks(directions: Floats, w: Floats, sigma: Floats, blur: float) -> tuple[NDArray, ...]:
    """Flat index of the nearer pixel, the side that the jump is on, its offset that way, and its weight."""
    directions = directions.reshape(4, -1)
    side, pixel = np.divmod(np.flatnonzero(directions > FAINTEST), directions.shape[1])
    y, x = np.divmod(pixel, w.shape[1])
    offsets, falls = np.zeros(len(x), np.float32), np.empty(5 + 2 * round(2 * blur), np.float32)
    _step_offsets(w, sigma, x, y, _RIGHT[side], _DOWN[side], falls, offsets)
    return pixel, side, 0.5 + offsets, directions[side, pixel]


def _ramp_cracks(
    directions: Floats, w: Floats, sigma: Floats, focal: float, blur: float
) -> tuple[NDArray, ...]:
    """The same for the ramps that are not a jump seen again."""
    ramps = find_ramps(w, sigma, focal)
    pixel, side = ramps[0], ramps[1].astype(np.intp)
    at, stride = side * w.size + pixel, _RIGHT[side] + _DOWN[side] * w.shape[1]
    reach = _SAME_STEP + round(2 * blur)
    known = directions.take(at + stride * np.arange(-reach, reach + 1)[:, None], mode="clip")
    return tuple(column[known.max(axis=0) <= 0.5] for column in ramps)


@kernel
def _step_offsets(
    w: Floats,
    sigma: Floats,
    xs: NDArray,
    ys: NDArray,
    rights: NDArray,
    downs: NDArray,
    falls: Floats,
    offsets: Floats,
) -> None:
    """How far beyond each crack the middle of a blurred or mixed step lies: the centroid of its fall.

    Beside a hole, the last reading of the nearer surface is the best that is known, so the offset is 0.
    """
    height, width = w.shape
    reach = (len(falls) - 3) // 2
    for index in range(len(xs)):
        right, down = rights[index], downs[index]
        x, y = xs[index] - (reach + 1) * right, ys[index] - (reach + 1) * down
        end_x, end_y = x + len(falls) * right, y + len(falls) * down
        if min(x, y, end_x, end_y) < 0 or max(x, end_x) >= width or max(y, end_y) >= height:
            continue
        for at in range(len(falls)):
            falls[at] = w[y, x] - w[y + down, x + right]
            x, y = x + right, y + down
        # The surfaces' own slope and noise are no part of the step.
        floor = max(falls[0], falls[-1]) + sigma[ys[index], xs[index]]
        total = moment = 0.0
        for at in range(1, len(falls) - 1):
            excess = 0.0 if falls[at] <= floor else falls[at] - floor
            total += excess
            moment += excess * (at - reach - 1)
        if total > 0:
            offsets[index] = moment / total


@kernel
def _pool(
    cracks: Floats,
    xs: NDArray,
    ys: NDArray,
    row_starts: NDArray,
    chosen: NDArray,
    spread: float,
    around: NDArray,
    found: Floats,
) -> int:
    """Write x, y, normal, its error and weight of an edgel at each chosen crack, and count them.

    ``cracks`` holds x, y, normal and probability, in the order of their pixels ``xs, ys``.
    """
    radius = math.ceil(2.5 * spread)
    count = 0
    for own in chosen:
        size = 0
        for row in range(max(ys[own] - radius, 0), min(ys[own] + radius + 1, len(row_starts) - 1)):
            other = _first_from(xs, row_starts[row], row_starts[row + 1], xs[own] - radius)
            while other < row_starts[row + 1] and xs[other] <= xs[own] + radius:
                nx, ny = cracks[other, 2], cracks[other, 3]
                # The far side of a thin pole faces the other way, and is another edge.
                if nx * cracks[own, 2] + ny * cracks[own, 3] >= 0:
                    dx, dy = cracks[other, 0] - cracks[own, 0], cracks[other, 1] - cracks[own, 1]
                    around[size, 0], around[size, 1], around[size, 2], around[size, 3] = dx, dy, nx, ny
                    around[size, 4] = cracks[other, 4] * math.exp(-0.5 * (dx * dx + dy * dy) / spread**2)
                    size += 1
                other += 1
        shift, nx, ny, wobble, length = _fit_line(around[:size])
        # An edge has cracks of two kinds. Only those along its nearer axis stand for it.
        if (abs(nx) >= abs(ny)) == (cracks[own, 3] == 0):
            found[0, count], found[1, count] = cracks[own, 0] + shift * nx, cracks[own, 1] + shift * ny
            found[2, count], found[3, count], found[4, count] = nx, ny, wobble
            found[5, count] = min(length / (math.sqrt(2 * math.pi) * spread), 1.0)
            count += 1
    return count


@kernel
def _fit_line(cracks: NDArray) -> tuple[float, float, float, float, float]:
    """Offset, normal, its error and weighted length of a line through rows of x, y, normal and weight."""
    face_x = face_y = 0.0
    for at in range(len(cracks)):
        face_x, face_y = face_x + cracks[at, 4] * cracks[at, 2], face_y + cracks[at, 4] * cracks[at, 3]
    length = math.hypot(face_x, face_y)
    face_x, face_y = face_x / length, face_y / length
    total = x = y = xx = xy = yy = 0.0
    for at in range(len(cracks)):
        dx, dy = cracks[at, 0], cracks[at, 1]
        share = cracks[at, 4] * max(cracks[at, 2] * face_x + cracks[at, 3] * face_y, 0.0)
        total, x, y = total + share, x + share * dx, y + share * dy
        xx, xy, yy = xx + share * dx * dx, xy + share * dx * dy, yy + share * dy * dy
    x, y = x / total, y / total
    # Each crack is itself one pixel long, which is all that orients a lone one.
    xx, yy = xx / total - x * x + face_y**2 / 12, yy / total - y * y + face_x**2 / 12
    xy = xy / total - x * y - face_x * face_y / 12
    normal = 0.5 * math.atan2(-2 * xy, yy - xx)
    nx, ny = math.cos(normal), math.sin(normal)
    sign = 1.0 if nx * face_x + ny * face_y >= 0 else -1.0
    across = max(xx * nx * nx + 2 * xy * nx * ny + yy * ny * ny, 0.0)
    wobble = math.sqrt((across + 1 / (12 * total)) / (total * (xx + yy - across)))
    return sign * (x * nx + y * ny), sign * nx, sign * ny, wobble, length


@kernel
def _first_from(values: NDArray, low: int, high: int, least: int) -> int:
    """Where a rising run of values reaches ``least``."""
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] < least else (low, middle)
    return low
