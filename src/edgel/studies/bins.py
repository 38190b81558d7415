"""Where the edgels of one orientation bin fall (Assheton and Hunter, §2 and figures 1 to 6)."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import stats

from edgel.edgels import Edgels
from edgel.studies.ellipses import ellipse, strong_edgels
from edgel.studies.report import MIXTURES_PAPER, Finding

METHOD = (
    f"{MIXTURES_PAPER}, §2. A disc of radius 24 px and contrast 1 is drawn 1,000 times with noise 0.06, each "
    "time shifted by a fraction of a pixel. Its edgels are gathered in bins around 0.85 rad."
)
RADIUS, NOISE, ANGLE = 24.0, 0.06, 0.85
# Of the bins, in radians. The paper shows 0.5 and 0.1, and calls the second converged.
WIDTHS = (1.0, 0.7, 0.5, 0.3, 0.2, 0.1, 0.05, 0.02)
_IMAGES, _SIDE = 1000, 64
# Spreads that differ by less than this share count as the same.
_CLOSE = 0.15


@dataclass(frozen=True)
class Measured:
    """One of the noisy images, and the edgels of all as offsets from the disc's centre."""

    image: NDArray
    edgels: Edgels

    @property
    def predicted(self) -> float:
        """Equation (6): σ_θ / κ in pixels, with the paper's constant."""
        return 0.476 * NOISE / float(self.edgels.weight.mean()) * RADIUS

    def points(self, width: float) -> NDArray:
        """(N, 2) a bin's edgels, along the tangent at the bin's middle and out from it."""
        chosen = self.edgels[np.abs(self.edgels.angle - ANGLE) < width / 2]
        turned = -(chosen.x + 1j * chosen.y) * np.exp(-1j * ANGLE)
        return np.column_stack([turned.imag, turned.real - RADIUS])

    def arcs(self, width: float) -> NDArray:
        """(N,) their distances along the curve."""
        along, out = self.points(width).T
        return RADIUS * np.arctan2(along, out + RADIUS)


def measure() -> Measured:
    """Gather the edgels of every noisy image."""
    random = np.random.default_rng(0)
    y, x = np.ogrid[:_SIDE, :_SIDE]
    cx, cy = _SIDE / 2 - random.random((2, _IMAGES), np.float32)
    images = ellipse(x - cx[:, None, None], y - cy[:, None, None], RADIUS, RADIUS)
    images += random.normal(0, NOISE, images.shape)
    found, picture = strong_edgels(images)
    edgels = Edgels(found.x - cx[picture], found.y - cy[picture], found.angle, found.sigma, found.weight)
    return Measured(images[0], edgels[np.abs(np.hypot(edgels.x, edgels.y) - RADIUS) < 3])


def findings(measured: Measured) -> list[Finding]:
    """The claims of §2 and §2.1."""
    arcs, narrowest = measured.arcs(0.1), measured.arcs(WIDTHS[-1]).std()
    distance = stats.kstest(stats.zscore(arcs), "norm").statistic
    wide, narrow = (_bend(measured.points(width)) for width in (0.5, 0.1))
    return [
        Finding(
            "Along the curve, a narrow bin's edgels are Gaussian.",
            f"The Kolmogorov-Smirnov distance is {distance:.3f}, for a bin of 0.1 rad.",
            distance < 0.03,
        ),
        Finding(
            "Their spread is σ_θ/κ.",
            f"{arcs.std():.2f} px, against {measured.predicted:.2f} px.",
            abs(arcs.std() / measured.predicted - 1) < _CLOSE,
        ),
        Finding(
            "A bin of 0.1 rad has converged.",
            f"Its spread is {arcs.std() / narrowest:.2f} times that of a bin a fifth as wide.",
            abs(arcs.std() / narrowest - 1) < _CLOSE,
        ),
        Finding(
            "The cloud straightens into a bivariate Gaussian as the bin narrows.",
            f"It bends by {wide:.2f} px RMS at 0.5 rad and by {narrow:.2f} px at 0.1 rad, where noise sets "
            "its length.",
            narrow < wide,
        ),
    ]


def _bend(points: NDArray) -> float:
    return float(abs(np.corrcoef(points[:, 0] ** 2, points[:, 1])[0, 1]) * points[:, 1].std())


def draw(measured: Measured, figure: Figure) -> None:
    """The image, two bins with their Gaussians, the profile along the curve, and its convergence."""
    figure.set_figheight(7.5)
    (image, wide, narrow), (everything, profile, spread) = figure.subplots(2, 3)
    image.imshow(measured.image, cmap="gray")
    image.set(title="One of the images")
    chosen = measured.edgels[np.abs(measured.edgels.angle - ANGLE) < 0.25]
    everything.hist2d(chosen.x, chosen.y, _SIDE, range=[(-_SIDE / 2, _SIDE / 2)] * 2, cmap="Greys")
    everything.set(title="Edgels from 0.6 to 1.1 rad, summed", aspect="equal", ylim=(_SIDE / 2, -_SIDE / 2))
    grid = np.stack(np.meshgrid(np.linspace(-15, 15, 200), np.linspace(-4, 2, 200)), axis=-1)
    for axes, width in ((wide, 0.5), (narrow, 0.1)):
        points = measured.points(width)
        axes.plot(*points[:3000].T, ".", markersize=2)
        gaussian = stats.multivariate_normal(points.mean(axis=0), np.cov(points.T))
        sigmas = np.sqrt(2 * (gaussian.logpdf(gaussian.mean) - gaussian.logpdf(grid)))
        axes.contour(grid[..., 0], grid[..., 1], sigmas, [1, 2], colors="C1")
        axes.set(title=f"A bin of {width} rad, and its Gaussian", xlabel="along (px)", ylabel="across (px)")
        axes.set(xlim=(-15, 15), ylim=(-4, 2))
    arcs = np.linspace(-12, 12, 49)
    profile.hist(measured.arcs(0.1), arcs.tolist(), density=True, label="a bin of 0.1 rad")
    profile.plot(arcs, stats.norm.pdf(arcs, 0, measured.predicted), label="equation (6)")
    profile.set(xlabel="along the curve (px)", ylabel="density")
    spread.semilogx(WIDTHS, [measured.arcs(width).std() for width in WIDTHS], "o-", label="measured")
    spread.axhline(measured.predicted, color="C1", linestyle="--", label="σ_θ / κ")
    spread.set(xlabel="width of the bin (rad)", ylabel="spread along the curve (px)", ylim=(0, None))
    profile.legend()
    spread.legend()
