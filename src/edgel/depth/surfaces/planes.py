"""All the planes of a frame, and the pixels of each."""

import numpy as np

from edgel.depth.surfaces.blocks import GATE, Blocks
from edgel.depth.surfaces.frame import CutFrame
from edgel.depth.surfaces.masks import dilated
from edgel.depth.surfaces.plane_fit import Plane, PlaneFit
from edgel.depth.surfaces.relief import relief

# In blocks: how far a plane's pixels may lie from the blocks that were fitted, if it is narrow or wide.
_REACH = 2, 6
# Each has a mask of the whole frame, so only so many of the largest regions are looked at.
MOST_PLANES = 64


def find_planes(frame: CutFrame) -> list[Plane]:
    """A frame's planes, the one with most pixels first. No pixel lies on two."""
    blocks, fits = Blocks.of(frame), []
    regions, free = blocks.regions(), np.ones(len(blocks.w), bool)
    labels, least = np.zeros(frame.inverse.shape, np.int32), np.full(frame.inverse.shape, np.inf, np.float32)
    for region in range(1, min(regions.max(), MOST_PLANES) + 1):
        seed = regions == region
        # The waves of a sensor's noise leave small regions on a plane that has its pixels already.
        if np.mean((free & (blocks.middles(labels).ravel() == 0))[seed]) < 0.5:
            continue
        fit = PlaneFit.of(blocks, seed & free, free)
        free &= ~(seed | fit.members)
        fits.append(fit)
        around = dilated(fit.members.reshape(blocks.shape), _REACH[fit.wide])
        off = np.abs(relief(frame, fit, around)[0] if fit.wide else fit.elevation(frame))
        # Where planes meet, a pixel goes with the nearer. Within a plane's own blocks no other has a claim.
        own = blocks.spread(fit.members, off.shape) & (off < GATE + 1)
        better = own | (blocks.spread(around, off.shape) & (off < np.minimum(least, GATE)))
        np.copyto(least, np.where(own, 0, off), where=better)
        np.copyto(labels, len(fits), where=better)
    labels *= ~frame.flying
    sizes = np.bincount(labels.ravel(), minlength=len(fits) + 1)[1:]
    return [fits[k].plane(frame, labels == k + 1) for k in np.argsort(-sizes, kind="stable") if sizes[k]]
