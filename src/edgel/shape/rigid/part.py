"""A part's contours as the tables that the kernels read, about the point that it turns on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Edgels, Floats
from edgel.shape.nms import convex_outline

FEWEST_POINTS, MOST_LEVELS = 8, 16
# A contour is thinned to this many points.
MOST_POINTS = 6000
# A part's radius in cells of the vote. The cost goes with the fourth power of this over the radius squared,
# so above a usual radius, in pixels, a part can afford more.
CELLS_IN_RADIUS, MOST_CELLS_IN_RADIUS, USUAL_RADIUS = 12.0, 20.0, 100.0
# A slender part gets smaller cells, so that its spread across is this many.
CELLS_ACROSS = 2.5
# An edge counts within this distance of the part's: in pixels, or as a share of its radius if that is more.
TOLERANCE, RELATIVE_TOLERANCE = 1.0, 0.02
# For that, a slender part's radius counts only up to this many times the side of its area.
SLENDER = 1.2
# A level on which a part would have a larger radius than this, in its pixels, adds time and little else.
AMPLE_RADIUS = 320.0
# Blur moves an edge by half its curvature times the blur's variance, which is in doubt by about twice this.
BLUR_DOUBT = 0.3
# Clutter is full of straight edges, so points within this share of the radius of a bend count for more.
BEND_REACH, BEND_BONUS = 0.07, 1.5
# The blur whose shrinkage is tabled, in pixels of the level, and the points that it reaches.
BLUR, NEIGHBOURS = 1.5, np.arange(-4, 5)

# The rows of a table of points: position and unit normal; contrast, from 0 to 1; that with the bonus for a
# bend; how far the edge may be from where it was seen; the variance of its position; and two biases along its
# normal. Distances are in pixels of the example, but the last four rows are in pixels of the level.
POINT_X, POINT_Y, NORMAL_X, NORMAL_Y, STRENGTH, WORTH, SLACK, VARIANCE, SKEWS, SHRINKS = range(10)


@dataclass(frozen=True)
class Levels:
    """The levels of an image on which a part of some size is sought.

    Attributes:
        coarse: Votes.
        middle: Fixes the pose that is scored.
        fine: Is the last to judge it.
        finest: Is the last to refine it.
    """

    coarse: int
    middle: int
    fine: int
    finest: int


@dataclass(frozen=True, eq=False)
class Part:
    """What a search needs to know of a part, at scale 1.

    Attributes:
        pivot: The middle of the smallest circle round it, as x + iy from the centre of the box.
        radius: Of that circle.
        cell: The side of a cell of the vote.
        hull: (16,) x + iy from the pivot of the corners of its convex outline.
        points: For each level, a (10, P) table of points about the pivot.
        spacing: For each level, the length of curve that one point stands for.
    """

    pivot: complex
    radius: float
    cell: float
    hull: NDArray[np.complexfloating]
    points: tuple[Floats, ...]
    spacing: tuple[float, ...]
    _samples: dict[tuple[int, int], Floats] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, contours: Sequence[Edgels]) -> "Part":
        """The tables for a contour at each level."""
        pivot, radius = enclosing_circle(contours[0])
        points = tuple(_table(contour, pivot, radius, 2**level) for level, contour in enumerate(contours))
        spacing = tuple(_spacing(places(table), 2**level) for level, table in enumerate(points))
        # A part that fades at the level that its size calls for has fewer levels, and so smaller cells.
        cell = min(vote_cell(contours[0]), max(2.0 ** len(contours), radius / MOST_CELLS_IN_RADIUS))
        return cls(pivot, radius, cell, convex_outline(points[0][:2].T) @ (1, 1j), points, spacing)

    def tolerance(self, scale: float) -> float:
        """How far an edge may be from the part's, in pixels of the image."""
        return max(
            TOLERANCE, TOLERANCE * scale, RELATIVE_TOLERANCE * min(self.radius, SLENDER * self.side) * scale
        )

    @cached_property
    def side(self) -> float:
        """Of a square as large as its convex outline."""
        return math.sqrt(max(abs(np.sum(self.hull.conj() * np.roll(self.hull, 1)).imag) / 2, self.radius))

    def encloses(self, where: NDArray[np.complex128], margin: float) -> NDArray[np.bool_]:
        """Whether each x + iy from the pivot is within a margin of its convex outline."""
        compass = np.exp(2j * np.pi * np.arange(32) / 32)
        reach = (self.hull[:, None] * compass).real.max(axis=0) + margin
        return np.all((where[..., None] * compass).real <= reach, axis=-1)

    def length(self, contour: int) -> float:
        """Of a contour's curves, each counting for its strength."""
        return self.spacing[contour] * float(self.points[contour][STRENGTH].sum())

    def levels(self, scale: float) -> Levels:
        """The levels of an image that suit the part at a scale."""
        finest = max(math.floor(math.log2(scale * max(2 * self.radius / AMPLE_RADIUS, 1))), 0)
        coarse = max(level_of(self.cell * scale), finest)
        fine = min(max(round(math.log2(self.tolerance(scale))), finest), coarse)
        return Levels(coarse, max(coarse - 1, fine), fine, finest)

    def contour_for(self, level: int, scale: float) -> int:
        """The contour that is as blurred as a level of an image shows the part at a scale."""
        return min(max(round(level - math.log2(scale)), 0), len(self.points) - 1)

    def points_for(self, level: int, scale: float, most: int, strong: bool = False) -> Floats:
        """At most so many points of that contour: evenly spread, or else in proportion to their strength."""
        contour = self.contour_for(level, scale)
        if (key := (contour, -most if strong else most)) not in self._samples:
            points = self.points[contour]
            if points.shape[1] > most:
                claims = np.cumsum(points[STRENGTH] ** strong, dtype=float)
                points = points[:, np.searchsorted(claims, (np.arange(most) + 0.5) * claims[-1] / most)]
            self._samples[key] = np.ascontiguousarray(points)
        return self._samples[key]


