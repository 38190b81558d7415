"""The short way to an exact fit, from a pose that is already within a few pixels."""

import math

import numpy as np

from edgel.edgels import EdgelSource
from edgel.shape.rigid.coarse_to_fine import Descent
from edgel.shape.rigid.covariance import finish
from edgel.shape.rigid.part import Part
from edgel.shape.rigid.poses import Table
from edgel.shape.rigid.refine import Refined
from edgel.shape.rigid.windows import Grids
from edgel.shape.search import Range, Search


def follow(part: Part, source: EdgelSource, poses: Table, search: Search, turns: Range) -> Refined:
    """The best fit from some poses of one object, if it scores enough. No second starts, no symmetries."""
    scale, bounds = math.sqrt(math.prod(search.scales)), np.array([turns, search.scales], float)
    descent = Descent(part, Grids(source, part.radius, 1), scale, bounds, search.min_score, 0)
    coarsest, last, _ = part.levels(scale)
    best = max(descent.score(min(last + 1, coarsest), poses), key=lambda each: each.score)
    if best.level > last:
        best = best.merged(descent.score(last, best.pose[None])[0])
    if best.score < search.min_score:
        return Refined(poses[:0], np.empty(0), np.empty(0), np.empty((0, 4, 4)), np.empty(0))
    poses, covariance, error = finish(descent, [best])
    return Refined(poses, np.array([best.score]), np.array([best.coverage]), covariance, error)
