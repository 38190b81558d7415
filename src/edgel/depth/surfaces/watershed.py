"""A frame cut into basins, none of which crosses a jump or a crease: a watershed of concavity."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.surfaces.connectivity import DOWN, LEFT, RIGHT, UP, Connectivity, Runs
from edgel.depth.surfaces.curvature import Curvature
from edgel.depth.surfaces.frame import Floats
from edgel.depth.surfaces.masks import Labels, eroded

Bytes = NDArray[np.uint8]

# A turn under this many τ is no crease, and may seed a basin.
FLAT = 2.2
# Seeds keep this many pixels clear of jumps and holes, so that none slips through a gap in an outline.
MARGIN = 2
# Flat and convex seeds are kept apart: a box's faces are then separate basins, and one leak loses one face.
_NO_SEED, _FLAT_SEED, _CONVEX_SEED = range(3)
_LEVELS = 256


@dataclass(frozen=True, eq=False)
class Basins:
    """(H, W) ``labels`` from 1 to ``count``, 0 in holes, and the (H, W) ``concavity`` in units of τ."""

    labels: Labels
    count: int
    concavity: Floats


def find_basins(grid: Connectivity, curvature: Curvature) -> Basins:
    """Grow a basin from each area that is plainly not concave. What none can reach is a basin by itself."""
    shape = grid.w.shape
    concavity, (seeds, heights) = np.empty(shape, np.float32), np.empty((2, *shape), np.uint8)
    _survey(curvature.ridge, curvature.significance, grid.runs, FLAT, MARGIN, concavity, seeds, heights)
    # Beside a scrap of a jump a crease cannot be measured, and a thin neck of seed would cross it.
    seeds *= eroded(seeds > 0)
    labels = np.zeros(shape, np.int32)
    links = np.empty(labels.size + _LEVELS, np.int32)
    count = _label(seeds, grid.runs, links, labels, 0)
    _flood(
        labels.reshape(-1),
        heights.reshape(-1),
        grid.runs.reshape(4, -1),
        shape[1],
        links,
        np.arange(_LEVELS) + labels.size,
    )
    count = _label(((labels == 0) & (grid.w > 0)).view(np.uint8), grid.runs, links, labels, count)
    return Basins(labels, count, concavity)


@kernel
def _survey(
    ridge: Floats,
    significance: Floats,
    runs: Runs,
    flat: float,
    margin: int,
    concavity: Floats,
    seeds: Bytes,
    heights: Bytes,
) -> None:
    """A slanting crease shares its turn between the row and the column as the sides of a right triangle."""
    zero, limit, top = np.float32(0), np.float32(flat), np.float32(_LEVELS - 1)
    for y in range(len(seeds)):
        first, second, concave, seed = significance[0, y], significance[1, y], concavity[y], seeds[y]
        for x in range(len(seed)):
            concave[x] = np.sqrt(max(first[x], zero) ** 2 + max(second[x], zero) ** 2)
            convex = min(first[x], zero) ** 2 + min(second[x], zero) ** 2 > limit * limit
            seed[x] = _NO_SEED if concave[x] > limit else _CONVEX_SEED if convex else _FLAT_SEED
        right, down, left, up = runs[RIGHT, y], runs[DOWN, y], runs[LEFT, y], runs[UP, y]
        for x in range(len(seed)):
            seed[x] *= min(right[x], down[x], left[x], up[x]) >= np.uint8(margin)
        first, second, height = ridge[0, y], ridge[1, y], heights[y]
        for x in range(len(seed)):
            strength = np.sqrt(max(first[x], zero) ** 2 + max(second[x], zero) ** 2)
            height[x] = np.int32(top - top / (np.float32(1) + strength / np.float32(2)))


@kernel
def _label(kinds: Bytes, runs: Runs, parent: Labels, labels: Labels, count: int) -> int:
    """Number the connected areas of each kind but 0, from ``count + 1``, and return the last number."""
    height, width = kinds.shape
    used = 0
    for y in range(height):
        kind, left, up, row = kinds[y], runs[LEFT, y], runs[UP, y], labels[y]
        kind_above, above, met = kinds[y - 1], labels[y - 1], 0
        for x in range(width):
            if kind[x] == 0:
                continue
            if left[x] == 0 or kind[x - 1] != kind[x]:
                used, met = used + 1, 0
                parent[used] = used
            row[x] = used
            if up[x] and kind_above[x] == kind[x] and above[x] != met:
                met = int(above[x])
                first, second = _root(parent, used), _root(parent, met)
                parent[max(first, second)] = min(first, second)
    # Parents come before their children, so each can be replaced by its area's number in one pass.
    for run in range(1, used + 1):
        count += parent[run] == run
        parent[run] = count if parent[run] == run else parent[parent[run]]
    for y in range(height):
        kind, row = kinds[y], labels[y]
        for x in range(width):
            if kind[x]:
                row[x] = parent[np.uint32(row[x])]
    return count


@kernel
def _root(parent: Labels, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def _flood(labels: Labels, heights: Bytes, runs: Runs, width: int, after: Labels, last: NDArray) -> None:
    """Grow the labels over the unlabelled pixels, lowest first.

    Each height has a first-in first-out queue, linked through ``after``. Its head is a node past the pixels,
    which is where ``last`` starts.
    """
    size, strides = len(labels), (1, width, -1, -width)
    for at in range(size):
        if labels[at] == 0:
            for side in range(4):
                if runs[side, at] and labels[at + strides[side]] > 0:
                    # Negative until its turn comes, so that it is not taken for a seed.
                    labels[at] = -labels[at + strides[side]]
                    after[last[heights[at]]], last[heights[at]] = at, at
                    break
    for level in range(_LEVELS):
        at = size + level
        while at != last[level]:
            at = after[at]
            labels[at] = -labels[at]
            for side in range(4):
                other = at + strides[side]
                if runs[side, at] and labels[other] == 0:
                    labels[other], queue = -labels[at], max(int(heights[other]), level)
                    after[last[queue]], last[queue] = other, other
