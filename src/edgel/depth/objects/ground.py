"""The supports, cell by cell."""

from dataclasses import dataclass, replace

import numpy as np

from edgel.depth.objects.bins import RIM
from edgel.depth.objects.hulls import hull, outside
from edgel.depth.objects.supports import Furniture
from edgel.depth.surfaces.frame import CutFrame, Floats, Mask
from edgel.depth.surfaces.masks import Labels, eroded
from edgel.depth.surfaces.relief import SUNK, relief

# A support may go on beyond the hull of its blocks by so many metres, and so many blocks.
_BEYOND = 0.03, 3.0
# A hole is surely over a support this many blocks inside its hull.
_WITHIN = 1.5
# Where two supports nearly coincide, as a board and its table do, the lower would pass for the upper's noise.
# That is then taken to be at most this many times the fit's own.
_LAYERED = 2.0


@dataclass(frozen=True, eq=False)
class Ground:
    """Each array is (H, W). Supports are numbered from 1.

    Attributes:
        on: The support that a cell lies on, or 0.
        behind: The nearest support that a cell's ray meets well inside its hull; 0 if none, or a distant one.
        elevation: Above the support that is closest to the reading, in σ; NaN with no reading or no support.
        walls: The cells that lie where a bin's walls are.
        furniture: With each support's hull widened to its cells.
    """

    on: Labels
    behind: Labels
    elevation: Floats
    walls: Mask
    furniture: Furniture

    @classmethod
    def of(cls, frame: CutFrame, furniture: Furniture) -> "Ground":
        """Find the cells of each support."""
        shape, supports = frame.inverse.shape, []
        on, closest = np.zeros(shape, np.int32), np.full(shape, np.nan, np.float32)
        if not furniture.supports:
            return cls(on, on, closest, _add_bins(frame, furniture, on), furniture)
        blocks = furniture.supports[0].fit.blocks
        rays = furniture.axes @ blocks.middles(frame.rays).reshape(3, -1) * frame.scale
        behind, nearest = np.zeros(len(blocks.w), np.int32), np.zeros(len(blocks.w))
        for label, support in enumerate(furniture.supports, 1):
            w = np.maximum(furniture.axes @ support.fit.p @ rays / frame.scale, 1e-9)
            points, side = (rays / w).T, blocks.angle * frame.scale / w
            over = (w > 1e-9) & (outside(support.reach, points) < _BEYOND[0] + _BEYOND[1] * side)
            layered = sum(abs(one.level[2] - support.level[2]) < RIM for one in furniture.supports) > 1
            elevation, raised = relief(frame, support.fit, over, _LAYERED if layered else np.inf)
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
        walls = _add_bins(frame, furniture, on)
        return cls(on, blocks.spread(behind, shape), closest, walls, replace(furniture, supports=supports))


def _add_bins(frame: CutFrame, furniture: Furniture, on: Labels) -> Mask:
    """Put bottoms that no support was fitted to ``on`` the one below. Returns the cells where walls are."""
    walls = np.zeros(on.shape, bool)
    if not furniture.bins:
        return walls
    at, axes = np.flatnonzero(on == 0), frame.scale * furniture.axes
    points = (axes @ frame.rays.reshape(3, -1).take(at, 1) / frame.inverse.take(at)).T
    for one in furniture.bins:
        inset = one.inset(points)
        walls.ravel()[at[(np.abs(inset) < RIM) & (points[:, 2] < one.rim + RIM / 2)]] = True
        (index,) = furniture.beneath(np.append(one.middle @ one.axes, one.rim)[None] @ furniture.axes)
        if index < 0:
            continue
        support = furniture.supports[index]
        blocks, members = support.fit.blocks, support.fit.members
        # Between packed things the bottom shows only in strips, which are too narrow to fit.
        if one.inset(blocks.ray[members] @ axes.T / blocks.w[members, None]).max() < RIM:
            on.ravel()[at[(inset > 0) & (np.abs(points[:, 2] - support.under(points)) < RIM)]] = index + 1
    return walls
