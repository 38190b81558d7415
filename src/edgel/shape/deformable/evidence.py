"""Evidence is a correlation in standard deviations of what backgrounds give. A score is that, from 0 to 1."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def to_score(evidence: ArrayLike, half: float) -> NDArray[np.float64]:
    """The score whose odds are the square of the evidence over ``half``. Good matches never tie at 1."""
    squared = np.maximum(evidence, 0) ** 2
    return squared / (squared + half**2)


def to_evidence(score: float, half: float) -> float:
    """The inverse of :func:`to_score`."""
    return half * (score / (1 - score)) ** 0.5 if score < 1 else np.inf
