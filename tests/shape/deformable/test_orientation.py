import numpy as np
import pytest

import edgel
from edgel.evaluation.detections import judge
from edgel.samples.kinds import creature
from edgel.samples.parts import Part, Pose
from tests.shape.deformable.scenes import RED, painted


def nail(seed):
    head, length = np.random.default_rng(seed).uniform((9, 44), (12, 50))
    side = np.array([(-length, head), (8 - length, head), (10 - length, 5), (length - 14, 5), (length, 0.5)])
    return Part((np.vstack([side, side[::-1] * (1, -1)]),))


@pytest.mark.parametrize(("shape", "mirror"), [(nail, False), (creature, True)])
def test_examples_at_any_angle_are_turned_to_agree_and_found_at_any(shape, mirror):
    rng = np.random.default_rng(1)
    poses = [
        Pose(60, 60, angle, 0.8, mirror and i % 3 == 0) for i, angle in enumerate(rng.uniform(0, 360, 7))
    ]
    pictures = [painted([(shape(i), pose, RED)], (120, 120), i) for i, pose in enumerate(poses)]
    model = edgel.learn([image for image, _ in pictures], [boxes[0] for _, boxes in pictures], mirror=mirror)
    assert model.angles == (-180, 180)
    # The model's own frame is arbitrary, so only the examples' agreement on it can be checked.
    turns = [(e.angle - p.angle) * (-1) ** p.mirrored for e, p in zip(model.examples, poses, strict=True)]
    assert abs(np.exp(1j * np.radians(turns)).mean()) > 0.98

    things = [
        (shape(20 + i), Pose(60 + 110 * i, 60, angle, 0.8), RED) for i, angle in enumerate((0, 130, 250))
    ]
    image, boxes = painted(things, (340, 120), 20)
    found = model.find(image)
    assert judge(found.box, found.score, boxes).hit.tolist() == [True] * 3


def test_upright_examples_are_searched_upright(model):
    assert -15 < model.angles[0] < 0 < model.angles[1] < 15
