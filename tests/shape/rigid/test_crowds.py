"""What is found never depends on how many other parts there are, or on how narrow the search is."""

import cv2
import numpy as np
import pytest

import edgel
from edgel.samples.parts import PARTS, Part, Pose, scene
from tests.shape.rigid.scenes import CIRCLE, NAMES, SQUARE, assert_at, model, noisy, photograph


def laid_out(part, poses, size, tones=(200,)):
    return noisy(
        40 + sum((tones[at % len(tones)] - 40) * part.cover(pose, size) for at, pose in enumerate(poses))
    )


def at(matches, pose):
    return matches[np.hypot(matches.x - pose.x, matches.y - pose.y) < 1]


@pytest.mark.parametrize("seed", range(6))
def test_what_is_found_alone_is_found_in_a_crowd_in_a_narrower_range_and_in_a_region(seed):
    rng, part = np.random.default_rng(seed), PARTS[NAMES[seed]].resized(72)
    learned = edgel.learn([part.picture()])
    places = 45 + 90 * np.argwhere(np.ones((5, 4))) + rng.uniform(-2, 2, (20, 2))
    pose, *others = (
        Pose(*place, rng.uniform(-180, 180), rng.uniform(0.85, 1.1)) for place in rng.permutation(places)
    )
    alone = scene(
        part, seed, poses=[pose], background=photograph(seed, (450, 360)), covered=0.05 * seed
    ).image
    cover = sum(part.cover(other, (450, 360)) for other in others)
    crowd = np.rint(alone + cover * (255 - alone)).astype(np.uint8)
    (match,) = at(learned.find(alone), pose)
    below, above = rng.uniform(0.05, 1, (2, 3)) * (20, 0.1, 30)
    for options in (
        {},
        {"angles": (pose.angle - below[0], pose.angle + above[0])},
        {"scales": (pose.scale - below[1], pose.scale + above[1])},
        {"region": (pose.x - below[2], pose.y - above[2], 1 + below[2] + above[2], 1 + below[2] + above[2])},
    ):
        (again,) = at(learned.find(crowd, **options), pose)
        assert (again.angle, again.score) == pytest.approx((match.angle, match.score), abs=0.06)
    assert all(len(at(learned.find(crowd), other)) == 1 for other in others[:3])


@pytest.mark.parametrize(("side", "columns", "rows"), [(64, 5, 4), (30, 20, 15)])
def test_every_washer_on_a_plain_ground(side, columns, rows):
    washer = Part((CIRCLE * 0.35 * side, CIRCLE * 0.2 * side), side)
    poses = [Pose(*place) for place in side * (0.6 + 1.07 * np.argwhere(np.ones((columns, rows))))]
    image = laid_out(washer, poses, (round(1.1 * side * columns), round(1.1 * side * rows)))
    assert_at(edgel.learn([washer.picture()]).find(image), poses, 0.15, 1)


@pytest.mark.parametrize("gap", [0, 3])
@pytest.mark.parametrize(
    ("width", "height", "columns", "rows"), [(14, 110, 15, 3), (40, 60, 7, 5)], ids=["tubes", "cartons"]
)
def test_tightly_packed_parts(width, height, columns, rows, gap):
    part = Part((SQUARE * (width / 2, height / 2), CIRCLE * width / 4 + (0, height / 3)))
    poses = [
        Pose(*place) for place in 70.3 + (width + gap, height + gap) * np.argwhere(np.ones((columns, rows)))
    ]
    assert_at(
        edgel.learn([part.picture()]).find(laid_out(part, poses, (380, 380), (150, 220))), poses, 0.3, 0.4
    )


def test_a_fit_may_leave_the_default_scales_but_not_those_that_were_asked_for():
    made = scene(PARTS["lever"], poses=[Pose(100, 100, 25, 1.29)], size=(200, 200))
    assert_at(model("lever").find(made.image), made.poses)
    assert np.all(model("lever").find(made.image, scales=(0.8, 1.25)).scale < 1.25 + 1e-9)


@pytest.mark.parametrize(("length", "width"), [(80, 8), (100, 12), (60, 6)])
def test_slender_parts_keep_their_length_across_thin_blurred_gaps(length, width):
    part = Part((SQUARE * (length / 2, width / 2),))
    poses = [Pose(*place) for place in 60.3 + (length + 2, width + 2) * np.argwhere(np.ones((3, 8)))]
    image, example = (
        cv2.GaussianBlur(each, (0, 0), 0.7) for each in (laid_out(part, poses, (330, 220)), part.picture())
    )
    assert_at(edgel.learn([example]).find(image), poses, 1, 0.4)


def test_the_ground_between_packed_triangles_is_no_triangle():
    part = Part((np.array([(-20.0, -12), (20, -12), (-5, 20)]),), 64)
    poses = [Pose(*place) for place in 30.3 + (42, 34) * np.argwhere(np.ones((5, 5)))]
    assert_at(edgel.learn([part.picture()]).find(laid_out(part, poses, (230, 200))), poses, 0.3, 0.6)
