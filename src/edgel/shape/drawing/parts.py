"""Sorts closed rings into parts, each an outline with its holes."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.shape.drawing.rings import Line, area

# Points along a ring that are tested against another. One may be where the two touch.
_SAMPLES = 64
# Of a hole's size: how near its middle a ring within it must be, to be the same hole going deeper.
_CONCENTRIC = 0.02
# Pairs of rings whose bounds overlap. A part has about one for each hole; a pile of rings has their square.
MAX_OVERLAPS = 200_000


@dataclass(eq=False)
class DrawnPart:
    """An outline and its holes.

    Attributes:
        crossing: A place where another ring crosses one of these, if there is one.
    """

    outline: Line
    holes: list[Line] = field(default_factory=list)
    crossing: NDArray[np.float64] | None = None

    @property
    def size(self) -> NDArray[np.float64]:
        """The outline's width and height."""
        return np.ptp(self.outline, axis=0)

    @property
    def centre(self) -> NDArray[np.float64]:
        """Of the outline's bounds."""
        return self.outline.min(axis=0) + self.size / 2


def inside(points: NDArray, ring: Line) -> NDArray[np.bool_]:
    """Which of (N, 2) points a ring encloses, by the even-odd rule."""
    order = np.argsort(points[:, 1])
    x, y = points[order].T
    (x0, y0), (x1, y1) = ring.T, np.roll(ring, -1, axis=0).T
    first, last = np.searchsorted(y, np.minimum(y0, y1)), np.searchsorted(y, np.maximum(y0, y1))
    crossings = np.zeros(len(points), bool)
    for side in np.flatnonzero(last > first):
        beside = slice(first[side], last[side])
        slope = (x1[side] - x0[side]) / (y1[side] - y0[side])
        crossings[order[beside]] ^= x[beside] < x0[side] + (y[beside] - y0[side]) * slope
    return crossings


def find_parts(rings: list[Line]) -> list[DrawnPart]:
    """The parts, largest first.

    A ring alone in the middle of a hole is the bore of a counterbore or a countersink, and replaces it: the
    ground is seen through the bore. Anything else within a hole is a part of its own.
    """
    rings = sorted(rings, key=lambda ring: -abs(area(ring)))
    parents, crossings = _nesting(rings)
    children: dict[int, list[int]] = {}
    for index, parent in enumerate(parents.tolist()):
        children.setdefault(parent, []).append(index)
    parts, outlines = [], list(children[-1])
    while outlines:
        members = [outlines.pop()]
        part = DrawnPart(rings[members[0]])
        for hole in children.get(members[0], ()):
            while len(children.get(hole, ())) == 1 and is_bore(rings[children[hole][0]], rings[hole]):
                hole = children[hole][0]
            members.append(hole)
            part.holes.append(rings[hole])
            outlines += children.get(hole, ())
        part.crossing = next((crossings[index] for index in members if index in crossings), None)
        parts.append(part)
    return sorted(parts, key=lambda part: -abs(area(part.outline)))


def _nesting(rings: list[Line]) -> tuple[NDArray[np.intp], dict[int, NDArray]]:
    """The smallest ring round each, or -1, and where rings cross. They come largest first."""
    low, high = (np.array([bound(ring, axis=0) for ring in rings]).T.copy() for bound in (np.min, np.max))
    samples = np.array([_samples(ring) for ring in rings])
    parents, crossings, pairs = np.full(len(rings), -1), {}, 0
    for index, ring in enumerate(rings):
        later = slice(index + 1, None)
        overlaps = (low[:, later] < high[:, index, None]) & (high[:, later] > low[:, index, None])
        others = index + 1 + np.flatnonzero(overlaps[0] & overlaps[1])
        if (pairs := pairs + len(others)) > MAX_OVERLAPS:
            raise EdgelError(
                f"over the limit of {MAX_OVERLAPS:,} pairs of its outlines overlap: choose layers"
            )
        if len(others):
            within = inside(samples[others].reshape(-1, 2), ring).reshape(len(others), -1)
            counts = within.sum(axis=1)
            parents[others[counts > _SAMPLES / 2]] = index
            for row in np.flatnonzero((counts > 1) & (counts < _SAMPLES - 1)):
                place = samples[others[row], np.argmax(within[row] != within[row, 0])]
                crossings[index] = crossings[int(others[row])] = place
    return parents, crossings


def _samples(ring: Line) -> NDArray[np.float64]:
    closed = np.vstack([ring, ring[:1]])
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(closed, axis=0), axis=1))]
    stops = (np.arange(_SAMPLES) + 0.5) * along[-1] / _SAMPLES
    return np.column_stack([np.interp(stops, along, axis) for axis in closed.T])


def is_bore(inner: Line, hole: Line) -> bool:
    """Whether a ring lies in the middle of another, as a bore does in its counterbore."""
    return bool(
        np.abs(DrawnPart(inner).centre - DrawnPart(hole).centre).max()
        < _CONCENTRIC * DrawnPart(hole).size.max()
    )
