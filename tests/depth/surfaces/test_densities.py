import doctest

import numpy as np
import pytest
from scipy import integrate, stats

from edgel.depth import densities as d
from edgel.errors import EdgelError

BOUNDS = (0.5, 8.0)
# Far apart and off the axis, so that l differs from 1 and swapping the rays shows.
P, Q = np.array([0.5, -0.2, 1]), np.array([0.62, -0.1, 1])


def integral(density, *points):
    return integrate.quad(density, *BOUNDS, points=points or None, limit=200)[0]


def test_the_example_runs():
    assert doctest.testmod(d) == (0, 4)


def test_depths_on_random_planes_follow_the_cauchy_law():
    normals = np.random.default_rng(0).normal(size=(200_000, 3))
    z_p = 2 * (normals @ Q) / (normals @ P)
    assert stats.kstest(z_p / 2, stats.cauchy(*d.ratio_law(P, Q)).cdf).statistic < 0.004
    share = integrate.quad(lambda z: d.cauchy_density(z, 2, P, Q), 1.9, 2.2)[0]
    assert share == pytest.approx(np.mean((z_p > 1.9) & (z_p < 2.2)), abs=0.004)


def test_densities_integrate_to_one_and_vanish_outside_the_bounds():
    for density in (
        lambda z: d.reciprocal_density(z, BOUNDS),
        lambda z: d.bounded_cauchy_density(z, 0.55, P, Q, BOUNDS),
        lambda z: d.jump_density(z, 2, BOUNDS) / d.reciprocal_density(2, BOUNDS),
    ):
        assert integral(density, 0.55) == pytest.approx(1)
        assert not density(np.array([-1, 0, 0.4, 9])).any()


def test_the_bounded_prior_is_the_marginal_of_the_bounded_pair():
    z = np.geomspace(*BOUNDS, 4001)
    prior_q = d.bounded_prior_density(z, Q, P, BOUNDS)
    assert integrate.simpson(prior_q, x=z) == pytest.approx(1)
    z_p = np.array([0.51, 2, 7.9])
    marginal = integrate.simpson(d.bounded_cauchy_density(z_p[:, None], z, P, Q, BOUNDS) * prior_q, x=z)
    assert d.bounded_prior_density(z_p, P, Q, BOUNDS) == pytest.approx(marginal, rel=1e-5)


def test_the_normaliser_tends_to_pi():
    assert d.bounded_normaliser(2, (0, 0, 1), (0.002, 0, 1), BOUNDS) == pytest.approx(np.pi, abs=0.005)


@pytest.mark.parametrize("step", [0, 0.01, 0.05, 0.5])
def test_the_pair_density_matches_quadrature(step):
    q = P + np.array([0.002, 0, 0])
    grid = np.linspace(-0.05, 0.05, 401)
    true_p, true_q = 2 + step + grid[:, None], 2 + grid
    noise = stats.norm.pdf(grid[:, None], 0, 0.004) * stats.norm.pdf(grid, 0, 0.008)
    joint = noise * d.cauchy_density(true_p, true_q, P, q) * d.reciprocal_density(true_q, BOUNDS)
    exact = joint.sum() * (grid[1] - grid[0]) ** 2
    assert d.pair_density(2 + step, 2, 0.004, 0.008, P, q, BOUNDS) == pytest.approx(exact, rel=0.01)


@pytest.mark.parametrize("pixels", [[0, 1], [0, 1, 2, 3], [0, 1, 5, 6, 14], range(16), [0, 20, 90]])
def test_the_planar_density_matches_quadrature(pixels):
    pixels = np.array(pixels, float)
    rng = np.random.default_rng(len(pixels))
    rays = P + pixels[:, None] * [1 / 525, 0.5 / 525, 0]
    sigma = rng.uniform(0.001, 0.002, len(pixels))
    w = 0.5 + 0.001 * pixels + sigma * rng.normal(size=len(pixels))
    grid = np.linspace(-0.015, 0.015, 201)
    first, last, along = w[0] + grid[:, None], w[-1] + grid, pixels / pixels[-1]
    line = first[..., None] * (1 - along) + last[:, None] * along
    location, scale = d.ratio_law(rays[-1], rays[0])
    prior = stats.cauchy.pdf(first, location * last, scale * last) / (last * np.log(16))
    exact = np.sum(stats.norm.pdf(w, line, sigma).prod(axis=-1) * prior) * (grid[1] - grid[0]) ** 2
    assert d.planar_density(w, sigma, rays, BOUNDS) == pytest.approx(exact, rel=0.01)


def test_a_lone_inverse_depth_has_the_reciprocal_density():
    assert d.planar_density([0.25], 0.01, [P], BOUNDS) == pytest.approx(d.reciprocal_density(4, BOUNDS) * 16)


def test_windows_broadcast_and_a_huge_jump_stays_finite():
    rays = P + np.arange(4)[:, None] * [0.002, 0, 0]
    w = np.array([[0.5, 0.5, 0.5, 0.5], [2, 2, 0.01, 0.01]])
    together = d.log_planar_density(w, 0.001, rays, BOUNDS)
    assert together == pytest.approx([d.log_planar_density(row, 0.001, rays, BOUNDS) for row in w])
    assert -np.inf < together[1] < -1000


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: d.ratio_law(P, P), "different rays"),
        (lambda: d.ratio_law((0, 1), Q), "shape"),
        (lambda: d.reciprocal_density(1, (0, 8)), "z_min"),
        (lambda: d.cauchy_density(1, -1, P, Q), "positive"),
        (lambda: d.planar_density([1, 1, 1], 0.1, [P, Q], BOUNDS), "3 inverse depths"),
        (lambda: d.planar_density([1, 1], 0, [P, Q], BOUNDS), "sigma"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(EdgelError, match=words):
        call()
