"""Each labelled object's points, and its box."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.objects.boxes import fit_boxes
from edgel.depth.objects.hulls import outside, upright_axes
from edgel.depth.objects.supports import Furniture
from edgel.depth.surfaces.blocks import Doubles
from edgel.depth.surfaces.frame import CutFrame, Floats, Mask
from edgel.depth.surfaces.masks import Labels

# An object has depth of its own if it has readings at so many pixels, and at this share of them.
_FEWEST_READINGS, _LEAST_SEEN = 12, 0.03


@dataclass(frozen=True, eq=False)
class Bodies:
    """Objects in space, a row for each. The fields that they share with ``Objects`` mean the same.

    Attributes:
        axes: (N, 3, 3) of each box, as rows. The last is up.
        ends: (N, 3, 2) the box's limits along them. It reaches down to the support.
        lowest: The level of the lowest points.
        noise: The standard deviation of a reading.
    """

    label: NDArray[np.intp]
    box: Doubles
    points: list[Floats]
    centroid: Doubles
    axes: Doubles
    ends: Doubles
    height: Doubles
    lowest: Doubles
    noise: Doubles
    support: NDArray[np.intp]
    from_support: Mask

    @property
    def middle(self) -> Doubles:
        """(N, 3) of each box, in the camera's frame."""
        return np.einsum("ni,nij->nj", self.ends.sum(axis=2) / 2, self.axes)

    @property
    def size(self) -> Doubles:
        """(N, 3) of each box."""
        return self.ends[..., 1] - self.ends[..., 0]


def measure(labels: Labels, doubtful: Mask, frame: CutFrame, furniture: Furniture) -> Bodies:
    """A body for each label from 1 that has a place in space. No box rests on the ``doubtful`` pixels."""
    tallies = np.zeros((int(labels.max(initial=0)) + 1, 6), np.int64)
    runs = np.empty((np.count_nonzero(labels[:, 1:] != labels[:, :-1]) + len(labels), 3), np.int64)
    runs = runs[: _tally(labels, frame.inverse, frame.flying, tallies, runs)]
    area, seen = tallies[:, 0], tallies[:, 1]
    corner = labels.shape[::-1] - tallies[:, 2:4]
    box = np.hstack([corner, tallies[:, 4:] - corner])
    blind = seen < np.maximum(np.minimum(_FEWEST_READINGS, area), _LEAST_SEEN * area)
    count = np.where(blind, area, seen)
    stops = np.cumsum(count)
    cloud, sums = np.empty((3, stops[-1]), np.float32), np.zeros((len(area), 4))
    maps = frame.rays, frame.inverse, frame.sigma, frame.flying, doubtful
    firm = np.empty(stops[-1], bool)
    _gather(labels, runs, *maps, np.float32(frame.scale), blind, stops - count, cloud, firm, sums)
    placed = area > 0
    for own in np.flatnonzero(blind):
        rays = cloud[:, stops[own] - count[own] : stops[own]]
        placed[own] = _onto_support(rays, furniture)
        sums[own, :3] = rays.sum(axis=1, dtype=float)

    label = np.flatnonzero(placed)
    centroid, share = sums[label, :3] / count[label, None], sums[label, 3] / count[label]
    support, blind = furniture.beneath(centroid), blind[label]
    frames, levels = _upright(furniture)
    spans = np.column_stack([stops - count, stops])[label]
    errors, pitches = share[:, None] * centroid, centroid[:, 2] / abs(frame.camera.fx)
    axes, ends = fit_boxes(cloud, firm, spans, frames[support], levels[support], errors, np.abs(pitches))
    lowest = ends[:, 2, 0].copy()
    ends[:, 2, 0] = floor = np.where(support < 0, lowest, levels[support])
    ends[:, 2, 1] = np.where(blind, floor, np.maximum(ends[:, 2, 1], floor))
    points = [cloud[:, start:stop].T for start, stop in spans.tolist()]
    height, noise = ends[:, 2, 1] - floor, share * np.linalg.norm(centroid, axis=1)
    return Bodies(
        label, box[label].astype(float), points, centroid, axes, ends, height, lowest, noise, support, blind
    )


