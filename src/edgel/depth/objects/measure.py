"""Each labelled object's points, and its box."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.objects.boxes import footprint_turn, limits
from edgel.depth.objects.hulls import outside, upright_axes
from edgel.depth.objects.supports import RIM, Furniture
from edgel.depth.surfaces.blocks import GATE, Doubles
from edgel.depth.surfaces.frame import CutFrame, Floats, Mask
from edgel.depth.surfaces.masks import Labels

# An object has depth of its own if it has readings at so many pixels, and at this share of them.
_FEWEST_READINGS, _LEAST_SEEN = 12, 0.03
# Its footprint leaves out the points at its support's level, unless they are over this share of all.
_FLAT = 0.5


@dataclass(frozen=True, eq=False)
class Body:
    """An object in space. ``axes`` are its box's, as rows; ``ends`` (3, 2) are that box's limits along them.

    ``floor`` is its support's level and ``lowest`` its lowest point's, along the last axis.
    """

    label: int
    box: Doubles
    points: Floats
    centroid: Doubles
    axes: Doubles
    ends: Doubles
    floor: float
    lowest: float
    noise: float
    support: int
    from_support: bool

    @property
    def middle(self) -> Doubles:
        """(3,) of its box, in the camera's frame."""
        return self.ends.mean(axis=1) @ self.axes

    @property
    def size(self) -> Doubles:
        """(3,) of its box."""
        return self.ends[:, 1] - self.ends[:, 0]

    @property
    def height(self) -> float:
        """Of its top above its support."""
        return float(self.ends[2, 1] - self.floor)

    def holds(self, other: "Body") -> bool:
        """Whether another lies on top of this one."""
        x, y, _ = self.axes @ other.middle
        within = self.ends[0, 0] < x < self.ends[0, 1] and self.ends[1, 0] < y < self.ends[1, 1]
        slack = GATE * other.noise + RIM / 4
        return (
            within
            and self.support == other.support
            and self.ends[2, 1] < min(other.lowest + slack, other.ends[2, 1] - slack / 2)
        )

    def standing_at(self, level: float) -> "Body":
        """With its box's bottom at another level."""
        return replace(self, ends=np.array([*self.ends[:2], (level, self.ends[2, 1])]))


def measure(labels: Labels, frame: CutFrame, furniture: Furniture) -> list[Body]:
    """A body for each label from 1 that has a place in space, its box reaching down to its support."""
    count = int(labels.max(initial=0))
    tallies = np.zeros((count + 1, 6), np.int64)
    _tally(labels, frame.inverse, frame.flying, tallies)
    starts = np.append(0, np.cumsum(tallies[:, 1]))
    cloud, noise = np.empty((3, starts[-1]), np.float32), np.zeros(count + 1)
    _gather(labels, frame.rays, frame.inverse, frame.sigma, frame.flying, starts[:-1].copy(), cloud, noise)
    cloud *= np.float32(frame.scale)
    bodies = []
    for label in np.flatnonzero(tallies[:, 0]).tolist():
        area, seen, left, right, top, bottom = tallies[label].tolist()
        left, top = labels.shape[1] - left, labels.shape[0] - top
        box = np.array([left, top, right + 1 - left, bottom + 1 - top], float)
        points: Floats | None = cloud[:, starts[label] : starts[label + 1]]
        blind = seen < max(min(_FEWEST_READINGS, area), _LEAST_SEEN * area)
        if blind:
            window = np.s_[top : bottom + 1, left : right + 1]
            points = _on_support(frame.rays[:, window[0], window[1]][:, labels[window] == label], furniture)
        if points is not None:
            bodies.append(_body(label, box, points, 0.0 if blind else noise[label] / seen, blind, furniture))
    return bodies


