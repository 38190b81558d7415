"""Parts in millimetres, against the poses that their pictures were made from."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import edgel
from edgel.samples.parts import PARTS, table
from edgel.samples.views import View, corners, outline, placed
from edgel.shape.perspective.homography import transform
from edgel.shape.perspective.rectification import MOST_GROWTH, rectify

SIZE = (320, 240)
FIRST = View(20, 80, 15, pixels_per_mm=2.4, size=SIZE)
SECOND = View(35, 200, -70, pixels_per_mm=2.0, barrel=-0.3, size=SIZE)
EXAMPLE, POSES = (55, 35, 0), [(35, 40, 130), (85, 30, -20)]
RIM = outline("lever")[0]


def plane_of(view, axes=((1, 0), (0, 1))):
    return edgel.WorldPlane.from_points(view.to_pixels(corners()), corners() @ axes, view.camera)


def learned(plane, **options):
    rim = FIRST.to_pixels(placed(RIM, EXAMPLE))
    box = (*(rim.min(axis=0) - 6), *(np.ptp(rim, axis=0) + 12))
    picture = FIRST.parts("lever", [EXAMPLE], distractors=0)
    return edgel.learn([picture], [box], plane=plane, origin=FIRST.to_pixels(EXAMPLE[:2]), **options)


@cache
def model():
    return learned(plane_of(FIRST))


@cache
def picture():
    return SECOND.parts("lever", POSES, seed=3)


def test_a_model_moves_to_another_camera_through_its_file(tmp_path):
    model().save(tmp_path / "lever.edgel")
    loaded = edgel.load_model(tmp_path / "lever.edgel")
    assert loaded.size == pytest.approx(np.ptp(RIM, axis=0), abs=0.3)
    matches = loaded.find(picture(), plane=plane_of(SECOND))
    matches = matches[matches.world[:, 0].argsort()]
    assert matches.world == pytest.approx(np.array(POSES), abs=0.15)
    assert matches.scale == pytest.approx([1, 1])
    in_example = FIRST.to_pixels(placed(RIM, EXAMPLE))
    for match, pose in zip(matches, POSES, strict=True):
        rim = SECOND.to_pixels(placed(RIM, pose))
        assert (match.x, match.y) == pytest.approx(SECOND.to_pixels(pose[:2]), abs=0.1)
        assert match.matrix @ (*FIRST.to_pixels(EXAMPLE[:2]), 1) == pytest.approx((match.x, match.y), abs=0.2)
        assert match.to_pixels(in_example) == pytest.approx(rim, abs=0.4)
        assert match.to_world(in_example) == pytest.approx(placed(RIM, pose), abs=0.2)
        mapped = np.c_[in_example, np.ones(len(RIM))] @ match.homography.T
        assert mapped[:, :2] / mapped[:, 2:] == pytest.approx(rim, abs=1)
        assert np.ptp(match.outline, axis=0) == pytest.approx(np.ptp(rim, axis=0), abs=1.5)
        assert np.all((rim > match.box[:2]) & (rim < match.box[:2] + match.box[2:]))
        along = np.diff(SECOND.to_pixels(placed(np.array([(-0.1, 0), (0.1, 0)]), pose)), axis=0)[0]
        assert match.angle == pytest.approx(-np.degrees(np.arctan2(along[1], along[0])), abs=0.2)


@pytest.mark.parametrize("axes", [((1, 0), (0, -1)), ((0, 1), (1, 0)), ((0, 1), (-1, 0))])
def test_an_angle_runs_from_x_towards_y_whichever_way_the_axes_lie(axes):
    x, y, angle = POSES[0]
    along = np.array([np.cos(np.radians(angle)), np.sin(np.radians(angle))]) @ axes
    expected = (*(np.array([x, y]) @ axes), np.degrees(np.arctan2(along[1], along[0])))
    [match] = model().find(picture(), plane=plane_of(SECOND, axes), angles=expected[2] + np.array([-5, 15]))
    assert match.world == pytest.approx(expected, abs=0.15)
    assert not match.mirrored


def test_the_example_itself_lies_at_no_angle_when_y_runs_down():
    plane = plane_of(FIRST, ((1, 0), (0, -1)))
    lever = learned(plane)
    [match] = lever.find(FIRST.parts("lever", [(60, 30, 25)]), plane=plane)
    assert match.world == pytest.approx((60, -30, -25), abs=0.15)
    [itself] = lever.find(FIRST.parts("lever", [EXAMPLE]), plane=plane)
    assert itself.box == pytest.approx(lever.example_box, abs=0.5)
    assert transform(itself.homography, RIM + 130) == pytest.approx(RIM + 130, abs=0.3)


def test_the_two_covariances_describe_one_doubt():
    match = model().find(picture(), plane=plane_of(SECOND))[0]
    draws = np.random.default_rng(0).multivariate_normal(match.world, match.world_covariance, 4000)
    along = np.stack([np.cos(np.radians(draws[:, 2])), np.sin(np.radians(draws[:, 2]))], axis=1)
    here, ahead = SECOND.to_pixels(draws[:, :2]), SECOND.to_pixels(draws[:, :2] + 0.01 * along)
    scatter = np.cov([*here.T, -np.angle((ahead - here) @ (1, 1j), deg=True)])
    assert np.linalg.eigvals(np.linalg.solve(match.covariance[:3, :3], scatter)) == pytest.approx(1, abs=0.15)


def test_a_region_is_in_the_cameras_pixels():
    plane, (x, y) = plane_of(SECOND), SECOND.to_pixels(POSES[1][:2])
    [match] = model().find(picture(), plane=plane, region=(x - 3, y - 3, 40, 40), limit=1)
    assert match.world == pytest.approx(POSES[1], abs=0.15)
    nothing = model().find(picture(), plane=plane, region=(x + 3, y - 3, 40, 40))
    assert nothing.world.shape == (0, 3)


def test_without_a_plane_the_scale_is_pixels_per_millimetre():
    above = View(0, barrel=0, pixels_per_mm=2.2, size=SIZE).parts("lever", [(60, 40, 50)])
    [match] = model().find(above, scales=(2, 2.5))
    assert (match.scale, match.angle) == pytest.approx((2.2, 50), rel=0.003)
    assert match.world is None


def test_a_depth_frame_is_measured_too():
    depth, [pose] = table([PARTS["latch"]], size=SIZE)
    square = np.array([(0, 0), (300, 0), (300, 200), (0, 200)])
    plane = edgel.WorldPlane.from_points(square, square / 2)
    part = replace(edgel.learn([PARTS["latch"].picture()]), pixels_per_mm=2 * pose.scale**-1)
    [match] = part.find(depth, plane=plane)
    assert match.world == pytest.approx((pose.x / 2, pose.y / 2, -pose.angle), abs=0.6)


def test_a_horizon_in_the_picture_leaves_the_near_ground_at_full_size():
    view = View(72, 90, pixels_per_mm=2, barrel=0, size=SIZE)
    plane = plane_of(view)
    assert np.isnan(plane.to_world((160, 0))).all()
    assert np.prod(rectify(plane, (0, 0, *SIZE)).size) <= 1.01 * MOST_GROWTH * np.prod(SIZE)
    [match] = model().find(view.parts("lever", [(60, -20, 30)], distractors=0), plane=plane)
    assert match.world == pytest.approx((60, -20, 30), abs=0.4)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: model().find(picture()[:200], plane=plane_of(SECOND)), "320x240.*320x200"),
        (lambda: learned(View().plane()), "640x480.*320x240"),
        (lambda: model().find(picture()), "pixels per millimetre"),
        (lambda: model().find(picture(), plane="plane.json"), "WorldPlane"),
        (lambda: model().find(picture(), plane=plane_of(SECOND), tilt=10), "not both"),
        (lambda: edgel.learn([PARTS["cam"].picture()]).find(picture(), plane=plane_of(SECOND)), "no size"),
    ],
)
def test_what_cannot_be_measured_is_refused(call, cause):
    with pytest.raises(edgel.EdgelError, match=cause):
        call()
