"""Parts that differ from their own turns by one small mark."""

import numpy as np
import pytest

import edgel
from edgel.samples.parts import Part, Pose
from tests.shape.rigid.scenes import CIRCLE, assert_at, noisy

RIM, BORE = CIRCLE * 66, CIRCLE * 15
TEETH = np.tile([19, 22, 22, 19], 17) * np.exp(2j * np.pi * np.arange(68) / 68)
IN_KEYWAY = (BORE[:, :1] > 0) & (np.abs(BORE[:, 1:]) < 4.6)
MARKED = {
    "flat": Part((RIM, np.minimum(BORE, (12, 15))), 160),
    "keyway": Part((RIM, np.where(IN_KEYWAY & (True, False), 20, BORE)), 160),
    "pin hole": Part((RIM, BORE, CIRCLE * 2.5 + (44, 0)), 160),
    "small gear": Part((TEETH[:, None].view(float), CIRCLE * 5, CIRCLE * 2 + (11, 0)), 64),
}


def seen_at(part, pose):
    return noisy(60 + 130 * part.cover(pose, (180, 180)))


@pytest.mark.parametrize("drawn", [False, True], ids=["photograph", "silhouette"])
@pytest.mark.parametrize("name", MARKED)
def test_one_small_mark_gives_the_angle(name, drawn):
    part = MARKED[name]
    learned = edgel.learn([part.picture(1, 0) > 0 if drawn else part.picture()])
    for angle in range(-170, 180, 37):
        pose = Pose(90.3, 89.6, angle + 0.4)
        assert_at(learned.find(seen_at(part, pose)), [pose], 0.3, 1.5)


def test_a_small_square_has_four_turns_and_a_washer_has_no_angle():
    square = Part((np.array([(-8.0, -8), (8, -8), (8, 8), (-8, 8)]),), 32)
    (match,) = edgel.learn([square.picture()]).find(seen_at(square, Pose(90, 90, 110)))
    assert match.angle == pytest.approx(20, abs=0.5)
    washer = Part((RIM, BORE), 160)
    (match,) = edgel.learn([washer.picture()]).find(seen_at(washer, Pose(90, 90, 110)))
    assert match.angle == 0
    assert match.covariance[2, 2] > 100**2