def _on_support(rays: Floats, furniture: Furniture) -> Floats | None:
    """Where (3, N) rays meet the nearest support that lies behind their middle."""
    best, least = None, (True, np.inf)
    for support in furniture.supports:
        local = furniture.axes @ rays
        with np.errstate(divide="ignore"):
            reach = support.level[2] / (local[2] - support.level[:2] @ local[:2])
        if np.all(np.isfinite(reach) & (reach > 0)):
            rank = bool(outside(support.reach, (local * reach).mean(axis=1)[None])[0] > 0), reach.mean()
            if rank < least:
                best, least = (rays * reach).astype(np.float32), rank
    return best


def _body(label: int, box: Doubles, points: Floats, share: float, blind: bool, furniture: Furniture) -> Body:
    """From (3, N) points whose noise is a ``share`` of their distance."""
    centroid = points.mean(axis=1, dtype=float)
    support = furniture.beneath(centroid)
    axes, floor = furniture.axes, -np.inf
    if support >= 0:
        level = furniture.supports[support].level
        tilt = np.array([-level[0], -level[1], 1]) / math.hypot(level[0], level[1], 1)
        axes, floor = upright_axes(tilt @ furniture.axes), level[2] * tilt[2]
    local = axes.astype(np.float32) @ points
    risen = local[2] > floor + GATE * share * abs(axes[2] @ centroid)
    if np.count_nonzero(risen) > _FLAT * len(risen):
        local = local.compress(risen, axis=1)
    angle = footprint_turn(local)
    turn = np.array(
        [[math.cos(angle), math.sin(angle), 0], [-math.sin(angle), math.cos(angle), 0], [0, 0, 1]]
    )
    axes = turn @ axes
    ends = limits(turn.astype(np.float32) @ local, share * np.abs(axes @ centroid))
    if ends[1, 1] - ends[1, 0] > ends[0, 1] - ends[0, 0]:
        axes, ends = np.array([axes[1], -axes[0], axes[2]]), np.array([ends[1], -ends[0, ::-1], ends[2]])
    if axes[0, 0] < 0:
        axes[:2], ends[:2] = -axes[:2], -ends[:2, ::-1]
    lowest = float(ends[2, 0])
    floor = lowest if support < 0 else floor
    ends[2] = floor, floor if blind else max(ends[2, 1], floor)
    noise = share * float(np.sqrt(centroid @ centroid))
    return Body(label, box, points.T, centroid, axes, ends, floor, lowest, noise, support, blind)


@kernel
def _tally(labels: Labels, w: Floats, flying: Mask, tallies: NDArray) -> None:
    """For each label: its pixels, its readings, and its bounds, each as a greatest distance from a border."""
    height, width = labels.shape
    for y in range(height):
        x = 0
        while x < width:
            label, start, seen = labels[y, x], x, 0
            x += 1
            while x < width and labels[y, np.uint64(x)] == label:
                x += 1
            if label > 0:
                for at in range(np.uint64(start), np.uint64(x)):
                    seen += (w[y, at] > 0) & ~flying[y, at]
                row = tallies[label]
                row[0], row[1] = row[0] + x - start, row[1] + seen
                row[2], row[3] = max(row[2], width - start), max(row[3], x - 1)
                row[4], row[5] = max(row[4], height - y), y


@kernel
def _gather(
    labels: Labels,
    rays: Floats,
    w: Floats,
    sigma: Floats,
    flying: Mask,
    ends: NDArray,
    cloud: Floats,
    noise: Doubles,
) -> None:
    for y in range(len(labels)):
        for x in range(labels.shape[1]):
            label = labels[y, x]
            if label > 0 and w[y, x] > 0 and not flying[y, x]:
                z, at = np.float32(1) / w[y, x], np.uint64(ends[label])
                cloud[0, at], cloud[1, at], cloud[2, at] = (
                    rays[0, y, x] * z,
                    rays[1, y, x] * z,
                    rays[2, y, x] * z,
                )
                noise[label] += sigma[y, x] * z
                ends[label] += 1
