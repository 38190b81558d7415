"""A part's contours as the tables that the kernels read, about the point that it turns on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Edgels, Floats

FEWEST_POINTS = 8
MOST_LEVELS = 16
# A part's radius in cells of the vote. Its cost goes with the fourth power of this.
CELLS_IN_RADIUS = 12.0
# A slender part gets smaller cells, so that its spread across is one cell, down to this many in its radius.
MOST_CELLS_IN_RADIUS = 20.0
# Blur moves an edge by half its curvature times the blur's variance, which differs by about this much.
BLUR_DOUBT = 0.3

# A row of a table of points: position, unit normal, weight, and the variance of the position in level pixels.
X, Y, NX, NY, WEIGHT, VARIANCE = range(6)


@dataclass(frozen=True, eq=False)
class Part:
    """What a search needs to know of a part.

    Attributes:
        pivot: The middle of the smallest circle round it, as x + iy from the centre of the box.
        radius: Of that circle.
        cell: The side of a cell of the vote, at scale 1.
        points: For each level, a (P, 6) table of points about the pivot.
    """

    pivot: complex
    radius: float
    cell: float
    points: tuple[Floats, ...]

    @classmethod
    def of(cls, contours: Sequence[Edgels]) -> "Part":
        """The tables for a contour at each level."""
        pivot, radius = enclosing_circle(contours[0])
        points = tuple(_table(contour, pivot, 2**level) for level, contour in enumerate(contours))
        cell = min(vote_cell(contours[0]), 1.6 * 2 ** (len(contours) - 1))
        return cls(pivot, radius, max(cell, radius / (2 * MOST_CELLS_IN_RADIUS)), points)

    def levels(self, scale: float) -> tuple[int, int]:
        """The coarsest and the finest level of an image that are worth reading at a scale."""
        finest = max(math.floor(math.log2(scale)), 0)
        return max(math.floor(math.log2(1.3 * self.cell * scale)), finest), finest

    def points_for(self, level: int, scale: float) -> Floats:
        """The points that are as blurred as a level of an image shows the part at a scale."""
        return self.points[min(max(round(level - math.log2(scale)), 0), len(self.points) - 1)]


def enclosing_circle(contour: Edgels) -> tuple[complex, float]:
    """The smallest circle round a contour, nearly (Bădoiu and Clarkson 2003)."""
    points = contour.x.astype(float) + 1j * contour.y
    centre = points.mean()
    for count in range(2, 200):
        centre += (points[np.abs(points - centre).argmax()] - centre) / count
    return complex(centre), max(float(np.abs(points - centre).max()), 1.0)


def vote_cell(contour: Edgels) -> float:
    """The side of the largest cell in which a contour keeps its shape."""
    radius = enclosing_circle(contour)[1]
    across = math.sqrt(max(np.linalg.eigvalsh(np.cov(contour.x, contour.y))[0], 0))
    return float(np.clip(across / 2.5, radius / MOST_CELLS_IN_RADIUS, radius / CELLS_IN_RADIUS))


def _table(contour: Edgels, pivot: complex, step: int) -> Floats:
    normal, points = np.exp(1j * contour.angle), contour.x + 1j * contour.y
    chord = np.abs(np.roll(points, 1) - np.roll(points, -1)) / step
    curvature = np.abs(np.roll(normal, 1) - np.roll(normal, -1)) / np.maximum(chord, 1)
    variance = contour.sigma**2 + (BLUR_DOUBT * curvature) ** 2
    columns = (
        contour.x - pivot.real,
        contour.y - pivot.imag,
        normal.real,
        normal.imag,
        contour.weight,
        variance,
    )
    return np.stack(columns, axis=1).astype(np.float32)
