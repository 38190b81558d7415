"""What counts as evidence for a part, and against it."""

import cv2
import numpy as np
import pytest

import edgel
from edgel.samples.parts import PARTS, Part, Pose, scene
from edgel.shape.rigid.appearance import Pixels
from edgel.shape.sobel import PhotoEdgels
from edgel.shape.sources import as_outline
from tests.shape.rigid.scenes import CIRCLE, SQUARE, assert_at, model, noisy, photograph, warped

POSE, SIZE = Pose(110.3, 100.6, 35), (220, 200)


def plain(part, pose=POSE):
    return 40 + 160 * part.cover(pose, SIZE)


def score(learned, image):
    return learned.find(noisy(image), min_score=0, limit=1)[0].score


@pytest.mark.parametrize("pictured", [True, False])
def test_a_missing_edge_costs_and_so_does_a_foreign_one_on_the_part(pictured):
    cam = PARTS["cam"]
    learned = edgel.learn([cam.picture() if pictured else as_outline(cam.picture())])
    holes = [CIRCLE * 7 + place for place in ((-20, 10), (-15, -15), (5, 22))]
    whole = score(learned, plain(cam))
    assert whole > 0.97
    assert score(learned, plain(Part(cam.rings[:1]))) < whole - 0.01
    assert score(learned, plain(Part((*cam.rings, *holes)))) < whole - 0.01


def test_blank_ground_is_no_cover():
    part, left = plain(PARTS["cam"]), np.clip((118 - np.arange(SIZE[0])) / 30, 0, 1)
    covered = part.copy()
    covered[30:170, 118:190] = 120
    assert score(model("cam"), covered) > score(model("cam"), 40 + (part - 40) * left) + 0.05


def test_faint_grain_is_not_a_slender_part():
    bar = Part((SQUARE * (45, 5), SQUARE * (3, 9) + (49, 0)))
    lines = cv2.resize(
        np.random.default_rng(0).normal(0, 6, (100, 6)), (300, 300), interpolation=cv2.INTER_CUBIC
    )
    pose = Pose(150, 150, 25)
    image = noisy(90 + lines + 120 * bar.cover(pose, (300, 300)), sigma=1)
    assert_at(edgel.learn([bar.picture(210, 90)]).find(image), [pose])


def test_a_faint_band_tells_which_way_round_a_part_lies():
    def chip(pose, size):
        body, band = (
            Part((ring,)).cover(pose, size) for ring in (SQUARE * (35, 18), SQUARE * (5, 18) - (22, 0))
        )
        return 25 * band - 170 * body

    poses = [Pose(50 + 95 * index, 50, angle) for index, angle in enumerate((-160, -70, 15, 130))]
    learned = edgel.learn([noisy(220 + chip(Pose(44.5, 27.5), (90, 56)), sigma=2)])
    assert_at(learned.find(noisy(220 + sum(chip(pose, (390, 100)) for pose in poses), 1, 2)), poses, 0.2, 0.5)


def test_a_2d_code_is_told_from_others_of_its_size():
    bits = np.random.default_rng(0).integers(0, 2, (6, 14, 14))
    bits[:, -1] = bits[:, :, 0] = 0
    codes = 40 + 180 * np.pad(np.kron(bits, np.ones((4, 4))), ((0, 0), (12, 12), (12, 12)), constant_values=1)
    assert_at(edgel.learn([noisy(codes[2])]).find(noisy(np.hstack(codes), 1)), [Pose(199.5, 39.5)])


def test_the_picture_s_measures_are_those_of_their_definitions():
    image = photograph(1, (320, 240))
    learned = edgel.learn([image], [(110, 40, 70, 60)])
    other = PhotoEdgels(0.5 * warped(image, (144.5, 69.5), Pose(145.3, 70, 3), (320, 240)))
    template = learned.matcher.prepared.witness(other, 1).fine
    pixels, pose = Pixels.of(other.pyramid, 1, (0, 0, 320, 240)), np.zeros((1, 13))
    pose[0, [0, 1, 11]] = 144.5 + learned.matcher.part.pivot.real, 69.5 + learned.matcher.part.pivot.imag, 1
    own, seen = template.values[0], pixels.sample(pose, template.points, 1)[0, 0]
    first, second = (each[template.crosses] @ (1, -1, 1j, -1j) for each in (own, seen))
    norm, weights = np.linalg.norm, np.abs(first) ** 2 / np.sum(np.abs(first) ** 2)
    sureness = 1 / (1 + 0.15**2 * np.mean(np.abs(second) ** 2) / np.abs(second) ** 2)
    expected = (
        np.corrcoef(own[template.inner > 0], seen[template.inner > 0])[0, 1],
        np.vdot(first, second).real / (norm(first) * norm(second)),
        weights @ (sureness * np.cos(2 * np.angle(second / first))),
        np.log(norm(seen) / norm(own)),
        np.log(norm(second) / norm(first)),
    )
    np.testing.assert_allclose(template.compare(pixels, pose)[0], expected, atol=1e-3)


@pytest.mark.parametrize("change", [lambda v: v / 255, lambda v: 7000 + 3 * v.astype(np.uint16)])
def test_the_number_type_of_a_picture_changes_no_verdict(change):
    made = scene(PARTS["lever"], 3, size=(320, 240))
    assert_at(model("lever").find(change(made.image)), made.poses)
