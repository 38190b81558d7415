"""The segments that are left when the supports are taken away: their extents, and how they meet."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.objects.hulls import DIRECTIONS, SIDES, widths
from edgel.depth.surfaces.blocks import GATE, Doubles
from edgel.depth.surfaces.frame import CutFrame, Floats, Mask
from edgel.depth.surfaces.watershed import Labels

Indices = NDArray[np.intp]

# A registered frame has an empty margin. A piece within this share of such a border may go on beyond it.
_MARGIN = 0.03
# In cells: a slope is read over this many, clear of a rim by this many.
_SLOPE_RUN, _RIM = 6, 1
# A surface is followed behind so many others.
_MOST_BETWEEN = 3


@dataclass(frozen=True, eq=False)
class Pieces:
    """A row for each label, 0 included. Lengths are metres, in the upright axes.

    Attributes:
        area: The number of cells.
        centre: (N, 3) their mean.
        bottom, top: Their least and greatest height.
        reach: (N, SIDES) their hull.
        noise: The standard deviation of a reading.
        pitch: The width of a cell.
        cropped: Whether it meets the frame's border.
        hollow: How far its middle lies behind its rim, along the line of sight. Negative if it bulges.
        lid: The area that it covers, seen from above, with less weight on what lies below its top.
    """

    area: Doubles
    centre: Doubles
    bottom: Doubles
    top: Doubles
    reach: Doubles
    noise: Doubles
    pitch: Doubles
    cropped: Mask
    hollow: Doubles
    lid: Doubles

    @classmethod
    def of(cls, frame: CutFrame, labels: Labels, count: int, axes: Doubles) -> "Pieces":
        """Measure the labels from 1 to ``count``. The others are ignored."""
        sums, most = np.zeros((count + 1, 9)), np.full((count + 1, SIDES + 6), -1e9, np.float32)
        directions = np.ascontiguousarray(DIRECTIONS, np.float32)
        maps = frame.rays, frame.inverse, frame.sigma, frame.cut_right, frame.cut_down
        line = np.empty((labels.shape[1], 3))
        _measure(labels, *maps, axes * frame.scale, directions, line, sums, most)
        area = sums[:, 0]
        means = sums / np.maximum(area, 1)[:, None]
        depth, extremes = means[:, 4] * frame.scale, np.where(area[:, None] > 0, most, 0).astype(float)
        # The left, right, top and bottom of the pieces and of the readings, each as a distance outwards.
        (height, width), seen, margin = labels.shape, frame.inverse > 0, _MARGIN * max(labels.shape)
        columns, rows = (
            np.count_nonzero(some, axis) * 4 > some.shape[axis]
            for axis, some in enumerate((seen[::8], seen[:, ::8]))
        )
        empty = np.minimum(
            [lines.argmax() + 2 for lines in (columns, columns[::-1], rows, rows[::-1])], margin
        )
        beyond = extremes[:, SIDES + 2 :] + (0, 1 - width, 0, 1 - height) + np.where(empty > 2, margin, empty)
        bottom, top = -extremes[:, SIDES], extremes[:, SIDES + 1]
        # The weight is the square of a cell's share of the way up.
        lid = sums[:, 8] - 2 * bottom * sums[:, 7] + bottom**2 * sums[:, 6]
        return cls(
            area,
            means[:, 1:4],
            bottom,
            top,
            extremes[:, :SIDES],
            means[:, 5] * depth,
            depth / abs(frame.camera.fx),
            beyond.max(axis=1) > 0,
            _hollowness(labels, frame.inverse, count) * depth,
            np.abs(lid) / np.maximum(top - bottom, 1e-9) ** 2,
        )

    def merged(self, owner: Indices) -> "Pieces":
        """The same, with the area, centre and extents of each owner taking in the pieces that it owns."""
        area = np.bincount(owner, self.area, len(owner)).astype(float)
        centre = self.centre * self.area[:, None]
        extremes = np.column_stack([-self.bottom, self.top, self.reach])
        owned = np.flatnonzero(owner != np.arange(len(owner)))
        np.add.at(centre, owner[owned], centre[owned])
        np.maximum.at(extremes, owner[owned], extremes[owned])
        centre /= np.maximum(area, 1)[:, None]
        bottom, top, reach = -extremes[:, 0], extremes[:, 1], extremes[:, 2:]
        return replace(self, area=area, centre=centre, bottom=bottom, top=top, reach=reach)

    @cached_property
    def length(self) -> Doubles:
        """The longest horizontal extent."""
        return widths(self.reach).max(axis=1)

    @cached_property
    def slack(self) -> Doubles:
        """How far apart two of its lengths may be, and still be equal."""
        return GATE * self.noise + 2 * self.pitch


@dataclass(frozen=True, eq=False)
class Crossings:
    """Each place where a row or a column leaves one label and, perhaps after a gap, enters another.

    Attributes:
        first, second: The labels.
        gap: The number of cells between them.
        hidden: Whether something nearer than both fills the gap.
        blank: Whether most of the gap has no readings.
        step: How much farther the second is, in metres.
        parted: Whether a jump lies between them.
        apart: Their distance in space, in metres.
        offset, bend: Each surface, carried straight on, passes in front of the other by some metres. These
            are half the difference and half the sum: a step between them, and a convex turn. Or NaN.
    """

    first: Indices
    second: Indices
    gap: Floats
    hidden: Mask
    blank: Mask
    step: Floats
    parted: Mask
    apart: Floats
    offset: Floats
    bend: Floats

    @classmethod
    def of(cls, frame: CutFrame, labels: Labels, hidden: bool = True) -> "Crossings":
        """Scan the rows and columns. Label 0 is passed over, and so are nearer ones if ``hidden``."""
        height, width = labels.shape
        most = np.count_nonzero(labels[1:] != labels[:-1]) + np.count_nonzero(labels[:, 1:] != labels[:, :-1])
        found, count = np.empty((2 * most, 10), np.float32), 0
        runs = np.empty((max(height, width), 3), np.int64)
        for cuts, lines, length, pitch, stride in (
            (frame.cut_right, height, width, width, 1),
            (frame.cut_down, width, height, 1, width),
        ):
            shape = np.array([lines, length, pitch, stride, _MOST_BETWEEN * hidden])
            flat = labels.reshape(-1), frame.inverse.reshape(-1), cuts.reshape(-1)
            count += _cross(*flat, shape, runs, found[count:])
        first, second, gap, behind, parted, before, after, forth, back, read = found[:count].T
        before, after = frame.scale / before, frame.scale / after
        across = (gap + 1) * np.minimum(before, after) / abs(frame.camera.fx)
        step = after - before
        labelled = first.astype(np.intp), second.astype(np.intp)
        # A sliver has no slope of its own, and may still lie where the other surface leads.
        forth, back = np.where(forth == forth, forth, -back), np.where(back == back, back, -forth)
        kinds, misses = (
            (behind > 0, 2 * read < gap),
            ((forth - back) * before / 2, (forth + back) * before / 2),
        )
        return cls(*labelled, gap, *kinds, step, parted > 0, np.hypot(step, across), *misses)

    def only(self, chosen: Mask) -> "Crossings":
        """Some of them."""
        at = np.flatnonzero(chosen)
        return Crossings(*(column.take(at) for column in vars(self).values()))


def _hollowness(labels: Labels, w: Floats, count: int) -> Doubles:
    sums = np.zeros((count + 1, 2))
    height, width = labels.shape
    for lines, length, pitch, stride in ((height, width, width, 1), (width, height, 1, width)):
        _sag(labels.reshape(-1), w.reshape(-1), lines, length, pitch, stride, sums)
    return sums[:, 0] / np.maximum(sums[:, 1], 1)


@kernel
def _sag(labels: Labels, w: Floats, lines: int, length: int, pitch: int, stride: int, sums: Doubles) -> None:
    """Sum, over each run of one label along a line, how far its middle lies behind the chord of its ends."""
    for line in range(lines):
        start, label = 0, labels[line * pitch]
        for stop in range(1, length + 1):
            after = labels[np.uint64(line * pitch + stop * stride)] if stop < length else -1
            if after != label:
                run, first = stop - start, line * pitch + start * stride
                if 0 < label < len(sums) and run > 6:
                    inset = run // 8 + 1
                    ends = w[first + inset * stride] + w[first + (run - 1 - inset) * stride]
                    middle = w[first + (run - 1) // 2 * stride] + w[first + run // 2 * stride]
                    if ends > 0 and middle > 0:
                        sums[label, 0] += run * (ends / middle - 1)
                        sums[label, 1] += run
                start, label = stop, after


@kernel
def _measure(
    labels: Labels,
    rays: Floats,
    w: Floats,
    sigma: Floats,
    cut_right: Mask,
    cut_down: Mask,
    axes: Doubles,
    directions: Floats,
    line: Doubles,
    sums: Doubles,
    most: Floats,
) -> None:
    """Sum and bound each label's points. ``line`` holds the last one seen in each column."""
    for y in range(len(labels)):
        for x in range(labels.shape[1]):
            label = labels[y, x]
            if 0 < label < len(sums) and w[y, x] > 0:
                z = 1 / w[y, x]
                a, b, c = rays[0, y, x] * z, rays[1, y, x] * z, rays[2, y, x] * z
                first = np.float32(axes[0, 0] * a + axes[0, 1] * b + axes[0, 2] * c)
                second = np.float32(axes[1, 0] * a + axes[1, 1] * b + axes[1, 2] * c)
                up = np.float32(axes[2, 0] * a + axes[2, 1] * b + axes[2, 2] * c)
                terms = (1.0, np.float64(first), np.float64(second), np.float64(up), z, sigma[y, x] * z)
                for term in range(6):
                    sums[label, term] += terms[term]
                within = x > 0 and y > 0 and labels[y, x - 1] == label and labels[y - 1, x] == label
                if within and not (cut_right[y, x - 1] or cut_down[y - 1, x]):
                    # The area has a sign, so that noise cancels between neighbours.
                    cover = (line[x - 1, 0] - first) * (line[x, 1] - second)
                    cover -= (line[x - 1, 1] - second) * (line[x, 0] - first)
                    level = (line[x - 1, 2] + line[x, 2] + up) / 3
                    sums[label, 6] += cover
                    sums[label, 7] += cover * level
                    sums[label, 8] += cover * level * level
                line[x, 0], line[x, 1], line[x, 2] = first, second, up
                for side in range(SIDES):
                    reach = first * directions[0, side] + second * directions[1, side]
                    most[label, side] = max(most[label, side], reach)
                ends = (-up, up, np.float32(-x), np.float32(x), np.float32(-y), np.float32(y))
                for term in range(6):
                    most[label, SIDES + term] = max(most[label, SIDES + term], ends[term])


