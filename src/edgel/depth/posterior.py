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
from edgel.depth.windows import HOLE, INCLINE, LENGTHS, LOCATION, RISES, SIGMAS, SPREAD, WIDTH

Floats = NDArray[np.float32]
f32 = np.float32

# Of the farthest depth over the nearest, for the reciprocal prior.
LOG_RANGE = math.log(20)
# Windows taken at a time, so that their temporaries stay in the cache.
_BATCH = 256
# The runs whose slope needs a Voigt, named by their links.
_LEFT, _MIDDLE, _RIGHT, _LEFT_MIDDLE, _MIDDLE_RIGHT, _WHOLE = range(6)


class Priors(NamedTuple):
    """What is believed before the window is seen."""

    jump: np.float32  # Of a jump at a pair of neighbours.
    hole_jump: np.float32  # Of a jump across a hole, which is most often its shadow.
    bend: np.float32  # Of a crease at a pixel.
    small: np.float32  # Above this share of the depth, each octave of a jump's size is as likely.
    width: np.float32  # In pixels. A transition that is wider is less and less likely to be a jump.
    face: np.float32
    face0: np.float32
    beside: np.float32
    power: np.float32
    kink: np.float32
    sideways: np.float32
    curve: np.float32
    drift: np.float32
    smooth: np.float32
    correlation: np.float32


def _weideman(terms: int) -> tuple[np.float32, tuple[np.float32, ...]]:
    """The pole and coefficients of Weideman's (1994) rational form of the Faddeeva function."""
    pole = math.sqrt(terms / math.sqrt(2))
    angles = np.arange(1 - 2 * terms, 2 * terms) * math.pi / (2 * terms)
    t = pole * np.tan(angles / 2)
    series = np.cos(np.arange(terms, 0, -1)[:, None] * angles) @ (np.exp(-(t**2)) * (pole**2 + t**2))
    return f32(pole), tuple(f32(series / (4 * terms)))  # type: ignore[arg-type]


_POLE, _SERIES = _weideman(16)
_COEFFICIENTS = np.array(_SERIES)


@kernel
def voigts(x: Floats, variance: Floats, gamma: Floats, out: Floats) -> None:
    """The Voigt density at each ``x``."""
    for i in range(len(out)):
        unit = f32(1) / np.sqrt(f32(2) * variance[i])
        u, v = x[i] * unit, gamma[i] * unit
        # p + iq = 1 / (pole − iz) and a + ib = (pole + iz) / (pole − iz), for z = u + iv.
        norm = f32(1) / ((_POLE + v) * (_POLE + v) + u * u)
        p, q = (_POLE + v) * norm, u * norm
        a, b = f32(2) * _POLE * p - f32(1), f32(2) * _POLE * q
        real = imaginary = f32(0)
        for term in range(16):
            real, imaginary = real * a - imaginary * b + _COEFFICIENTS[term], real * b + imaginary * a
        faddeeva = f32(2) * (real * (p * p - q * q) - imaginary * f32(2) * p * q) + p * f32(1 / math.sqrt(math.pi))
        # Rounding can take the far tail below the Cauchy's own, or below 0.
        tail = gamma[i] / (f32(math.pi) * (x[i] * x[i] + gamma[i] * gamma[i] + f32(8) * variance[i]))
        out[i] = max(faddeeva * unit * f32(1 / math.sqrt(math.pi)), f32(0.5) * tail)


@kernel
def _bell(square: np.float32) -> np.float32:
    """``exp(−square / 2)``, in a form that vectorises."""
    t = min(square, f32(100)) * f32(1 / 32)
    power = f32(1) / (f32(1) + t * (f32(1) + t * (f32(1 / 2) + t * (f32(1 / 6) + t * f32(1 / 24)))))
    power *= power
    power *= power
    power *= power
    return power * power


@kernel
def _gaussian(x: np.float32, variance: np.float32) -> np.float32:
    return _bell(x * x / variance) / np.sqrt(f32(2 * math.pi) * variance)


