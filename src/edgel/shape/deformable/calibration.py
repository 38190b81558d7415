"""The evidence from which a model fits a peak, and from which it believes a match."""

import math

import numpy as np
from numpy.typing import NDArray

from edgel.shape.deformable.background import clutter_scenes
from edgel.shape.deformable.mining import Samples
from edgel.shape.deformable.score import to_evidence
from edgel.shape.model import Model

Array = NDArray[np.float64]

# A shape of this size in pixels needs a vote of this much. No shape needs less than the last.
SIDE, VOTE, LOWEST_VOTE = 40.0, 3.15, 2.05
# Other objects and pictures will differ from those seen. Each example's evidence, and each false peak's, is
# spread by a logistic kernel of this width in its logarithm.
EXAMPLE_WIDTH, FALSE_WIDTH = 0.14, 0.09
# However plain the pictures are, this share of them are given a false peak this far above the least vote.
USUAL_SHARE, USUAL_EXCESS = 0.4, 2.1
# No threshold is nearer to the least vote than this: fitting alone adds as much to a chance peak.
LEAST_EXCESS = 1.3
# Unlabelled objects are counted from this evidence at least. So many false peaks beat the median example by
# chance: in all, and in each picture.
NOTABLE, LUCKY, LUCKY_EACH = 5.0, 1.0, 0.1
# The number of unlabelled objects is only roughly known, so this many times as many are excused.
BENEFIT_OF_DOUBT = 1.5
# In real pictures, one in ten has a false peak of this evidence, for a model whose best false peak in
# generated clutter is the second. It follows a model's own by the third share: clutter is not quite real.
REAL_PEAK, CLUTTER_PEAK, FOLLOWED = 5.8, 3.74, 0.4
# The threshold then rises by this share of the way to the weaker examples, but by no more than the limit.
CAUTION, MOST_CAUTION = 0.12, 2.0
_THRESHOLDS = np.geomspace(2, 40, 300)


def least_vote(size: tuple[float, float]) -> float:
    """The vote from which a peak is fitted: that which chance reaches equally often for a shape of any size.

    Votes on backgrounds are standard normal, and independent ones go with the inverse of the box's area.
    """
    return math.sqrt(max(VOTE**2 - 2 * math.log(size[0] * size[1] / SIDE**2), LOWEST_VOTE**2))


def trust(examples: Array, evidence: Array, peaks: Samples, pictures: int) -> Array:
    """(N,) the probability that each unmatched peak is false, and not an object that nobody labelled.

    This is learning from positive and unlabelled data. Unlabelled objects score as the examples do, so those
    above the examples' median are half of them.
    """
    unknown = ~peaks.known
    if len(examples) < 2 or not unknown.any():
        return np.ones(len(peaks))
    notable = unknown & (evidence > max(float(np.median(examples)), NOTABLE))
    hidden = 2 * max(notable.sum() - LUCKY - LUCKY_EACH * pictures, 0)
    own, others = (np.log(np.maximum(each, 0.1)) for each in (examples, evidence[unknown]))
    width, places = max(float(own.std()), EXAMPLE_WIDTH) / 1.5, np.linspace(others.min(), others.max(), 200)

    def density(values: Array) -> Array:
        return np.interp(others, places, np.exp(-0.5 * ((places[:, None] - values) / width) ** 2).sum(axis=1))

    false = np.ones(len(peaks))
    false[unknown] = 1 - np.minimum(BENEFIT_OF_DOUBT * hidden * density(own) / len(own) / density(others), 1)
    # Nothing that chance makes outdoes most of the examples, if objects are known to be hidden.
    false[notable] *= hidden == 0
    return false


def best_threshold(
    examples: Array, objects: float, false: Array, weights: Array, pictures: int, least: float
) -> float:
    """The evidence at which the expected F score is highest.

    Args:
        examples: Each one's evidence when left out; 0 if it was missed.
        objects: How many the pictures hold.
        false, weights: The evidence of the false peaks, and how many each stands for.
        least: The model's :func:`least_vote`.
    """
    found = objects * _passing(examples, EXAMPLE_WIDTH).mean(axis=1)
    wrong = _passing(np.append(false, least + USUAL_EXCESS), FALSE_WIDTH)
    wrong = wrong @ np.append(weights, USUAL_SHARE * pictures)
    score = found / (found + objects + wrong) * (least + LEAST_EXCESS <= _THRESHOLDS)
    return float(_THRESHOLDS[score.argmax()]) if examples.any() else REAL_PEAK


def clutter_threshold(model: Model, examples: Array) -> float:
    """The same for crops, which have no false peaks to show. The model searches generated clutter."""
    best = [
        model.find(scene.source, min_score=0, threads=1).score.max(initial=0) for scene in clutter_scenes()
    ]
    chance = REAL_PEAK + FOLLOWED * (np.mean([to_evidence(score) for score in best]) - CLUTTER_PEAK)
    room = np.quantile(examples, 0.25) - chance if len(examples) else 0
    return float(chance + np.clip(CAUTION * room, 0, MOST_CAUTION))


def _passing(evidence: Array, width: float) -> Array:
    """(thresholds, N) the chance that the like of each reaches each threshold."""
    return 1 / (1 + (_THRESHOLDS[:, None] / np.maximum(evidence, 0.01)) ** (1 / width))
