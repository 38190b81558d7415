"""Distances between two sets of oriented edge points, and the curves that the points form."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Edgels

Values = NDArray[np.float64]
Points = NDArray[np.complexfloating]
Rows = NDArray[np.intp]
Flags = NDArray[np.bool_]

# Two edges are never the same one if the cosine of the angle between them is under this: 60°.
ALIKE = 0.5
# From one point of a curve to the next, the contrast changes by less than this ratio.
CONTRAST_STEP = 1.3
# The cosine of half the largest angle between two edges that are in line: 20°.
IN_LINE = 0.985
# In the choice of the nearest edge, a radian between the normals counts as this many of the points' spacings.
TURN_COST = 2.5
# So many nearest points are tried, since the nearest point need not be on the nearest piece of edge.
TRIED = 3


@dataclass(frozen=True, eq=False)
class Edges:
    """Edge points as parallel arrays.

    Attributes:
        place, normal: x + iy. The normal is of length 1, and points to the lighter side.
        contrast: The gradient's magnitude.
        sigma: The noise of the gradient over that, which is the angle's standard deviation.
    """

    place: Points
    normal: Points
    contrast: Values
    sigma: Values

    @classmethod
    def of(cls, edgels: Edgels) -> "Edges":
        """The same in double precision."""
        x, y, angle, sigma, weight = (getattr(edgels, f.name).astype(float) for f in fields(edgels))
        return cls(x + 1j * y, np.exp(1j * angle), weight, sigma)

    @classmethod
    def join(cls, *parts: "Edges") -> "Edges":
        """The points of several, in order."""
        return cls(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.place)

    def __getitem__(self, index: Any) -> "Edges":
        return Edges(self.place[index], self.normal[index], self.contrast[index], self.sigma[index])


@dataclass(frozen=True, eq=False)
class Pairs:
    """For each of some edge points, the nearest like edge among others.

    Attributes:
        row: Of that edge's point; 0 if there is none.
        distance: To the short piece of edge that the point stands for; infinite if there is none.
        gap: That distance, negative if the edge lies behind the asking point's normal; 0 if there is none.
    """

    row: Rows
    distance: Values
    gap: Values

    @property
    def found(self) -> Flags:
        """Which have a pair."""
        return np.isfinite(self.distance)


def pair(own: Edges, others: Edges, spacing: float, reach: float, signed: bool) -> Pairs:
    """Pair each point with the nearest edge of about its direction, by a k-d tree over place and normal.

    Args:
        spacing: Of the other points along their curves.
        signed: Whether an edge must be lighter on the same side too.
    """
    if not len(own) or not len(others):
        return Pairs(np.zeros(len(own), np.intp), np.full(len(own), np.inf), np.zeros(len(own)))

    def keys(edges: Edges) -> Values:
        direction = TURN_COST * spacing * (edges.normal if signed else edges.normal**2 / 2)
        return np.column_stack([edges.place, direction]).view(float)

    rows = _tree(keys(others)).query(keys(own), TRIED, distance_upper_bound=reach + TURN_COST * spacing)[1]
    there, rows = rows < len(others), rows % len(others)
    normal, offset = others.normal[rows], others.place[rows] - own.place[:, None]
    cos, local = (normal * own.normal[:, None].conj()).real, offset * normal.conj()
    distance = np.hypot(local.real, np.maximum(np.abs(local.imag) - spacing, 0))
    distance[~there | ((cos if signed else np.abs(cos)) < ALIKE) | (distance > reach)] = np.inf
    # Of the pieces that lie abreast, the nearest point's is the least bent away.
    best = np.arange(len(own)), (distance + np.abs(offset)).argmin(axis=1)
    gap = np.where(np.isfinite(distance[best]), distance[best], 0) * np.sign(local.real * cos)[best]
    return Pairs(rows[best], distance[best], gap)


def nearest(places: Points, others: Points, reach: float = np.inf) -> tuple[Values, Rows]:
    """The distance from each place to the nearest of some others, and its row: infinity and 0 for none."""
    if not len(places) or not len(others):
        return np.full(len(places), np.inf), np.zeros(len(places), np.intp)
    distance, rows = _tree(_columns(others)).query(_columns(places), distance_upper_bound=reach)
    return distance, rows % len(others)


def within(places: Points, others: Points, reach: float) -> Flags:
    """Whether each place has one of some others within reach."""
    return np.isfinite(nearest(places, others, reach)[0])


def count_within(places: Points, others: Points, reach: float) -> Rows:
    """How many of some others each place has within reach."""
    if not len(places) or not len(others):
        return np.zeros(len(places), np.intp)
    return _tree(_columns(others)).query_ball_point(_columns(places), reach, return_length=True)


def neighbours(places: Points, reach: float) -> Rows:
    """(2, N) every pair of places that are within reach of each other, once."""
    return _tree(_columns(places)).query_pairs(reach, output_type="ndarray").T


def components(places: Points, reach: float) -> Rows:
    """A label from 0 up for each place. Places within reach of each other have the same."""
    first, second = neighbours(places, reach)
    return _labels(first, second, len(places))


def smooth_curves(edges: Edges, reach: float) -> Rows:
    """The same, but a curve ends where its direction or contrast breaks, as at a junction."""
    first, second = neighbours(edges.place, reach)
    alike = (edges.normal[first] * edges.normal[second].conj()).real > ALIKE
    alike &= np.abs(np.log(edges.contrast[first] / edges.contrast[second])) < np.log(CONTRAST_STEP)
    return _labels(first[alike], second[alike], len(edges))


def straight_runs(edges: Edges, links: Rows, aside: float) -> Rows:
    """The same for edges that (2, N) links join in line, to within a distance, whatever their contrast."""
    first, second = links
    normal = edges.normal[first] + edges.normal[second]
    offset = ((edges.place[first] - edges.place[second]) * normal.conj()).real / 2
    in_line = (np.abs(normal) / 2 > IN_LINE) & (np.abs(offset) <= aside)
    return _labels(first[in_line], second[in_line], len(edges))


def spread_along(values: Values, places: Points, reach: float) -> Values:
    """The greatest of each value and those within reach of it."""
    first, second = neighbours(places, reach)
    greatest = values.copy()
    np.maximum.at(greatest, np.append(first, second), values[np.append(second, first)])
    return greatest


def _labels(first: Rows, second: Rows, count: int) -> Rows:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if not len(first):
        return np.arange(count)
    links = coo_array((np.ones(len(first), bool), (first, second)), (count, count))
    return connected_components(links, directed=False)[1].astype(np.intp)


def _columns(places: Points) -> Values:
    return np.column_stack([places.real, places.imag])


def _tree(points: Values) -> Any:
    from scipy.spatial import KDTree

    return KDTree(points, balanced_tree=False, compact_nodes=False)
