"""Upright boxes round noisy points.

The least area would put a box's side along the diagonal when only two of its faces are seen. So a box is
turned until the points below its top line up, as in a Hough transform. Seen from above there are few of
those, and it is turned by the closeness criterion of L-shape fitting (Zhang and others, 2017).
"""

import math

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import i64, kernel
from edgel.depth.surfaces.blocks import GATE, Doubles
from edgel.depth.surfaces.frame import Floats, Mask

# A turn is judged on about so many points, and a side on at most so many, in a histogram of so many bins.
_TURN_POINTS, _SIDE_POINTS, _BINS = 400, 6000, 1024
# A quarter turn is tried in so many steps, which are then halved so many times.
_STEPS, _HALVINGS = 18, 5
# A point this share of the box's size from every side says nothing of them.
_FAR = 0.1
# Strays may number this share of a row of points, taken as the root of all. A side is the median of the
# points within so many σ of the rest.
_STRAYS, _BAND = 0.08, 4.0
# The points that are doubtful or at the support's level are left out, if this share of all remains.
_FIRM = 0.3
# The points below the top decide the turn if they are this share of all. They are folded into so many bins.
_WALLS, _HOUGH_BINS = 0.3, 128
# In pixels: how far a side lies beyond its outermost readings, which are the middles of their pixels.
_MARGIN = 0.2


def fit_boxes(
    cloud: Floats,
    firm: Mask,
    spans: NDArray,
    axes: Doubles,
    floors: Doubles,
    errors: Doubles,
    pitches: Doubles,
) -> tuple[Doubles, Doubles]:
    """The (N, 3, 3) axes of each box as rows, the longer side first, and its (N, 3, 2) limits along them.

    Args:
        cloud: (3, P) points.
        firm: (P,) which of them surely belong to their object.
        spans: (N, 2) where each box's points start and stop in it.
        axes: (N, 3, 3) upright axes as rows, with any turn.
        floors: (N,) the supports' levels along the last of those.
        errors: (N, 3) a reading's standard error, as a vector along its ray.
        pitches: (N,) a pixel's width.
    """
    axes, ends = axes.copy(), np.empty((len(spans), 3, 2))
    work = (
        np.empty((3, _SIDE_POINTS), np.float32),
        np.empty((4, _TURN_POINTS), np.float32),
        np.empty(_BINS + 1),
    )
    _fit(cloud, firm, spans, floors, errors, pitches, *work, axes, ends)
    ends[:, :2] += _MARGIN * pitches[:, None, None] * (-1, 1)
    sizes = ends[..., 1] - ends[..., 0]
    wide = sizes[:, 1] > sizes[:, 0]
    axes[wide, :2], ends[wide, :2] = axes[wide, 1::-1], ends[wide, 1::-1]
    # The first axis points to the right of the picture, and the second completes a right-handed frame.
    first = axes[:, 0, 0] < 0
    back = np.column_stack([first, first ^ wide, np.zeros_like(wide)])
    axes[back], ends[back] = -axes[back], -ends[back][:, ::-1]
    return axes, ends


