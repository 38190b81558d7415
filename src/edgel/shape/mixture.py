"""Where a shape's edgels lie: one Gaussian mixture per orientation bin (Assheton and Hunter, §2.1)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import Edgels
from edgel.errors import EdgelError
from edgel.shape.checks import LARGEST, check_array, check_number

MAX_BINS = 360
MAX_COMPONENTS = 100_000


@dataclass(frozen=True, eq=False)
class Mixture:
    """A joint density over orientation bin and offset from the shape's centre, in model pixels.

    The components of all bins are parallel arrays of length K. ``weight`` and ``uniform`` sum to 1 together.

    Attributes:
        period: The angle that the bins divide: 2π, or π where the edge's sign is ignored. Bin ``b`` is
            centred on ``b * period / bins``.
        bin: (K,) each component's bin.
        weight: (K,) its share of all edgels.
        mean: (K, 2) and covariance: (K, 2, 2), over x and y.
        uniform: (bins,) the share that is clutter, spread evenly over ``area``.
        area: Of the region that the examples' edgels came from.
    """

    period: float
    bin: NDArray[np.int64]
    weight: NDArray[np.float64]
    mean: NDArray[np.float64]
    covariance: NDArray[np.float64]
    uniform: NDArray[np.float64]
    area: float

    def __post_init__(self) -> None:
        check_number("period", self.period, np.pi, 2 * np.pi)
        check_number("area", self.area, 1e-6, LARGEST)
        check_array(self, "uniform", np.float64, (None,), 0, 1)
        check_number("the number of bins", self.bins, 1, MAX_BINS)
        check_array(self, "bin", np.int64, (None,), 0, self.bins - 1)
        check_number("the number of components", len(self), 1, MAX_COMPONENTS)
        check_array(self, "weight", np.float64, (len(self),), 0, 1)
        check_array(self, "mean", np.float64, (len(self), 2))
        check_array(self, "covariance", np.float64, (len(self), 2, 2))
        if not np.all((self.covariance[:, 0, 0] > 0) & (np.linalg.det(self.covariance) > 0)):
            raise EdgelError("every covariance must be positive definite")

    def __len__(self) -> int:
        return len(self.bin)

    @property
    def bins(self) -> int:
        """The number of orientation bins."""
        return len(self.uniform)

    def bin_of(self, angle: NDArray[np.floating]) -> NDArray[np.int64]:
        """The bin nearest to each angle, in radians."""
        return np.rint(angle * (self.bins / self.period)).astype(np.int64) % self.bins

    def log_density(self, edgels: Edgels) -> NDArray[np.float64]:
        """(N,) log density of edgels given as offsets from the centre, per square pixel and radian."""
        bins = self.bin_of(edgels.angle)
        density = self.uniform[bins] / self.area
        precision = np.linalg.inv(self.covariance)
        peak = self.weight / (2 * np.pi * np.sqrt(np.linalg.det(self.covariance)))
        for index in np.unique(self.bin):
            here, own = bins == index, self.bin == index
            dx, dy = edgels.x[here, None] - self.mean[own, 0], edgels.y[here, None] - self.mean[own, 1]
            (xx, xy), (_, yy) = precision[own].transpose(1, 2, 0)
            density[here] += np.exp(-0.5 * (xx * dx * dx + 2 * xy * dx * dy + yy * dy * dy)) @ peak[own]
        return np.log(np.maximum(density * (self.bins / self.period), np.finfo(float).tiny))
