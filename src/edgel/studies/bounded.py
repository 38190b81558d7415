"""The exact densities for a bounded range of depths (supplement, §2)."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from edgel.depth import densities
from edgel.studies.report import RANGE_PAPER, Finding

METHOD = (
    f"{RANGE_PAPER}, §2. The exact bounded densities are evaluated for two neighbouring pixels, at a focal "
    "length of 525 px and depths of 0.5 to 8 m. An approximation is called good where it is within 1%."
)
BOUNDS = (0.5, 8.0)
RAYS = ((0, 0, 1), (1 / 525, 0, 1))
GOOD = 0.01
# A neighbour so near the lower bound that much of its Cauchy law is cut off.
_NEAR_BOUND = 0.5005


@dataclass(frozen=True)
class Measured:
    """At depths ``z``, even in their logarithm: the constant C, and the exact prior over the reciprocal."""

    z: NDArray
    normaliser: NDArray
    prior_ratio: NDArray


def measure() -> Measured:
    """Evaluate the bounded forms across the range."""
    z = np.geomspace(*BOUNDS, 4001)
    ratio = densities.bounded_prior_density(z, *RAYS, BOUNDS) / densities.reciprocal_density(z, BOUNDS)
    return Measured(z, densities.bounded_normaliser(z, *RAYS, BOUNDS), ratio)


def findings(measured: Measured) -> list[Finding]:
    """The claims of §2."""
    middle = np.median(measured.normaliser)
    prior = np.mean(np.abs(measured.prior_ratio - 1) < GOOD)
    cauchy = np.mean(np.pi / measured.normaliser - 1 < GOOD)
    return [
        Finding(
            "The prior is reciprocal, except very near the bounds.",
            f"It is good for {prior:.1%} of depths, and {measured.prior_ratio[0]:.2f} times it at a bound.",
            prior > 0.9,
        ),
        Finding(
            "The bounds hardly change the Cauchy law.",
            f"It is good for {cauchy:.1%} of depths.",
            cauchy > 0.9,
        ),
        Finding("C is close to 1.", f"Its median is {middle:.3f}: it tends to π.", abs(middle - 1) < 0.1),
    ]


def draw(measured: Measured, figure: Figure) -> None:
    """The conditional law beside a bound, the prior, and C."""
    law, prior, constant = figure.subplots(1, 3)
    z = np.linspace(0.496, 0.506, 500)
    law.plot(z, densities.bounded_cauchy_density(z, _NEAR_BOUND, *RAYS, BOUNDS), label="bounded")
    law.plot(z, densities.cauchy_density(z, _NEAR_BOUND, *RAYS), "--", label="Cauchy")
    law.set(xlabel="depth (m)", ylabel="density", title=f"Given a neighbour at {_NEAR_BOUND} m")
    reciprocal = densities.reciprocal_density(measured.z, BOUNDS)
    prior.plot(measured.z, reciprocal * measured.prior_ratio, label="bounded")
    prior.plot(measured.z, reciprocal, "--", label="reciprocal")
    prior.set(xlabel="depth (m)", ylabel="density", title="The prior")
    constant.plot(measured.z, measured.normaliser, label="C")
    constant.axhline(1, color="C1", linestyle="--", label="the paper's value")
    constant.set(xlabel="depth (m)", ylim=(0, 3.4), title="The normaliser")
    for axes in figure.axes:
        axes.legend()
