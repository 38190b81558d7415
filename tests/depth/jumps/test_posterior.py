"""The posterior and the contour chain against the maths."""

import numpy as np
import pytest
from scipy.special import voigt_profile

from edgel import Camera, Noise, find_jumps
from edgel.depth import densities
from edgel.depth.jumps import posterior, windows
from edgel.depth.jumps.chain import along_contours
from edgel.depth.jumps.transitions import FAR, NEAR, PLACES, START
from edgel.depth.noise.slopes import slope_laws
from tests.depth.jumps import naive

f32 = np.float32
CAMERA = Camera(500, 500, 20, 10)


@pytest.fixture
def random():
    return np.random.default_rng(5)


def test_the_voigt_is_exact_in_core_and_tail(random):
    count = 6 * windows.BATCH
    x = random.standard_normal(count) * 10 ** random.uniform(-4, 0, count)
    sigma, gamma = 10 ** random.uniform(-3.5, -1.5, (2, count))
    runs = f32([x, sigma**2, gamma, 0 * x])
    posterior._voigts(runs.reshape(-1), 6, windows.BATCH)
    assert np.allclose(runs[3], voigt_profile(x, sigma, gamma), rtol=0.01)


@pytest.mark.parametrize(("smooth", "correlation"), [(0.9, 0.01), (0.8, 1.5)])
def test_window_odds_match_the_sum_over_cuts(random, smooth, correlation):
    count = 150
    table, odds = np.zeros((windows.MEASURES, windows.BATCH), f32), np.empty(count, f32)
    measures = table[:, :count]
    lengths = random.integers((0, 1, 0), (9, 6, 9), (count, 3)).T
    slopes = random.normal(0, 0.003, count) + random.standard_normal((3, count)) * 10 ** random.uniform(
        -3.5, -1.5, (3, count)
    )
    measures[windows.LENGTHS : windows.LENGTHS + 3], measures[:3] = lengths, slopes * lengths
    measures[windows.SIGMAS : windows.SIGMAS + 2] = random.uniform(0.002, 0.006, (2, count))
    measures[windows.LOCATION], measures[windows.SPREAD] = 0.0005, 0.002
    measures[windows.INCLINE], measures[windows.WIDTH] = random.uniform(0, 0.002, count), 1
    measures[windows.HOLE] = (lengths[1] - 1) * random.integers(2, size=count)
    priors = posterior.Beliefs(*f32([0.01, 0.4, 0.1, 0.05, 0.02, 1.8, 1.6, 0.7, 1, 0.5, smooth, correlation]))
    expected = np.array([naive.window_odds(measure, priors) for measure in measures.T])
    assert expected.min() < 1e-3 and expected.max() > 1
    posterior.window_odds(table.reshape(-1), priors, np.empty(posterior.SCRATCH, f32), odds)
    assert np.allclose(odds, expected, rtol=0.02, atol=1e-12)


@pytest.mark.parametrize("columns", [(100, 101), (100, 102, 103), (100, 103, 104, 108)])
def test_a_run_is_the_planar_density_given_its_first_pixel(random, columns):
    rays = CAMERA.rays(120, 1)[0, [*columns]].astype(float)
    w = 1 + 0.002 * (np.array(columns) - 100) + random.normal(0, 0.002, len(columns))
    lengths, bounds = np.diff(columns), (0.5, 10)
    differences = np.diff(np.eye(len(w)), axis=0) / lengths[:, None]
    location, scale = slope_laws(CAMERA, (1, 120), False)[0, 0, 3]
    run = naive.run_density(differences @ w, 0.002**2 * differences @ differences.T, location, scale)
    given = densities.planar_density(w, 0.002, rays, bounds) / densities.planar_density(
        w[:1], 0.002, rays[:1], bounds
    )
    assert run / lengths.prod() == pytest.approx(given, rel=0.04)


@pytest.mark.parametrize("far", [2.1, 2.2, 3.0, 6.0])
def test_the_pair_method_is_the_supplements_posterior(far):
    z = np.where(np.arange(40) < 16, 2.0, far) * np.ones((32, 1))
    found = find_jumps(z, CAMERA, noise=Noise((1.0,), (0.005,)), method="pair").probability[16, 15]
    rays, bounds = CAMERA.rays(40, 32)[16, 15:17], (0.5, 10)
    one = densities.pair_density(far, 2, 0.005, 0.005, *rays[::-1], bounds)
    odds = posterior.PAIR_JUMP * densities.jump_density(2, far, bounds) / one
    assert found / (1 - found) == pytest.approx(odds, rel=0.05)


@pytest.mark.parametrize("axis", [0, 1])
def test_contours_give_the_exact_marginals(random, axis):
    odds, line, place = (
        10 ** random.uniform(-2.2, 0, 8),
        np.arange(8),
        10 + np.cumsum(random.integers(-1, 2, 8)),
    )
    near, stride = (place * 30 + line, 30) if axis else (line * 30 + place, 1)
    # One more cut touches the contour but faces the other way.
    near, far = np.append(near, near[3]), np.append(near + stride, near[3] - stride)
    places, order = np.zeros((9, PLACES), np.int32), random.permutation(9)
    places[:, NEAR], places[:, FAR], places[:, START] = near, far, range(9)
    cuts = along_contours(places[order], f32([*odds, 0.1])[order], (30, 30), axis, 1.0, 50.0)
    assert len(cuts.odds) == 9
    assert np.allclose(cuts.odds, np.append(naive.chain_odds(odds, 50.0), 0.1)[cuts.start], rtol=1e-4)
