"""A rigid part from one example."""

import numpy as np

from edgel.edgels import Edgels
from edgel.shape.em import Prior, fit_mixture, seed_mixture
from edgel.shape.examples import Aligned, Example
from edgel.shape.mixture import Mixture
from edgel.shape.model import Model
from edgel.shape.rigid.matcher import BELIEVED, RigidMatcher
from edgel.shape.rigid.part import NORMAL_X, NORMAL_Y, POINT_X, POINT_Y, WORTH, Part
from edgel.shape.rigid.picture import Picture
from edgel.shape.rigid.tracing import trace

# 0.1 radians each, past which finer bins gain nothing (Assheton and Hunter, §2.1.1).
BINS = 64
# A stroke's standard deviations along and across its edge, in pixels of the level that votes.
ALONG, ACROSS = 1.0, 0.4
# One example gives EM little to move.
ROUNDS = 5
# The score to believe, by the share of a part that lies on four straight lines. Clutter seldom reaches the
# first on a distinctive part; it is full of straight edges, and so comes nearer to a plain one.
PLAINNESS, MIN_SCORES = (0.6, 0.78, 0.95), (BELIEVED, 0.68, 0.72)
# The cosine of the largest angle between a point's edge and a line that it lies on: 15°.
PARALLEL = 0.966


def learn_part(examples: list[Example], mirror: bool) -> Model:
    """The model of the one part that the examples show."""
    (example,) = examples
    contours = trace(example)
    return Model(
        mixtures=(_mixture(contours[-1], 2 ** (len(contours) - 1), example.box[2] * example.box[3]),),
        matcher=RigidMatcher(tuple(contours), mirror, Picture.of(example)),
        box=example.box,
        origin=example.centre,
        angles=(-180.0, 180.0),
        min_score=round(float(np.interp(_plainness(Part.of(contours)), PLAINNESS, MIN_SCORES)), 2),
        mirror=mirror,
        examples=(Aligned(contours[0], *example.centre),),
    )


def _mixture(contour: Edgels, step: int, area: float) -> Mixture:
    """Strokes as wide as the level's edges. A curve ends one by leaving its bin; the prior cuts a line."""
    prior = Prior(ALONG * step, ACROSS * step)
    start = seed_mixture(contour, BINS, 2 * np.pi, area, prior, components=len(contour))
    return fit_mixture(contour, start, prior, ROUNDS)


def _plainness(part: Part) -> float:
    """The share of a part's worth that its four best straight lines hold."""
    points = part.points_for(part.levels(1.0).fine, 1.0, 400).T
    places, normals = points[:, [POINT_X, POINT_Y]], points[:, [NORMAL_X, NORMAL_Y]]
    distance = np.abs(normals @ places.T - np.sum(normals * places, axis=1)[:, None])
    on_line = (distance < part.tolerance(1.0)) & (np.abs(normals @ normals.T) > PARALLEL)
    left = points[:, WORTH].copy()
    for _ in range(4):
        left[on_line[(on_line @ left).argmax()]] = 0
    return float(1 - left.sum() / points[:, WORTH].sum())
