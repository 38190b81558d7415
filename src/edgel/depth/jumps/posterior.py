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
from edgel.depth.jumps.windows import HOLE, INCLINE, LENGTHS, LOCATION, MEASURES, RISES, SIGMAS, SPREAD, WIDTH

Floats = NDArray[np.float32]
f32 = np.float32

# Of the farthest depth over the nearest, for the reciprocal prior.
LOG_RANGE = math.log(20)
# Prior odds of a jump for the pair method, whose pairs have all passed the screen.
PAIR_JUMP = f32(0.2)
_LEAST_DENSITY = 1e-20
# Prior odds of a jump across a hole, which is often its shadow.
HOLE_JUMP = f32(0.4)
# Above this share of the depth, each octave of a jump's size is as likely as any other.
SMALL_JUMP = f32(0.02)
# Below this many σ the prior of a jump fades, or contours would follow the noise.
FAINT = f32(3)
# The weight, per pixel, of one crease inside a hole.
HIDDEN_CREASE = f32(0.0012)
# The weight of a surface of its own inside a wide hole, and the width in pixels at which it is half that.
HIDDEN_FACE, HIDDEN_WIDTH = f32(2.8), f32(8)
# For each pixel of a hole, a surface may stray from its plane by this share of a pixel's footprint, and by
# this share of its own slope.
CURVE, DRIFT = f32(0.42), f32(0.12)
# A jump's prior falls with the fourth power of an excess in width. This share of it falls with the square.
WIDE_SHARE = f32(0.14)
# Books and frames have sides up to this share of the depth, which look wider than a mixed pixel.
DEEPEST_FACE = f32(0.24)

# Windows are taken this many at a time, in flat tables with a row for each quantity. Rows at distances that
# are known when compiling are what lets the loops vectorise.
_BATCH = 256
# The runs whose slope needs a Voigt, named by their links.
_LEFT, _MIDDLE, _RIGHT, _LEFT_MIDDLE, _MIDDLE_RIGHT, _WHOLE, _RUNS = range(7)
# How well each outer link continues the middle one, the right one those two, and the middle one a crease.
_FIT_LEFT, _FIT_RIGHT, _FIT_WHOLE, _FIT_CREASE, _FITS = range(5)


class Priors(NamedTuple):
    """What is believed before a window is seen. The first seven are those of ``Weights``."""

    jump: np.float32
    bend: np.float32
    crease: np.float32
    beside: np.float32
    width: np.float32
    face: np.float32
    sideways: np.float32
    smooth: np.float32  # The share of the noise's variance that is correlated.
    correlation: np.float32  # In pixels, and above 0.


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


@kernel
def window_odds(measures: Floats, priors: Priors) -> Floats:
    """The (N,) odds of a jump in the windows that ``lay_windows`` measured."""
    count = measures.shape[1]
    odds = np.empty(count + _BATCH, np.float32)
    block = np.empty(MEASURES * _BATCH, np.float32)
    runs = np.empty(4 * _RUNS * _BATCH, np.float32)
    fits = np.empty(_FITS * _BATCH, np.float32)
    size = _RUNS * _BATCH
    for start in range(0, count, _BATCH):
        for row in range(MEASURES):
            source, target = measures[row, start:], block[row * _BATCH :]
            for i in range(min(_BATCH, len(source))):
                target[i] = source[i]
            for i in range(len(source), _BATCH):
                target[i] = 1
        _fit_runs(block, priors, runs, fits)
        _voigts(runs[:size], runs[size:], runs[2 * size :], runs[3 * size :])
        _weigh(block, runs[3 * size :], fits, priors, odds[start:])
    return odds[:count]


@kernel
def _fit_runs(block: Floats, priors: Priors, runs: Floats, fits: Floats) -> None:
    """Each run's common slope, its variance and its Cauchy scale; and how well the runs fit."""
    one, two = f32(1), f32(2)
    pace = f32(0.5) / (priors.correlation * priors.correlation)
    for i in range(_BATCH):
        n, r, s = LENGTHS * _BATCH + i, RISES * _BATCH + i, SIGMAS * _BATCH + i
        n1, n2, n3, rise = block[n], block[n + _BATCH], block[n + 2 * _BATCH], block[r + _BATCH]
        k1, k2, k3 = one / max(n1, one), one / n2, one / max(n3, one)
        x1, x2, x3 = block[r] * k1, rise * k2, block[r + 2 * _BATCH] * k3
        location, spread = block[LOCATION * _BATCH + i], block[SPREAD * _BATCH + i]
        low, high = one - rise / two, one + rise / two

        # The slopes' covariance. A missing outer pixel could have been anywhere.
        va, vb = (block[s] * low) ** 2, (block[s + _BATCH] * high) ** 2
        displaced = (priors.sideways * block[INCLINE * _BATCH + i]) ** 2
        stray = CURVE * spread + DRIFT * max(x1 * x2, x3 * x2, f32(0)) / abs(x2)
        both = min(va, vb) * priors.smooth
        left = va * (one - priors.smooth * _bell(n1 * n1 * pace)) + displaced
        right = vb * (one - priors.smooth * _bell(n3 * n3 * pace)) + displaced
        r2, r123 = _bell(n2 * n2 * pace), _bell((n1 + n2 + n3) ** 2 * pace)
        r12, r23 = _bell((n1 + n2) ** 2 * pace), _bell((n2 + n3) ** 2 * pace)
        c11 = two * left * k1 * k1 if n1 > 0 else one
        c33 = two * right * k3 * k3 if n3 > 0 else one
        c22 = (va + vb + two * (displaced - both * r2) + (stray * block[HOLE * _BATCH + i]) ** 2) * k2 * k2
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
            runs[run * _BATCH + i] = slopes[run] - location * levels[run]
            runs[(_RUNS + run) * _BATCH + i] = variances[run]
            runs[(2 * _RUNS + run) * _BATCH + i] = spread * levels[run]
        fits[_FIT_LEFT * _BATCH + i] = _gaussian(x1 - x2, v12)
        fits[_FIT_RIGHT * _BATCH + i] = _gaussian(x3 - x2, v23)
        fits[_FIT_WHOLE * _BATCH + i] = _gaussian(y3 - t12, v123)

        # With a crease inside it, the middle link has any slope between the other two.
        outside = max(abs(x2 - (x1 + x3) / two) - abs(x1 - x3) / two, f32(0))
        variance = c22 + (c11 + c33) / f32(4) + c13 / two - c12 - c23
        span = abs(x1 - x3) + np.sqrt(f32(2 * math.pi) * variance)
        fits[_FIT_CREASE * _BATCH + i] = _bell(outside * outside / variance) / span


