"""Several pictures of one rigid part."""

import numpy as np
import pytest

import edgel
from edgel.samples.parts import PARTS, Part, Pose, scene
from tests.shape.rigid.scenes import CIRCLE, assert_at, noisy

LATCH, ANGLES = PARTS["latch"], (0, 75, -140, 170)
GLINTS = (-30, -15), (0, -22), (20, 25), (-32, 12)


@pytest.fixture(scope="module")
def learned():
    poses = [Pose(69.5, 69.5, angle) for angle in ANGLES]
    pictures = [
        noisy(
            40 + 100 * LATCH.cover(pose, (140, 140)) + 110 * Part((CIRCLE * 6 + at,)).cover(pose, (140, 140))
        )
        for pose, at in zip(poses, GLINTS, strict=True)
    ]
    return edgel.learn(pictures, deformable=False)


def test_the_examples_are_aligned_at_any_angle(learned):
    assert [example.angle for example in learned.examples] == pytest.approx(ANGLES, abs=0.3)


def test_what_one_picture_alone_has_is_not_learned(learned):
    contour = learned.matcher.contours[0]
    assert len(contour) > 250
    assert min(np.hypot(contour.x - x, contour.y - y).min() for x, y in GLINTS) > 7


def test_the_model_finds_the_part_and_survives_a_file(learned, tmp_path):
    made = scene(LATCH, 4, size=(320, 240))
    learned.save(tmp_path / "latch.edgel")
    assert_at(edgel.load_model(tmp_path / "latch.edgel").find(made.image), made.poses)


def test_a_picture_of_something_else_is_marked_as_poor():
    learned = edgel.learn(
        [LATCH.picture(), np.rot90(LATCH.picture()), PARTS["gear"].picture()], deformable=False
    )
    assert [example.poor for example in learned.examples] == [False, False, True]