def _upright(furniture: Furniture) -> tuple[Doubles, Doubles]:
    """Each support's own upright axes and its level along the last; and then those for no support."""
    frames, levels = [], []
    for support in furniture.supports:
        tilt = np.append(-support.level[:2], 1)
        tilt /= np.sqrt(tilt @ tilt)
        frames.append(upright_axes(tilt @ furniture.axes))
        levels.append(support.level[2] * tilt[2])
    return np.array([*frames, furniture.axes]), np.array([*levels, -np.inf])


def _onto_support(rays: Floats, furniture: Furniture) -> bool:
    """Scale (3, N) rays to meet the nearest support that lies behind their middle, if any does."""
    local, best, least = furniture.axes @ rays, None, (True, np.inf)
    for support in furniture.supports:
        with np.errstate(divide="ignore"):
            reach = support.level[2] / (local[2] - support.level[:2] @ local[:2])
        if np.all(np.isfinite(reach) & (reach > 0)):
            rank = bool(outside(support.reach, (local * reach).mean(axis=1)[None])[0] > 0), reach.mean()
            if rank < least:
                best, least = reach, rank
    if best is not None:
        rays *= best
    return best is not None


@kernel
def _tally(labels: Labels, w: Floats, flying: Mask, tallies: NDArray, runs: NDArray) -> int:
    """For each label: its pixels, its readings, and its bounds, each as a distance from the opposite border.

    The row, start and stop of each of its runs are listed too, and counted.
    """
    height, width = labels.shape
    count = 0
    for y in range(height):
        line, start = labels[y], 0
        labelled = 0
        for x in range(width):
            labelled |= line[x] > 0
        for x in range(1, (width + 1) * labelled):
            if x < width and line[np.uint64(x)] == line[np.uint64(x - 1)]:
                continue
            if line[start] > 0:
                row, seen = tallies[line[start]], 0
                for at in range(np.uint64(start), np.uint64(x)):
                    seen += (w[y, at] > 0) & ~flying[y, at]
                row[0], row[1] = row[0] + x - start, row[1] + seen
                row[2], row[3] = max(row[2], width - start), max(row[3], height - y)
                row[4], row[5] = max(row[4], x), y + 1
                runs[count, 0], runs[count, 1], runs[count, 2] = y, start, x
                count += 1
            start = x
    return count


@kernel
def _gather(
    labels: Labels,
    runs: NDArray,
    rays: Floats,
    w: Floats,
    sigma: Floats,
    flying: Mask,
    doubtful: Mask,
    scale: np.float32,
    blind: Mask,
    ends: NDArray,
    cloud: Floats,
    firm: Mask,
    sums: Doubles,
) -> None:
    """Append each label's points to the cloud, or its rays if it is blind; and sum them, and their noise."""
    for run in range(len(runs)):
        y = runs[run, 0]
        label = labels[y, runs[run, 1]]
        at, unseen = np.uint64(ends[label]), blind[label]
        first = second = third = noise = 0.0
        for x in range(np.uint64(runs[run, 1]), np.uint64(runs[run, 2])):
            if unseen or (w[y, x] > 0 and not flying[y, x]):
                z = np.float32(1) if unseen else scale / w[y, x]
                a, b, c = rays[0, y, x] * z, rays[1, y, x] * z, rays[2, y, x] * z
                cloud[0, at], cloud[1, at], cloud[2, at], firm[at] = a, b, c, not doubtful[y, x]
                first, second, third = first + a, second + b, third + c
                noise += 0.0 if unseen else sigma[y, x] * z / scale
                at += np.uint64(1)
        ends[label] = at
        for term, value in enumerate((first, second, third, noise)):
            sums[label, term] += value
