"""A rigid part from one example."""

import numpy as np

from edgel.edgels import Edgels
from edgel.errors import EdgelError
from edgel.shape.em import Prior, fit_mixture, seed_mixture
from edgel.shape.examples import Aligned, Example
from edgel.shape.mixture import Mixture
from edgel.shape.model import Model
from edgel.shape.rigid.matcher import RigidMatcher
from edgel.shape.rigid.part import FEWEST_POINTS, MOST_LEVELS, vote_cell
from edgel.shape.rigid.tracing import thinned, trace

# 0.1 radians each, past which finer bins gain nothing (Assheton and Hunter, §2.1.1).
BINS = 64
MIN_SCORE = 0.55
# A level with fewer points than this says too little about the part to vote with.
FEWEST_TO_VOTE = 28


def learn_part(example: Example, mirror: bool) -> Model:
    """The model of the one part that an example shows."""
    contours = _contours(example)
    return Model(
        mixtures=(_mixture(contours[-1], 2 ** (len(contours) - 1), example.box[2] * example.box[3]),),
        matcher=RigidMatcher(tuple(map(thinned, contours)), mirror),
        box=example.box,
        origin=example.centre,
        angles=(-180.0, 180.0),
        min_score=MIN_SCORE,
        mirror=mirror,
        examples=(Aligned(thinned(contours[0]), *example.centre),),
    )


def _contours(example: Example) -> list[Edgels]:
    """The part's contour at each level, up to the one that votes."""
    contours = [trace(example, 0, None)]
    if len(contours[0]) < FEWEST_POINTS:
        raise EdgelError(
            "the example has no edges to learn: it needs some background round the part, and contrast"
        )
    cell = vote_cell(contours[0])
    while 2 ** len(contours) <= 1.3 * cell and len(contours) < MOST_LEVELS:
        contour = trace(example, len(contours), contours[-1])
        if len(contour) < FEWEST_TO_VOTE:
            break
        contours.append(contour)
    return contours


def _mixture(contour: Edgels, step: int, area: float) -> Mixture:
    """Strokes as wide as the level's edges. A bin's own width ends a stroke on a curve; the prior, on a line."""
    prior = Prior(along=1.0 * step, across=0.4 * step)
    start = seed_mixture(contour, BINS, 2 * np.pi, area, prior, components=len(contour))
    return fit_mixture(contour, start, prior, rounds=5)