@kernel
def _cross(labels: Labels, w: Floats, cuts: Mask, shape: NDArray, runs: NDArray, found: Floats) -> int:
    """Write a row for each pair of runs that follow each other, or have only nearer runs between them."""
    lines, length, pitch, stride = shape[0], shape[1], shape[2], shape[3]
    count = 0
    for line in range(lines):
        used = last = 0
        for place in range(length):
            at = line * pitch + place * stride
            label = labels[at]
            if label != last and label:
                runs[used, 0], runs[used, 1] = label, at
                used += 1
            if label:
                runs[used - 1, 2] = at
            last = label
        for one in range(used - 1):
            end, farthest = runs[one, 2], np.float32(np.inf)
            for other in range(one + 1, min(one + 2 + shape[4], used)):
                start = runs[other, 1]
                if other > one + 1:
                    before = runs[other - 1]
                    farthest = min(farthest, w[before[1] + (before[2] - before[1]) // stride // 2 * stride])
                    if not farthest > w[end]:
                        break
                if runs[one, 0] == runs[other, 0]:
                    break
                if not farthest > w[start] or count == len(found):
                    continue
                parted, read = False, -1
                for step in range((start - end) // stride):
                    parted |= cuts[end + step * stride]
                    read += w[end + step * stride] > 0
                row = found[count]
                row[0], row[1], row[2] = runs[one, 0], runs[other, 0], (start - end) // stride - 1
                row[3], row[4], row[5], row[6] = other > one + 1, parted, w[end], w[start]
                row[7] = _miss(w, runs[one, 1], end, start, stride)
                row[8], row[9] = _miss(w, runs[other, 2], start, end, -stride), read
                count += 1
    return count


@kernel
def _miss(w: Floats, origin: int, end: int, target: int, stride: int) -> float:
    """The share by which a run from ``origin`` to ``end``, carried straight on, is nearer than a target."""
    run = min((end - origin) // stride - _RIM, _SLOPE_RUN)
    if run < 2:
        return np.nan
    rim = end - _RIM * stride
    slope = (w[rim] - w[rim - run * stride]) / run
    return (w[rim] + slope * ((target - rim) // stride)) / w[target] - 1
