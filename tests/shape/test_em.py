from itertools import pairwise

import numpy as np
import pytest

from edgel.edgels import Edgels
from edgel.errors import EdgelError
from edgel.shape.em import Prior, em_step, expected_moments, fit_mixture, seed_mixture

MEANS = np.array([(-20.0, 0), (25, 10), (0, -30)])
SIGMAS = np.array([(1.0, 6), (2, 4), (7, 1.5)])
ANGLES, COUNTS, CLUTTER, SIDE = (0, 0, np.pi / 2), (3000, 1500, 2500), 3000, 100
PRIOR = Prior(along=6, across=2)


@pytest.fixture(scope="module")
def edgels():
    rng = np.random.default_rng(0)
    strokes = [rng.normal(mean, sigma, (n, 2)) for mean, sigma, n in zip(MEANS, SIGMAS, COUNTS, strict=True)]
    x, y = np.vstack([*strokes, rng.uniform(-SIDE / 2, SIDE / 2, (CLUTTER, 2))]).T
    angle = np.concatenate([np.repeat(ANGLES, COUNTS), rng.uniform(0, np.pi, CLUTTER)])
    return Edgels(x, y, angle, np.ones(len(x)), np.ones(len(x)))


def test_em_recovers_a_known_mixture(edgels):
    mixture = fit_mixture(edgels, seed_mixture(edgels, 4, np.pi, SIDE**2, PRIOR, 3), PRIOR)
    order = [np.linalg.norm(mixture.mean - mean, axis=1).argmin() for mean in MEANS]
    assert mixture.bin[order].tolist() == [0, 0, 2]
    assert mixture.mean[order] == pytest.approx(MEANS, abs=0.4)
    assert np.sqrt(mixture.covariance[order].diagonal(0, 1, 2)) == pytest.approx(SIGMAS, rel=0.06)
    assert mixture.weight[order] == pytest.approx(np.array(COUNTS) / len(edgels), abs=0.01)
    assert mixture.uniform.sum() == pytest.approx(CLUTTER / len(edgels), abs=0.01)


@pytest.mark.parametrize("strength", [1e-3, 2, 500])
def test_em_never_lowers_its_objective(edgels, strength):
    weights = np.random.default_rng(1).exponential(size=len(edgels))
    weighted = Edgels(edgels.x, edgels.y, edgels.angle, edgels.sigma, weights)[::7]
    prior, objectives = Prior(6, 2, strength), []
    mixture = seed_mixture(weighted, 6, 2 * np.pi, SIDE**2, prior, 25)
    for _ in range(25):
        mixture, objective = em_step(weighted, mixture, prior)
        objectives.append(objective)
    assert all(later >= earlier - 1e-6 for earlier, later in pairwise(objectives))
    assert objectives[-1] > objectives[0] + 10


def test_the_e_step_agrees_with_the_density(edgels):
    mixture = seed_mixture(edgels, 4, np.pi, SIDE**2, PRIOR, 10)
    moments, clutter, likelihood = expected_moments(edgels, mixture)
    assert moments[:, 0].sum() + clutter.sum() == pytest.approx(len(edgels))
    assert likelihood == pytest.approx(np.sum(mixture.log_density(edgels) + np.log(np.pi / 4)))


def test_the_prior_shapes_a_component_with_one_edgel():
    one = Edgels(*np.array([[3], [4], [0], [1], [1]]))
    mixture = fit_mixture(one, seed_mixture(one, 8, np.pi, SIDE**2, PRIOR), PRIOR)
    assert np.sqrt(mixture.covariance[0].diagonal()) == pytest.approx((2, 6), rel=0.2)


def test_no_edgels_are_refused(edgels):
    with pytest.raises(EdgelError, match="no edges"):
        seed_mixture(edgels[:0], 4, np.pi, 1, PRIOR)
