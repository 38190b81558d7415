"""Whether a Gaussian serves for variation that is really log-normal (Assheton and Hunter, §3.0.3)."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import stats

from edgel.studies.ellipses import ellipse, facing, strong_edgels
from edgel.studies.report import MIXTURES_PAPER, Finding

METHOD = (
    f"{MIXTURES_PAPER}, §3.0.3. A leaf's length is the product of 50 independent factors. For each amount of "
    "variation 1,000 leaves are drawn, and each length is read from the edgels at its tip. Both laws are "
    "fitted to half of the leaves and judged on the others."
)
# The standard deviation of the length's logarithm: about its share of the mean.
VARIATIONS = (0.02, 0.05, 0.1, 0.2, 0.3, 0.4)
_LEAVES, _FACTORS = 1000, 50
_LENGTH, _HALF_WIDTH = 24.0, 5.0
_PICTURE = (18, 112)


@dataclass(frozen=True)
class Measured:
    """(variations, leaves) measured lengths, and the log-normal's held-out gain in nats a leaf."""

    lengths: NDArray
    gain: NDArray


def measure() -> Measured:
    """Grow, draw and measure the leaves."""
    random = np.random.default_rng(0)
    growth = random.uniform(-1, 1, (_LEAVES, _FACTORS)).sum(axis=1) * np.sqrt(3 / _FACTORS)
    lengths = np.array([_tips(_LENGTH * np.exp(variation * growth)) for variation in VARIATIONS])
    gain = []
    for seen, unseen in lengths.reshape(len(VARIATIONS), 2, -1):
        gaussian, log_normal = _fits(seen)
        gain.append(np.mean(log_normal.logpdf(unseen) - gaussian.logpdf(unseen)))
    return Measured(lengths, np.array(gain))


def _tips(lengths: NDArray) -> NDArray:
    y, x = np.ogrid[: _PICTURE[0], : _PICTURE[1]]
    edgels, picture = strong_edgels(ellipse(x, y - _PICTURE[0] // 2, lengths[:, None, None], _HALF_WIDTH))
    weight = facing(edgels, np.pi, 0.3)
    return np.bincount(picture, weight * edgels.x) / np.bincount(picture, weight)


def _fits(lengths: NDArray) -> tuple:
    logs = np.log(lengths)
    return stats.norm(lengths.mean(), lengths.std()), stats.lognorm(logs.std(), scale=np.exp(logs.mean()))


def findings(measured: Measured) -> list[Finding]:
    """The claim of §3.0.3."""
    small = np.abs(measured.gain[np.array(VARIATIONS) <= 0.1]).max()
    return [
        Finding(
            "Where variation is small beside the mean, a Gaussian is as good as the log-normal.",
            f"They differ by {small:.3f} nats a leaf or less up to 10% variation, and by "
            f"{measured.gain[-1]:.3f} at {VARIATIONS[-1]:.0%}.",
            small < 0.02,
        )
    ]


def draw(measured: Measured, figure: Figure) -> None:
    """Both fits at small and at large variation, and the gain."""
    small, large, gain = figure.subplots(1, 3)
    for axes, index in ((small, 1), (large, -1)):
        lengths = measured.lengths[index]
        x = np.linspace(lengths.min(), lengths.max(), 200)
        axes.hist(lengths, 35, density=True, color="0.8")
        for label, law in zip(("Gaussian", "log-normal"), _fits(lengths), strict=True):
            axes.plot(x, law.pdf(x), label=label)
        axes.set(title=f"{VARIATIONS[index]:.0%} variation", xlabel="the tip's offset (px)", ylabel="density")
        axes.legend()
    gain.plot(100 * np.array(VARIATIONS), measured.gain, "o-")
    gain.set(xlabel="variation (%)", ylabel="the log-normal's held-out gain (nats)")
