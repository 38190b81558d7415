"""The jump detector's kernels against their slow references."""

import math

import numpy as np
import pytest
from scipy import ndimage
from scipy.special import voigt_profile

from edgel import Camera, Noise, find_jumps
from edgel.depth import densities
from edgel.depth.jumps import candidates, flying, posterior, windows
from edgel.depth.jumps.chain import along_contours
from edgel.depth.jumps.transitions import END, FAR, NEAR, PAIR, START, Reach, find_transitions
from edgel.depth.noise import blur, estimate, quantisation
from edgel.depth.noise.slopes import slope_laws
from tests.depth import naive_jumps as naive

f32 = np.float32
ZERO, ONE = f32(0), f32(1)
CAMERA = Camera(500, 500, 20, 10)


@pytest.fixture
def random():
    return np.random.default_rng(5)


@pytest.fixture
def rough(random):
    """A small frame of steps, slopes, noise and holes."""
    z = (
        1
        + 0.004 * np.arange(45)
        + 0.3 * (random.random((37, 45)) < 0.1)
        + 0.01 * random.standard_normal((37, 45))
    )
    return np.where(random.random(z.shape) < 0.08, np.nan, z).astype(f32)


def test_the_voigt_is_exact_in_core_and_tail(random):
    x = random.standard_normal(5000) * 10 ** random.uniform(-4, 0, 5000)
    sigma, gamma = 10 ** random.uniform(-3.5, -1.5, (2, 5000))
    out = np.empty(5000, f32)
    posterior._voigts(f32(x), f32(sigma**2), f32(gamma), out)
    assert np.allclose(out, voigt_profile(x, sigma, gamma), rtol=0.01)


@pytest.mark.parametrize(("smooth", "correlation"), [(0.9, 0.01), (0.8, 1.5)])
def test_window_odds_match_the_sum_over_cuts(random, smooth, correlation):
    count = 300
    measures = np.zeros((windows.MEASURES, count), f32)
    lengths = random.integers((0, 1, 0), (9, 6, 9), (count, 3)).T
    slopes = random.normal(0, 0.003, count) + random.standard_normal((3, count)) * 10 ** random.uniform(
        -3.5, -1.5, (3, count)
    )
    measures[windows.LENGTHS : windows.LENGTHS + 3], measures[:3] = lengths, slopes * lengths
    measures[windows.SIGMAS : windows.SIGMAS + 2] = random.uniform(0.002, 0.006, (2, count))
    measures[windows.LOCATION], measures[windows.SPREAD] = 0.0005, 0.002
    measures[windows.INCLINE], measures[windows.WIDTH] = (
        random.uniform(0, 0.002, count),
        random.uniform(1, 3, count),
    )
    measures[windows.HOLE] = (lengths[1] - 1) * random.integers(2, size=count)
    priors = posterior.Priors(*f32([0.01, 0.1, 0.05, 0.02, 1.8, 1.6, 0.5, smooth, correlation]))
    expected = np.array([naive.window_odds(measure, priors) for measure in measures.T])
    assert expected.min() < 1e-4 and expected.max() > 1
    assert np.allclose(posterior.window_odds(measures, priors), expected, rtol=0.02, atol=1e-12)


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
        10 ** random.uniform(-3, 0, 8),
        np.arange(8),
        10 + np.cumsum(random.integers(-1, 2, 8)),
    )
    near, stride = (place * 30 + line, 30) if axis else (line * 30 + place, 1)
    # One more cut touches the contour but faces the other way.
    near, far = np.append(near, near[3]), np.append(near + stride, near[3] - stride)
    order = random.permutation(9)
    found = along_contours(
        *np.int32([near[order], far[order]]), f32([*odds, 0.1])[order], (30, 30), axis, 1.0, 50.0
    )
    assert np.allclose(found, np.append(naive.chain_odds(odds, 50.0), 0.1)[order], rtol=1e-4)


def test_the_screen_keeps_the_same_pairs(rough, random):
    table = np.linspace(0.002, 0.012, 512, dtype=f32)
    gains = random.uniform(1, 2, (3, 3)).astype(f32)
    sigma = table[naive.table_entries(np.nan_to_num(rough, nan=1))]
    valid = np.isfinite(rough)
    assert np.array_equal(candidates.look_up(rough, ZERO, ONE, table)[valid], sigma[valid])
    bars = 2 * sigma * rough * np.kron(gains, np.ones((16, 16)))[:37, :45]
    rows, columns = candidates.screen(rough, ZERO, ONE, table, gains, 4, 0, 37, f32(2), 3, f32(0.3))
    assert list(rows) == [y * 45 + x for y in range(37) for x in naive.screened(rough[y], bars[y], 3, 0.3)]
    assert list(columns) == sorted(
        y * 45 + x for x in range(45) for y in naive.screened(rough[:, x], bars[:, x], 3, 0.3)
    )

    pairs = candidates.pair_up(
        rough, ZERO, ONE, table, gains, 4, rows, 0, 20, ZERO, slope_laws(CAMERA, (37, 45), False)[0]
    )
    following = {
        y * 45 + x: gap
        for y in range(37)
        for xs in [np.flatnonzero(valid[y])]
        for x, gap in zip(xs, np.diff(xs), strict=False)
    }
    assert dict(zip(pairs.first, pairs.gap, strict=True)) == {
        at: following[at] for at in rows if at in following
    }
    assert np.allclose(pairs.measures[:, 1], (bars / 2 / rough).reshape(-1)[pairs.first + pairs.gap])


