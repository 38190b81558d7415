"""The difference between neighbouring depths on one surface (supplement, §3)."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy import optimize, stats

from edgel.depth.densities import pair_density, ratio_law, reciprocal_density
from edgel.samples.rooms import room
from edgel.samples.sensors import sense
from edgel.studies.report import RANGE_PAPER, Finding

METHOD = (
    f"{RANGE_PAPER}, §3. Pairs of neighbours with no jump between them are taken from three ray-cast rooms, "
    "seen by a time-of-flight sensor of known noise. Each pair is then put on a plane of random "
    "orientation, as the paper assumes. The Voigt has no free parameter. The Gaussian has the same noise, "
    "plus a spread for the surfaces' slopes that is fitted to these very pairs."
)
ROOMS, PLANES = "rooms", "random planes"
BOUNDS = (0.2, 12.0)
# Differences are in units of hypot(σ, γ), the two widths of the Voigt. Beyond this is its tail.
TAIL = 5.0
_ROOMS, _PAIRS_A_ROOM = 3, 20_000
_GRID = np.linspace(-20, 20, 161)
# The curves are averages over every so many pairs.
_THINNING = 40


@dataclass(frozen=True)
class Fit:
    """Each pair's scaled difference, and for each law its mean log density and its curve over a grid."""

    differences: NDArray
    likelihood: dict[str, float]
    curves: dict[str, NDArray]


def measure() -> dict[str, Fit]:
    """Gather pairs in rooms and on random planes, and evaluate both laws on each."""
    z, sigma, rays = (np.concatenate(part, axis=1) for part in zip(*map(_pairs, range(_ROOMS)), strict=True))
    random = np.random.default_rng(0)
    facing = np.sum(rays * random.normal(size=rays.shape[1:]), axis=-1)
    planar = z[1] * facing[1] / facing + random.normal(0, sigma)
    seen = np.all((planar > BOUNDS[0]) & (planar < BOUNDS[1]), axis=0)
    return {PLANES: _fit(planar[:, seen], sigma[:, seen], rays[:, seen]), ROOMS: _fit(z, sigma, rays)}


def _fit(z: NDArray, sigma: NDArray, rays: NDArray) -> Fit:
    location, scale = ratio_law(*rays)
    centre, noise, gamma = location * z[1], np.hypot(*sigma), scale * z[1]
    width = np.hypot(noise, gamma)
    differences = (z[0] - centre) / width

    def voigt(at: NDArray, some: slice) -> NDArray:
        (sigma_p, sigma_q), (ray_p, ray_q), z_q = sigma[:, some], rays[:, some], z[1, some]
        joint = pair_density(centre[some] + at * width[some], z_q, sigma_p, sigma_q, ray_p, ray_q, BOUNDS)
        return joint / reciprocal_density(z_q, BOUNDS) * width[some]

    def gaussian_likelihood(slope: float) -> float:
        return float(stats.norm.logpdf(differences, 0, np.hypot(noise, slope * gamma) / width).mean())

    slope = optimize.minimize_scalar(lambda slope: -gaussian_likelihood(slope), bounds=(0, 200)).x
    few = slice(None, None, _THINNING)
    gaussian = stats.norm.pdf(_GRID[:, None], 0, (np.hypot(noise, slope * gamma) / width)[few])
    return Fit(
        differences,
        {"Voigt": np.log(voigt(differences, slice(None))).mean(), "Gaussian": gaussian_likelihood(slope)},
        {"Voigt": voigt(_GRID[:, None], few).mean(axis=1), "Gaussian": gaussian.mean(axis=1)},
    )


def _pairs(seed: int) -> tuple[NDArray, ...]:
    """Depths, σ and rays of pairs along rows and columns, each with a first axis of 2."""
    scene = room(seed)
    reading = sense(scene, "time_of_flight", seed)
    height, width = scene.z.shape
    down, y, x = np.random.default_rng(seed).integers((2, height - 1, width - 1), size=(_PAIRS_A_ROOM, 3)).T
    ys, xs = np.stack([y, y + down]), np.stack([x, x + 1 - down])
    kept = (scene.steps[down, y, x] == 0) & reading.good[ys, xs].all(axis=0)
    planes = (reading.depth.z, reading.sigma, scene.camera.rays(width, height))
    return tuple(plane[ys[:, kept], xs[:, kept]].astype(float) for plane in planes)


def tails(fit: Fit) -> dict[str, float]:
    """The share of differences in the tail, as measured and under each law."""
    core = np.abs(_GRID) <= TAIL
    laws = {name: 1 - np.trapezoid(curve[core], _GRID[core]) for name, curve in fit.curves.items()}
    return {"measured": float(np.mean(np.abs(fit.differences) > TAIL)), **laws}


def findings(measured: dict[str, Fit]) -> list[Finding]:
    """The claim of §3, under the paper's assumption and in rooms."""
    rows = []
    for name, fit in measured.items():
        gain, tail = fit.likelihood["Voigt"] - fit.likelihood["Gaussian"], tails(fit)
        rows.append(
            Finding(
                f"Neighbouring depths follow the Voigt ({name}).",
                f"Its log likelihood is {abs(gain):.2f} nats a pair {'above' if gain > 0 else 'below'} the "
                f"Gaussian's. {tail['measured']:.1%} of pairs lie beyond {TAIL:.0f} widths, where the Voigt "
                f"expects {tail['Voigt']:.1%} and the Gaussian {tail['Gaussian']:.1%}.",
                gain > 0 and 0.5 < tail["measured"] / tail["Voigt"] < 2,
            )
        )
    return rows


def draw(measured: dict[str, Fit], figure: Figure) -> None:
    """Each histogram with both laws, on a logarithmic scale that shows the tails."""
    for axes, (title, fit) in zip(figure.subplots(1, 2, sharey=True), measured.items(), strict=True):
        share = np.histogram(fit.differences, _GRID)[0] / (len(fit.differences) * np.diff(_GRID))
        axes.stairs(share, _GRID, fill=True, color="0.8", label="measured")
        for name, curve in fit.curves.items():
            axes.plot(_GRID, curve, label=name)
        axes.set(title=title.capitalize(), xlabel="difference between neighbours, over hypot(σ, γ)")
        axes.set(ylabel="density", yscale="log", ylim=(1e-5, 1))
        axes.legend()
