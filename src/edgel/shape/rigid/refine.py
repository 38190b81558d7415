"""From the peaks of the vote to one exact fit for each object."""

import math
from dataclasses import dataclass

import numpy as np

from edgel.edgels import EdgelSource
from edgel.shape.rigid.coarse_to_fine import Candidate, Descent
from edgel.shape.rigid.covariance import finish
from edgel.shape.rigid.duplicates import distinct
from edgel.shape.rigid.lattice import scale_groups
from edgel.shape.rigid.part import Part
from edgel.shape.rigid.poses import SCALE, Table
from edgel.shape.rigid.symmetry import EQUAL, NEARLY, Symmetry
from edgel.shape.rigid.texture import TextureEdgels
from edgel.shape.rigid.windows import Grids
from edgel.shape.search import Range, Search

# Clutter reaches this score everywhere. Below it, only so many of the best are followed.
CLUTTER_SCORE, RANKED = 0.4, 40


@dataclass(frozen=True, eq=False)
class Refined:
    """Fits of the pivot, best first, as parallel arrays."""

    poses: Table
    score: Table
    coverage: Table
    covariance: Table
    error: Table


def refine(
    part: Part, symmetry: Symmetry, source: EdgelSource, peaks: Table, search: Search, turns: Range
) -> Refined:
    """Fit and score the peaks, one group of scales at a time; drop duplicates; polish what is left."""
    groups = scale_groups(part, source.size, search.scales)
    group = np.searchsorted([high for _, high in groups[:-1]], peaks[:, SCALE])
    spare = 0 if search.min_score >= CLUTTER_SCORE else max(RANKED, 2 * (search.limit or 0))
    bounds, wanted = np.array([turns, search.scales], float), max(search.min_score, CLUTTER_SCORE)
    grids = Grids(source, part.radius, search.threads)
    homes: dict[Candidate, Descent] = {}
    for number, (low, high) in enumerate(groups):
        if np.any(group == number):
            descent = Descent(part, grids, math.sqrt(low * high), bounds, wanted, spare)
            found = descent.confirm(descent.screen(peaks[group == number]))
            found = _turned(
                [each for each in found if each.score >= NEARLY * search.min_score], descent, symmetry
            )
            homes |= {each: descent for each in found if each.score >= search.min_score}
    kept = distinct(list(homes), part, source.size, search.min_score)
    poses, covariance, error = np.empty((len(kept), 6)), np.empty((len(kept), 4, 4)), np.empty(len(kept))
    for descent in {homes[each] for each in kept}:
        at = [index for index, each in enumerate(kept) if homes[each] is descent]
        found = [kept[index] for index in at]
        if isinstance(source, TextureEdgels):
            # A texture's border is only roughly the part's edge, and must not decide the pose.
            found = descent.lowered(found, source.level)
        poses[at], covariance[at], error[at] = finish(descent, found)
    score, coverage = np.array([each.score for each in kept]), np.array([each.coverage for each in kept])
    return Refined(poses, score, coverage, covariance, error)


def _turned(found: list[Candidate], descent: Descent, symmetry: Symmetry) -> list[Candidate]:
    """Each object at the best of the poses that a nearly symmetric part could have there."""
    if len(symmetry.motions) == 1 or symmetry.round or not found:
        return found
    objects = distinct(found, descent.part, descent.grids.size, 0)
    turned = descent.confirm(np.array([symmetry.best_turned(descent, each) for each in objects]))
    return [new if new.merit >= EQUAL * old.merit else old for old, new in zip(objects, turned, strict=True)]
