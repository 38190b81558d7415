"""Prototypes and the density network, on generated walkers."""

import numpy as np
import pytest

import edgel
from edgel.evaluation.detections import overlaps
from edgel.samples.walkers import walker
from edgel.shape.deformable.network import fit_network
from edgel.shape.em import Prior
from edgel.shape.mixture import Mixture

PHASES = np.linspace(0, 2, 20, endpoint=False)
IMAGES, BOXES = zip(*(walker(phase, seed) for seed, phase in enumerate(PHASES)), strict=True)
WALK = [walker(phase, seed=99) for phase in np.linspace(0, 0.5, 13)]


def follow(model):
    return edgel.Matches.join([model.find(mask, limit=1) for mask, _ in WALK])


@pytest.fixture(scope="module")
def single():
    return follow(edgel.learn(IMAGES, BOXES))


@pytest.mark.parametrize("options", [{"prototypes": 3}, {"prototypes": "auto"}, {"latent": 1}, {"latent": 2}])
def test_a_new_walker_fits_better_than_under_one_mixture(single, options, tmp_path):
    edgel.learn(IMAGES, BOXES, **options).save(tmp_path / "walker.edgel")
    found, boxes = follow(edgel.load_model(tmp_path / "walker.edgel")), np.array([box for _, box in WALK])
    assert len(found) == len(WALK)
    assert found.coverage.mean() > single.coverage.mean()
    assert np.diag(overlaps(found.box, boxes)).mean() > 0.8
    assert found.prototype[0] != found.prototype[6]
    assert found.latent.shape == (len(WALK), options.get("latent", 0))
    if "latent" in options:
        assert np.corrcoef(found.latent[:, 0], boxes[:, 2])[0, 1] > 0.8
        assert len(np.unique(found.latent, axis=0)) > 7


def test_prototypes_sort_two_poses_and_auto_leaves_one_pose_alone():
    images, boxes = zip(*(walker(0.25 * (seed % 2), seed) for seed in range(16)), strict=True)
    groups = [example.prototype for example in edgel.learn(images, boxes, prototypes=2).examples]
    assert groups in ([0, 1] * 8, [1, 0] * 8)
    assert len(edgel.learn(images[::2], boxes[::2], prototypes="auto").mixtures) == 1


def test_the_network_recovers_means_that_move_and_weights_that_change_bins():
    rng, places = np.random.default_rng(0), np.repeat([0, 0.5, 1], 10)
    examples = []
    for place in places:
        upright = rng.random(300) < 0.2 + 0.6 * place
        x, y = rng.normal(0, 1, (2, 300)) + np.array([[6 * place], [0]])
        examples.append(edgel.Edgels(x, y, np.pi / 2 * upright, np.ones(300), np.ones(300)))
    common = Mixture(np.pi, [0, 1], [0.49, 0.49], [[3, 0]] * 2, [np.eye(2) * 8] * 2, [0.01, 0.01], 1e4)
    basis = np.array([[1, 0], [0.5, 0.5], [0, 1]])
    guess = 0.2 + 0.4 * np.eye(3)[(2 * places).astype(int)]
    mixtures, posterior = fit_network(examples, common, basis, guess, Prior(1, 1), rounds=12)
    assert posterior.argmax(axis=1).tolist() == (2 * places).tolist()
    assert [mixture.mean[0, 0] for mixture in mixtures] == pytest.approx([0, 3, 6], abs=0.15)
    assert [mixture.weight[1] for mixture in mixtures] == pytest.approx([0.2, 0.5, 0.8], abs=0.04)
    assert mixtures[0].covariance[0] == pytest.approx(np.eye(2), abs=0.1)
