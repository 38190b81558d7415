"""What a model learns from its examples' own pictures: the threshold, the cues and how good it is."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, special

import edgel
from edgel.evaluation.detections import judge
from edgel.samples.kinds import creature, sighting
from edgel.shape.deformable import cues
from edgel.shape.deformable.calibration import best_threshold
from tests.shape.deformable.scenes import GREEN, RED, painted, rows_of

POSES, SIZE = rows_of(4, 2)


def flock(seed, colours):
    return painted(
        [(creature(8 * seed + i), *each) for i, each in enumerate(zip(POSES, colours, strict=True))],
        SIZE,
        seed,
    )


def counts(model, image, boxes):
    found = model.find(image)
    hits = judge(found.box, found.score, boxes).hit
    return hits.sum(), (~hits).sum()


@pytest.fixture(scope="module")
def red_birds():
    pictures = [flock(seed, [RED] * 2 + [GREEN] * 6) for seed in range(4)]
    images, boxes = (
        [image for image, _ in pictures for _ in "ab"],
        np.vstack([each[:2] for _, each in pictures]),
    )
    return edgel.learn(images, boxes, others=[{"other": each[2:]} for _, each in pictures for _ in "ab"])


def test_labelled_look_alikes_of_another_colour_are_rejected(red_birds, tmp_path):
    image, boxes = flock(9, [RED, GREEN] * 4)
    red_birds.save(tmp_path / "red.edgel")
    for same in (image, image * 1e-3, image.astype(np.uint16) * 100):
        assert counts(edgel.load_model(tmp_path / "red.edgel"), same, boxes[::2]) == (4, 0)
    assert {"colour", "histogram"} <= set(red_birds.matcher.cues)
    assert red_birds.matcher.validation.recall > 0.8
    assert red_birds.matcher.validation.share_outline


def test_colour_drops_out_of_a_grey_picture(red_birds):
    grey = flock(9, [RED, GREEN] * 4)[0].mean(axis=2)
    rest = tuple(cue for cue in red_birds.matcher.discriminants if cue.name not in ("colour", "histogram"))
    expected = replace(red_birds, matcher=replace(red_birds.matcher, discriminants=rest)).find(
        grey, min_score=0.5
    )
    assert len(expected) >= 8
    for image in (grey, np.dstack([grey] * 3)):
        assert red_birds.find(image, min_score=0.5).score[:8] == pytest.approx(expected.score[:8], abs=0.01)


def test_tone_drops_out_for_a_kind_that_is_light_or_dark(model):
    assert set(model.matcher.cues) <= {"edges"}


def test_objects_that_nobody_labelled_do_not_raise_the_threshold():
    pictures = [flock(seed, [RED] * 8) for seed in range(6)]
    model = edgel.learn([image for image, _ in pictures], [boxes[0] for _, boxes in pictures])
    assert [counts(model, *flock(seed, [RED] * 8)) for seed in (10, 11)] == [(8, 0)] * 2


def test_boxes_on_clutter_are_said_to_share_no_outline():
    images = [sighting([], seed, size=(160, 130)).image for seed in range(8)]
    validation = edgel.learn(images, [(40, 25, 80, 80)] * 8).matcher.validation
    assert not validation.share_outline
    assert validation.recall < 0.6


def test_the_threshold_lies_between_the_classes_and_yields_to_a_lone_outlier():
    examples, false = np.linspace(14, 18, 10), np.linspace(7, 9, 40)
    assert 10 < best_threshold(examples, 10, false, np.ones(40), 10, 2) < 13
    assert 10 < best_threshold(np.append(examples, 6), 11, np.append(false, 20), np.ones(41), 10, 2) < 13
    assert best_threshold(examples, 10, false, np.zeros(40), 10, 2) < 9


def test_leave_one_out_values_are_those_of_an_lda_without_the_sample():
    rng = np.random.default_rng(0)
    positives, negatives = rng.normal(0.3, 1, (6, 50)), rng.normal(0, 1, (30, 50))
    own, spread = positives - negatives.mean(axis=0), negatives - negatives.mean(axis=0)
    ridge = cues.RIDGE * np.sum(spread**2) / 30

    def lda(own, spread):
        return ridge * np.linalg.solve(spread.T @ spread + ridge * np.eye(50), own.mean(axis=0))

    weights, on_positives, on_negatives = cues.leave_one_out_lda(positives, negatives)
    assert weights == pytest.approx(lda(own, spread))
    assert on_positives == pytest.approx([x @ lda(np.delete(own, i, 0), spread) for i, x in enumerate(own)])
    assert on_negatives == pytest.approx(
        [x @ lda(own, np.delete(spread, i, 0)) for i, x in enumerate(spread)]
    )


def test_stacking_finds_the_best_weights_that_are_not_negative():
    rng, usual = np.random.default_rng(0), np.array([1, 0, 0.0])
    positives, negatives = rng.normal((6, 2, -1), 1, (10, 3)), rng.normal((4, 0, 0), 1, (100, 3))

    def cost(w):
        wrong = np.concatenate([-(positives @ w[:3] + w[3]), negatives @ w[:3] + w[3]])
        return -special.log_expit(-wrong).sum() + cues.PRECISION / 2 * np.sum((w[:3] - usual) ** 2)

    best = optimize.minimize(cost, np.ones(4), bounds=[(0, None)] * 3 + [(None, None)]).x
    assert best[1] > 0.3
    assert cues.stack(positives, negatives, usual) == pytest.approx(best[:3] / best[0], abs=0.01)
