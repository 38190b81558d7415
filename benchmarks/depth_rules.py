"""The simple rules that today's tools use. Each gives an (H, W) strength, to be held against a threshold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from edgel.depth.scoring import Score, Truth

Floats = NDArray[np.float32]

# Thresholds 12% apart, from 0.001 to 0.5. Every eighth is tried, and the best is then refined.
_THRESHOLDS = np.geomspace(0.001, 0.5, 57)


@dataclass(frozen=True)
class Rule:
    """A measure of edge strength from depth in metres, and the threshold that its tool ships with."""

    name: str
    measure: Callable[[Floats], Floats]
    default: float | None = None

    def strength(self, z: Floats) -> Floats:
        """0 where there are too few readings."""
        return np.nan_to_num(self.measure(z))

    def scores(self, frames: Sequence[tuple[Floats, Truth]]) -> tuple[float | None, float]:
        """Pooled F at the default threshold, if there is one, and at the best for these very frames."""
        strengths = [(self.strength(z), truth) for z, truth in frames]

        @cache
        def f(threshold: float) -> float:
            return sum((truth.score(strength > threshold) for strength, truth in strengths), Score()).f

        best = max(range(4, len(_THRESHOLDS), 8), key=lambda index: f(_THRESHOLDS[index]))
        for stride in (4, 2, 1):
            around = np.clip((best - stride, best, best + stride), 0, len(_THRESHOLDS) - 1)
            best = max(around, key=lambda index: f(_THRESHOLDS[index]))
        return None if self.default is None else f(self.default), f(_THRESHOLDS[best])


def _around(z: Floats) -> list[Floats]:
    """The 3x3 neighbours, row by row."""
    padded = np.pad(z, 1, constant_values=np.nan)
    return [padded[y : y + z.shape[0], x : x + z.shape[1]] for y in range(3) for x in range(3)]


def _largest_step(z: Floats) -> Floats:
    """PCL's: the largest step to a neighbour, kept on the nearer side."""
    around = _around(z)
    farther, nearer = np.fmax.reduce(around) - z, z - np.fmin.reduce(around)
    return farther * (farther >= nearer) / z


def _range(z: Floats) -> Floats:
    around = _around(z)
    return (np.fmax.reduce(around) - np.fmin.reduce(around)) / z


def _first_difference(z: Floats) -> Floats:
    return 1 / z - np.fmin.reduce(_around(1 / z)[1::2])


def _second_difference(z: Floats) -> Floats:
    up, left, right, down = _around(1 / z)[1::2]
    return np.fmax(2 / z - up - down, 2 / z - left - right)


RULES = (
    Rule("3x3 largest step / z (PCL)", _largest_step, 0.02),
    Rule("3x3 range / z (MoGe)", _range, 0.04),
    Rule("first difference of 1/z", _first_difference),
    Rule("first difference of 1/z, relative", lambda z: _first_difference(z) * z),
    Rule("second difference of 1/z", _second_difference),
    Rule("second difference of 1/z, relative", lambda z: _second_difference(z) * z),
)
