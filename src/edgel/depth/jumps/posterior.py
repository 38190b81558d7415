"""The odds of a jump in the middle of a window: Bayes' rule over the ways to cut it into planar runs.

Four pixels make three links, each with a slope. On one plane the slopes are equal but for noise, and their
common value has the Cauchy law. So the density of a run is a Gaussian in the differences of its slopes times
a Voigt in their best common value, which is the supplement's N-pixel density given its first pixel.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgel.compiled import kernel
from edgel.depth.jumps.priors import Priors
from edgel.depth.jumps.windows import (
    BATCH,
    HOLE,
    INCLINE,
    LENGTHS,
    LOCATION,
    MEASURES,
    RISES,
    SHOULDERS,
    SIGMAS,
    SPREAD,
    WIDTH,
)
from edgel.depth.noise.model import Noise

Floats = NDArray[np.float32]
f32 = np.float32

# Of the farthest depth over the nearest, for the reciprocal prior.
LOG_RANGE = math.log(20)
# Prior odds of a jump for the pair method, whose pairs have all passed the screen, and across a hole.
PAIR_JUMP, _PAIR_HOLE = 0.2, 0.4
_LEAST_DENSITY = 1e-20
# Above this share of the depth, each octave of a jump's size is as likely as any other.
SMALL_JUMP = f32(0.02)
# The weight, per pixel, of one crease inside a hole.
HIDDEN_CREASE = f32(0.0012)
# The weight of a surface of its own inside a wide hole, and the width in pixels at which it is half that.
HIDDEN_FACE, HIDDEN_WIDTH = f32(2.8), f32(8)
# Books and frames have sides up to this share of the depth, which look wider than a mixed pixel.
DEEPEST_FACE = f32(0.24)
# A step may be this much wider than its blur explains.
_LEEWAY = f32(1.1)
# A blur too slight for a margin is mixed pixels. They halve faint steps, so the prior is this much higher.
_MIXING = 1.8

# The runs whose slope needs a Voigt, named by their links.
_LEFT, _MIDDLE, _RIGHT, _LEFT_MIDDLE, _MIDDLE_RIGHT, _WHOLE, _RUNS = range(7)
# Their table has a row for each in four parts: slopes, variances, Cauchy scales and densities. Fits follow.
_VARIANCES, _SCALES, _DENSITIES, _FITS = (part * _RUNS * BATCH for part in (1, 2, 3, 4))
# How well each outer link continues the middle one, the right one those two, and the middle one a crease.
_FIT_LEFT, _FIT_RIGHT, _FIT_WHOLE, _FIT_CREASE = range(4)
SCRATCH = _FITS + 4 * BATCH


class Beliefs(NamedTuple):
    """What is believed of a frame before a window is seen. Plain fields are from its ``Priors``."""

    jump: np.float32
    hole: np.float32
    bend: np.float32
    crease: np.float32
    beside: np.float32
    width: np.float32
    face: np.float32
    soft: np.float32
    blurred: np.float32  # The width of a step under the frame's blur, from 1 px up.
    sideways: np.float32
    smooth: np.float32  # The share of the noise's variance that is correlated.
    correlation: np.float32  # In pixels, and above 0.


def beliefs(priors: Priors, noise: Noise, blurred: float, smooth: float) -> Beliefs:
    """The priors for a frame whose steps are ``blurred`` pixels wide."""
    mixing = noise.blur > 0 and blurred == 1 and not noise.correlation
    values = (
        *(priors.jump * (_MIXING if mixing else 1), priors.hole, priors.bend, priors.crease, priors.beside),
        *(priors.width, priors.face, priors.soft),
        # Blur smooths terraces away.
        *(blurred, priors.sideways / blurred, smooth, max(noise.correlation, 0.01)),
    )
    return Beliefs(*map(f32, values))


@kernel
def _bell(square: np.float32) -> np.float32:
    """``exp(−square / 2)``, in a form that vectorises."""
    t = min(square, f32(100)) * f32(1 / 64)
    power = f32(1) / (f32(1) + t * (f32(1) + t * (f32(1 / 2) + t * (f32(1 / 6) + t * f32(1 / 24)))))
    power *= power
    power *= power
    power *= power
    power *= power
    return power * power


@kernel
def _gaussian(x: np.float32, variance: np.float32) -> np.float32:
    return _bell(x * x / variance) / np.sqrt(f32(2 * math.pi) * variance)


@kernel
def _leap(rise: np.float32) -> np.float32:
    """The density of a jump's rise, which lies between −2 and 2."""
    return f32(0.5 / math.log(1 + 2 / SMALL_JUMP)) / (abs(rise) + SMALL_JUMP)


def window_odds(table: Floats, believed: Beliefs, scratch: Floats, odds: Floats) -> None:
    """Fill in the (N,) odds of a jump in the first windows of a table from ``lay_windows``."""
    _fit_runs(table, len(odds), *believed[-3:], scratch)
    _voigts(scratch, _RUNS, len(odds))
    _weigh(table, scratch, *believed[:-3], odds)


