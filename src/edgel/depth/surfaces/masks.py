"""Morphology and sums over labels, for masks and label images of shape (H, W)."""

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import i64, kernel

Mask = NDArray[np.bool_]
Labels = NDArray[np.int32]


def dilated(mask: Mask, steps: int = 1) -> Mask:
    """The pixels within so many steps of a mask, along rows and columns."""
    for _ in range(steps):
        before, mask = np.ascontiguousarray(mask), np.empty(mask.shape, bool)
        _dilate(before, mask)
    return mask


def eroded(mask: Mask, steps: int = 1) -> Mask:
    """The pixels that are more than so many steps from any outside a mask."""
    return ~dilated(~mask, steps)


def outlines(labels: Labels) -> Mask:
    """The pixels on both sides of the border of each label over 0."""
    labels, border = np.maximum(labels, 0), np.zeros(labels.shape, bool)
    for first, second in ((np.s_[1:], np.s_[:-1]), (np.s_[:, 1:], np.s_[:, :-1])):
        differ = labels[first] != labels[second]
        border[first] |= differ
        border[second] |= differ
    return border


def components(mask: Mask) -> tuple[Labels, int]:
    """A mask's 4-connected components, labelled from 1, and their number."""
    labels = np.zeros(mask.shape, np.int32)
    return labels, _components(np.ascontiguousarray(mask), labels, np.empty(mask.size + 1, np.int32))


def totals(labels: Labels, count: int, where: Mask | None = None, values: NDArray | None = None) -> NDArray:
    """(count + 1,) sum of ``values``, or else the number of pixels, for each label. Label 0 gets 0."""
    at = np.flatnonzero(labels > 0 if where is None else (labels > 0) & where)
    sums = np.bincount(labels.take(at), None if values is None else values.take(at), count + 1)
    return sums.astype(float, copy=False)


def relabelled(labels: Labels, numbers: Labels) -> Labels:
    """Each label replaced by its entry in ``numbers``, or by 0 if it has none."""
    out = np.empty_like(labels)
    _look_up(labels.reshape(-1), numbers, out.reshape(-1))
    return out


def grown(labels: Labels, free: Mask, steps: int, palette: tuple[NDArray, Mask] | None = None) -> Labels:
    """Labels of either sign, spread over the unlabelled ``free`` pixels by so many steps at most.

    A ``palette`` is an (H, W) uint16 code, and a table of which codes each label may spread over.
    """
    out = labels.copy()
    at = np.flatnonzero(free & (labels == 0))
    codes, table = palette or (np.empty(0, np.uint16), np.empty((0, 0), bool))
    queue = np.empty((2, len(at)), np.int32)
    _grow(out.reshape(-1), free.reshape(-1), at, codes.reshape(-1), table, labels.shape[1], steps, queue)
    return out


def joined(count: int, first: NDArray, second: NDArray) -> NDArray[np.intp]:
    """For each of ``count`` nodes, the least that a path of links from ``first`` to ``second`` leads to."""
    owner = np.arange(count)
    while np.any(owner[first] != owner[second]):
        low, high = np.minimum(owner[first], owner[second]), np.maximum(owner[first], owner[second])
        np.minimum.at(owner, high, low)
        while not np.array_equal(owner, further := owner[owner]):
            owner = further
    return owner


@kernel
def _dilate(mask: Mask, out: Mask) -> None:
    for y in range(len(mask)):
        above, row, below, line = mask[max(y - 1, 0)], mask[y], mask[min(y + 1, len(mask) - 1)], out[y]
        for x in range(len(row)):
            line[x] = above[x] | row[x] | below[x]
        later, later_line = row[1:], line[1:]
        for x in range(len(later)):
            line[x] |= later[x]
        for x in range(len(later)):
            later_line[x] |= row[x]


@kernel
def _look_up(labels: Labels, numbers: Labels, out: Labels) -> None:
    for at in range(len(labels)):
        label = np.uint32(labels[at])
        out[at] = numbers[label] if label < len(numbers) else 0


@kernel
def _components(mask: Mask, labels: Labels, parent: Labels) -> int:
    """Union-find over the runs of each row."""
    used = count = 0
    for y in range(len(mask)):
        met = 0
        for x in range(mask.shape[1]):
            if not mask[y, x]:
                continue
            if x == 0 or not mask[y, x - 1]:
                used, met = used + 1, 0
                parent[used] = used
            labels[y, x] = used
            if y and mask[y - 1, x] and labels[y - 1, x] != met:
                first, met = used, i64(labels[y - 1, x])
                second = met
                while parent[first] != first:
                    first = i64(parent[first])
                while parent[second] != second:
                    parent[second] = parent[parent[second]]
                    second = i64(parent[second])
                parent[max(first, second)] = parent[used] = min(first, second)
    for run in range(1, used + 1):
        count += parent[run] == run
        parent[run] = count if parent[run] == run else parent[parent[run]]
    parent[0] = 0
    for y in range(len(mask)):
        for x in range(mask.shape[1]):
            labels[y, x] = parent[np.uint32(labels[y, x])]
    return count


@kernel
def _grow(
    labels: Labels,
    free: Mask,
    starts: NDArray,
    codes: NDArray,
    table: Mask,
    width: int,
    steps: int,
    queue: Labels,
) -> None:
    """A breadth-first search, a layer at a time."""
    size, count, head = len(labels), 0, 0
    for at in starts:
        for side in range(4):
            label = labels[_neighbour(at, side, width, size)]
            if label and (len(table) == 0 or table[label, codes[at]]):
                queue[0, count], queue[1, count] = at, label
                count += 1
                break
    for index in range(count):
        labels[queue[0, index]] = queue[1, index]
    for _ in range(steps - 1):
        for index in range(head, count):
            at, head = i64(queue[0, index]), head + 1
            for side in range(4):
                other = _neighbour(at, side, width, size)
                if (
                    free[other]
                    and labels[other] == 0
                    and (len(table) == 0 or table[labels[at], codes[other]])
                ):
                    labels[other], queue[0, count] = labels[at], other
                    count += 1


@kernel
def _neighbour(at: int, side: int, width: int, size: int) -> int:
    """The pixel to the right, left, below or above; or the same one at the frame's border."""
    if side < 2:
        return at + 1 - 2 * side if np.uint32(at + 1 - side) % np.uint32(width) else at
    other = at + (5 - 2 * side) * width
    return other if 0 <= other < size else at
