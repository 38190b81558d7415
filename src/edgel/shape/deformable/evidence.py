"""Evidence is a correlation in standard deviations of what backgrounds give. A score is that, from 0 to 1."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The evidence that scores a half.
HALF = 6.0
# A shape with fewer pixels than this to the root of its area has fewer independent edgels, so chance gives it
# higher correlations. They are scaled down by this power of the shortfall.
RESOLVED, SHORTFALL_POWER = 100.0, 0.25


def discount(side: ArrayLike) -> NDArray[np.float64]:
    """What a correlation is worth, for a box whose area has this square root in pixels."""
    return np.minimum(np.asarray(side) / RESOLVED, 1) ** SHORTFALL_POWER


def to_score(evidence: ArrayLike) -> NDArray[np.float64]:
    """From 0 to 1. It nears 1 so slowly that good matches stay in order."""
    squared = np.maximum(evidence, 0) ** 2
    return squared / (squared + HALF**2)


def to_evidence(score: float) -> float:
    """The inverse of :func:`to_score`."""
    return HALF * (score / (1 - score)) ** 0.5 if score < 1 else np.inf