@kernel
def _fit(
    cloud: Floats,
    firm: Mask,
    spans: NDArray,
    floors: Doubles,
    errors: Doubles,
    pitches: Doubles,
    local: Floats,
    few: Floats,
    bins: Doubles,
    axes: Doubles,
    ends: Doubles,
) -> None:
    for box in range(len(spans)):
        frame, start = axes[box], spans[box, 0]
        # An odd stride does not keep to some columns of the picture.
        stride = ((spans[box, 1] - start - 1) // _SIDE_POINTS + 1) | 1
        count, risen = (spans[box, 1] - start - 1) // stride + 1, 0
        level = floors[box] + GATE * _along(frame, errors[box], i64(2))
        for index in range(count):
            at = np.uint64(start + index * stride)
            for axis in range(3):
                local[axis, index] = (
                    frame[axis, 0] * cloud[0, at]
                    + frame[axis, 1] * cloud[1, at]
                    + frame[axis, 2] * cloud[2, at]
                )
            risen += firm[at] and local[2, index] > level
        if _FIRM * count < risen < count:
            risen = 0
            for index in range(count):
                for axis in range(3):
                    local[axis, risen] = local[axis, index]
                risen += firm[start + index * stride] and local[2, index] > level
            count = risen
        upright = _along(frame, errors[box], i64(2))
        _limits(local[2], count, _BAND * upright, bins, ends[box, 2])
        sideways = math.hypot(_along(frame, errors[box], i64(0)), _along(frame, errors[box], i64(1)))
        angle = _best_turn(local, count, ends[box, 2, 1] - GATE * upright - pitches[box], sideways, few, bins)
        cos, sin = math.cos(angle), math.sin(angle)
        for index in range(count):
            x, y = local[0, index], local[1, index]
            local[0, index], local[1, index] = cos * x + sin * y, cos * y - sin * x
        for axis in range(3):
            first, second = frame[0, axis], frame[1, axis]
            frame[0, axis], frame[1, axis] = cos * first + sin * second, cos * second - sin * first
        for axis in range(2):
            _limits(local[axis], count, _BAND * _along(frame, errors[box], axis), bins, ends[box, axis])


@kernel
def _along(frame: Doubles, vector: Doubles, axis: int) -> float:
    return abs(frame[axis, 0] * vector[0] + frame[axis, 1] * vector[1] + frame[axis, 2] * vector[2])


@kernel
def _best_turn(points: Floats, total: int, eaves: float, noise: float, few: Floats, bins: Doubles) -> float:
    """The angle in radians, within a quarter turn, of a box whose walls end at the height of ``eaves``."""
    xs, ys, us, vs = few[0], few[1], few[2], few[3]
    tried, count, walls = min(total, _TURN_POINTS), 0, 0
    for index in range(tried):
        walls += points[2, index * total // tried] < eaves
    reach, walled = 1e-9, walls > _WALLS * tried
    for index in range(tried):
        at = index * total // tried
        xs[count], ys[count] = points[0, at] - points[0, 0], points[1, at] - points[1, 0]
        reach = max(reach, abs(xs[count]) + abs(ys[count]))
        count += points[2, at] < eaves or not walled
    width = max(reach / _HOUGH_BINS, noise / 2)
    step, best, centre, least = math.pi / 2 / _STEPS, 0.0, 0.0, np.inf
    for trial in range(_STEPS + 3 * _HALVINGS):
        if trial >= _STEPS and trial % 3 == _STEPS % 3:
            # The bins narrow with the step, or their own width would limit the angle's precision.
            step, centre, least = step / 2, best, np.inf
            width = max(min(width, reach * step / 2), noise / 2)
        angle = trial * step if trial < _STEPS else centre + step * (trial % 3 - 1)
        cos, sin = np.float32(math.cos(angle)), np.float32(math.sin(angle))
        for at in range(count):
            us[at], vs[at] = cos * xs[at] + sin * ys[at], cos * ys[at] - sin * xs[at]
        if walled:
            cost = -_alignment(us, count, width, bins) - _alignment(vs, count, width, bins)
        else:
            cost = _distances(us, vs, count)
        if cost < least:
            best, least = angle, cost
    return best


@kernel
def _alignment(values: Floats, count: int, width: float, bins: Doubles) -> float:
    """About how many pairs of values lie within a bin's width of each other. The bins form a ring."""
    for at in range(_HOUGH_BINS):
        bins[at] = 0
    for at in range(count):
        place = values[at] / width + _BINS
        below = np.uint32(place)
        bins[below % np.uint32(_HOUGH_BINS)] += 1 - (place - below)
        bins[(below + np.uint32(1)) % np.uint32(_HOUGH_BINS)] += place - below
    pairs = (bins[0] + bins[_HOUGH_BINS - 1]) ** 2
    for at in range(_HOUGH_BINS - 1):
        pairs += (bins[at] + bins[at + 1]) ** 2
    return pairs


@kernel
def _distances(us: Floats, vs: Floats, count: int) -> float:
    """The sum of the points' distances from the nearest side of their bounds."""
    left = right = us[0]
    near = far = vs[0]
    for at in range(count):
        left, right, near, far = min(left, us[at]), max(right, us[at]), min(near, vs[at]), max(far, vs[at])
    most, total = np.float32(_FAR * (right - left + far - near) / 2), np.float32(0)
    for at in range(count):
        total += min(min(min(us[at] - left, right - us[at]), min(vs[at] - near, far - vs[at])), most)
    return np.float64(total)


@kernel
def _limits(values: Floats, count: int, band: float, bins: Doubles, ends: Doubles) -> None:
    """Where the surfaces end. A face's extreme readings lie several σ outside it, and their median on it."""
    low = high = values[0]
    for at in range(count):
        low, high = min(low, values[at]), max(high, values[at])
    width = max((high - low) / (_BINS - 1.0), 1e-12)
    for side in range(2):
        origin, pace = (high, -1 / width) if side else (low, 1 / width)
        for at in range(_BINS + 1):
            bins[at] = 0
        for at in range(count):
            bins[np.uint32(min(max((values[at] - origin) * pace, 0.0), _BINS - 1.0))] += 1
        for at in range(_BINS):
            bins[at + 1] += bins[at]
        first = 0
        while bins[first] <= _STRAYS * math.sqrt(count):
            first += 1
        # A thin thing's two sides must not share their points.
        middle = bins[min(first + int(min(band / width, _BINS / 2)), _BINS)] / 2
        while bins[first] < middle:
            first += 1
        ends[side] = origin + first / pace
