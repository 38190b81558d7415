"""The closed forms of the N-pixel planar density against its defining integral (supplement, §3)."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import stats

from edgel.depth.densities import planar_density, ratio_law
from edgel.studies.report import RANGE_PAPER, Finding

METHOD = (
    f"{RANGE_PAPER}, §3. Runs of 2 to 16 pixels are drawn on randomly oriented planes at 2 m, with 2 to 20 "
    "mm of noise. Equation (6) is summed on a grid over the run's two ends, and both closed forms are "
    "divided by it."
)
BOUNDS = (0.5, 8.0)
COUNTS = (2, 3, 4, 6, 8, 12, 16)
_RUNS = 30
# Inverse depth and each run's noise, in 1/m.
_W, _SIGMAS = 0.5, np.geomspace(0.0005, 0.005, _RUNS)[:, None]
_FOCAL_LENGTH = 525
# In σ, around each end's reading. Its step is finer than the narrowest Cauchy scale.
_GRID = np.linspace(-7, 7, 85)
# The relative error up to which a closed form counts as the integral.
CLOSE = 0.03


@dataclass(frozen=True)
class Measured:
    """(counts, runs) closed form over quadrature, and each run's rise over its length in units of σ."""

    paper: NDArray
    ours: NDArray
    rise: NDArray


def measure() -> Measured:
    """Draw noisy planar runs and evaluate them in three ways."""
    random = np.random.default_rng(0)
    paper, ours, rise = np.empty((3, len(COUNTS), _RUNS))
    for row, count in enumerate(COUNTS):
        rays = np.array([(pixel / _FOCAL_LENGTH, 0, 1) for pixel in range(count)])
        slopes = np.tan(random.uniform(-1.4, 1.4, (_RUNS, 1)))
        runs = _W * (1 + slopes * rays[:, 0]) + random.normal(0, _SIGMAS, (_RUNS, count))
        exact = [_quadrature(w, sigma, rays) for w, sigma in zip(runs, _SIGMAS[:, 0], strict=True)]
        paper[row] = planar_density(runs, _SIGMAS, rays, BOUNDS, correlated=False) / exact
        ours[row] = planar_density(runs, _SIGMAS, rays, BOUNDS) / exact
        rise[row] = (runs[:, -1] - runs[:, 0]) / _SIGMAS[:, 0]
    return Measured(paper, ours, rise)


def _quadrature(w: NDArray, sigma: float, rays: NDArray) -> float:
    grid = sigma * _GRID
    first, last, along = w[0] + grid[:, None], w[-1] + grid, np.linspace(0, 1, len(w))
    noise = stats.norm.pdf(w, first[..., None] * (1 - along) + last[:, None] * along, sigma).prod(axis=-1)
    location, scale = ratio_law(rays[-1], rays[0])
    prior = stats.cauchy.pdf(first, location * last, scale * last) / (last * np.log(BOUNDS[1] / BOUNDS[0]))
    return float(np.sum(noise * prior) * (grid[1] - grid[0]) ** 2)


def findings(measured: Measured) -> list[Finding]:
    """The claims of §3."""
    paper, ours = np.abs(measured.paper - 1).max(axis=1), np.abs(measured.ours - 1).max()
    return [
        Finding(
            "The integral is close to a Gaussian residual times a Voigt.",
            f"With the correlation of the two ends kept, as in edgel, the worst error is {ours:.2%}.",
            ours < CLOSE,
        ),
        Finding(
            "The correlation of the two ends can be dropped from the Voigt's variance.",
            f"The error is {paper[0]:.2%} for two pixels, but reaches {paper.max():.0%} for "
            f"{COUNTS[paper.argmax()]}.",
            paper.max() < CLOSE,
        ),
    ]


def draw(measured: Measured, figure: Figure) -> None:
    """The ratio to quadrature, by length and by slope."""
    by_count, by_rise = figure.subplots(1, 2, sharey=True)
    for label, ratio in (("the paper's form", measured.paper), ("edgel's form", measured.ours)):
        by_count.plot(np.repeat(COUNTS, _RUNS), ratio.ravel(), ".", label=label)
        by_rise.plot(measured.rise.ravel(), ratio.ravel(), ".")
    by_count.set(xlabel="pixels in the run", ylabel="closed form / quadrature")
    by_rise.set(xlabel="rise along the run (σ)", xscale="symlog")
    by_count.legend()
