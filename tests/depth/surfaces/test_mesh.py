import cv2
import numpy as np
import pytest
import trimesh
from scipy import ndimage

import edgel
from edgel.io.ply import write_ply
from tests.depth.surfaces.scenes import CAMERA, RAYS, X, Y, jumps_of, scene, seen

WALL = np.full(X.shape, 2.0)


def pixels(vertices, camera):
    x, y = (vertices[:, :2] / vertices[:, 2:] * (camera.fx, camera.fy) + (camera.cx, camera.cy)).T
    return np.rint(y).astype(int), np.rint(x).astype(int)


def test_a_wall_stored_as_range_is_flat():
    surface = jumps_of(WALL * np.linalg.norm(RAYS, axis=-1), 0, "range").mesh()
    np.testing.assert_allclose(surface.vertices, 2 * RAYS.reshape(-1, 3), atol=1e-5)
    assert len(surface.faces) == 2 * 119 * 159


def test_a_floor_at_a_grazing_angle_keeps_its_triangles():
    surface = jumps_of(200 / (Y + 8.0), 0).mesh()
    assert len(surface.faces) == 2 * 119 * 159


def test_disparity_goes_through_the_baseline_and_offset():
    camera = edgel.Camera(200, 200, 79.5, 59.5, baseline=0.1, disparity_offset=3)
    np.testing.assert_allclose(jumps_of(0 * WALL + 7, 0, "disparity", camera).mesh().vertices[:, 2], 2, 1e-6)


def test_a_sensors_own_rays_need_not_look_ahead():
    around, up = X * np.pi / 80, (Y - 60) / 400
    rays = 3 * np.stack([np.sin(around) * np.cos(up), np.sin(up), np.cos(around) * np.cos(up)], axis=-1)
    surface = jumps_of(WALL, 0, "range", edgel.Camera(25, 400, 80, 60, directions=rays)).mesh()
    np.testing.assert_allclose(surface.vertices, rays.reshape(-1, 3) * 2 / 3, atol=1e-5)


def test_a_slanted_wall_through_a_distorting_lens_is_flat():
    terms = np.array([-0.2, 0.05, 0.003, -0.002])
    matrix = np.array([[200, 0, 79.5], [0, 200, 59.5], [0, 0, 1]])
    x = cv2.undistortPoints(np.dstack([X, Y]).reshape(-1, 1, 2).astype(float), matrix, terms)[:, 0, 0]
    camera = edgel.Camera(200, 200, 79.5, 59.5, distortion=terms)
    vertices = jumps_of(2 / (1 + x.reshape(X.shape)), 0, camera=camera).mesh().vertices
    assert len(vertices) == X.size
    np.testing.assert_allclose(vertices @ (1, 0, 1), 2, atol=1e-4)


@pytest.mark.parametrize("blur", [0, 0.7, 1.5, 3])
@pytest.mark.parametrize("kind", ["straight", "round"])
def test_no_triangle_bridges_a_step_blurred_by_a_network(blur, kind):
    near = X < 80 if kind == "straight" else np.hypot(X - 80, Y - 60) < 35
    surface = jumps_of(ndimage.gaussian_filter(np.where(near, 1.0, 3.0), blur)).mesh()
    z = surface.vertices[surface.faces, 2]
    assert np.ptp(z, axis=1).max() < 0.15
    assert not np.any((z > 1.1) & (z < 2.7))
    assert len(surface.faces) > 1.5 * X.size


@pytest.mark.parametrize("sensor", ["perfect", "structured_light", "time_of_flight"])
def test_a_rooms_mesh_spans_no_large_jump_and_keeps_its_surfaces(sensor):
    jumps = seen(sensor)[1]
    surface = jumps.mesh()
    y, x = pixels(surface.vertices, scene().camera)
    assert not jumps.flying[y, x].any()
    objects, z = scene().objects[y, x][surface.faces], surface.vertices[surface.faces, 2]
    assert not np.any((np.ptp(objects, axis=1) > 0) & (np.ptp(z, axis=1) > 0.1 * z.min(axis=1)))
    assert len(surface.faces) > 1.9 * scene().z.size


