"""Joins a drawing's lines end to end into closed rings.

The lines are the edges of a planar graph. Each connected piece of it gives the ring round its outside, by
the usual walk along half-edges, so lines that are doubled, dangle or cross a face do no harm.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Line = NDArray[np.float64]

# Millimetres. Ends meet within the first. Ends that are still loose then meet within the second.
_TOUCHING, _LARGEST_GAP = 0.005, 0.1
# The same as shares of the drawing's size, for very small parts.
_TOUCHING_SHARE, _GAP_SHARE = 1e-4, 2e-3


@dataclass(frozen=True)
class Joined:
    """Closed rings, without their last point repeated, and the chains of lines that belong to none."""

    rings: list[Line]
    loose: list[Line]


def area(ring: Line) -> float:
    """The signed area, by the shoelace formula."""
    x, y = (ring - ring[0]).T
    return float(x[:-1] @ y[1:] - y[:-1] @ x[1:]) / 2


def length(line: Line) -> float:
    """Along an open line."""
    return float(np.linalg.norm(np.diff(line, axis=0), axis=1).sum())


def join(lines: list[Line]) -> Joined:
    """The rings that (N, 2) polylines in millimetres make, each once."""
    size = float(np.ptp(np.concatenate(lines), axis=0).max())
    touching, gap = min(_TOUCHING, _TOUCHING_SHARE * size), min(_LARGEST_GAP, _GAP_SHARE * size)
    spans = np.array([np.ptp(line, axis=0).max() for line in lines])
    # A curve that was exploded into very short lines must not collapse into a point.
    touching = min(touching, float(np.median(spans[spans > 0])) / 4) if spans.any() else touching
    lines = [line for line, span in zip(lines, spans, strict=True) if span > touching]
    is_closed = [np.linalg.norm(line[0] - line[-1]) <= touching for line in lines]
    walks = [line for line, closed in zip(lines, is_closed, strict=True) if closed]
    edges = [line for line, closed in zip(lines, is_closed, strict=True) if not closed]
    loose: list[Line] = []
    if edges:
        edges = _distinct(edges, touching)
        outsides, loose = _outsides(edges, _nodes(edges, touching, gap))
        walks += outsides
    rings = [ring for ring in map(_without_repeats, walks) if len(ring) > 2]
    is_thick = [abs(area(ring)) > touching * length(ring) for ring in rings]
    loose += [ring for ring, thick in zip(rings, is_thick, strict=True) if not thick]
    rings = [ring for ring, thick in zip(rings, is_thick, strict=True) if thick]
    return Joined(_distinct([np.vstack([ring, ring[:1]]) for ring in rings], gap, drop_last=True), loose)


def _clusters(points: NDArray, reach: float) -> NDArray[np.intp]:
    """A label for each point, which it shares with those within reach of it."""
    from scipy.spatial import KDTree

    # Thinned to a grid first: many ends at one place would make quadratically many pairs.
    _, firsts, inverse = np.unique(
        np.floor(points * (4 / reach)), axis=0, return_index=True, return_inverse=True
    )
    pairs = KDTree(points[firsts]).query_pairs(reach, output_type="ndarray")
    return _components(len(firsts), pairs)[inverse.ravel()]


def _components(count: int, pairs: NDArray) -> NDArray[np.intp]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count))
    return connected_components(graph, directed=False)[1]


def _distinct(lines: list[Line], reach: float, drop_last: bool = False) -> list[Line]:
    """Without the copies of a line, which have its bounds, its length and its centroid, either way round."""
    if not lines:
        return []
    marks = []
    for line in lines:
        steps = np.linalg.norm(np.diff(line, axis=0), axis=1)
        centroid = steps @ (line[1:] + line[:-1]) / (2 * steps.sum())
        # Tells the two diagonals of a box apart.
        slant = 0 if drop_last else np.sign(np.prod(line[-1] - line[0])) * np.abs(line[-1] - line[0]).min()
        marks.append([*line.min(axis=0), *line.max(axis=0), *centroid, steps.sum() / 8, slant])
    firsts = np.unique(_clusters(np.array(marks), reach), return_index=True)[1]
    return [lines[index][: -1 if drop_last else None] for index in sorted(firsts)]


def _nodes(edges: list[Line], touching: float, gap: float) -> NDArray[np.intp]:
    """The node that each half-edge starts from. Half-edge ``2 i`` runs along line i, and ``2 i + 1`` back."""
    ends = np.array([line[end] for line in edges for end in (0, -1)])
    nodes = _clusters(ends, touching)
    alone = np.flatnonzero(np.bincount(nodes)[nodes] == 1)
    if len(alone):
        nodes[alone] = nodes.max() + 1 + _clusters(ends[alone], gap)
    return nodes


def _outsides(edges: list[Line], nodes: NDArray[np.intp]) -> tuple[list[Line], list[Line]]:
    """The walk round each connected piece, and the chains of the lines that are on no such walk."""
    halves = [half for line in edges for half in (line, line[::-1])]
    headings = np.array([np.arctan2(*(_without_repeats(half)[1] - half[0])[::-1]) for half in halves])
    everything = np.arange(len(halves))
    # A line with the same face on both sides encloses nothing.
    faces = _faces(everything, nodes, headings)
    enclosing = [half for face in map(set, faces) for half in face if half ^ 1 not in face]
    walks = [
        (face, np.concatenate([halves[h] for h in face]))
        for face in _faces(np.array(enclosing, int), nodes, headings)
    ]
    outer = [(face, walk) for face, walk in walks if area(walk) > 0]
    used = [half & ~1 for face, _ in outer for half in face]
    rest = np.flatnonzero(~np.isin(everything & ~1, used))
    chains = []
    for face in _faces(rest, nodes, headings):
        # The walk round a chain goes out from one end and comes back.
        turns = [i for i in range(len(face)) if face[i] == face[i - 1] ^ 1] or [0]
        path = face[turns[0] : turns[1]] if len(turns) == 2 else face
        chains.append(np.concatenate([halves[half] for half in path]))
    return [walk for _, walk in outer], chains


def _faces(halves: NDArray[np.intp], nodes: NDArray[np.intp], headings: NDArray) -> list[list[int]]:
    """Cycles of half-edges that take the next turning at each node. The outer one has a positive area."""
    ordered = halves[np.lexsort((headings[halves], nodes[halves]))]
    following: dict[int, int] = {}
    for around in np.split(ordered, np.flatnonzero(np.diff(nodes[ordered])) + 1):
        leaving = around.tolist()
        following |= {half ^ 1: after for half, after in zip(leaving, leaving[1:] + leaving[:1], strict=True)}
    faces = []
    while following:
        first, half = following.popitem()
        faces.append([first])
        while half != first:
            faces[-1].append(half)
            half = following.pop(half)
    return faces


def _without_repeats(walk: Line) -> Line:
    kept = walk[np.r_[True, np.abs(np.diff(walk, axis=0)).max(axis=1) > 1e-9]]
    return kept[:-1] if len(kept) > 2 and np.abs(kept[0] - kept[-1]).max() <= 1e-9 else kept
