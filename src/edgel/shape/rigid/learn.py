"""A rigid part from one example."""

import numpy as np

from edgel.edgels import Edgels
from edgel.shape.em import Prior, fit_mixture, seed_mixture
from edgel.shape.examples import Aligned, Example
from edgel.shape.mixture import Mixture
from edgel.shape.model import Model
from edgel.shape.rigid.matcher import RigidMatcher
from edgel.shape.rigid.tracing import trace

# 0.1 radians each, past which finer bins gain nothing (Assheton and Hunter, §2.1.1).
BINS = 64
# Clutter seldom shows more of a part than this, and a part with a third covered seldom less.
MIN_SCORE = 0.57


def learn_part(example: Example, mirror: bool) -> Model:
    """The model of the one part that an example shows."""
    contours = trace(example)
    return Model(
        mixtures=(_mixture(contours[-1], 2 ** (len(contours) - 1), example.box[2] * example.box[3]),),
        matcher=RigidMatcher(tuple(contours), mirror),
        box=example.box,
        origin=example.centre,
        angles=(-180.0, 180.0),
        min_score=MIN_SCORE,
        mirror=mirror,
        examples=(Aligned(contours[0], *example.centre),),
    )


def _mixture(contour: Edgels, step: int, area: float) -> Mixture:
    """Strokes as wide as the level's edges. A bin's own width ends a stroke on a curve; the prior, on a line."""
    prior = Prior(along=1.0 * step, across=0.4 * step)
    start = seed_mixture(contour, BINS, 2 * np.pi, area, prior, components=len(contour))
    return fit_mixture(contour, start, prior, rounds=5)
