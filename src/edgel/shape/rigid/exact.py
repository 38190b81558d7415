"""The first test of ``exact=True``: no patch of the part may lack its edges. Inspection is the second."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edgel.shape.rigid.edge_map import EdgeMap
from edgel.shape.rigid.evidence import seen_points
from edgel.shape.rigid.footprint import spread
from edgel.shape.rigid.icp import GAP, pair
from edgel.shape.rigid.part import MOST_POINTS, STRENGTH, places
from edgel.shape.rigid.poses import Table
from edgel.shape.rigid.verify import Verifier

# In pixels of the level: the least tolerance for the part's edges. A point that is seen less surely is
# missing.
TOLERANCE, SEEN = 0.8, 0.3
# No two moulded or printed parts are alike. A part's unevenness is the gap that this share of its strong
# points stay within. The tolerance is so many times that, and points fainter than so many times it count
# less.
USUAL, TIMES_UNEVEN, FAINT_WHEN_UNEVEN = 0.7, 3.0, 2.0
# A gap is real if this much edge is missing in 3x3 patches of this side. Noise and corners give less.
REAL, PATCH = 7.0, 3.0
# A point with under this share of the strength of one in the patches round it is a halo of sharpening.
HALO = 0.5


def whole(verifier: Verifier, level: int, poses: Table) -> NDArray[np.bool_]:
    """Whether each exact pose shows all of the part's contour, on one level.

    Inspection alone would pass a part that is covered in its own tone, which it takes for a neighbour,
    and one that lacks a faint mark.
    """
    part = verifier.part
    points = part.points_for(level, verifier.scale, MOST_POINTS)
    contour = part.contour_for(level, verifier.scale)
    length = min(part.spacing[contour] / 2**contour, REAL / 3)
    cells = np.floor(places(points)[:, None].view(float) / (PATCH * 2**contour))
    cells = (cells - cells.min(axis=0) + 1).astype(np.intp)
    strength, strongest = points[STRENGTH], np.zeros(cells.max(axis=0) + 2)
    np.maximum.at(strongest, tuple(cells.T), strength)
    needed = strength >= HALO * spread(strongest, 1, np.maximum)[tuple(cells.T)]
    strong = strength >= strength.max() / 2

    def work(edges: EdgeMap, at: NDArray[np.intp]) -> Sequence[NDArray]:
        kept = np.empty(len(at), bool)
        for index, pose in enumerate(poses[at]):
            pairs = pair(points, edges, pose[None])
            uneven = float(np.quantile(np.abs(pairs[0, GAP, strong]), USUAL))
            lost = needed & (seen_points(points, pairs, max(TOLERANCE, TIMES_UNEVEN * uneven))[0] < SEEN)
            weight = strength[lost] / np.maximum(strength[lost], min(FAINT_WHEN_UNEVEN * uneven, 1))
            missing = np.zeros_like(strongest)
            np.add.at(missing, tuple(cells[lost].T), length * weight**2)
            kept[index] = spread(missing, 1, np.add).max() < REAL
        return [kept]

    return verifier.windows.apply(level, poses, work)[0]
