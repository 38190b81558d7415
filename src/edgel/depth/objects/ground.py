"""The supports, cell by cell."""

from dataclasses import dataclass, replace

import numpy as np

from edgel.depth.objects.hulls import hull, outside
from edgel.depth.objects.supports import Furniture
from edgel.depth.surfaces.frame import CutFrame, Floats, Mask
from edgel.depth.surfaces.masks import Labels, eroded
from edgel.depth.surfaces.relief import SUNK, relief

# A support may go on beyond the hull of its blocks by so many metres, and so many blocks.
_BEYOND = 0.03, 3.0
# A hole is surely over a support this many blocks inside its hull.
_WITHIN = 1.5


@dataclass(frozen=True, eq=False)
class Ground:
    """Each array is (H, W). Supports are numbered from 1.

    Attributes:
        on: The support that a cell lies on, or 0.
        behind: The nearest support that a cell's ray meets well inside its hull; 0 if none, or a distant one.
        elevation: Above the support that is closest to the reading, in σ; NaN with no reading or no support.
        furniture: With each support's hull widened to its cells.
    """

    on: Labels
    behind: Labels
    elevation: Floats
    furniture: Furniture

    @classmethod
    def of(cls, frame: CutFrame, furniture: Furniture) -> "Ground":
        """Find the cells of each support."""
        shape, supports = frame.inverse.shape, []
        on, closest = np.zeros(shape, np.int32), np.full(shape, np.nan, np.float32)
        if not furniture.supports:
            return cls(on, on, closest, furniture)
        blocks = furniture.supports[0].fit.blocks
        rays = furniture.axes @ blocks.middles(frame.rays).reshape(3, -1) * frame.scale
        behind, nearest = np.zeros(len(blocks.w), np.int32), np.zeros(len(blocks.w))
        for label, support in enumerate(furniture.supports, 1):
            w = np.maximum(furniture.axes @ support.fit.p @ rays / frame.scale, 1e-9)
            points, side = (rays / w).T, blocks.angle * frame.scale / w
            over = (w > 1e-9) & (outside(support.reach, points) < _BEYOND[0] + _BEYOND[1] * side)
            elevation, raised = relief(frame, support.fit, over)
            here: Mask = (elevation > -SUNK) & ~raised & (on == 0)
            np.copyto(on, label, where=here)
            np.copyto(
                closest, elevation, where=(elevation == elevation) & ~(np.abs(closest) < np.abs(elevation))
            )
            # Where the plane cuts through something else, it leaves only a thin line of cells.
            filled = blocks.middles(eroded(here, 2)).ravel()
            reach = np.maximum(support.reach, hull(points[filled])) if filled.any() else support.reach
            supports.append(replace(support, reach=reach))
            met = over & (outside(reach, points) < -_WITHIN * side) & (w > nearest)
            behind[met], nearest[met] = label * (not furniture.distant[label - 1]), w[met]
        return cls(on, blocks.spread(behind, shape), closest, replace(furniture, supports=supports))