@kernel
def _weigh(block: Floats, planes: Floats, fits: Floats, priors: Priors, odds: Floats) -> None:
    """Sum the ways with a jump in the middle link, and the ways without."""
    one = f32(1)
    for i in range(_BATCH):
        n, r = LENGTHS * _BATCH + i, RISES * _BATCH + i
        hole, width, length = block[HOLE * _BATCH + i], block[WIDTH * _BATCH + i], block[n + _BATCH]
        left, right = planes[_LEFT * _BATCH + i], planes[_RIGHT * _BATCH + i]
        leap_left = priors.beside * block[n] ** 2 * _leap(block[r])
        leap_right = priors.beside * block[n + 2 * _BATCH] ** 2 * _leap(block[r + 2 * _BATCH])
        # An outer link that is no part of the middle one's run is a jump, or lies beyond a crease.
        apart_left, apart_right = leap_left + priors.bend * left, leap_right + priors.bend * right
        free = (leap_left + left) * (leap_right + right)
        own = apart_left * apart_right + free * HIDDEN_FACE * hole / (hole + HIDDEN_WIDTH)
        crease = HIDDEN_CREASE if hole > 0 else priors.crease
        fit_left = fits[_FIT_LEFT * _BATCH + i]
        joined = (
            fit_left * fits[_FIT_WHOLE * _BATCH + i] * planes[_WHOLE * _BATCH + i]
            + fit_left * planes[_LEFT_MIDDLE * _BATCH + i] * apart_right
            + fits[_FIT_RIGHT * _BATCH + i] * planes[_MIDDLE_RIGHT * _BATCH + i] * apart_left
            + fits[_FIT_CREASE * _BATCH + i] * left * right * crease * length
            + planes[_MIDDLE * _BATCH + i] * own
        )
        narrow = min(priors.width / width, one) ** 2 * f32(width > 0)
        prior = (HOLE_JUMP if hole > 0 else priors.jump) * narrow * (WIDE_SHARE + (one - WIDE_SHARE) * narrow)
        height = (block[r + _BATCH] / (FAINT * block[SIGMAS * _BATCH + i])) ** 4
        prior *= height / (one + height)
        deep = (block[r + _BATCH] / DEEPEST_FACE) ** 4
        prior *= (min(priors.face / width, one) ** 8 + deep) / (one + deep)
        odds[i] = prior * length * _leap(block[r + _BATCH]) * free / joined


@kernel
def pair_odds(measures: Floats) -> Floats:
    """The odds of a jump from the two inner pixels alone: the reciprocal prior against the Voigt."""
    count = measures.shape[1]
    runs = np.empty((4, count), np.float32)
    for i in range(count):
        rise, length = measures[RISES + 1, i], measures[LENGTHS + 1, i]
        low, high = 1 - rise / 2, 1 + rise / 2
        runs[0, i] = rise - length * measures[LOCATION, i] * low
        runs[1, i] = (measures[SIGMAS, i] * low) ** 2 + (measures[SIGMAS + 1, i] * high) ** 2
        runs[2, i] = length * measures[SPREAD, i] * low
    odds = runs[3]
    _voigts(runs[0], runs[1], runs[2], odds)
    for i in range(count):
        prior = HOLE_JUMP if measures[HOLE, i] > 0 else PAIR_JUMP
        odds[i] = prior / (odds[i] * LOG_RANGE * (1 + measures[RISES + 1, i] / 2) + _LEAST_DENSITY)
    return odds


# Weideman's (1994) rational form of the Faddeeva function, whose real part is the Voigt profile.
_TERMS = 16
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
def _voigts(x: Floats, variance: Floats, gamma: Floats, out: Floats) -> None:
    """The Voigt density at each ``x``."""
    for i in range(len(x)):
        unit = f32(1) / np.sqrt(f32(2) * variance[i])
        u, v = x[i] * unit, gamma[i] * unit
        # p + iq = 1 / (pole − iz) and a + ib = (pole + iz) / (pole − iz), for z = u + iv.
        norm = f32(1) / ((_POLE + v) * (_POLE + v) + u * u)
        p, q = (_POLE + v) * norm, u * norm
        a, b = f32(2) * _POLE * p - f32(1), f32(2) * _POLE * q
        real = imaginary = f32(0)
        for term in range(_TERMS):
            real, imaginary = real * a - imaginary * b + _SERIES[term], real * b + imaginary * a
        faddeeva = f32(2) * (real * (p * p - q * q) - imaginary * f32(2) * p * q) + p * _ROOT
        # Rounding could take the far tail to 0 or below. This bound lies under the true value everywhere.
        bound = gamma[i] / (f32(2 * math.pi) * (x[i] * x[i] + gamma[i] * gamma[i] + f32(8) * variance[i]))
        out[i] = max(faddeeva * unit * _ROOT, bound)