@kernel
def _leap(rise: np.float32, small: np.float32) -> np.float32:
    """The density of a jump's rise, which lies between −2 and 2."""
    return f32(1 / 9) / (abs(rise) + small)


@kernel
def window_odds(measures: Floats, priors: Priors) -> Floats:
    """The odds of a jump in each window."""
    count = measures.shape[1]
    odds = np.empty(count, np.float32)
    block = np.zeros((len(measures), _BATCH), np.float32)
    runs = np.ones((4, 6 * _BATCH), np.float32)
    fits = np.empty((4, _BATCH), np.float32)
    result = np.empty(_BATCH, np.float32)
    for start in range(0, count, _BATCH):
        size = min(_BATCH, count - start)
        for row in range(len(measures)):
            source, target = measures[row, start:], block[row]
            for i in range(size):
                target[i] = source[i]
        _fit_runs(block.reshape(-1), priors, runs.reshape(-1), fits.reshape(-1))
        voigts(runs[0], runs[1], runs[2], runs[3])
        _weigh(block.reshape(-1), runs[3], fits.reshape(-1), priors, result)
        for i in range(size):
            odds[start + i] = result[i]
    return odds


@kernel
def _fit_runs(block: Floats, priors: Priors, runs: Floats, fits: Floats) -> None:
    """Each run's common slope, its variance and its Cauchy scale; and how well the runs fit."""
    one, pace = f32(1), f32(0.5) / (priors.correlation * priors.correlation)

    def rho(lag: np.float32) -> np.float32:
        return priors.smooth * _bell(lag * lag * pace) if lag > 0 else one

    for i in range(_BATCH):
        n1, n2, n3 = block[LENGTHS * _BATCH + i], block[(LENGTHS + 1) * _BATCH + i], block[(LENGTHS + 2) * _BATCH + i]
        k1, k2, k3 = one / max(n1, one), one / n2, one / max(n3, one)
        rise, location, spread = block[(RISES + 1) * _BATCH + i], block[LOCATION * _BATCH + i], block[SPREAD * _BATCH + i]
        x1, x2, x3 = block[RISES * _BATCH + i] * k1, rise * k2, block[(RISES + 2) * _BATCH + i] * k3
        low, high = one - rise / f32(2), one + rise / f32(2)
        displaced = (priors.sideways * block[INCLINE * _BATCH + i]) ** 2
        va, vb = (block[SIGMAS * _BATCH + i] * low) ** 2, (block[(SIGMAS + 1) * _BATCH + i] * high) ** 2
        both, va, vb = min(va, vb), va + displaced, vb + displaced
        drift = priors.curve * spread + priors.drift * max(x1 * x2, x3 * x2, f32(0)) / abs(x2)
        unseen = (drift * block[HOLE * _BATCH + i]) ** 2
        r1, r2, r3, r12, r23, r123 = rho(n1), rho(n2), rho(n3), rho(n1 + n2), rho(n2 + n3), rho(n1 + n2 + n3)
        c11 = f32(2) * (va - (va - displaced) * r1) * k1 * k1 if n1 > 0 else one
        c22 = (va + vb - f32(2) * both * r2 + unseen) * k2 * k2
        c33 = f32(2) * (vb - (vb - displaced) * r3) * k3 * k3 if n3 > 0 else one
        c12 = ((va - displaced) * r1 - va + both * (r2 - r12)) * k1 * k2 * f32(n1 > 0)
        c23 = ((vb - displaced) * r3 - vb + both * (r2 - r23)) * k2 * k3 * f32(n3 > 0)
        c13 = both * (r12 + r23 - r2 - r123) * k1 * k3

        v12, v23 = c11 + c22 - f32(2) * c12, c22 + c33 - f32(2) * c23
        g12, g23 = (c22 - c12) / v12, (c22 - c23) / v23
        t12, s12 = x2 + g12 * (x1 - x2), (c11 * c22 - c12 * c12) / v12
        t23, s23 = x2 + g23 * (x3 - x2), (c22 * c33 - c23 * c23) / v23
        shared = (f32(1) - g12) * c23 + g12 * c13
        v123 = s12 + c33 - f32(2) * shared
        t123, s123 = t12 + (s12 - shared) / v123 * (x3 - t12), (s12 * c33 - shared * shared) / v123

        slopes = (x1 - location * low, x2 - location, x3 - location * high, t12 - location, t23 - location, t123 - location)
        variances = (c11, c22, c33, s12, s23, s123)
        scales = (spread * low, spread, spread * high, spread, spread, spread)
        for run in range(6):
            runs[run * _BATCH + i] = slopes[run]
            runs[(6 + run) * _BATCH + i] = variances[run]
            runs[(12 + run) * _BATCH + i] = scales[run]
        fits[i] = _gaussian(x1 - x2, v12)
        fits[_BATCH + i] = _gaussian(x3 - x2, v23)
        fits[2 * _BATCH + i] = _gaussian(x3 - t12, v123)
        # With a crease inside it, the middle link has any slope between the other two.
        outside = max(abs(x2 - (x1 + x3) / f32(2)) - abs(x1 - x3) / f32(2), f32(0))
        variance = c22 + (c11 + c33) / f32(4) + c13 / f32(2) - c12 - c23
        fits[3 * _BATCH + i] = _bell(outside * outside / variance) / (abs(x1 - x3) + np.sqrt(f32(2 * math.pi) * variance))


