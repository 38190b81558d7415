"""Faults reported in other shape matchers. M is shape_based_matching, F Fastest_Image_Pattern_Matching."""

import numpy as np
import pytest

import edgel
from edgel.samples.parts import PARTS, Part, Pose, gear, scene
from tests.shape.rigid.scenes import NAMES, assert_at, model, noisy, photograph, warped


def test_m83_one_small_model_serves_every_angle_and_scale():
    """There is no bank of templates to build. The benchmark times the learning."""
    learned = model("lever")
    assert sum(map(len, learned.matcher.contours)) + len(learned.mixtures[0]) < 1000
    for angle, scale in zip(range(-170, 180, 49), np.geomspace(0.4, 2.2, 8), strict=True):
        made = scene(PARTS["lever"], poses=[Pose(160, 150, angle, scale)], size=(320, 300))
        assert_at(learned.find(made.image, scales=(0.35, 2.5)), made.poses, 0.1, 0.3)


def test_f4_scaled_and_turned_in_one_call():
    made = scene(PARTS["bracket"], poses=[Pose(300.25, 200.5, 37, 1.15)], background=photograph(2))
    assert_at(model("bracket").find(made.image), made.poses, 0.03, 0.03)


@pytest.mark.parametrize("index", [0, 1, 2])
def test_m85_a_crop_is_found_exactly_in_its_own_image(index):
    image = photograph(index)
    matches = edgel.learn([image[75:356, 130:410]]).find(image, limit=1)
    assert_at(matches, [Pose(130 + 139.5, 75 + 140)], 0.005, 0.005)
    np.testing.assert_allclose(matches[0].matrix, [[1, 0, 130], [0, 1, 75]], atol=0.02)


def test_m149_the_spread_in_a_still_scene_agrees_with_the_covariance():
    pose, plain = Pose(90.3, 88.6, 25, 1.05), np.full((180, 180), 70)
    still = scene(PARTS["cam"], poses=[pose], background=plain, distractors=0, noise=0).image
    matches = edgel.Matches.join([model("cam").find(noisy(still, seed)) for seed in range(50)])
    ratios = np.sqrt(np.diag(matches.covariance.mean(axis=0))) / pose.errors(matches).std(axis=0)
    assert len(matches) == 50
    assert np.all((ratios > 0.8) & (ratios < 2.2))


@pytest.mark.parametrize("index", range(6))
def test_m95_an_absent_part_is_not_found(index):
    others = [part for name, part in PARTS.items() if name != NAMES[index]]
    assert len(model(NAMES[index]).find(scene(others, index, background=photograph(index)).image)) == 0


@pytest.mark.parametrize(
    ("name", "look_alike"),
    [
        ("gear", gear(12)),
        ("gear", gear(10)),
        ("cam", Part(tuple(ring * (-1, 1) for ring in PARTS["cam"].rings))),
        ("latch", Part(tuple(ring * (1.1, 0.9) for ring in PARTS["latch"].rings))),
        ("cam", Part(tuple(ring * (0.9, 1.1) for ring in PARTS["cam"].rings))),
    ],
)
def test_m95_a_look_alike_is_not_found(name, look_alike):
    assert len(model(name).find(scene(look_alike, size=(320, 240)).image)) == 0


def test_a_look_alike_that_shares_most_of_the_outline_passes_for_covered_and_says_so():
    mirrored = Part(tuple(ring * (-1, 1) for ring in PARTS["lever"].rings))
    (match,) = model("lever").find(scene(mirrored, size=(320, 240)).image)
    assert match.score < 0.9 and match.coverage < 0.8
    assert len(model("lever").find(scene(mirrored, size=(320, 240)).image, exact=True)) == 0


@pytest.mark.parametrize("blur", [0, 1, 2, 3])
@pytest.mark.parametrize("name", ["bracket", "gear", "clip"])
def test_m79_blur_needs_no_other_threshold(name, blur):
    made = scene(PARTS[name], 4, background=photograph(4), blur=blur)
    assert_at(model(name).find(made.image), made.poses, 0.05 + 0.15 * blur, 0.05 + 0.15 * blur)


def test_m96_a_tight_slender_crop_is_found_turned_and_whole():
    corners = np.array(
        [(-98, -18), (60, -18), (98, 0), (80, 18), (10, 18), (0, 2), (-10, 18), (-98, 18)], float
    )
    part = Part((corners,), 200)
    made = scene(part, poses=[Pose(320.4, 240.2, 90)], background=photograph(3))
    matches = edgel.learn([part.picture()[80:120]]).find(made.image)
    assert_at(matches, made.poses)
    np.testing.assert_allclose(matches[0].box[2:], (40, 200), atol=0.5)
    np.testing.assert_allclose(np.ptp(matches[0].outline, axis=0), (36, 196), atol=1.5)


def test_m138_a_covered_part_keeps_its_pose_and_reports_its_coverage():
    coverage = []
    for seed, name in enumerate(NAMES):
        made = scene(PARTS[name], seed, size=(320, 240), covered=0.3)
        matches = model(name).find(made.image)
        assert_at(matches, made.poses)
        coverage.append(matches[0].coverage)
    assert np.median(coverage) == pytest.approx(0.7, abs=0.07)


def stamped(seed):
    """The cam with a stamp of random bars on it."""
    picture = PARTS["cam"].picture()
    bars = np.random.default_rng(seed).integers(0, 2, (5, 8)).repeat(3, axis=0).repeat(3, axis=1)
    picture[66:81, 38:62] -= (180 * bars).astype(np.uint8)
    return picture


@pytest.mark.parametrize("way", ["hole", "ignore", "hole in the part's mask"])
def test_f64_a_masked_date_stamp_does_not_count(way):
    stamp = np.zeros((128, 128), bool)
    stamp[64:83, 36:64] = True
    options = {
        "hole": {"masks": [~stamp]},
        "ignore": {"ignore": [stamp]},
        "hole in the part's mask": {"masks": [(PARTS["cam"].picture() > 128) & ~stamp]},
    }
    pose = Pose(150.5, 120.2, 70, 1.1)
    images = [noisy(warped(each, (63.5, 63.5), pose, (300, 240))) for each in (stamped(0), stamped(1))]
    masked, whole = edgel.learn([stamped(0)], **options[way]), edgel.learn([stamped(0)])
    same, other = (masked.find(image)[0].score for image in images)
    assert same > 0.97
    assert other == pytest.approx(same, abs=0.005)
    assert whole.find(images[1])[0].score < whole.find(images[0])[0].score - 0.015
    assert [len(each.find(images[1], exact=True)) for each in (masked, whole)] == [1, 0]


@pytest.mark.parametrize("size", [(410, 400), (401, 127), (127, 129), (30, 25), (3, 500), (1, 1)])
def test_opencv4593_odd_and_small_sizes(size):
    pose = Pose((size[0] - 1) / 2, (size[1] - 1) / 2, 10)
    image = noisy(40 + 150 * PARTS["lever"].cover(pose, size))
    assert_at(model("lever").find(image), [pose] if min(size) > 100 else [])
