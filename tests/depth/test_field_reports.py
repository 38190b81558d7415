"""What goes wrong with depth in other tools, each as a small case."""

import numpy as np
import pytest
from scipy import ndimage

from edgel import Camera, DepthImage, EdgelError, find_jumps
from edgel.depth.scoring import Truth
from edgel.samples.rooms import room
from edgel.samples.sensors import sense

Y, X = np.mgrid[:240, :320]
CAMERA = Camera(262.5, 262.5, 159.5, 119.5)
NOISES = pytest.mark.parametrize("sigma", [0.0, 0.002])


def noisy(z, sigma):
    return z + sigma * np.random.default_rng(1).standard_normal(z.shape)


@pytest.fixture(scope="module")
def scene():
    return room(3, (320, 240))


@pytest.mark.parametrize("kind", ["disparity", "depth", "millimetres"])
@pytest.mark.parametrize("slope", [(0.1, 0), (0, 0.013), (0.04, 0.03), (0.3, 0.1), (0, 0.5), (0.011, 0)])
def test_a_slope_in_whole_disparities_has_no_edges(kind, slope):
    disparity = np.round(12 + slope[0] * X + slope[1] * Y)
    values = {"disparity": disparity, "depth": 35 / disparity, "millimetres": np.round(35000 / disparity)}
    assert not find_jumps(values[kind], kind="disparity" if kind == "disparity" else "depth").mask.any()


def test_a_box_on_a_terraced_slope_keeps_its_outline():
    box = (abs(X - 150) < 40) & (abs(Y - 100) < 30)
    mask = find_jumps(np.round(np.where(box, 40, 12 + 0.05 * Y)), kind="disparity").mask
    assert np.array_equal(mask, box & ~ndimage.binary_erosion(box))


