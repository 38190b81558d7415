import cv2
import numpy as np
import pytest

import edgel
from tests.depth.surfaces.scenes import RAYS, X, Y, fold, jumps_of, scene, seen


def degrees_off(normals, truth):
    return np.degrees(np.arccos(np.clip(np.sum(normals * truth, axis=-1), -1, 1)))


@pytest.mark.parametrize("degrees", [-90, 70])
def test_each_face_keeps_its_own_normal_up_to_a_crease(degrees):
    z, across = fold(degrees, 0.5)
    slope = np.tan(np.radians(degrees) / 2) * np.sign(across)
    truth = (
        -np.dstack([slope * np.cos(0.5), slope * np.sin(0.5), 1 + 0 * slope]) / np.hypot(slope, 1)[..., None]
    )
    off = degrees_off(jumps_of(z).normals(), truth)
    assert np.median(off) < 2 and np.quantile(off[(np.abs(across) > 2) & (np.abs(across) < 5)], 0.9) < 6


def test_a_jump_bends_no_normal_and_a_hole_has_none():
    hole = np.hypot(X - 30, Y - 30) < 4
    normals = jumps_of(np.where(hole, 0, np.where(X < 80, 1.0, 2.0)), 0).normals()
    assert np.array_equal(np.isnan(normals).any(axis=2), hole) and normals.dtype == np.float32
    assert degrees_off(normals[~hole], (0, 0, -1)).max() < 0.1


def test_normals_are_true_through_a_distorting_lens():
    terms, matrix = (
        np.array([-0.2, 0.05, 0.003, -0.002]),
        np.array([[200, 0, 79.5], [0, 200, 59.5], [0, 0, 1]]),
    )
    x = cv2.undistortPoints(np.dstack([X, Y]).reshape(-1, 1, 2).astype(float), matrix, terms)[:, 0, 0]
    camera = edgel.Camera(200, 200, 79.5, 59.5, distortion=terms)
    normals = jumps_of(2 / (1 + x.reshape(X.shape)), 0, camera=camera).normals()
    assert degrees_off(normals, -np.sqrt([0.5, 0, 0.5])).max() < 1


def test_a_balls_normals_point_away_from_its_centre():
    square = np.sum(RAYS**2, axis=-1)
    slack = 1 - square * (1 - 0.25**2)
    z = np.where(slack > 0, (1 - np.sqrt(np.abs(slack))) / square, 2)
    off = degrees_off(jumps_of(z).normals(), (RAYS * z[..., None] - (0, 0, 1)) / 0.25)
    assert np.nanmedian(off[slack > 0]) < 2.5


def test_a_rooms_normals_are_true_and_its_mesh_has_them():
    jumps = seen("time_of_flight")[1]
    normals = jumps.normals()
    assert np.nanquantile(degrees_off(normals, scene().normals), 0.9) < 5
    assert np.array_equal(jumps.mesh().normals, normals[np.isfinite(normals[..., 0])])
