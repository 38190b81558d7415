"""A calibrated plane against a camera whose projection is known."""

import json
import pickle
from pathlib import Path

import cv2
import numpy as np
import pytest

import edgel
from edgel.samples.views import View, corners

VIEW = View(tilt=35, towards=60, roll=20)
POINTS = corners()
PIXELS = VIEW.to_pixels(POINTS)
SQUARE = [(0, 0), (100, 0), (100, 100), (0, 100)]


@pytest.mark.parametrize("terms", [(), (-0.3, 0.1, 0.002, -0.001, 0.02), (0.5, 0.1, 0, 0, 0, 0.8, 0.2, 0.01)])
def test_it_follows_opencvs_projection_beyond_its_own_points(terms):
    matrix = np.array([(600, 0, 330), (0, 450, 235), (0, 0, 1.0)])
    pose = np.array([0.5, -0.3, 0.2]), np.array([-60, -40, 250.0])
    seen = cv2.projectPoints(np.c_[POINTS, np.zeros(54)], *pose, matrix, np.array(terms))[0]
    seen[..., 0] += 0.05 * 600 * (seen[..., 1] - 235) / 450
    few = [11, 15, 38, 42]
    plane = edgel.WorldPlane.from_points(
        seen[few], POINTS[few], edgel.Camera(600, 450, 330, 235, None, terms, shear=0.05)
    )
    assert plane.to_pixels(POINTS) == pytest.approx(seen[:, 0], abs=0.003)
    assert plane.to_world(seen[:, 0]) == pytest.approx(POINTS, abs=0.002)


def test_a_lens_is_fitted_only_where_the_points_show_one():
    noise = np.random.default_rng(0).normal(0, 0.1, PIXELS.shape)
    fitted = edgel.WorldPlane.from_points((PIXELS + noise)[::4], POINTS[::4])
    assert fitted.to_world(PIXELS) == pytest.approx(POINTS, abs=0.12)
    assert edgel.WorldPlane.from_points(PIXELS[::7], POINTS[::7]).camera is None
    assert edgel.WorldPlane.from_points(View(barrel=0).to_pixels(POINTS) + noise, POINTS).camera is None


def test_the_rms_is_in_millimetres_and_the_covariance_is_the_scatter():
    rng, far = np.random.default_rng(1), np.array([(150.0, 100.0)])
    noisy = (PIXELS[::4] + rng.normal(0, 0.3, (14, 2)) for _ in range(150))
    planes = [edgel.WorldPlane.from_points(pixels, POINTS[::4], VIEW.camera) for pixels in noisy]
    assert np.mean([plane.rms for plane in planes]) == pytest.approx(0.3 / 2.7 * (20 / 14) ** 0.5, rel=0.1)
    ends = np.array([plane.to_world(VIEW.to_pixels([far[0], far[0] + (0, 1)])) for plane in planes])
    poses = np.c_[ends[:, 0], np.angle((ends[:, 1] - ends[:, 0]) @ (1, 1j), deg=True)]
    claimed = np.mean([plane.covariance_at(far, np.array([90.0]))[0] for plane in planes], axis=0)
    assert np.linalg.eigvals(np.linalg.solve(claimed, np.cov(poses.T))) == pytest.approx([1, 1, 1], abs=0.35)


def test_nothing_lies_above_the_horizon_or_behind_the_camera():
    plane = edgel.WorldPlane.from_points([(0, 400), (600, 400), (400, 200), (200, 200)], SQUARE)
    assert np.isnan(plane.to_world([(300, 99), (300, 101)])[:, 1]).tolist() == [True, False]
    assert np.isnan(plane.to_pixels((50, -1000))).all()


@pytest.mark.parametrize(
    ("pixels", "points", "cause"),
    [
        (PIXELS[:9], POINTS[:9], "collinear"),
        (PIXELS[:10], POINTS[:10], "collinear"),
        ([(0, 0), (50, 50.1), (100, 100), (150, 149.9)], SQUARE, "collinear"),
        ([(5, 5)] * 4, SQUARE, "collinear"),
        (SQUARE, np.take(SQUARE, [0, 1, 3, 2], axis=0), "same order"),
        (SQUARE[:3], SQUARE[:3], "from 4"),
        (PIXELS, SQUARE, "54 pixels but 4"),
        ([*SQUARE[:3], (np.nan, 0)], SQUARE, "finite"),
        (np.ones((4, 3)), SQUARE, r"\(4, 3\)"),
    ],
)
def test_pairs_that_fix_no_plane_are_refused(pixels, points, cause):
    with pytest.raises(edgel.EdgelError, match=cause):
        edgel.WorldPlane.from_points(pixels, points)


@pytest.mark.parametrize("camera", [VIEW.camera, None])
def test_it_is_the_same_after_saving_or_pickling(camera, tmp_path):
    plane = edgel.WorldPlane.from_points(PIXELS, POINTS, camera, size=(640, 480))
    plane.save(tmp_path / "plane.json")
    for again in (edgel.load_plane(tmp_path / "plane.json"), pickle.loads(pickle.dumps(plane))):
        assert np.array_equal(again.to_world(PIXELS), plane.to_world(PIXELS))
        assert (again.rms, again.size) == (plane.rms, (640, 480))
        assert np.array_equal(again.covariance, plane.covariance)


STORED = Path(__file__).parents[1] / "stored" / "plane_v1.json"


def test_a_file_of_version_1_opens():
    plane = edgel.load_plane(STORED)
    assert plane.to_world(PIXELS) == pytest.approx(POINTS, abs=1e-3)
    assert (plane.size, plane.y_up) == ((640, 480), True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "upgrade"),
        ({"format": "edgel-noise"}, "not a plane"),
        ({"homography": [[0] * 3] * 3}, "does not fit"),
        ({"homography": [1, 2]}, "shape"),
        ({"points": "many"}, "shape"),
        ({"camera": {"fx": 1}}, "damaged"),
        ({"size": [0, 5]}, "no pixels"),
    ],
)
def test_a_damaged_file_is_named(change, cause, tmp_path):
    (tmp_path / "bad.json").write_text(json.dumps(json.loads(STORED.read_text()) | change))
    with pytest.raises(edgel.EdgelError, match=f"bad.json: .*{cause}"):
        edgel.load_plane(tmp_path / "bad.json")
