"""Faults that a second generator showed: texture of the part's own tone, resampled examples, heavy blur."""

import cv2
import numpy as np
import pytest
from scipy.stats import chi2
from skimage import data

import edgel
from edgel.samples.parts import PARTS, Pose, scene
from edgel.shape.sobel import PhotoEdgels
from edgel.shape.texture import with_texture
from tests.shape.rigid.scenes import assert_at, model, noisy, photograph, warped


@pytest.mark.parametrize("ground", ["grass", "gravel"])
def test_smooth_parts_with_the_tone_of_a_texture_are_found_and_no_others(ground):
    texture, believed = getattr(data, ground)()[:300, :400], 0
    for name in "bracket", "gear", "lever", "clip", "latch", "cam":
        made = scene(PARTS[name], 3, size=(400, 300), background=texture, tone=texture.mean(), distractors=0)
        (error,) = made.poses[0].errors(model(name).find(made.image, min_score=0, limit=1))
        assert np.hypot(*error[:2]) < 1
        believed += len(model(name).find(made.image)) == 1
    assert believed >= 5
    assert len(model("gear").find(made.image)) == 0


@pytest.mark.parametrize("image", [np.zeros((90, 90)), np.eye(5), noisy(np.full((200, 200), 99))])
def test_an_even_image_has_no_borders_of_texture(image):
    source = PhotoEdgels(image)
    assert with_texture(source, 0) is source


def test_a_plain_part_does_not_hide_one_that_shows_by_its_smoothness():
    texture, plain = data.grass()[:300, :500], Pose(400, 150, 20)
    made = scene(
        PARTS["cam"], poses=[Pose(130, 140, 75)], background=texture, tone=texture.mean(), distractors=0
    )
    cover = PARTS["cam"].cover(plain, (500, 300))
    assert_at(model("cam").find(made.image + cover * (250 - made.image)), [*made.poses, plain], 0.3, 0.5)


def test_the_covariance_holds_when_the_sides_of_a_resampled_example_share_a_skew():
    large = np.full((512, 512), 60, np.uint8)
    large[65:447, 201:311] = large[201:311, 65:447] = 200
    picture = cv2.resize(large, (128, 128), interpolation=cv2.INTER_AREA)
    cross, distances = edgel.learn([picture]), []
    for seed in range(20):
        pose = Pose(90 + 0.13 * seed, 90 - 0.21 * seed, 4.1 * seed - 40, 0.85 + 0.017 * seed)
        matches = cross.find(noisy(warped(picture, (63.5, 63.5), pose, (180, 180)), seed))
        (error,) = pose.errors(matches)
        distances.append(error @ np.linalg.solve(matches.covariance[0], error))
    assert np.mean(np.array(distances) < chi2.ppf(0.95, 4)) >= 0.85


def test_a_crop_of_fine_detail_is_found_under_heavy_blur():
    image, pose = photograph(1, (320, 320)), Pose(150.4, 161.7, 70, 0.85)
    blurred = cv2.GaussianBlur(warped(image, (163.5, 213.5), pose, (320, 320)), (0, 0), 3)
    matches = edgel.learn([image], [(100, 150, 128, 128)]).find(noisy(blurred))
    assert_at(matches, [pose], 0.7, 0.7)


@pytest.mark.parametrize("ground", ["grass", "gravel"])
def test_a_keyway_tells_which_tooth_is_which_on_a_ground_that_hides_some(ground):
    texture, errors = getattr(data, ground)()[:200, :200], []
    for step in range(24):
        pose = Pose(100 + 0.3 * step, 100, 15.3 * step - 180)
        made = scene(PARTS["gear"], step, poses=[pose], background=texture, tone=128, distractors=0)
        errors += np.abs(pose.errors(model("gear").find(made.image))[:, 2]).tolist()
    assert len(errors) >= 20
    assert max(errors) < 1
