"""Slow float64 versions of the jump detector's kernels."""

import itertools
import math

import numpy as np
from scipy.special import voigt_profile
from scipy.stats import multivariate_normal

from edgel.depth.jumps import posterior, windows


def run_density(slopes, covariance, location, scale):
    """The density of some links' slopes on one plane: their common value is integrated out."""
    precision, ones = np.linalg.inv(covariance), np.ones(len(slopes))
    variance = 1 / (ones @ precision @ ones)
    slope = variance * ones @ precision @ slopes
    fit = multivariate_normal.pdf(slopes, slope * ones, covariance) * math.sqrt(2 * math.pi * variance)
    return fit * voigt_profile(slope - location, math.sqrt(variance), scale)


def window_odds(measure, priors):
    """One window's odds, from the covariance of its four pixels."""
    measure, p = measure.astype(float), posterior
    rises, lengths = (measure[row : row + 3] for row in (windows.RISES, windows.LENGTHS))
    location, spread, hole = measure[[windows.LOCATION, windows.SPREAD, windows.HOLE]]
    slopes, levels = rises / np.maximum(lengths, 1), np.array([1 - rises[1] / 2, 1, 1 + rises[1] / 2])

    variances = np.repeat((measure[windows.SIGMAS : windows.SIGMAS + 2] * levels[::2]) ** 2, 2)
    places = np.cumsum([0, *lengths])
    rho = priors.smooth * np.exp(-((np.subtract.outer(places, places) / priors.correlation) ** 2) / 4)
    pixels = np.minimum.outer(variances, variances) * rho
    np.fill_diagonal(pixels, variances + (priors.sideways * measure[windows.INCLINE]) ** 2)
    differences = np.diff(np.eye(4), axis=0) / np.maximum(lengths, 1)[:, None] * (lengths > 0)[:, None]
    covariance = differences @ pixels @ differences.T + np.diag(lengths == 0)
    stray = p.CURVE * spread + p.DRIFT * max(0, *(slopes[::2] * np.sign(slopes[1])))
    covariance[1, 1] += (stray * hole / lengths[1]) ** 2

    def run(*links):
        level = levels[links[0]] if len(links) == 1 else 1
        return run_density(
            slopes[[*links]], covariance[np.ix_(links, links)], location * level, spread * level
        )

    leaps = lengths / (2 * math.log(1 + 2 / p.SMALL_JUMP) * (np.abs(rises) + p.SMALL_JUMP))
    left, right = (priors.beside * lengths[i] * leaps[i] + priors.bend * run(i) for i in (0, 2))
    free = math.prod(priors.beside * lengths[i] * leaps[i] + run(i) for i in (0, 2))
    contrast = np.array([-0.5, 1, -0.5])
    sigma, span = math.sqrt(contrast @ covariance @ contrast), abs(slopes[0] - slopes[2])
    outside = max(abs(contrast @ slopes) - span / 2, 0)
    crease = math.exp(-((outside / sigma) ** 2) / 2) / (span + sigma * math.sqrt(2 * math.pi))
    joined = run(0, 1, 2) + run(0, 1) * right + left * run(1, 2) + left * run(1) * right
    joined += run(0) * crease * run(2) * (p.HIDDEN_CREASE if hole else priors.crease) * lengths[1]
    joined += run(1) * free * p.HIDDEN_FACE * hole / (hole + p.HIDDEN_WIDTH)

    narrow = min(priors.width / measure[windows.WIDTH], 1) ** 2
    prior = (p.HOLE_JUMP if hole else priors.jump) * narrow * (p.WIDE_SHARE + (1 - p.WIDE_SHARE) * narrow)
    prior /= 1 + (p.FAINT * measure[windows.SIGMAS] / rises[1]) ** 4
    deep = (rises[1] / p.DEEPEST_FACE) ** 4
    prior *= (min(priors.face / measure[windows.WIDTH], 1) ** 8 + deep) / (1 + deep)
    return prior * leaps[1] * free / joined


def chain_odds(odds, joined):
    """The odds of each cut of one contour, by summing over every way to call them jumps or not."""
    states = np.array(list(itertools.product((0, 1), repeat=len(odds))))
    bonds = np.sum(states[:, 1:] & states[:, :-1], axis=1)
    weights = np.prod(odds**states, axis=1) * joined**bonds
    return weights @ states / (weights @ (1 - states))


def table_entries(levels):
    mantissas, exponents = np.frexp(levels)
    return (exponents + 7) * 32 + (64 * mantissas - 32).astype(int)


def screened(line, bars, reach, terrace):
    """The places along one line that the screen keeps."""
    z = np.pad(line.astype(float), reach + 2, constant_values=np.nan)
    kept = []
    for place in range(len(line) - 1):
        at = place + reach + 2
        rise = z[at + 1] - z[at]
        neighbours = np.sign(rise) * np.array([z[at] - z[at - 1], z[at + 2] - z[at + 1]])
        slopes = np.sign(rise) * np.array([z[at] - z[at - reach], z[at + 1 + reach] - z[at + 1]]) / reach
        trend = 0.9 * max(np.nan_to_num(slopes).min(), 0)
        trend += min(terrace * bars[place], trend * (1 / terrace - 1))
        step = abs(rise) - trend > bars[place] and not any(neighbours > abs(rise))
        if step or (np.isnan(z[at + 1]) and not np.isnan(z[at])):
            kept.append(place)
    return kept


def local_gains(z, sigma):
    """For noise that is the same share of every depth."""
    z = z.astype(float)
    around = np.stack([z[:-2, 1:-1], z[2:, 1:-1], z[1:-1, :-2], z[1:-1, 2:]])
    here = z[1:-1, 1:-1]
    spikes = np.maximum(here - around.max(axis=0), around.min(axis=0) - here) / (sigma * here)
    gains = np.ones(-(-np.array(z.shape) // 16))
    for row, column in np.ndindex(gains.shape):
        tile = spikes[16 * row : 16 * row + 16 : 2, 16 * column : 16 * column + 16]
        for level in 1.4 * math.sqrt(2) ** np.arange(30):
            if np.sum(tile > 1.5 * level) > max(0.04 * np.isfinite(tile).sum(), 2):
                gains[row, column] = level * 2**0.25
    padded = np.lib.stride_tricks.sliding_window_view(np.pad(gains, 1), (3, 3))
    return np.maximum(gains, 0.7 * padded.max(axis=(2, 3)))


def transition(w, first, bar, cliff, convex):
    """The ends of a sharp transition round a pair of a monotone line, or None if it holds a steeper one."""
    rises = np.abs(np.diff(w.astype(float)))
    ends = []
    for way, at in ((-1, first), (1, first + 1)):
        while True:
            rise, later = (rises[at + way * ahead - (way < 0)] for ahead in (0, 1))
            tail = rise - convex * later > bar * w[at]
            if rise <= bar * w[at] or not (tail or rise > 0.6 * rises[first] or rise > cliff * w[at]):
                break
            if rise > rises[first]:
                return None
            at += way
        ends.append(at)
    return tuple(ends)


def spikes(w, sigma):
    found = np.zeros(w.shape, bool)
    for y, x in np.ndindex(w.shape[0] - 2, w.shape[1] - 2):
        around = np.delete(w[y : y + 3, x : x + 3].astype(float), 4) - w[y + 1, x + 1]
        around = around[np.isfinite(around)]
        found[y + 1, x + 1] = len(around) >= 3 and (all(around > 5 * sigma) or all(around < -5 * sigma))
    return found
