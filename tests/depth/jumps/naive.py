"""The posterior and the contour chain, in float64 and straight from their definitions."""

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
    """The odds of one window with a sharp step, from the covariance of its four pixels."""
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

    return (priors.hole if hole else priors.jump) * leaps[1] * free / joined


def chain_odds(odds, joined):
    """The odds of each cut of one contour, by summing over every way to call them jumps or not."""
    states = np.array(list(itertools.product((0, 1), repeat=len(odds))))
    bonds = np.sum(states[:, 1:] & states[:, :-1], axis=1)
    weights = np.prod(odds**states, axis=1) * joined**bonds
    return weights @ states / (weights @ (1 - states))
