"""Where a part lies in its own frame, and which edges it explains there."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Floats
from edgel.shape.rigid.part import STRENGTH, Part, normals, places
from edgel.shape.rigid.poses import Places, Table

# The ground round the part that is looked at: this share of its radius, and this many cells at least.
MARGIN, LEAST_MARGIN = 0.25, 5
# The winding number is summed over this many points, on a raster of at most this many cells a side.
WINDING_POINTS, WINDING_SIDE = 256, 48
# A place is outside below the first share of the part's usual winding number, and inside above the second.
OUTSIDE, INSIDE = 0.35, 0.65
# From this sureness a cell is material.
SURELY = 0.9
# Gaps in the part up to twice this share of its radius are more likely its print than holes, and are closed.
NARROW = 0.09
# Orientations are told apart in this many sectors of half a turn. A point explains those within 30° of its
# own.
SECTORS, SLANTS = 8, np.radians([-30, -15, 0, 15, 30])


@dataclass(frozen=True, eq=False)
class Footprint:
    """Rasters in the part's frame.

    Attributes:
        to_part: (3, 3) from a column and row, which are whole at the cells' corners, to the pivot's frame.
        solid: (h, w) how surely each cell is on the part, from 0 to 1.
        material: (h, w) the cells that are on it with its narrow holes left open, and clear of its rim.
        explained: For each contour, (h, w) one bit for each sector in which the part has an edge nearby.
    """

    to_part: Table
    solid: Floats
    material: NDArray[np.bool_]
    explained: tuple[NDArray[np.uint8], ...]

    @classmethod
    def of(cls, part: Part) -> "Footprint":
        """The rasters of a part, with cells as large as its tolerance."""
        cell, corners = part.tolerance(1.0), part.hull[:, None].view(float)
        margin = max(MARGIN * part.radius, LEAST_MARGIN * cell)
        corner = complex(*(corners.min(axis=0) - margin))
        width, height = np.ceil((np.ptp(corners, axis=0) + 2 * margin) / cell).astype(int)
        skip = math.ceil(max(width, height) / WINDING_SIDE)
        y, x = np.ogrid[:height:skip, :width:skip]
        coarse = inside(part, corner + cell * (x + 1j * y + skip * (0.5 + 0.5j)))
        gap = round(NARROW * part.radius / (cell * skip))
        material = spread(coarse, 1, np.minimum) > SURELY
        coarse = spread(spread(coarse, gap, np.maximum), gap, np.minimum) if gap else coarse
        explained = tuple(
            _explained(points, corner, cell, (height, width), 1.2 * max(cell, 2**level))
            for level, points in enumerate(part.points)
        )
        to_part = np.array([(cell, 0, corner.real), (0, cell, corner.imag), (0, 0, 1)])
        solid, open_ = (each.repeat(skip, 0).repeat(skip, 1)[:height, :width] for each in (coarse, material))
        return cls(to_part, solid.astype(np.float32), open_.astype(bool), explained)


def inside(part: Part, where: Places) -> Floats:
    """How surely places are on a part, by the generalised winding number of its oriented contour.

    That number is the picture rebuilt from its edges, less the tone far away. It survives gaps in the curves.
    """
    level = part.levels(1.0).middle
    points = part.points_for(level, 1.0, WINDING_POINTS)
    contour = part.contour_for(level, 1.0)
    blur = part.spacing[contour] * part.points[contour].shape[1] / points.shape[1] / 2
    x, y = (values.astype(np.float32).reshape(-1, 1) for values in (where.real, where.imag))
    dx, dy = x - points[0], y - points[1]
    inverse, push = 1 / (dx * dx + dy * dy + np.float32(blur**2)), points[2:4] * points[STRENGTH]
    winding = np.abs((dx * inverse) @ push[0] + (dy * inverse) @ push[1])
    usual = np.sum(winding**3) / max(np.sum(winding**2), 1e-20)
    return ((winding / max(usual, 1e-20) - OUTSIDE) / (INSIDE - OUTSIDE)).clip(0, 1).reshape(where.shape)


def _explained(points: Floats, corner: complex, cell: float, shape: tuple[int, int], reach: float) -> NDArray:
    sectors = np.floor((np.angle(normals(points))[:, None] + SLANTS) * SECTORS / np.pi).astype(int) % SECTORS
    at, bits = (places(points) - corner) / cell, np.zeros(shape, np.uint8)
    row, column = at.imag.astype(int).clip(0, shape[0] - 1), at.real.astype(int).clip(0, shape[1] - 1)
    np.bitwise_or.at(bits, (row, column), np.bitwise_or.reduce(1 << sectors, axis=1).astype(np.uint8))
    return spread(bits, min(round(reach / cell), 16), np.bitwise_or)


def spread(raster: NDArray, steps: int, join: np.ufunc) -> NDArray:
    """Each cell joined with those within so many steps each way."""
    (height, width), padded = raster.shape, np.pad(raster, steps, "edge")
    padded = join.reduce([padded[down : down + height] for down in range(2 * steps + 1)])
    return join.reduce([padded[:, right : right + width] for right in range(2 * steps + 1)])
