import numpy as np
import pytest

from edgel import DepthImage, EdgelError
from edgel.depth.image import parse_unit


@pytest.mark.parametrize("dtype", ["<u2", ">u2"])
def test_sensor_values_become_metres_and_marks_become_nan(dtype):
    depth = DepthImage(np.array([[0, 1500, 65535]], dtype), unit=0.001)
    np.testing.assert_allclose(depth.z, [[np.nan, 1.5, np.nan]])


def test_floats_are_scaled_by_from_values_only():
    values = np.array([[1500.0, -1, np.inf, 1e11, 1e300]])
    assert DepthImage(values, unit=0.001).z[0, 0] == 1500
    np.testing.assert_allclose(DepthImage.from_values(values, unit="mm").z, [[1.5, *[np.nan] * 4]])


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
    "values", [np.ones((2, 2, 3)), np.ones((0, 4)), np.ones((2, 2), bool), [[1], [1, 2]], "a"]
)
def test_bad_arrays_are_refused(values):
    with pytest.raises(EdgelError):
        DepthImage(values)
