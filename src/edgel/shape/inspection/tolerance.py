"""How far a part's edges may stray, judged by what all of their deviations share."""

import math

import numpy as np

from edgel.shape.inspection.distances import ALIKE, Edges, Values, neighbours

# The tolerance is this many times the deviation that this share of the part's edges stay within: for normal
# noise, 5.3 standard deviations.
TIMES_USUAL, USUAL_SHARE = 3.2, 0.9
# Exposure and threshold move all edges towards the dark side or the light, by up to this many cells.
MOST_BIAS = 1.0
# Edges that drift by this many cells tell how blurred the picture is.
TELLING_DRIFT = 0.2
# Roughness is the deviation from the mean within this many cells. A part that deviates this many times as
# much is not rough, but out of shape.
ABREAST, OUT_OF_SHAPE = 5.0, 4.0
# A lens or a slight tilt moves edges smoothly, by up to this share of the part's size.
DISTORTION = 0.0075


def shared_deviation(gap: Values, drift: Values, spacing: float) -> tuple[float, float]:
    """The bias of some edges' gaps, and the picture's blur in levels. A level moves each by its drift."""
    if not len(gap):
        return 0.0, 0.0
    bias = float(np.median(gap).clip(-MOST_BIAS * spacing, MOST_BIAS * spacing))
    telling = np.abs(drift) > TELLING_DRIFT * spacing
    return bias, float(np.median((gap - bias)[telling] / drift[telling])) if telling.sum() >= 4 else 0.0


def own_tolerance(model: Edges, rest: Values, spread: Values, spacing: float) -> float:
    """For edges with these gaps beyond what they share, which the examples showed to stray by ``spread``."""
    if not len(rest):
        return 0.0
    tolerance = TIMES_USUAL * _usual(np.abs(rest), spacing)
    size = 2 * float(np.abs(model.place - model.place.mean()).max())
    distortion = max(DISTORTION * size, float(spread.max()))
    if tolerance > distortion and tolerance > OUT_OF_SHAPE * (rough := _roughness(model, rest, spacing)):
        return max(rough, distortion)
    return tolerance


def _usual(deviation: Values, spacing: float) -> float:
    """A trimmed quantile, so that a large defect does not excuse itself."""
    usual = float(np.quantile(deviation, 0.7))
    for _ in range(3):
        most = max(TIMES_USUAL * usual, spacing) * math.sqrt(2)
        usual = float(np.quantile(deviation[deviation <= most], USUAL_SHARE))
    return usual


def _roughness(model: Edges, deviation: Values, spacing: float) -> float:
    """The tolerance that the part would have if its shape were right."""
    links = neighbours(model.place, ABREAST * spacing)
    links = links[:, (model.normal[links[0]] * model.normal[links[1]].conj()).real > ALIKE]
    own, other = links.ravel(), links[::-1].ravel()
    total = deviation + np.bincount(own, deviation[other], len(model))
    mean = total / (1 + np.bincount(own, minlength=len(model)))
    return TIMES_USUAL * float(np.quantile(np.abs(deviation - mean), USUAL_SHARE))
