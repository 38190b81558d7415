"""Evidence is a correlation in standard deviations of what backgrounds give. A score maps it to 0..1."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The evidence that scores a half: about the best that a picture without the object gives.
HALF = 6.0


def to_score(evidence: ArrayLike) -> NDArray[np.float64]:
    """The score whose odds are the square of the evidence over ``HALF``. Good matches never tie at 1."""
    squared = np.maximum(evidence, 0) ** 2
    return squared / (squared + HALF**2)


def to_evidence(score: float) -> float:
    """The inverse of :func:`to_score`."""
    return HALF * (score / (1 - score)) ** 0.5 if score < 1 else np.inf
