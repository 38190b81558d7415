"""Which object each cell of a frame belongs to."""

import numpy as np
from numpy.typing import NDArray

from edgel.depth.objects.appearance import ColorCues
from edgel.depth.objects.background import standing
from edgel.depth.objects.color import with_color
from edgel.depth.objects.ground import Ground
from edgel.depth.objects.grouping import group
from edgel.depth.objects.holes import filled, into_holes, joined_in_holes, shadows
from edgel.depth.objects.pieces import Crossings, Pieces
from edgel.depth.surfaces.connectivity import Connectivity
from edgel.depth.surfaces.curvature import find_curvature
from edgel.depth.surfaces.frame import CutFrame, Mask
from edgel.depth.surfaces.masks import Labels, dilated, grown, totals
from edgel.depth.surfaces.segments import merged_basins

# Creases are sought at so many scales. Coarser ones span a whole object.
_SCALES = 2
# In cells: the smallest piece, and the smallest object.
_SMALLEST_PIECE, _SMALLEST = 8, 20
# An object's evidence is its cells' elevation in σ, each cut to the first of these and less the second.
_SUREST, _DOUBT = 10.0, 2.0
# On a distant floor, where the noise is least known and little is wanted, the doubt is this much more.
_DISTANT_DOUBT = 5.0
# That must reach this sum. Where this share or less of a piece differs from the support in colour, doubt
# doubles.
_EVIDENCE, _ALIKE = 60.0, 0.3


def label_cells(frame: CutFrame, ground: Ground, picture: NDArray[np.uint8] | None) -> tuple[Labels, Mask]:
    """(H, W) labels, with gaps in their numbers; and the cells that their own readings put in an object.

    0 is a support, the background or nothing.
    """
    missing, on = np.isnan(frame.inverse), ground.on > 0
    look = ColorCues.of(picture, on) if picture is not None and on.any() else None

    grid = Connectivity.of(frame)
    curvature = find_curvature(grid, frame.camera, frame.noise, _SCALES)
    # A dropout that was bridged to a support would link all that stands on it.
    rest = grid.without(on | ((missing | frame.flying) & dilated(on, 4)))
    labels = merged_basins(rest, curvature, ~missing, _SMALLEST_PIECE, 2)
    count = int(labels.max())
    pieces = Pieces.of(frame, labels, count, ground.furniture.axes)
    crossings = Crossings.of(frame, labels + (ground.on + count) * on)
    support = standing(pieces, crossings, ground.furniture, totals(labels, count, ground.walls))
    owner = group(pieces, crossings, support, ground.furniture.floors(support, pieces.centre, pieces.bottom))

    evidence = totals(labels, count, values=np.fmin(np.abs(ground.elevation), _SUREST)) - _DOUBT * pieces.area
    evidence -= _DISTANT_DOUBT * pieces.area * np.append(ground.furniture.distant, (0, 0))[support]
    if look is not None:
        evidence -= _DOUBT * pieces.area * (totals(labels, count, look.odd) <= _ALIKE * pieces.area)
    sure = (np.bincount(owner, evidence) > _EVIDENCE) & (np.bincount(owner, pieces.area) >= _SMALLEST)
    free = ~np.append(False, owner[1:] == 0).take(labels)
    labels = (owner * sure[owner]).astype(np.int32).take(labels)
    core = labels > 0
    labels = grown(labels, free & ~on & ~missing & (frame.flying | ~_at_jumps(frame)), 2)

    lit = missing & ~shadows(frame)
    holes = lit & (ground.behind > 0)
    labels = (
        into_holes(labels, holes) if look is None else with_color(labels, look, ground, missing, lit, free)
    )
    return filled(joined_in_holes(labels, frame), ground, missing), core


def _at_jumps(frame: CutFrame) -> Mask:
    beside = frame.cut_right | frame.cut_down
    beside[:, 1:] |= frame.cut_right[:, :-1]
    beside[1:] |= frame.cut_down[:-1]
    return beside