def places(points: Floats) -> NDArray[np.complex128]:
    """x + iy of each point of a table."""
    return points[POINT_X] + 1j * points[POINT_Y].astype(float)


def normals(points: Floats) -> NDArray[np.complex128]:
    """The unit normal of each point of a table, as x + iy."""
    return points[NORMAL_X] + 1j * points[NORMAL_Y].astype(float)


def level_of(cell: float) -> int:
    """The level whose pixels suit cells of this size: from 0.65 to 1.3 times as large."""
    return math.floor(math.log2(1.3 * cell))


def enclosing_circle(contour: Edgels) -> tuple[complex, float]:
    """The smallest circle round a contour, nearly (Bădoiu and Clarkson 2003)."""
    points = convex_outline(np.stack([contour.x, contour.y], axis=1)) @ (1, 1j)
    centre = points.mean()
    for count in range(2, 200):
        centre += (points[np.abs(points - centre).argmax()] - centre) / count
    return complex(centre), max(float(np.abs(contour.x + 1j * contour.y - centre).max()), 1.0)


def vote_cell(contour: Edgels) -> float:
    """The side of the largest cell in which a contour keeps its shape."""
    radius = enclosing_circle(contour)[1]
    across = math.sqrt(max(np.linalg.eigvalsh(np.cov(contour.x, contour.y))[0], 0))
    affordable = radius / (CELLS_IN_RADIUS * math.sqrt(max(radius / USUAL_RADIUS, 1)))
    return max(min(across / CELLS_ACROSS, affordable), radius / MOST_CELLS_IN_RADIUS)


def _table(contour: Edgels, pivot: complex, radius: float, step: int) -> Floats:
    points, normal = contour.x + 1j * contour.y - pivot, np.exp(1j * contour.angle)
    curvature = _change(normal, 1) / np.maximum(_change(points, 1) / step, 1)
    bend = np.minimum(_change(normal, max(round(BEND_REACH * radius / _spacing(points, step)), 1)), 1)
    worth = contour.weight * (1 + BEND_BONUS * bend)
    variance = contour.sigma**2 + (BLUR_DOUBT * curvature) ** 2
    columns = (
        points.real,
        points.imag,
        normal.real,
        normal.imag,
        contour.weight,
        worth,
        contour.sigma,
        variance,
        _skew((points + pivot) / step, normal),
        _shrinkage(points / step, normal),
    )
    return np.array(columns, np.float32)


def _spacing(points: NDArray, step: int) -> float:
    return max(float(np.median(_change(points, 1))) / 2, step)


def _skew(points: NDArray, normal: NDArray) -> NDArray:
    """A sharp edge that cuts a pixel unevenly has a skewed gradient, whose peak moves when it is resampled.

    Each edgel keeps the whole coordinate of its row or column, which shows where the example's pixels lay.
    """
    across = np.abs(normal.real) >= np.abs(normal.imag)
    x, y = np.exp(2j * np.pi * points.real), np.exp(2j * np.pi * points.imag)
    phase = np.where(across, x * x[~across].sum().conj(), y * y[across].sum().conj())
    return np.sin(np.angle(phase)) * np.where(across, normal.real, normal.imag)


def _shrinkage(points: NDArray, normal: NDArray) -> NDArray:
    """How far a little blur moves each point: to the mean of its neighbours."""
    offsets = points.take(np.arange(len(points)) + NEIGHBOURS[:, None], mode="wrap") - points
    weights = np.exp(-0.5 * (np.abs(offsets) / BLUR) ** 2)
    return np.sum(weights * (offsets * normal.conj()).real, axis=0) / weights.sum(axis=0)


def _change(values: NDArray, reach: int) -> NDArray:
    return np.abs(np.roll(values, reach) - np.roll(values, -reach))
