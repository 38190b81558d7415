"""Flat parts at a slant, against the cameras that their pictures were made with."""

from functools import cache

import numpy as np
import pytest

import edgel
from edgel.samples.parts import PARTS
from edgel.samples.views import View, drawn, placed
from edgel.shape.perspective.homography import box_points, jacobian, rotation, transform
from edgel.shape.perspective.tilt import VIEW_SPACING, slanted_views

GRIP = (118.0, 20.0)
RIM = PARTS["bracket"].rings[0] + 63.5
VIEW = View(42, 30, pixels_per_mm=2.5, barrel=0, size=(320, 240))
POSES = [(35, 20, 100), (85, 55, -30)]


@cache
def model():
    return edgel.learn([PARTS["bracket"].picture()], origin=GRIP, mirror=True)


@cache
def picture():
    return VIEW.parts("bracket", POSES, seed=2)


def truth(pose):
    return lambda pixels: VIEW.to_pixels(placed(drawn("bracket", np.asarray(pixels)), pose))


@pytest.mark.parametrize("flipped", [False, True])
def test_the_grip_point_and_the_outline_follow_the_slant(flipped):
    matches = model().find(picture()[:, ::-1] if flipped else picture(), tilt=45)
    assert matches.mirrored.tolist() == [flipped] * 2
    for match, pose in zip(matches[matches.y.argsort()[::-1]], POSES, strict=True):

        def seen(pixels, pose=pose):
            return truth(pose)(pixels) * (-1, 1) + (319, 0) if flipped else truth(pose)(pixels)

        assert (match.x, match.y) == pytest.approx(seen(GRIP), abs=0.4)
        assert match.matrix @ (*GRIP, 1) == pytest.approx((match.x, match.y))
        assert transform(match.homography, RIM) == pytest.approx(seen(RIM), abs=0.3)
        assert match.to_pixels(RIM) == pytest.approx(seen(RIM), abs=0.3)
        assert np.ptp(match.outline, axis=0) == pytest.approx(np.ptp(seen(RIM), axis=0), abs=2)
        assert match.box[2:] == pytest.approx(np.ptp(seen(box_points(model().box, 2)), axis=0), abs=1)
        left, scales, right = np.linalg.svd(jacobian(seen, np.array([63.5, 63.5])))
        assert match.scale == pytest.approx(scales[0], abs=0.005)
        assert rotation(match.angle) * (-1 if flipped else 1, 1) == pytest.approx(left @ right, abs=0.005)


def test_the_covariance_holds_a_far_grip_point():
    distances = []
    for seed in range(12):
        [match] = model().find(VIEW.parts("bracket", POSES[:1], seed, ground=90, noise=8), tilt=45)
        error = (match.x, match.y) - truth(POSES[0])(GRIP)
        distances.append(error @ np.linalg.solve(match.covariance[:2, :2], error))
    # A chi-square with two degrees of freedom has a mean of 2.
    assert 0.4 < np.mean(distances) < 4


def test_the_ranges_still_bound_the_search():
    both = model().find(picture(), tilt=45)
    for wanted in both:
        x, y = truth(POSES[0] if wanted.y == both.y.max() else POSES[1])((63.5, 63.5))
        for options in (
            {"angles": (wanted.angle - 10, wanted.angle + 10)},
            {"region": (x - 5, y - 5, 10, 10)},
        ):
            assert model().find(picture(), tilt=45, **options).x == pytest.approx([wanted.x], abs=0.2)
    # The far part is seen more obliquely than the near one.
    assert not np.any(model().find(picture(), tilt=10).x > 160)
    assert not len(model().find(picture(), tilt=45, scales=(0.5, 0.7)))
    assert len(model().find(picture(), tilt=45, limit=1)) == 1
    assert model().find(np.zeros((90, 90)), tilt=45).homography.shape == (0, 3, 3)


@pytest.mark.parametrize("tilt", [5, 20, 35, 50, 60])
def test_every_slant_has_a_view_near_it(tilt):
    rng, inverses = np.random.default_rng(0), np.linalg.inv(slanted_views(tilt))
    for _ in range(100):
        turn = rotation(rng.uniform(0, 180))
        slant = turn @ np.diag([1, np.cos(np.radians(rng.uniform(0, tilt)))]) @ turn.T
        assert np.log(np.linalg.cond(slant @ inverses)).min() < 0.8 * VIEW_SPACING


@pytest.mark.parametrize("tilt", [-1, 75, np.nan, "30"])
def test_a_tilt_out_of_range_is_refused(tilt):
    with pytest.raises(edgel.EdgelError, match="tilt must be from 0 to 60"):
        model().find(picture(), tilt=tilt)


@pytest.mark.parametrize("number", [3, 4])
def test_a_real_wall_is_found_from_the_side(data, number):
    folder, box = data / "field" / "oxford_graf", (470, 240, 200, 160)
    wall = edgel.learn([edgel.read_image(folder / "img1.png")], [box])
    [match] = wall.find(edgel.read_image(folder / f"img{number}.png"), tilt=50, scales=(0.6, 1.3))
    corners, homography = box_points(box, 2), np.loadtxt(folder / f"H1to{number}p")
    assert match.to_pixels(corners) == pytest.approx(transform(homography, corners), abs=2)
