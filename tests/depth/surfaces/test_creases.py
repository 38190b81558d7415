import numpy as np
import pytest

from edgel.depth.densities import log_planar_density
from edgel.depth.scoring import Truth, near
from edgel.depth.surfaces import curvature
from tests.depth.surfaces.scenes import RAYS, X, fold, jumps_of


@pytest.mark.parametrize("direction", [0, 0.4, np.pi / 4, 2])
@pytest.mark.parametrize("degrees", [-90, -50, 50, 90])
def test_a_fold_is_one_thin_line_of_its_own_kind(degrees, direction):
    z, across = fold(degrees, direction)
    creases = jumps_of(z).creases()
    own, other = (creases.concave, creases.convex) if degrees > 0 else (creases.convex, creases.concave)
    score = Truth(np.abs(across - 0.01) < max(abs(np.cos(direction)), abs(np.sin(direction))) / 2).score(own)
    assert score.f > 0.96 and score.thickness < 1.3 and not other.any()
    assert np.array_equal(creases.probability > 0, own) and np.median(creases.probability[own]) > 0.9


@pytest.mark.parametrize("noise", [0, 0.002, 0.02])
def test_planes_gentle_folds_and_jumps_are_not_creases(noise):
    for z in (fold(0)[0], fold(10)[0], np.where(X < 70, 1, 2 / (1 + RAYS[..., 1]))):
        assert not jumps_of(z, noise).creases().mask.any()


def test_a_large_ball_is_smooth_but_for_its_rim():
    square = np.sum(RAYS**2, axis=-1)
    slack = 1 - square * (1 - 0.27**2)
    z = np.where(slack > 0, (1 - np.sqrt(np.abs(slack))) / square, 2)
    assert not jumps_of(z).creases().mask[~near(slack <= 0, 8)].any()


@pytest.mark.parametrize("sureness", [0, 2, 3.5, 5])
def test_the_odds_are_the_ratio_of_the_planar_densities(sureness):
    tau, arm, focal, bounds = np.hypot(curvature.RESOLVED, curvature.SMOOTH_TURN), 8, 500, (0.3, 10)
    rays = np.array([(-arm / focal, 0, 1), (0, 0, 1), (arm / focal, 0, 1)])
    sigma = tau * arm / focal / np.sqrt(6)
    w = 1 + np.abs(rays[:, 0]) * sureness * tau / 2

    def density(run):
        return log_planar_density(w[run], sigma, rays[run], bounds)

    log_ratio = density(np.s_[:2]) + density(np.s_[1:]) - density(np.s_[1:2]) - density(np.s_[:])
    probability = curvature.crease_probability(np.float64(sureness))
    assert np.log(probability / (1 - probability) / curvature.CREASE_PRIOR) == pytest.approx(
        log_ratio, abs=0.4
    )
