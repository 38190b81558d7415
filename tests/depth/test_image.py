import pickle
from dataclasses import astuple, replace

import numpy as np
import pytest

from edgel import Camera, DepthImage, EdgelError, find_jumps
from edgel.depth.image import parse_unit

MATRIX = np.array([[50, 0, 19], [0, 60, 16], [0, 0, 1]])


@pytest.mark.parametrize("dtype", ["<u2", ">u2"])
def test_sensor_values_become_metres_and_marks_become_nan(dtype):
    depth = DepthImage(np.array([[0, 1500, 65535]], dtype), unit=0.001)
    np.testing.assert_allclose(depth.z, [[np.nan, 1.5, np.nan]])


def test_a_unit_applies_to_floats_as_to_integers():
    values = np.array([[1500.0, -1, np.inf, 1e11, 1e300]])
    np.testing.assert_allclose(DepthImage(values, unit="mm").z, [[1.5, *[np.nan] * 4]])
    assert DepthImage([[771.0]], unit="mm").z == DepthImage([[771]], unit="mm").z


def test_replace_applies_a_unit_once():
    depth = DepthImage([[1500.0]], unit="mm", time=3)
    again = replace(pickle.loads(pickle.dumps(replace(depth, camera=MATRIX))), kind="range")
    assert again.z == depth.z and again.unit == 0.001 and again.time == 3
    assert replace(depth, z=np.array([[2.0]])).z == 2
    assert replace(depth, z=np.array([[2000]])).z == pytest.approx(2)
    assert replace(depth, unit="cm").z == pytest.approx(15)
    assert replace(DepthImage([[1500.0]]), unit="mm").z == depth.z


def test_the_largest_half_float_is_the_sky():
    np.testing.assert_array_equal(DepthImage(np.array([[2, 65504]], np.float16)).z, [[2, np.nan]])


@pytest.mark.parametrize("shape", [(1, 4, 5), (4, 5, 1), (1, 1, 4, 5), (1, 4, 5, 1), (4, 1, 5)])
def test_axes_of_length_one_are_dropped(shape):
    values = np.arange(1.0, 21)
    np.testing.assert_array_equal(DepthImage(values.reshape(shape)).z, values.reshape(4, 5))


def test_a_matrix_is_a_camera():
    assert DepthImage([[1]], MATRIX).camera == Camera(50, 60, 19, 16)
    point = DepthImage([[1]], [[50, 2, 19], [0, 60, 16], [0, 0, 1]], "m").points()[0, 0]
    np.testing.assert_allclose([[50, 2, 19], [0, 60, 16]] @ point, 0, atol=1e-5)


@pytest.mark.parametrize("make", [DepthImage, DepthImage.from_points])
def test_points_give_the_depth_and_the_camera_and_come_back(make):
    y, x = np.mgrid[:30, :40]
    z = np.where(x > 20, 2.0, 1.0)
    xyz = np.dstack([(x - 19) / 50 * z, (y - 16) / 60 * z, z])
    xyz[3, 4] = np.nan
    depth = make(xyz[None])
    assert (depth.kind, depth.unit, depth.camera.directions) == ("depth", 1, None)
    assert astuple(depth.camera)[:4] == pytest.approx((50, 60, 19, 16))
    np.testing.assert_allclose(depth.points(), xyz, atol=1e-6)
    assert make(1000 * xyz).unit is None
    np.testing.assert_allclose(make(1000 * xyz, unit="mm").points(), xyz, atol=1e-6)


def test_a_spinning_lidars_sweep_is_range_with_jumps_at_a_pillar():
    up, around = np.meshgrid(np.linspace(0.3, -0.3, 32), np.arange(512) / 256 * np.pi, indexing="ij")
    radius = np.where((np.arange(512) // 20) == 12, 3.0, 8.0)
    xyz = np.dstack([np.cos(around), np.sin(around), np.tan(up)]) * radius[:, None]
    xyz[5, 7] = 0
    jumps = find_jumps(xyz, threads=1)
    assert jumps.depth.kind == "range" and np.isnan(jumps.depth.z[5, 7])
    np.testing.assert_allclose(np.nan_to_num(jumps.depth.points()), xyz, atol=1e-5)
    assert np.flatnonzero(jumps.mask.any(axis=0)).tolist() == [240, 259]


def test_colours_normals_and_lists_are_not_taken_for_points():
    noise = np.random.default_rng(0).random((20, 30, 3))
    normals = (noise - 0.5) / np.linalg.norm(noise - 0.5, axis=2, keepdims=True)
    cases = [(noise, "colour"), (np.uint8(255 * noise), "colour"), (normals, "normals")]
    for values, cause in [*cases, (noise.reshape(-1, 3), "unorganised")]:
        with pytest.raises(EdgelError, match=cause):
            DepthImage(values)


def test_relative_depth_keeps_zero_and_less():
    assert DepthImage(np.array([[0.0, -2]]), kind="relative").z.tolist() == [[0, -2]]


def test_a_frame_acts_as_an_array_and_leaves_the_callers_alone():
    values = np.array([[0, 2, 3]], np.float32)
    depth = DepthImage(values)
    assert depth.shape == (1, 3) and np.nanmean(depth) == 2.5 and values[0, 0] == 0
    assert np.asarray(depth) is depth.z
    assert not np.shares_memory(np.array(depth), depth.z)
    assert np.asarray(depth, np.float64).dtype == np.float64


def test_units_are_names_numbers_or_fractions():
    assert [parse_unit(unit) for unit in ("MM", "1/5000", 0.01, None)] == [0.001, 0.0002, 0.01, None]


@pytest.mark.parametrize("unit", ["feet", 5000, 0, "1/0", np.nan])
def test_bad_units_are_refused(unit):
    with pytest.raises(EdgelError, match="unit"):
        parse_unit(unit)


@pytest.mark.parametrize(
    "values", [np.ones((2, 2, 2)), np.ones((0, 4)), np.ones((2, 2), bool), [[1], [1, 2]], "a"]
)
def test_bad_arrays_are_refused(values):
    with pytest.raises(EdgelError):
        DepthImage(values)
