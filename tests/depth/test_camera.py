import cv2
import numpy as np
import pytest

from edgel import Camera, EdgelError, read_depth

# Of the size that an Azure Kinect reports.
WIDE_LENS = (5.4, 3.5, 7e-5, -1e-4, 0.18, 5.73, 5.3, 0.95)


def reprojection_error(camera, width, height):
    matrix = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    rays = camera.rays(width, height)[::7, ::7].astype(float)
    terms = np.array([*camera.distortion, *[0] * 8][:8], float)
    pixels = cv2.projectPoints(rays.reshape(-1, 3), np.zeros(3), np.zeros(3), matrix, terms)[0]
    grid = np.stack(np.meshgrid(np.arange(0, width, 7), np.arange(0, height, 7)), axis=-1)
    return np.linalg.norm(pixels.reshape(grid.shape) - grid, axis=-1)


@pytest.mark.parametrize(
    ("camera", "width", "height"),
    [
        (Camera(481, -480, 319.5, 239.5), 640, 480),
        (Camera(504, 504, 330, 335, distortion=WIDE_LENS), 638, 575),
        (Camera(366, 366, 255, 205, distortion=(0.09, -0.27, 0.004, -0.003, 0.1)), 512, 421),
        (Camera(200, 200, 160, 120, distortion=(0.6,)), 316, 239),
    ],
)
def test_rays_project_back_onto_their_pixels_corners_included(camera, width, height):
    assert camera.covers(width, height).all()
    assert reprojection_error(camera, width, height).max() < 0.002


@pytest.mark.parametrize("terms", [(-0.3,), (-0.3, 0, 0.002, 0.001)])
def test_beyond_a_fold_rays_stay_finite_but_are_not_covered(terms):
    camera = Camera(100, 100, 160, 120, distortion=terms)
    covered = camera.covers(320, 240)
    assert np.isfinite(camera.rays(320, 240)).all()
    assert covered[120, 110:210].all() and not covered[0, 0]
    assert reprojection_error(camera, 320, 240)[covered[::7, ::7]].max() < 0.01


def test_a_real_azure_kinect_lens(data):
    folder = data / "depth/azure_kinect"
    camera = read_depth(folder / "depth.png", camera=folder / "mkv_calibration.json").camera
    assert len(camera.distortion) == 8 and camera.covers(640, 576).all()
    assert reprojection_error(camera, 640, 576).max() < 0.002


def test_a_caller_cannot_spoil_the_cached_rays():
    camera = Camera(50, 50, 16, 12, distortion=WIDE_LENS)
    camera.rays(32, 24)[:] = 0
    assert (camera.rays(32, 24)[..., 2] == 1).all()


def test_intrinsics_for_another_size_give_both_sizes():
    with pytest.raises(EdgelError, match=r"848x480.*640x480"):
        Camera(425, 425, 424, 240, size=(848, 480)).rays(640, 480)


@pytest.mark.parametrize(
    "fields",
    [
        {"fx": 0},
        {"cx": np.nan},
        {"fy": "wide"},
        {"size": (1, 2, 3)},
        {"distortion": [0.1] * 12},
        {"baseline": -1},
        {"baseline": "far"},
        {"directions": np.ones((4, 4))},
    ],
)
def test_bad_intrinsics_are_refused(fields):
    with pytest.raises(EdgelError):
        Camera(**{"fx": 500, "fy": 500, "cx": 320, "cy": 240, **fields})