@kernel
def _weigh(block: Floats, slopes: Floats, fits: Floats, priors: Priors, odds: Floats) -> None:
    """Sum the ways with a jump in the middle link and the ways without."""
    for i in range(_BATCH):
        left, middle, right = block[LENGTHS * _BATCH + i], block[(LENGTHS + 1) * _BATCH + i], block[(LENGTHS + 2) * _BATCH + i]
        plane_left, plane_right = slopes[_LEFT * _BATCH + i], slopes[_RIGHT * _BATCH + i]
        leap_left = priors.beside * left * left * _leap(block[RISES * _BATCH + i], priors.small)
        leap_right = priors.beside * right * right * _leap(block[(RISES + 2) * _BATCH + i], priors.small)
        # An outer link that is no part of the middle one's run is a jump, or lies beyond a crease.
        apart_left, apart_right = leap_left + priors.bend * plane_left, leap_right + priors.bend * plane_right
        hole = block[HOLE * _BATCH + i]
        creased = min(priors.kink * middle, f32(1))
        smooth = (
            fits[i] * fits[2 * _BATCH + i] * slopes[_WHOLE * _BATCH + i]
            + fits[i] * slopes[_LEFT_MIDDLE * _BATCH + i] * apart_right
            + fits[_BATCH + i] * slopes[_MIDDLE_RIGHT * _BATCH + i] * apart_left
            + fits[3 * _BATCH + i] * plane_left * plane_right * creased
            + slopes[_MIDDLE * _BATCH + i] * (apart_left * apart_right * priors.face0 + (leap_left + plane_left) * (leap_right + plane_right) * priors.face * hole / (hole + f32(8)))
        )
        narrow = min(priors.width / block[WIDTH * _BATCH + i], f32(1)) ** 2
        prior = f32(block[WIDTH * _BATCH + i] > 0) * (priors.hole_jump if hole > 0 else priors.jump) * narrow * (f32(1) - priors.power + priors.power * narrow)
        leap = prior * middle * _leap(block[(RISES + 1) * _BATCH + i], priors.small)
        odds[i] = leap * (leap_left + plane_left) * (leap_right + plane_right) / smooth


@kernel
def pair_odds(measures: Floats, priors: Priors) -> Floats:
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
    voigts(runs[0], runs[1], runs[2], odds)
    for i in range(count):
        prior = priors.hole_jump if measures[HOLE, i] > 0 else priors.jump
        odds[i] = prior / (1 - prior) / (odds[i] * LOG_RANGE * (1 + measures[RISES + 1, i] / 2))
    return odds
