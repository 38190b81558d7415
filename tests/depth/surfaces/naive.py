"""The definitions that the kernels compute, slowly."""

import heapq
from itertools import product

import numpy as np

STEPS = ((0, 1), (1, 0), (0, -1), (-1, 0))


def runs(w, cut_right, cut_down):
    def open_(y, x, dy, dx):
        if not (0 <= y + dy < w.shape[0] and 0 <= x + dx < w.shape[1]):
            return False
        cut = (cut_down if dy else cut_right)[min(y, y + dy), min(x, x + dx)]
        return not cut and np.isfinite(w[y, x] + w[y + dy, x + dx])

    out = np.zeros((4, *w.shape), int)
    for (side, (dy, dx)), (y, x) in product(enumerate(STEPS), np.ndindex(w.shape)):
        while open_(y + dy * out[side, y, x], x + dx * out[side, y, x], dy, dx):
            out[side, y, x] += 1
    return out


def chord(first, second, across, u, v):
    normals = [np.array([slope, across, 1 - slope * u - across * v]) for slope in (first, second)]
    first_unit, second_unit = (normal / np.linalg.norm(normal) for normal in normals)
    return np.sign(second - first) * np.linalg.norm(second_unit - first_unit)


def neighbours(runs, y, x):
    return [(y + dy, x + dx) for side, (dy, dx) in enumerate(STEPS) if runs[side, y, x]]


def label(kinds, runs):
    labels = np.zeros(kinds.shape, int)
    for start in zip(*np.nonzero(kinds), strict=True):
        todo, number = [start], labels.max() + 1
        while todo:
            if not labels[at := todo.pop()]:
                labels[at] = number
                todo += [other for other in neighbours(runs, *at) if kinds[other] == kinds[at]]
    return labels


def passes(sources, walls, heights, runs):
    """For each pixel, the least over the paths from a source of the greatest height on the way; or inf."""
    best, queue = np.full(heights.shape, np.inf), [(0, at) for at in zip(*np.nonzero(sources), strict=True)]
    while queue:
        level, at = heapq.heappop(queue)
        if level < best[at]:
            best[at] = level
            for other in neighbours(runs, *at):
                if not walls[other]:
                    heapq.heappush(queue, (max(level, heights[other]), other))
    return best


def faces_by_square(kept, cut_right, cut_down):
    """How many triangles each square of pixels should get."""
    links = runs(np.where(kept, 1.0, np.nan), cut_right, cut_down) > 0
    top, bottom, left, right = links[0, :-1, :-1], links[0, 1:, :-1], links[1, :-1, :-1], links[1, :-1, 1:]
    return 2 * (top & bottom & left & right) + ((top ^ bottom) & (left ^ right))


def line(cracks):
    """Offset and normal of the total least squares line through rows of x, y, normal and weight."""
    face = cracks[:, 4] @ cracks[:, 2:4]
    face /= np.linalg.norm(face)
    share = cracks[:, 4] * np.maximum(cracks[:, 2:4] @ face, 0)
    scatter = np.cov(cracks[:, :2].T, aweights=share, bias=True) + (np.eye(2) - np.outer(face, face)) / 12
    normal = np.linalg.eigh(scatter)[1][:, 0]
    normal *= np.sign(normal @ face)
    return np.average(cracks[:, :2], axis=0, weights=share) @ normal, *normal
