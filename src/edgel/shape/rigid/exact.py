"""The test of ``exact=True``: no patch of the part may lack its edges, or have others."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from edgel.shape.rigid.edge_map import AT_X, AT_Y, CONTRAST, SIGMA, EdgeMap
from edgel.shape.rigid.evidence import seen_points
from edgel.shape.rigid.footprint import spread
from edgel.shape.rigid.icp import PAIR_CONTRAST, pair
from edgel.shape.rigid.part import MOST_POINTS, STRENGTH, places
from edgel.shape.rigid.picture import PART, Picture
from edgel.shape.rigid.poses import Places, Table, placed, to_homographies
from edgel.shape.rigid.verify import Verifier
from edgel.shape.texture import BORDER_SIGMA

# In pixels of the level: the tolerance for the part's edges, and how near to one any other edge is its own.
TOLERANCE, OWN = 0.8, 2
# A difference is real if this much edge differs in 3x3 patches of this side. Noise and corners give less.
REAL, PATCH = 7.0, 3.0
# A foreign edge is this many times as strong as the faintest that was learned, and its angle is this certain.
ABOVE_FAINTEST, CERTAIN = 1.6, 0.15
# The ground is plain if it has less foreign edge than this share of the part's own. Then nothing in the
# part's holes and bays can be the ground's.
PLAIN = 0.02


def unchanged(
    verifier: Verifier, level: int, poses: Table, faintest: float, picture: Picture | None
) -> NDArray[np.bool_]:
    """Whether each exact pose shows the part as it was learned, on one level.

    Args:
        faintest: The share of the example's strong contrast down to which its edges were learned.
    """
    part, footprint = verifier.part, verifier.footprint
    points, contour = (
        part.points_for(level, verifier.scale, MOST_POINTS),
        part.contour_for(level, verifier.scale),
    )
    pixel, each = 2.0**contour, part.spacing[contour] / 2**contour
    corner = complex(*footprint.to_part[:2, 2])
    height, width = np.array(footprint.solid.shape) * footprint.to_part[0, 0]
    frame = corner + np.array([0, width, 1j * height, width + 1j * height])
    own = np.zeros((int(height / pixel) + 1, int(width / pixel) + 1), bool)
    for table in part.points[max(contour - 1, 0) : contour + 1]:
        own[_cells(own, places(table), corner, pixel)] = True
    own = spread(own, max(OWN, round(each)), np.logical_or)

    def foreign(edges: EdgeMap, pose: Table, gain: float) -> Places:
        found = _edgels_in(edges, placed(pose[None], frame)[0])
        found = found[(found[:, CONTRAST] > ABOVE_FAINTEST * faintest * gain) & (found[:, SIGMA] < CERTAIN)]
        # On a smooth part, the borders of texture are only its noise.
        found = found[found[:, SIGMA] != BORDER_SIGMA]
        image = np.column_stack([found[:, [AT_X, AT_Y]] * edges.step + edges.frame[:2], np.ones(len(found))])
        x, y, w = np.linalg.solve(to_homographies(pose[None])[0], image.T)
        at = (x + 1j * y) / w
        at = at[(abs((at - frame.mean()).real) < width / 2) & (abs((at - frame.mean()).imag) < height / 2)]
        at = at[~own[_cells(own, at, corner, pixel)]]
        if picture is not None:
            start = complex(*picture.corner) - part.pivot - picture.step * (0.5 + 0.5j)
            ignored = spread(picture.learned != PART, 1 + round(OWN * pixel / picture.step), np.logical_or)
            at = at[~ignored[_cells(ignored, at, start, picture.step)]]
        enclosed = part.encloses(at, OWN * pixel)
        if np.sum(~enclosed) < PLAIN * each * points.shape[1]:
            return at[enclosed]
        return at[enclosed & footprint.material[_cells(footprint.solid, at, corner, footprint.to_part[0, 0])]]

    def work(edges: EdgeMap, at: NDArray[np.intp]) -> Sequence[NDArray]:
        same = np.empty(len(at), bool)
        for index, pose in enumerate(poses[at]):
            pairs = pair(points, edges, pose[None])
            seen = seen_points(points, pairs, TOLERANCE)[0]
            weight = seen * points[STRENGTH]
            extra = foreign(
                edges, pose, weight @ pairs[0, PAIR_CONTRAST] / (weight @ points[STRENGTH] + 1e-20)
            )
            missing = places(points)[seen < 0.3]
            amounts = np.zeros(np.array(own.shape) // int(PATCH) + 3)
            for where, amount in (missing, min(each, REAL / 3)), (extra, 1.0):
                np.add.at(
                    amounts, _cells(amounts, where, corner - PATCH * pixel * (1 + 1j), PATCH * pixel), amount
                )
            same[index] = spread(amounts, 1, np.add).max() < REAL
        return [same]

    return verifier.windows.apply(level, poses, work)[0]


def _cells(raster: NDArray, where: Places, corner: complex, side: float) -> tuple[NDArray, NDArray]:
    at, (height, width) = (where - corner) / side, raster.shape
    return at.imag.clip(0, height - 1).astype(int), at.real.clip(0, width - 1).astype(int)


def _edgels_in(edges: EdgeMap, corners: Places) -> NDArray:
    """The rows of a map's table in the bounds of some places of the image."""
    rows, columns = _cells(edges.starts, corners, complex(*edges.frame[:2]), edges.step)
    runs = edges.starts[rows.min() : rows.max() + 1, [columns.min(), columns.max()]]
    counts = runs[:, 1] - runs[:, 0]
    return edges.table[1 + np.arange(counts.sum()) + np.repeat(runs[:, 1] - np.cumsum(counts), counts)]