@pytest.mark.parametrize("fy", [200, -200])
def test_trimesh_loads_a_coloured_mesh_that_faces_the_camera(tmp_path, fy):
    colors = np.dstack([X, Y, 0 * X]).astype(np.uint8)
    camera = edgel.Camera(200, fy, 79.5, 59.5)
    surface = jumps_of(np.where(X < 80, 1.0, 3.0), camera=camera).mesh(colors)
    write_ply(tmp_path / "m.ply", surface.vertices, surface.faces, surface.colors)
    loaded = trimesh.load(tmp_path / "m.ply", process=False)
    assert loaded.body_count == 2 and loaded.is_winding_consistent
    assert np.all(np.sum(loaded.face_normals * loaded.triangles_center, axis=1) < 0)
    assert np.array_equal(loaded.visual.vertex_colors[:, 1::-1].T, pixels(loaded.vertices, camera))


@pytest.mark.parametrize("grey", [np.uint8(51), np.uint16(51 * 257), 0.2])
def test_grey_pictures_of_any_depth_become_rgb(grey):
    colors = jumps_of(WALL).mesh(np.full(X.shape, grey)).colors
    assert colors.shape == (X.size, 3) and colors.dtype == np.uint8 and np.all(colors == 51)


@pytest.mark.parametrize(
    ("fields", "colors", "words"),
    [
        ({"unit": 1.0}, None, "camera=.*--camera"),
        ({"camera": CAMERA}, None, "unit=.*--unit"),
        ({}, None, "--camera and --unit"),
        ({"camera": CAMERA, "unit": 1.0, "kind": "disparity"}, None, "baseline"),
        ({"camera": CAMERA, "unit": 1.0, "kind": "relative"}, None, "unknown scale"),
        ({"camera": CAMERA, "unit": 1.0}, np.zeros((5, 6, 3)), r"\(120, 160\), not \(5, 6, 3\)"),
        ({"camera": CAMERA, "unit": 1.0}, WALL, "0 to 1"),
    ],
)
def test_metric_output_never_guesses(fields, colors, words):
    with pytest.raises(edgel.EdgelError, match=words):
        edgel.find_jumps(edgel.DepthImage(WALL, **fields)).mesh(colors)


def test_a_lattice_of_holes_is_meshed_across_but_its_jump_is_not():
    z = np.zeros((240, 320))
    z[::2, ::2] = np.where(X < 80, 1.0, 2.0) + np.random.default_rng(0).normal(0, 0.001, X.shape)
    surface = jumps_of(z, 0, camera=edgel.Camera(400, 400, 159, 119)).mesh()
    assert len(surface.vertices) == X.size and len(surface.faces) > 1.9 * X.size
    assert np.ptp(surface.vertices[surface.faces, 2], axis=1).max() < 0.02


@pytest.mark.parametrize(
    "holes",
    [(X == 50) | (Y == 70), (X % 23 == 5) | (Y % 31 < 2) & (Y > 5), (X * 7 + Y * 13) % 29 == 0],
    ids=["cross", "lattice", "specks"],
)
def test_faces_span_small_holes_but_neither_a_wide_one_nor_a_jump(holes):
    def area(missing):
        surface = jumps_of(np.where(missing, np.nan, np.where(X < 100, 1.0, 2.0)), 0).mesh()
        a, b, c = surface.vertices[surface.faces].transpose(1, 0, 2)
        assert np.all(a[:, 2] == b[:, 2]) and np.all(a[:, 2] == c[:, 2])
        return np.abs(np.cross(b - a, c - a)[:, 2]).sum() / 2

    wide = np.hypot(X - 25, Y - 45) < 12
    assert area(holes) == pytest.approx(area(X < 0), rel=0.01)
    assert area(holes) - area(holes | wide) == pytest.approx(wide.sum() / 200**2, rel=0.2)
