"""How large the objects in this video usually are. A limb or a group is of another size."""

import math

# The least standard deviation of the log size, and how many deviations are not odd at all.
LEAST_SPREAD, USUAL = 0.15, 1.3
# The merit that has to be seen before the sizes count for a half, and the share of it that a frame keeps.
PRIOR_MERIT, KEPT = 1.0, 0.98


class SizePrior:
    """A running mean and variance of the log size, in which each object counts by its merit."""

    def __init__(self) -> None:
        self._weight = self._mean = self._variance = 0.0

    def learn(self, objects: list[tuple[float, float]]) -> None:
        """Take in one frame's sizes and merits."""
        self._weight *= KEPT
        for size, merit in objects:
            if merit > 0:
                self._weight += merit
                share, gap = merit / self._weight, math.log(size) - self._mean
                self._mean += share * gap
                self._variance = (1 - share) * (self._variance + share * gap**2)

    def oddness(self, size: float) -> float:
        """From 0 up: the standard deviations by which a size is beyond the usual ones."""
        deviations = abs(math.log(size) - self._mean) / math.sqrt(self._variance + LEAST_SPREAD**2)
        return max(deviations - USUAL, 0) * self._weight / (self._weight + PRIOR_MERIT)
