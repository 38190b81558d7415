"""One name for each object: the matches of several models compete for a place.

Parts compete for edges. An F fits an E perfectly, so the score cannot choose between them: the winner is
what explains the most of the picture's edges and predicts the fewest that are not there. Matches that explain
different edges do not compete, so a small part on a large one is still found. Kinds have no exact edges, and
compete only when they fill much the same box.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Edgels, EdgelSource
from edgel.shape.matches import Matches
from edgel.shape.nms import convex_outline, shared_areas

# Parts with less than this share of the smaller one's area in common only touch, and may share an edge.
OVERLAPPING = 0.2
# A part is another reading of the same edges when its rivals explain this share of those that it explains.
TAKEN = 0.6
# A kind and another match are one object above this intersection over union. A rider and a horse stay below.
SAME_BOX = 0.5
# An edgel is explained within this distance of an outline: in pixels, or as a share of its size if that is
# more. The cosine is of the largest angle between them, 30°.
TOLERANCE, RELATIVE_TOLERANCE, PARALLEL = 1.5, 0.015, 0.866
# An edgel counts in full from this share of the contrast of the match's own edges.
SALIENT = 0.3
# What a length of outline that is not seen costs, beside the same length explained. It may be covered.
UNSEEN_COST = 0.5
# What each further object must add to an explanation, as a share of it.
OBJECT_COST = 0.03

Rows = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Explanation:
    """The edgels that a match explains, the length credited for each, and the length predicted in vain."""

    edgels: Rows
    credit: NDArray[np.float64]
    unseen: float


def compete(
    found: Matches, rigid: Sequence[bool], source: EdgelSource, likeness: Callable[[Matches], NDArray]
) -> Matches:
    """The matches that no other model explains better, in the order given.

    Args:
        rigid: For each model, whether it is a part.
        likeness: For some matches of one kind, a merit that is comparable between kinds.
    """
    exact, hulls = np.asarray(rigid)[found.model], convex_outline(found.outline)
    first, second = _neighbours(hulls, found.model)
    own, other, shared = shared_areas(hulls[first], hulls[second])
    parts = exact[first] & exact[second]
    by_edges = parts & (shared >= OVERLAPPING * np.minimum(own, other))
    by_area = ~parts & (shared > SAME_BOX * (own + other - shared))
    kept = np.ones(len(found), bool)
    if by_edges.any():
        _share_edges(found, _rivals(first[by_edges], second[by_edges]), source, kept)
    if by_area.any():
        _share_places(found, _rivals(first[by_area], second[by_area]), exact, likeness, kept)
    return found[kept]


def _neighbours(hulls: NDArray[np.float64], model: NDArray[np.int64]) -> tuple[Rows, Rows]:
    """Pairs of different models whose bounds may overlap."""
    if len(set(model.tolist())) < 2:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    from scipy.spatial import KDTree

    low, high = hulls.min(axis=1), hulls.max(axis=1)
    centres, sides = (low + high) / 2, (high - low).max(axis=1)
    near = KDTree(centres).query_ball_point(centres, sides, p=np.inf)
    first, second = np.repeat(np.arange(len(near)), [len(each) for each in near]), np.concatenate(near)
    wanted = (model[first] != model[second]) & (sides[first] >= sides[second])
    return first[wanted], second[wanted]


def _rivals(first: Rows, second: Rows) -> dict[int, set[int]]:
    rivals: dict[int, set[int]] = {}
    for one, other in zip(first.tolist(), second.tolist(), strict=True):
        rivals.setdefault(one, set()).add(other)
        rivals.setdefault(other, set()).add(one)
    return rivals


def _share_places(
    found: Matches,
    rivals: dict[int, set[int]],
    exact: NDArray[np.bool_],
    likeness: Callable[[Matches], NDArray],
    kept: NDArray[np.bool_],
) -> None:
    """Keep the likeliest kind at each place, and then the higher score between that and a part."""
    kinds = np.array([row for row in sorted(rivals) if not exact[[row, *rivals[row]]].any()], np.intp)
    merit = found.score.copy()
    for model in set(found.model[kinds].tolist()):
        rows = kinds[found.model[kinds] == model]
        merit[rows] = likeness(found[rows])
    for row in sorted(rivals, key=lambda row: (-merit[row], row)):
        if kept[row]:
            kept[list(rivals[row])] = False


def _share_edges(
    found: Matches, rivals: dict[int, set[int]], source: EdgelSource, kept: NDArray[np.bool_]
) -> None:
    """Each match, best first, takes the place of those that claim its edges if it is worth more than they."""
    rows = sorted(rivals, key=lambda row: (-found.score[row], row))
    said = dict(zip(rows, _explanations(found.outline[rows], source), strict=True))
    kept[rows] = False
    for row in rows:
        holders = [other for other in sorted(rivals[row]) if kept[other]]
        displaced = [other for other in holders if _taken(said[other], [said[row]])]
        others = [other for other in holders if other not in displaced]
        if _taken(said[row], [said[other] for other in others]):
            displaced, others = holders, []
        before, after = ([said[each] for each in (*others, *side)] for side in (displaced, [row]))
        if not displaced or _worth(after) > _worth(before):
            kept[displaced], kept[row] = False, True


def _taken(own: Explanation, others: list[Explanation]) -> bool:
    if not others:
        return False
    shared = np.isin(own.edgels, np.concatenate([each.edgels for each in others]))
    return bool(own.credit[shared].sum() >= TAKEN * own.credit.sum())


def _worth(together: list[Explanation]) -> float:
    """The edgels that some matches explain, each counted once, less what they predict in vain."""
    edgels = np.unique(np.concatenate([each.edgels for each in together]), return_inverse=True)[1]
    credit = np.zeros(len(edgels))
    np.maximum.at(credit, edgels, np.concatenate([each.credit for each in together]))
    explained = float(credit.sum()) * (1 - OBJECT_COST * math.log2(len(together)))
    return explained - UNSEEN_COST * sum(each.unseen for each in together)


def _explanations(outlines: NDArray[np.float64], source: EdgelSource) -> list[Explanation]:
    from scipy.spatial import KDTree

    low, high = outlines.min(axis=1), outlines.max(axis=1)
    tolerances = np.maximum(TOLERANCE, RELATIVE_TOLERANCE * (high - low).max(axis=1))
    level, reach = int(math.log2(tolerances.min() / TOLERANCE)), tolerances.max()
    edgels = source.edgels(level, (*(low.min(axis=0) - reach), *(high.max(axis=0) + reach)))
    tree = KDTree(np.column_stack([edgels.x, edgels.y]))
    return [
        _explanation(outline, edgels, np.array(near, np.intp), tolerance, 2**level)
        for outline, tolerance, centre, half in zip(
            outlines, tolerances, (low + high) / 2, (high - low).max(axis=1) / 2, strict=True
        )
        for near in [tree.query_ball_point(centre, half + tolerance, p=np.inf)]
    ]


def _explanation(outline: NDArray, edgels: Edgels, near: Rows, tolerance: float, step: int) -> Explanation:
    """What an outline explains among some of the edgels, which are ``step`` pixels apart."""
    from scipy.spatial import KDTree

    points = outline @ (1, 1j)
    points = points[np.append(True, np.diff(points) != 0)]
    # A point at the end of a curve takes its direction from the one neighbour that is on the curve.
    ahead, behind = np.roll(points, -1) - points, points - np.roll(points, 1)
    spacing = max(float(np.median(np.abs(ahead))), 1e-6)
    tangent = np.sum([np.where(np.abs(side) < 3 * spacing, side, 0) for side in (ahead, behind)], axis=0)
    places = edgels.x[near] + 1j * edgels.y[near].astype(float)
    reach = math.hypot(tolerance, spacing)
    distance, nearest = KDTree(points[:, None].view(float)).query(places[:, None].view(float), 1, 0, 2, reach)
    near, places, nearest = (each[np.isfinite(distance)] for each in (near, places, nearest))
    normal = np.exp(1j * edgels.angle[near])
    gap = ((places - points[nearest]) * normal.conj()).real
    parallel = np.abs(np.sin(np.angle(tangent[nearest] * normal.conj()))) > PARALLEL
    credit = parallel * np.maximum(1 - (gap / tolerance) ** 2, 0)
    contrast = edgels.weight[near].astype(float)
    credit *= np.minimum(contrast * (credit @ contrast) / max(SALIENT * credit @ contrast**2, 1e-300), 1)
    # An edgel stands for a pixel along the axis nearer to its edge, and so for more than that of a slant.
    length = step / np.maximum(np.abs(normal.real), np.abs(normal.imag))
    unseen = max(len(points) * spacing - float(credit @ length), 0.0)
    return Explanation(near[credit > 0], (credit * length)[credit > 0], unseen)
