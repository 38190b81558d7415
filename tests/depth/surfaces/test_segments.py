import numpy as np
import pytest
from scipy import ndimage

import edgel
from edgel.depth.scoring import Score, Truth, label_borders
from tests.depth.surfaces.scenes import CAMERA, X, Y, fold, jumps_of, scene, seen

DISC = np.hypot(X - 80, Y - 60) < 30


@pytest.mark.parametrize("blur", [0, 0.6, 1, 2, 3])
def test_a_hovering_disc_with_a_smeared_rim_is_two_segments(blur):
    labels = jumps_of(ndimage.gaussian_filter(np.where(DISC, 1.0, 1.5), blur), 0.002).segments()
    assert (labels.max(), labels[0, 0], labels[60, 80], labels.dtype) == (2, 1, 2, np.int32)


@pytest.mark.parametrize("direction", [0, 0.5, np.pi / 4, np.pi / 2])
def test_a_concave_crease_parts_two_planes_and_a_convex_one_does_not(direction):
    z, across = fold(60, direction)
    labels = jumps_of(z).segments()
    assert labels.max() == 2
    assert len(np.unique(labels[across > 3])) == len(np.unique(labels[across < -3])) == 1
    assert jumps_of(fold(-60, direction)[0]).segments().max() == 1


@pytest.mark.parametrize("step", [0.002, 0.01, 0.04])
@pytest.mark.parametrize("slope", [0.3, 1.5])
def test_a_terraced_slope_is_one_segment_with_no_creases(step, slope):
    w = 1 + slope * (X + 0.3 * Y) / 400
    jumps = jumps_of(1 / (np.round(w / step) * step), 0)
    assert np.all(jumps.segments() == 1) and not jumps.creases().mask.any()


@pytest.mark.parametrize("patch", [2, 3, 4])
def test_an_enlarged_frame_has_the_originals_segments_and_no_grid(patch):
    z = np.where(DISC, 0.5, 100 / (Y + 30.0)) + np.random.default_rng(0).normal(0, 0.001, X.shape)
    camera = edgel.Camera(200 * patch, 200 * patch, 80 * patch, 60 * patch)
    jumps = jumps_of(z.repeat(patch, axis=0).repeat(patch, axis=1), 0, camera=camera)
    assert np.array_equal(jumps.segments()[::patch, ::patch], 1 + DISC)
    assert jumps.creases().mask.sum() < 20
    assert len(jumps.mesh().faces) > 1.95 * jumps.mask.size


def test_dropouts_do_not_break_a_surface():
    holes = (np.random.default_rng(0).random(X.shape) < 0.2) | (np.abs(X - 50) < 2)
    assert np.array_equal(jumps_of(np.where(holes, np.nan, 1 / (1 + Y / 300))).segments(), ~holes)


def test_the_waves_in_a_networks_wall_are_no_segments():
    waves = ndimage.gaussian_filter(np.random.default_rng(3).normal(size=X.shape), 9)
    assert jumps_of(2 + 0.006 * waves / waves.std(), 0.0001).segments().max() == 1


def test_a_pole_two_pixels_wide_is_a_segment():
    pole = (X == 60) | (X == 61)
    assert np.array_equal(jumps_of(np.where(pole, 1.0, 2.0)).segments() == 3, pole)


def test_segments_need_neither_unit_nor_camera_nor_a_kind_of_depth():
    z = np.where(DISC, 0.6, fold(70)[0]) + np.random.default_rng(0).normal(0, 0.001, X.shape)
    truth = Truth.from_labels(edgel.find_jumps(z, CAMERA).segments())
    for values, kind in (
        ((1000 * z).round().astype(np.uint16), "depth"),
        (40 / z, "disparity"),
        (3 / z - 2, "relative"),
    ):
        labels = edgel.find_jumps(values, kind=kind).segments()
        assert labels.max() == 3 and truth.score(label_borders(labels)).f > 0.98


@pytest.mark.parametrize(
    ("sensor", "least"), [("perfect", 0.97), ("structured_light", 0.93), ("time_of_flight", 0.97)]
)
def test_a_room_is_parted_into_its_objects_and_walls(sensor, least):
    objects = np.where(scene().objects == 1, -scene().surfaces, scene().objects)
    assert Truth.from_labels(objects).score(label_borders(seen(sensor)[1].segments())).f > least


def test_mosd_test_frames(data):
    total = Score()
    for path in sorted((data / "depth/mosd/depth").glob("test*.png")):
        labels = edgel.read_image(path.parents[1] / "label" / path.name)
        segments = edgel.find_jumps(edgel.read_depth(path), threads=1).segments()
        total += Truth.from_labels(labels // 10, labels > 0).score(label_borders(segments))
    assert total.hits > 10_000 and total.f >= 0.92