def test_local_gains_match(rough):
    gains = candidates.local_gains(rough, ZERO, ONE, np.full(512, 0.004, f32))
    assert gains.max() > 10
    assert np.allclose(gains, naive.local_gains(rough, 0.004))


def test_transitions_and_windows_match(random):
    rises = np.tile(random.uniform(0, 0.004, (200, 1)), 40)
    rises[:, 18:22] += random.uniform(0, 0.12, (200, 4)) * (random.random((200, 4)) < 0.6)
    rises[:, 19] += 0.03
    w = (1 + np.cumsum(rises, axis=1)).astype(f32)
    given = np.tile(f32([0.002, 0.002, 0, 0.002]), (200, 1))
    pairs = candidates.Pairs(*np.int32([np.arange(200) * 40 + 18, np.full(200, 18), np.ones(200)]), given)
    reach = Reach(0, 6, 4, 20, f32(3), f32(1.5))
    places, count = find_transitions(w, ZERO, False, 0, pairs, reach)
    expected = {y: ends for y in range(200) if (ends := naive.transition(w[y], 18, 0.006, 0.06, 1.5))}
    assert 50 < count < 200
    assert {y: (a % 40, b % 40) for y, a, b in places[[PAIR, START, END], :count].T} == expected

    measures = windows.lay_windows(w, ZERO, False, 0, pairs, places, count, reach)
    flat = w.reshape(-1).astype(float)
    near, far, start, end = places[[NEAR, FAR, START, END], :count]
    half = 1 / (0.47 / flat[start] + 0.53 / flat[end])
    assert np.all((near == far + 1) & (flat[near] >= half) & (flat[far] < half))
    before, length, after = measures[windows.LENGTHS : windows.LENGTHS + 3].astype(int)
    assert np.array_equal(length, end - start) and np.median([before, after]) == 4
    pixels = flat[np.array([start - before, start, end, end + after])]
    assert np.allclose(measures[:3], np.diff(pixels, axis=0) / pixels[1:3].mean(axis=0), atol=1e-6)


def test_spikes_match(rough):
    found = flying._spikes(rough, np.full_like(rough, 0.01))
    assert found.sum() > 10
    assert np.array_equal(found, naive.spikes(rough, 0.01))


def test_flying_pixels_are_those_far_from_both_lines(random):
    w = np.where(np.arange(12) < 6, 1.0, 0.5) - 0.001 * np.arange(12) + np.zeros((300, 1))
    lines = w[0, [5, 6]]
    w[:, 5] = random.uniform(0.49, 1, 300)
    marks, starts = np.zeros(w.shape, bool), np.arange(300, dtype=np.int32) * 12 + 4
    flying._mark_transitions(f32(w), np.full(w.shape, 0.01, f32), starts, starts + 2, 0, marks)
    assert np.array_equal(marks[:, 5], (w[:, 5] < lines[0] - 0.0365) & (w[:, 5] > lines[1] + 0.037))
    assert marks.sum() == marks[:, 5].sum()


def test_second_differences_match(rough):
    levels, bends = estimate._second_differences(rough, ZERO, f32(2), True, 2, 10**6)
    w, expected = 1 / rough.astype(float), []
    for y in range(37):
        if y % 2 == 0:
            expected += list((w[y, :-4] + w[y, 4:]) / w[y, 2:-2] - 2)
        elif 2 <= y < 35:
            expected += list((w[y - 2] + w[y + 2]) / w[y] - 2)
    assert np.allclose(bends, [bend for bend in expected if not math.isnan(bend)], atol=1e-6)
    assert np.isin(levels / 2, rough).all()


def test_clipped_bins_ignore_outliers(random):
    levels = np.repeat(f32([0.6, 2.2]), 4000)
    clean = random.normal(0, np.repeat([0.001, 0.02], 4000))
    errors = np.where(random.random(8000) < 0.2, random.uniform(0.3, 0.9, 8000), clean)
    counts, logs, sigmas = estimate._clipped_bins(levels, f32(errors))
    assert np.allclose(np.exp(logs[counts > 0]), [0.6, 2.2])
    assert np.allclose(sigmas[counts > 0], clean.reshape(2, -1).std(axis=1), rtol=0.04)


@pytest.mark.parametrize("width", [0.6, 1.5, 4])
def test_the_steepest_share_of_a_blurred_step(width):
    line = ndimage.gaussian_filter(np.where(np.arange(400) < 200, 1.0, 2.0), width)
    (share,) = blur._steepest_shares(f32(line[None]), ZERO, False, 0, f32(0.04))
    assert share == pytest.approx(np.diff(line).max(), rel=0.02)


@pytest.mark.parametrize("axis", [0, 1])
def test_fresh_lines_match(rough, random, axis):
    counts = random.integers(1, 4, rough.shape[axis])
    found = quantisation._fresh_lines(np.repeat(rough, counts, axis), axis)
    assert np.array_equal(found, np.cumsum(counts) - counts)


def test_voted_steps_recover_a_lattice_with_gaps(random):
    disparities = np.delete(np.arange(40, 200), [20, 70, 71])
    readings, at = np.sort(f32(300 / random.choice(disparities, 4000))), np.array([1.6, 2.7, 5.0, 7.4])
    assert np.allclose(quantisation.quantisation_steps(readings, at, True, 640), at**2 / 300, rtol=1e-3)