@NOISES
@pytest.mark.parametrize("width", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("linear_in", [1, -1])
def test_a_ramp_is_one_edge_and_flies(width, sigma, linear_in):
    share = np.clip((X - 150) / (width + 1), 0, 1)
    jumps = find_jumps(noisy((1 + (3.0**linear_in - 1) * share) ** linear_in, sigma))
    ramp = (share > 0) & (share < 1)
    assert np.all(jumps.mask.sum(axis=1) == 1)
    assert np.all(np.abs(X[jumps.mask] - 150 - width / 2) <= width / 2)
    assert jumps.flying[ramp].all()
    assert jumps.flying[~ramp].sum() <= 10


@NOISES
@pytest.mark.parametrize("rim", [2, 4])
def test_a_hovering_disc_with_a_smeared_rim_is_two_segments(rim, sigma):
    radius = np.hypot(X - 160, Y - 120)
    labels = find_jumps(noisy(1 + 0.5 * np.clip((radius - 50) / rim, 0, 1), sigma), CAMERA).segments()
    disc, wall = labels[120, 160], labels[10, 10]
    assert set(np.unique(labels)) - {0} == {disc, wall} and disc != wall
    assert np.mean(labels[radius < 48] == disc) > 0.99
    assert np.mean(labels[radius > 57] == wall) > 0.99


@NOISES
@pytest.mark.parametrize("lean", [0, 0.2, 1])
def test_a_thin_pole_survives_cleaning(lean, sigma):
    pole = np.isin(X - np.round(lean * Y), (40, 41))
    jumps = find_jumps(noisy(np.where(pole, 1.0, 3.0), sigma))
    assert np.isfinite(jumps.cleaned().z[pole]).all()
    assert np.array_equal(jumps.mask, pole)


@pytest.mark.parametrize("sensor", ["structured_light", "time_of_flight"])
def test_a_small_near_step_is_found_and_a_noisy_far_wall_is_clean(sensor):
    z = np.where(Y < 120, 6.0, np.where(X < 160, 0.9, 0.92))
    sigma = 0.0012 + 0.0019 * (z - 0.4) ** 2 if sensor == "structured_light" else 0.0015 * np.maximum(z, 1)
    mask = find_jumps(np.round(1000 * noisy(z, sigma))).mask
    assert mask[122:, 159].mean() > 0.95
    assert not mask[122:, 160:].any()
    assert not mask[:119].any()


@pytest.mark.parametrize("factor", [2, 2.5, 3])
@pytest.mark.parametrize("sensor", ["perfect", "structured_light"])
def test_enlarged_depth_has_the_original_edges_and_no_grid(scene, sensor, factor):
    z = sense(scene, sensor).depth.z
    pick = np.ix_(*((np.arange(int(size * factor)) / factor).astype(int) for size in z.shape))
    small, large = find_jumps(z), find_jumps(z[pick])
    assert not (large.mask & ~small.mask[pick]).any()
    assert Truth(small.mask[pick]).score(large.mask).f > 0.97
    assert large.mask.sum() < 1.1 * factor * small.mask.sum()
    assert np.array_equal(large.flying, small.flying[pick])


@pytest.mark.parametrize("sigma", [0.0, 0.001])
@pytest.mark.parametrize("blur", [0.7, 1.5, 3, 5])
@pytest.mark.parametrize("power", [1, -1])
def test_a_step_blurred_by_a_network_is_one_edge_that_no_triangle_bridges(blur, sigma, power):
    z = ndimage.gaussian_filter(np.where(X + 0.2 * Y < 180, 1.0, 2.0) ** power, blur) ** power
    jumps = find_jumps(DepthImage(noisy(z, sigma), CAMERA, "m"))
    assert np.all(jumps.mask.sum(axis=1) == 1)
    assert np.all(np.abs(X + 0.2 * Y - 180)[jumps.mask] <= 1.5 + blur / 2)
    mesh = jumps.mesh()
    corners = mesh.vertices[mesh.faces][..., 2]
    assert len(corners) > z.size
    assert np.ptp(corners, axis=1).max() < 0.05


@pytest.mark.parametrize(("a", "b"), [(37.0, 5.0), (0.01, -0.002), (255.0, -900.0)])
def test_relative_depth_has_the_same_edges_under_any_scale_and_shift(scene, a, b):
    reading = sense(scene, "stereo", strength=0.1)
    d = 1 / reading.depth.z.astype(float)
    mask = find_jumps(d, kind="relative").mask
    assert np.array_equal(find_jumps(a * d + b, kind="relative").mask, mask)
    assert Truth(reading.truth, reading.ignore).score(mask).f > 0.9


def test_a_wall_stored_as_range_makes_a_flat_mesh():
    distance = 2 * np.linalg.norm(CAMERA.rays(320, 240), axis=-1)
    jumps = find_jumps(DepthImage(distance, CAMERA, "m", "range"))
    assert not jumps.mask.any()
    assert np.ptp(jumps.inverse) < 1e-5 * jumps.inverse.mean()
    assert np.allclose(jumps.mesh().vertices[:, 2], 2, atol=1e-5)


@pytest.mark.parametrize("sensor", ["structured_light", "time_of_flight", "stereo"])
def test_the_unit_makes_no_difference(scene, sensor):
    millimetres = np.round(1000 * sense(scene, sensor, shadows=3).depth.z, 0)
    millimetres = np.nan_to_num(millimetres).astype(np.uint16)
    first = find_jumps(millimetres)
    tenths = DepthImage(millimetres * np.uint16(10), unit=0.0001)
    assert np.nanmax(tenths.z) == pytest.approx(millimetres.max() / 1000)
    for other in map(find_jumps, (millimetres / 1000, tenths, DepthImage(millimetres, unit="mm"))):
        assert np.array_equal(other.mask, first.mask)
        assert np.array_equal(other.flying, first.flying)
        assert np.allclose(other.probability, first.probability, atol=0.01)


def test_intrinsics_for_another_size_are_refused():
    with pytest.raises(EdgelError, match=r"640x480.*320x240"):
        find_jumps(np.ones((240, 320)), Camera(525, 525, 319.5, 239.5, size=(640, 480)))