@kernel
def _fit_runs(
    table: Floats, count: int, sideways: np.float32, smooth: np.float32, correlation: np.float32, runs: Floats
) -> None:
    """Each run's common slope, its variance and its Cauchy scale; and how well the runs fit."""
    one, two = f32(1), f32(2)
    pace = f32(0.5) / (correlation * correlation)
    # With the bound, the compiler knows that rows do not overlap.
    for i in range(min(count, BATCH)):
        n, r, s = LENGTHS * BATCH + i, RISES * BATCH + i, SIGMAS * BATCH + i
        n1, n2, n3, rise = table[n], table[n + BATCH], table[n + 2 * BATCH], table[r + BATCH]
        k1, k2, k3 = one / max(n1, one), one / n2, one / max(n3, one)
        x1, x2, x3 = table[r] * k1, rise * k2, table[r + 2 * BATCH] * k3
        location, spread = table[LOCATION * BATCH + i], table[SPREAD * BATCH + i]
        low, high = one - rise / two, one + rise / two

        # The slopes' covariance. A missing outer pixel could have been anywhere.
        va, vb = (table[s] * low) ** 2, (table[s + BATCH] * high) ** 2
        displaced = (sideways * table[INCLINE * BATCH + i]) ** 2
        both = min(va, vb) * smooth
        left = va * (one - smooth * _bell(n1 * n1 * pace)) + displaced
        right = vb * (one - smooth * _bell(n3 * n3 * pace)) + displaced
        r2, r123 = _bell(n2 * n2 * pace), _bell((n1 + n2 + n3) ** 2 * pace)
        r12, r23 = _bell((n1 + n2) ** 2 * pace), _bell((n2 + n3) ** 2 * pace)
        c11 = two * left * k1 * k1 if n1 > 0 else one
        c33 = two * right * k3 * k3 if n3 > 0 else one
        c22 = (va + vb + two * (displaced - both * r2)) * k2 * k2
        c12 = (both * (r2 - r12) - left) * k1 * k2 * f32(n1 > 0)
        c23 = (both * (r2 - r23) - right) * k2 * k3 * f32(n3 > 0)
        c13 = both * (r12 + r23 - r2 - r123) * k1 * k3

        # Least squares, a link at a time: t is a run's slope, s its variance, v that of the disagreement.
        v12, v23 = c11 + c22 - two * c12, c22 + c33 - two * c23
        g12, g23 = (c22 - c12) / v12, (c22 - c23) / v23
        t12, s12 = x2 + g12 * (x1 - x2), (c11 * c22 - c12 * c12) / v12
        t23, s23 = x2 + g23 * (x3 - x2), (c22 * c33 - c23 * c23) / v23
        # The first two links' disagreement also says something of the third's noise.
        told = (c13 - c23) / v12
        y3, d33 = x3 - told * (x1 - x2), c33 - told * (c13 - c23)
        shared = (one - g12) * c23 + g12 * c13
        v123 = s12 + d33 - two * shared
        t123, s123 = t12 + (s12 - shared) / v123 * (y3 - t12), (s12 * d33 - shared * shared) / v123
        slopes, variances = (x1, x2, x3, t12, t23, t123), (c11, c22, c33, s12, s23, s123)
        levels = (low, one, high, one, one, one)
        for run in range(_RUNS):
            runs[run * BATCH + i] = slopes[run] - location * levels[run]
            runs[_VARIANCES + run * BATCH + i] = variances[run]
            runs[_SCALES + run * BATCH + i] = spread * levels[run]
        runs[_FITS + _FIT_LEFT * BATCH + i] = _gaussian(x1 - x2, v12)
        runs[_FITS + _FIT_RIGHT * BATCH + i] = _gaussian(x3 - x2, v23)
        runs[_FITS + _FIT_WHOLE * BATCH + i] = _gaussian(y3 - t12, v123)

        # With a crease inside it, the middle link has any slope between the other two.
        outside = max(abs(x2 - (x1 + x3) / two) - abs(x1 - x3) / two, f32(0))
        variance = c22 + (c11 + c33) / f32(4) + c13 / two - c12 - c23
        span = abs(x1 - x3) + np.sqrt(f32(2 * math.pi) * variance)
        runs[_FITS + _FIT_CREASE * BATCH + i] = _bell(outside * outside / variance) / span


