"""``exact=True`` passes every perfect part, and no part that differs."""

import numpy as np
import pytest

import edgel
from edgel.samples.parts import PARTS, Part, Pose, scene
from tests.shape.rigid.scenes import CIRCLE, NAMES, assert_at, model, noisy, photograph

SIZE = 240, 200
CAM = PARTS["cam"]


@pytest.mark.parametrize("blur", [0, 1.5])
@pytest.mark.parametrize("seed", range(6))
def test_a_perfect_part_passes_in_clutter(seed, blur):
    made = scene(PARTS[NAMES[seed]], seed, background=photograph(seed, SIZE), blur=blur)
    assert_at(model(NAMES[seed]).find(made.image, exact=True), made.poses, 0.3, 0.3)


@pytest.mark.parametrize(
    ("part", "options"),
    [
        (Part(CAM.rings[:1]), {}),
        (Part((*CAM.rings, CIRCLE * 4 + (-20, 10))), {}),
        (Part((CAM.rings[0], np.add(CAM.rings[1], (4, 0)))), {}),
        (CAM, {"covered": 0.15}),
        (CAM, {"outside": 0.2}),
    ],
    ids=["no hole", "another hole", "moved hole", "covered", "over the border"],
)
def test_any_real_difference_rejects(part, options):
    image = scene(part, 1, size=SIZE, **options).image
    assert len(model("cam").find(image)) == 1
    assert len(model("cam").find(image, exact=True)) == 0


def test_an_outline_passes():
    made = scene(PARTS["latch"], 2, size=SIZE)
    assert len(edgel.learn_polygon(PARTS["latch"].rings[0]).find(made.image, exact=True)) == 1


def test_a_part_on_a_plane_passes():
    pixels = np.array([(0, 0), (240, 0), (240, 200), (0, 200)])
    plane = edgel.WorldPlane.from_points(pixels, pixels / 2)
    example, image = (
        noisy(40 + 160 * CAM.cover(pose, SIZE)) for pose in (Pose(120, 100), Pose(101.3, 95.2, 50))
    )
    learned = edgel.learn([example], [(56, 36, 128, 128)], plane=plane)
    assert len(learned.find(image, plane=plane, exact=True)) == 1
