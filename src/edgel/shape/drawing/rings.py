"""Joins a drawing's lines end to end into closed rings.

The lines are the edges of a planar graph. Each connected piece of it gives the ring round its outside, by
the usual walk along half-edges, so lines that are doubled, dangle or cross a face do no harm.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

Line = NDArray[np.float64]

# Millimetres. Ends meet within the first. Ends that are still loose then meet within the second.
_TOUCHING, _LARGEST_GAP = 0.005, 0.1
# The same as shares of the drawing's size, for very small parts.
_TOUCHING_SHARE, _GAP_SHARE = 1e-4, 2e-3
# Lines whose ends are this share of their length apart were meant to meet.
_MEANT_TO_MEET = 0.1
# The sine of the widest angle at which one flattened line runs along another.
_ALONG = 0.1
# Ends times points, and cuts. Loose lines past either are hatching or lettering, and stay as they are.
_MOST_PAIRS, _MOST_CUTS = 20_000_000, 5000
# More loose ends than this, each within a gap of the next, are the edge of a hatch and not a corner.
_MOST_AT_A_GAP = 4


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
    if edges:
        outsides, edges = _outsides(_distinct(edges, touching), touching, gap)
        walks += outsides
    if edges:
        # Lines that lie partly on one another are copies once each is cut where the other ends.
        outsides, edges = _outsides(_distinct(_cut_at_overlaps(edges, touching), 2 * touching), touching, gap)
        walks += outsides
    loose = _chains(edges, touching, gap) if edges else []
    rings = [ring for ring in map(_without_repeats, walks) if len(ring) > 2]
    is_thick = [abs(area(ring)) > touching * length(ring) for ring in rings]
    loose += [ring for ring, thick in zip(rings, is_thick, strict=True) if not thick]
    rings = [ring for ring, thick in zip(rings, is_thick, strict=True) if thick]
    return Joined(_distinct([np.vstack([ring, ring[:1]]) for ring in rings], gap, drop_last=True), loose)


def widest_gap(chains: list[Line]) -> NDArray[np.float64] | None:
    """The two ends of a gap in chains that nearly make a ring, if any do."""
    from scipy.spatial import KDTree

    chains = [chain for chain in chains if (chain[0] != chain[-1]).any()]
    if not chains:
        return None
    ends, own = _ends(chains), np.arange(2 * len(chains))
    distances, nearest = KDTree(ends).query(ends, 2)
    gaps, others = distances[:, 1], np.where(nearest[:, 1] == own, nearest[:, 0], nearest[:, 1])
    lengths = np.repeat([length(chain) for chain in chains], 2)
    meets = gaps < _MEANT_TO_MEET * np.maximum(lengths, lengths[others])
    groups = np.repeat(_components(len(chains), np.c_[own, others][meets] // 2), 2)
    order = np.argsort(groups, kind="stable")
    for group in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        if meets[group].all() and (others[others[group]] == group).all():
            widest = group[gaps[group].argmax()]
            points = np.concatenate([chains[end // 2] for end in group[::2]])
            narrowest = np.linalg.eigh(np.cov(points.T))[1][:, 0]
            # Two lines side by side are no further apart than their ends are.
            if np.ptp(points @ narrowest) > 2 * gaps[widest]:
                return ends[[widest, others[widest]]]
    return None


def _ends(lines: list[Line]) -> NDArray[np.float64]:
    return np.array([line[end] for line in lines for end in (0, -1)])


def _cut_at_overlaps(edges: list[Line], touching: float) -> list[Line]:
    """Each line, cut wherever another that runs along it ends."""
    if 2 * len(edges) * sum(map(len, edges)) > _MOST_PAIRS:
        return edges
    ends, directions = _ends(edges) @ (1, 1j), np.exp(1j * _headings(edges))
    pieces = []
    for edge in edges:
        points = edge @ (1, 1j)
        points = points[np.r_[True, np.diff(points) != 0]]
        steps = np.diff(points)[:, None]
        # In each step's own frame, where it runs from 0 to 1.
        placed = (ends - points[:-1, None]) / steps
        is_on = np.abs((placed - placed.real.clip(0, 1)) * steps) <= touching
        is_on &= np.abs((directions / steps * np.abs(steps)).imag) < _ALONG
        reached = np.abs(steps).cumsum(axis=0)
        along = reached + (placed.real - 1) * np.abs(steps)
        is_on &= (along > touching) & (along < reached[-1] - touching)
        cuts = np.flatnonzero(is_on.any(axis=0))
        step = is_on[:, cuts].argmax(axis=0)
        order = np.lexsort((placed.real[step, cuts], step))
        points = np.insert(points, step[order] + 1, ends[cuts[order]])
        stops = [0, *(step[order] + 1 + np.arange(len(cuts))), len(points) - 1]
        pieces += [np.c_[points.real, points.imag][first : last + 1] for first, last in pairwise(stops)]
        if len(pieces) > len(edges) + _MOST_CUTS:
            return edges
    return [piece for piece in pieces if np.ptp(piece, axis=0).max() > touching]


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
    ends = _ends(edges)
    nodes = _clusters(ends, touching)
    alone = np.flatnonzero(np.bincount(nodes)[nodes] == 1)
    if len(alone):
        corners = _clusters(ends[alone], gap)
        meet = np.bincount(corners)[corners] <= _MOST_AT_A_GAP
        nodes[alone[meet]] = nodes.max() + 1 + corners[meet]
    return nodes


def _halves(edges: list[Line]) -> list[Line]:
    return [half for line in edges for half in (line, line[::-1])]


def _headings(edges: list[Line]) -> NDArray[np.float64]:
    """The angle at which each half-edge sets out."""
    return np.array([np.arctan2(*(_without_repeats(half)[1] - half[0])[::-1]) for half in _halves(edges)])


def _outsides(edges: list[Line], touching: float, gap: float) -> tuple[list[Line], list[Line]]:
    """The walk round each connected piece, and the lines that are on no such walk."""
    if not edges:
        return [], []
    halves, nodes, headings = _halves(edges), _nodes(edges, touching, gap), _headings(edges)
    # A line with the same face on both sides encloses nothing.
    faces = _faces(np.arange(len(halves)), nodes, headings)
    enclosing = [half for face in map(set, faces) for half in face if half ^ 1 not in face]
    walks = [
        (face, np.concatenate([halves[h] for h in face]))
        for face in _faces(np.array(enclosing, int), nodes, headings)
    ]
    # Out along a line and back along its copy is no way round anything.
    outer = [(face, walk) for face, walk in walks if area(walk) > touching * length(walk)]
    used = {half // 2 for face, _ in outer for half in face}
    return [walk for _, walk in outer], [edge for index, edge in enumerate(edges) if index not in used]


def _chains(edges: list[Line], touching: float, gap: float) -> list[Line]:
    """The lines end to end, as far as they meet."""
    halves, chains = _halves(edges), []
    for face in _faces(np.arange(len(halves)), _nodes(edges, touching, gap), _headings(edges)):
        # The walk round a chain goes out from one end and comes back.
        turns = [i for i in range(len(face)) if face[i] == face[i - 1] ^ 1] or [0]
        path = face[turns[0] : turns[1]] if len(turns) == 2 else face
        chains.append(np.concatenate([halves[half] for half in path]))
    return chains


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
