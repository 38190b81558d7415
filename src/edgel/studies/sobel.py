"""The noise of Sobel orientations (Assheton and Hunter, appendix and figure 11)."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import stats

from edgel.shape.sobel import GRADIENT_NOISE, sobel_gradient
from edgel.studies.report import MIXTURES_PAPER, Finding

METHOD = (
    f"{MIXTURES_PAPER}, appendix. Gaussian noise σ is added to ramps of slope k, and `sobel_gradient` gives "
    "250,000 orientations at each σ/k. The ratio approximation is taken with the θ that equation (20) omits."
)
PAPER_CONSTANT = 0.476
NOISE_RATIOS = np.array([0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1.0])
# The greatest σ/k for which the paper makes its claims.
LIMIT = 0.8
ANGLES = np.arange(5) * np.pi / 16
_SIDE = 502


@dataclass(frozen=True)
class Measured:
    """Orientation noise.

    Attributes:
        constant: σ_θ k / σ at each of ``NOISE_RATIOS``.
        errors: The orientation errors at ``LIMIT``.
        intervals: (5, 2) the central 95% of the gradient's ratio r there, for each of ``ANGLES``.
    """

    constant: NDArray
    errors: NDArray
    intervals: NDArray


def measure() -> Measured:
    """Filter noisy ramps."""
    random = np.random.default_rng(0)
    y, x = np.mgrid[:_SIDE, :_SIDE]

    def gradients(angle: float, ratio: float) -> NDArray:
        gx, gy = sobel_gradient(x * np.cos(angle) + y * np.sin(angle) + random.normal(0, ratio, x.shape))
        return (gx + 1j * gy)[1:-1, 1:-1].ravel()

    errors = {ratio: np.angle(gradients(ANGLES[2], ratio) / np.exp(1j * ANGLES[2])) for ratio in NOISE_RATIOS}
    intervals = [np.quantile(np.tan(np.angle(gradients(angle, LIMIT))), (0.025, 0.975)) for angle in ANGLES]
    constant = np.array([error.std() / ratio for ratio, error in errors.items()])
    return Measured(constant, errors[LIMIT], np.array(intervals))


def approximation(ratio: NDArray, angle: float | NDArray) -> NDArray:
    """Equation (20): the stand-in for ``arctan(ratio)`` that is exactly Gaussian."""
    return angle + 1.1 * (ratio * np.cos(angle) - np.sin(angle)) / np.hypot(ratio, 1)


def findings(measured: Measured) -> list[Finding]:
    """The claims of the appendix."""
    strong, weak = measured.constant[0], measured.constant[NOISE_RATIOS == LIMIT].item()
    distance = stats.kstest(measured.errors / measured.errors.std(), "norm").statistic
    ratios = np.linspace(measured.intervals[:, 0], measured.intervals[:, 1], 100)
    gap = np.abs(approximation(ratios, ANGLES) - np.arctan(ratios)).max(axis=0)
    return [
        Finding(
            "The orientation's error is Gaussian up to σ = 0.8 k.",
            f"The Kolmogorov-Smirnov distance there is {distance:.3f}.",
            distance < 0.03,
        ),
        Finding("σ_θ = 0.476 σ/k at σ = 0.8 k.", f"{weak:.3f} σ/k.", abs(weak / PAPER_CONSTANT - 1) < 0.03),
        Finding(
            "The same constant holds for stronger edges.",
            f"It falls to {strong:.3f}. The limit is √12/8 = {GRADIENT_NOISE:.3f}, which edgel uses.",
            abs(strong / PAPER_CONSTANT - 1) < 0.03,
        ),
        Finding(
            "Equation (20) matches arctan r over 95% of ratios.",
            f"To {gap[:-1].max():.3f} rad up to θ = 3π/16, beside a σ_θ of {weak * LIMIT:.2f}. At π/4, "
            f"where the ratio's denominator can change sign, one end of the interval is {gap[-1]:.2f} rad "
            "off.",
            gap[:-1].max() < 0.1 * weak * LIMIT,
        ),
    ]


def draw(measured: Measured, figure: Figure) -> None:
    """The constant, the errors' histogram, and figure 11."""
    constant, histogram, ratio = figure.subplots(1, 3)
    constant.plot(NOISE_RATIOS, measured.constant, "o-", label="measured")
    constant.axhline(PAPER_CONSTANT, color="C1", linestyle="--", label="the paper")
    constant.axhline(GRADIENT_NOISE, color="C2", linestyle=":", label="√12 / 8")
    constant.set(xlabel="σ / k", ylabel="σ_θ k / σ")
    errors = np.linspace(-1.6, 1.6, 81)
    histogram.hist(measured.errors, errors.tolist(), density=True, label="measured")
    histogram.plot(errors, stats.norm.pdf(errors, 0, PAPER_CONSTANT * LIMIT), label="the paper")
    histogram.set(xlabel="orientation error at σ = 0.8 k (rad)", ylabel="density")
    for index, (angle, interval) in enumerate(zip(ANGLES, measured.intervals, strict=True)):
        r = np.tan(np.linspace(np.arctan(interval[0]), np.arctan(interval[1]), 200))
        ratio.plot(np.arctan(r), approximation(r, angle) - np.arctan(r), label=f"θ = {index}π/16")
    ratio.set(xlabel="arctan r, over its central 95% (rad)", ylabel="equation (20) − arctan r (rad)")
    for axes in figure.axes:
        axes.legend()