@kernel
def _weigh(
    table: Floats, runs: Floats, jump: np.float32, shadow: np.float32, bend: np.float32,
    crease: np.float32, beside: np.float32, sharp: np.float32, face: np.float32, soft: np.float32,
    usual: np.float32, odds: Floats,
) -> None:  # fmt: skip
    """Sum the ways with a jump in the middle link, and the ways without."""
    one = f32(1)
    for i in range(len(odds)):
        n, r = LENGTHS * BATCH + i, RISES * BATCH + i
        hole, width, length = table[HOLE * BATCH + i], table[WIDTH * BATCH + i], table[n + BATCH]
        left, right = runs[_DENSITIES + _LEFT * BATCH + i], runs[_DENSITIES + _RIGHT * BATCH + i]
        leap_left = beside * table[n] ** 2 * _leap(table[r])
        leap_right = beside * table[n + 2 * BATCH] ** 2 * _leap(table[r + 2 * BATCH])
        # An outer link that is no part of the middle one's run is a jump, or lies beyond a crease.
        apart_left, apart_right = leap_left + bend * left, leap_right + bend * right
        free = (leap_left + left) * (leap_right + right)
        own = apart_left * apart_right + free * HIDDEN_FACE * hole / (hole + HIDDEN_WIDTH)
        creased = HIDDEN_CREASE if hole > 0 else crease
        fit_left = runs[_FITS + _FIT_LEFT * BATCH + i]
        joined = (
            fit_left * runs[_FITS + _FIT_WHOLE * BATCH + i] * runs[_DENSITIES + _WHOLE * BATCH + i]
            + fit_left * runs[_DENSITIES + _LEFT_MIDDLE * BATCH + i] * apart_right
            + runs[_FITS + _FIT_RIGHT * BATCH + i] * runs[_DENSITIES + _MIDDLE_RIGHT * BATCH + i] * apart_left
            + runs[_FITS + _FIT_CREASE * BATCH + i] * left * right * creased * length
            + runs[_DENSITIES + _MIDDLE * BATCH + i] * own
        )
        # Blur varies from edge to edge. A soft edge has long shoulders, and a face between creases has not.
        blurred = max(usual, soft * table[SHOULDERS * BATCH + i])
        narrow = min(max(sharp, _LEEWAY * blurred) / width, one) ** 2 * f32(width > 0)
        deep = (table[r + BATCH] / DEEPEST_FACE) ** 4
        narrow *= (min(face * blurred / width, one) ** 8 + deep) / (one + deep)
        # A wider transition has more room for a jump.
        prior = (shadow if hole > 0 else jump * np.sqrt(blurred)) * narrow
        odds[i] = prior * length * _leap(table[r + BATCH]) * free / joined


def pair_odds(table: Floats, scratch: Floats, odds: Floats) -> None:
    """The same from the two inner pixels alone: the reciprocal prior against the Voigt."""
    measures, runs = table.reshape(MEASURES, BATCH)[:, : len(odds)], scratch[:_FITS].reshape(4, -1)
    rise, length = measures[RISES + 1], measures[LENGTHS + 1]
    low, high = 1 - rise / 2, 1 + rise / 2
    runs[0, : len(odds)] = rise - length * measures[LOCATION] * low
    runs[1, : len(odds)] = (measures[SIGMAS] * low) ** 2 + (measures[SIGMAS + 1] * high) ** 2
    runs[2, : len(odds)] = length * measures[SPREAD] * low
    _voigts(scratch, 1, len(odds))
    prior = np.where(measures[HOLE] > 0, _PAIR_HOLE, PAIR_JUMP)
    odds[:] = prior / (runs[3, : len(odds)] * LOG_RANGE * high + _LEAST_DENSITY)


# Weideman's (1994) rational form of the Faddeeva function, whose real part is the Voigt profile.
_TERMS = 12
_POLE = f32(math.sqrt(_TERMS / math.sqrt(2)))


def _weideman_series() -> Floats:
    angles = np.arange(1 - 2 * _TERMS, 2 * _TERMS) * math.pi / (2 * _TERMS)
    t = float(_POLE) * np.tan(angles / 2)
    series = np.cos(np.arange(_TERMS, 0, -1)[:, None] * angles) @ (
        np.exp(-(t**2)) * (float(_POLE) ** 2 + t**2)
    )
    return (series / (4 * _TERMS)).astype(np.float32)


_SERIES = _weideman_series()
_ROOT = f32(1 / math.sqrt(math.pi))


@kernel
def _voigts(runs: Floats, rows: int, count: int) -> None:
    """The Voigt density of the first ``count`` entries in the first ``rows`` of a table of runs."""
    for row in range(rows):
        for i in range(count):
            at = row * BATCH + i
            x, variance, gamma = runs[at], runs[_VARIANCES + at], runs[_SCALES + at]
            unit = f32(1) / np.sqrt(f32(2) * variance)
            u, v = x * unit, gamma * unit
            # p + iq = 1 / (pole − iz) and a + ib = (pole + iz) / (pole − iz), for z = u + iv.
            norm = f32(1) / ((_POLE + v) * (_POLE + v) + u * u)
            p, q = (_POLE + v) * norm, u * norm
            a, b = f32(2) * _POLE * p - f32(1), f32(2) * _POLE * q
            # The polynomial in a + ib, by Goertzel's recurrence, which needs no complex products.
            twice, square, last, before = f32(2) * a, a * a + b * b, f32(0), f32(0)
            for term in range(_TERMS):
                last, before = twice * last + (_SERIES[term] - square * before), last
            real, imaginary = last - a * before, b * before
            faddeeva = f32(2) * (real * (p * p - q * q) - imaginary * f32(2) * p * q) + p * _ROOT
            # Rounding could take the far tail to 0 or below. This bound lies under the true value everywhere.
            bound = gamma / (f32(2 * math.pi) * (x * x + gamma * gamma + f32(8) * variance))
            runs[_DENSITIES + at] = max(faddeeva * unit * _ROOT, bound)
