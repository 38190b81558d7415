"""Edge maps at their best thresholds (supplement, §4)."""

from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from edgel.depth.densities import jump_density, pair_density
from edgel.depth.find import find_jumps
from edgel.depth.scoring import NEIGHBOURS, OUTCOME_COLORS, Sweep, Truth, sweep
from edgel.samples.rooms import nearer_steps, room
from edgel.samples.sensors import Reading, sense
from edgel.studies.report import RANGE_PAPER, Finding

METHOD = (
    f"{RANGE_PAPER}, §4. Two ray-cast rooms are seen by three simulated sensors. Each detector is scored by "
    "boundary F within 2 px, at the best threshold for both frames (ODS) and for each (OIS). The two-pixel "
    "detector is given the true noise; `find_jumps` estimates it. Hits are black, false edges red and "
    "misses green. The supplement shows such maps for its own frames and gives no scores, so these check "
    "the idea only."
)
SENSORS = ("structured_light", "time_of_flight", "stereo")
RULE, PAIR, WINDOW = "step over depth", "two pixels", "find_jumps"
THRESHOLDS = {
    RULE: np.geomspace(0.005, 0.3, 14).tolist(),
    PAIR: (1 / (1 + np.geomspace(1e4, 1e-2, 14))).tolist(),
    WINDOW: np.linspace(0.1, 0.9, 9).tolist(),
}
_ROOMS, _JUMP_PRIOR, _BOUNDS = 2, 0.02, (0.2, 12.0)


@dataclass(frozen=True)
class Measured:
    """By sensor and detector: the sweep, and the first room's outcome map at the ODS threshold."""

    sweeps: dict[tuple[str, str], Sweep]
    outcomes: dict[tuple[str, str], NDArray[np.uint8]]


def measure(size: tuple[int, int] = (640, 480)) -> Measured:
    """Run and score the three detectors on frames of a size."""
    scenes = [room(seed, size) for seed in range(_ROOMS)]
    rays = scenes[0].camera.rays(*size)
    measured = Measured({}, {})
    for sensor in SENSORS:
        readings = [sense(scene, sensor, seed) for seed, scene in enumerate(scenes)]
        truths = [Truth(reading.truth, reading.ignore) for reading in readings]
        strengths = [_strengths(reading, rays) for reading in readings]
        for name, thresholds in THRESHOLDS.items():
            result = sweep(zip((strength[name] for strength in strengths), truths, strict=True), thresholds)
            measured.sweeps[sensor, name] = result
            measured.outcomes[sensor, name] = truths[0].outcomes(strengths[0][name] > result.best_threshold)
    return measured


def _strengths(reading: Reading, rays: NDArray) -> dict[str, NDArray]:
    """Each detector's (H, W) response, on the nearer pixel of a pair."""
    z, sigma = reading.depth.z, reading.sigma
    rises, posteriors = np.zeros((2, 2, *z.shape), np.float32)
    for index, (p, q) in enumerate(NEIGHBOURS):
        smooth = (1 - _JUMP_PRIOR) * pair_density(z[p], z[q], sigma[p], sigma[q], rays[p], rays[q], _BOUNDS)
        jump = _JUMP_PRIOR * jump_density(z[p], z[q], _BOUNDS)
        rises[index][p] = z[q] - z[p]
        posteriors[index][p] = np.sign(z[q] - z[p]) * jump / (jump + smooth)
    return {
        RULE: nearer_steps(rises) / z,
        PAIR: nearer_steps(posteriors),
        WINDOW: find_jumps(reading.depth).probability,
    }


def findings(measured: Measured) -> list[Finding]:
    """For each sensor, whether the densities beat a tuned rule."""
    rows = []
    for sensor in SENSORS:
        sweeps = {name: measured.sweeps[sensor, name] for name in THRESHOLDS}
        scores = "; ".join(f"{name} {each.ods.f:.3f} and {each.ois.f:.3f}" for name, each in sweeps.items())
        rows.append(
            Finding(
                f"The densities find the jumps of a {sensor.replace('_', '-')} sensor.",
                f"ODS and OIS: {scores}.",
                sweeps[WINDOW].ods.f > max(0.9, sweeps[RULE].ods.f),
            )
        )
    return rows


def draw(measured: Measured, figure: Figure) -> None:
    """The supplement's figures 2 to 4: a row for each sensor."""
    figure.set_figheight(10.5)
    grid = figure.subplots(len(SENSORS), len(THRESHOLDS))
    for axes, ((sensor, name), outcomes) in zip(grid.flat, measured.outcomes.items(), strict=True):
        axes.imshow(OUTCOME_COLORS[outcomes])
        title = f"{sensor.replace('_', ' ')}, {name}: ODS {measured.sweeps[sensor, name].ods.f:.3f}"
        axes.set(title=title, xticks=[], yticks=[])
