"""Evidence is a correlation in standard deviations of what backgrounds give. A score maps it to 0..1."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

# The evidence that scores a half: about the best that a picture without the object gives.
HALF = 6.0
# The prior on size has two terms. A picture has room for more small hypotheses than large ones, so each is
# less likely: that is the log scale itself. The other is a Student's t about the examples' size, times this.
# They nearly cancel for an enlarged object, and the bounds let a clear one through at any size.
TAIL, PRIOR_BOUNDS = 0.75, (-3.0, 0.5)


def to_score(evidence: ArrayLike) -> NDArray[np.float64]:
    """The score whose odds are the square of the evidence over ``HALF``. Good matches never tie at 1."""
    squared = np.maximum(evidence, 0) ** 2
    return squared / (squared + HALF**2)


def to_evidence(score: float) -> float:
    """The inverse of :func:`to_score`."""
    return HALF * (score / (1 - score)) ** 0.5 if score < 1 else np.inf


def size_prior(scale: ArrayLike, spread: float | None) -> NDArray[np.float64]:
    """What a scale adds to the evidence, given the spread of the examples' log scales. None adds nothing."""
    x = np.log(scale)
    if spread is None:
        return np.zeros_like(x)
    return np.clip(x - TAIL * np.log1p((x / spread) ** 2 / 2), *PRIOR_BOUNDS)
