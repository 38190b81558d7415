"""Whether the jump probabilities mean what they say."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from benchmarks.depth_rules import RULES
from benchmarks.harness import FIGURES, table
from edgel import find_jumps
from edgel.depth.scoring import near
from edgel.samples.sensors import Reading

_BINS = 5
# One pixel, diagonals included.
_WITHIN = 1.5
_CLIP = 1e-6
# One in this many pixels away from jumps is used to fit a rule's calibration.
_THINNING = 20


def reliability(sensors: Mapping[str, Sequence[Reading]]) -> str:
    """The table and the diagram for some sensors' frames."""
    rows, curves = [], {}
    for name, readings in sensors.items():
        maps = [find_jumps(reading.depth).probability for reading in readings]
        curves[name] = bins = _bins(maps, readings)
        ours = _log_loss(*_cases(maps, readings))
        theirs = min(
            _calibrated_loss([rule.strength(r.depth.z) for r in readings], readings) for rule in RULES
        )
        cells = [f"{rate:.2f} at {given:.2f} ({count})" for given, rate, count in bins]
        rows.append(
            [name, *cells, max(abs(given - rate) for given, rate, _ in bins), 1000 * ours, 1000 * theirs]
        )
    _draw(curves)
    edges = [f"{index / _BINS:.1f} to {(index + 1) / _BINS:.1f}" for index in range(_BINS)]
    return "\n\n".join(
        [
            "### Probabilities",
            "Each cell is the share of pixels within 1 px of a jump, at their mean probability, and their "
            "number. The target for the largest gap is 0.15. The middle bins hold few pixels, in a handful "
            "of contours, so their shares are rough. Log loss is in thousandths of a nat a pixel: a true "
            "pixel is given the best probability within 1 px, and pixels farther than that from a jump their "
            "own. The rule is the best of the six after logistic calibration on these frames.",
            table(["sensor", *edges, "largest gap", "log loss", "best rule"], rows),
            "![Reliability diagram](images/reliability.png)",
        ]
    )


def _bins(maps: Sequence[NDArray], readings: Sequence[Reading]) -> list[tuple[float, float, int]]:
    given, right = [], []
    for probability, reading in zip(maps, readings, strict=True):
        close = near(reading.truth, _WITHIN)
        counted = (probability > 0) & (close | ~near(reading.ignore, _WITHIN))
        given.append(probability[counted])
        right.append(close[counted])
    p, hit = np.concatenate(given), np.concatenate(right)
    members = [np.minimum(p * _BINS, _BINS - 1).astype(int) == index for index in range(_BINS)]
    return [(float(p[some].mean()), float(hit[some].mean()), int(some.sum())) for some in members]


def _cases(maps: Sequence[NDArray], readings: Sequence[Reading]) -> tuple[NDArray, NDArray]:
    """The maps' values at true pixels, and away from them."""
    pairs = list(zip(maps, readings, strict=True))
    on = [ndimage.maximum_filter(values, 3)[reading.truth] for values, reading in pairs]
    off = [values[~near(reading.truth | reading.ignore, _WITHIN)] for values, reading in pairs]
    return np.concatenate(on).astype(float), np.concatenate(off).astype(float)


def _log_loss(on: NDArray, off: NDArray) -> float:
    return float(-np.log(np.maximum(np.concatenate([on, 1 - off]), _CLIP)).mean())


def _calibrated_loss(strengths: Sequence[NDArray], readings: Sequence[Reading]) -> float:
    on, off = (np.log(np.maximum(values, _CLIP)) for values in _cases(strengths, readings))
    # The strongest false pixels decide the fit, so they are all kept.
    strong = off > np.quantile(off[::_THINNING], 0.99)
    parts = (on, off[strong], off[~strong][::_THINNING])
    counts = [len(part) for part in parts]
    fit = LogisticRegression(C=1e6).fit(
        np.concatenate(parts)[:, None], np.repeat([1, 0, 0], counts), np.repeat([1, 1, _THINNING], counts)
    )
    return _log_loss(*(expit(fit.coef_[0, 0] * values + fit.intercept_[0]) for values in (on, off)))


def _draw(curves: Mapping[str, list[tuple[float, float, int]]]) -> None:
    from matplotlib.figure import Figure

    figure = Figure((4.2, 4), layout="constrained")
    axes = figure.subplots()
    axes.fill_between([0, 1], [-0.15, 0.85], [0.15, 1.15], color="0.92", label="within 0.15")
    for name, bins in curves.items():
        axes.plot(*np.transpose(bins)[:2], "o-", label=name, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1), xlabel="probability given", ylabel="share within 1 px of a jump")
    axes.legend(loc="upper left")
    FIGURES.mkdir(parents=True, exist_ok=True)
    figure.savefig(FIGURES / "reliability.png", dpi=110)
