import pickle

import numpy as np
import pytest

import edgel
from edgel.samples.rooms import room
from edgel.samples.sensors import sense
from tests.depth.objects.scenes import carton, found_in, generated, matched, staged


@pytest.fixture(scope="module")
def objects():
    return found_in(generated())


@pytest.mark.parametrize(("pitch", "angle"), [(25, 0.6), (50, 0), (50, 2.0), (90, 1.1)])
@pytest.mark.parametrize("sensor", ["perfect", "structured_light"])
def test_a_box_has_its_true_size_and_pose(pitch, angle, sensor):
    solid = carton(0.05, 0.02, (0.2, 0.12, 0.09), angle=angle)
    scene = staged(solid, pitch=pitch, distance=0.7)
    (box,) = objects = found_in(scene, sensor)
    np.testing.assert_allclose(box.size, (0.2, 0.12, 0.09), atol=0.005)
    assert box.height == pytest.approx(0.09, abs=0.002)
    axes, plane = box.pose[:3, :3], objects.supports[box.support]
    np.testing.assert_allclose(axes.T @ axes, np.eye(3), atol=1e-9)
    assert np.linalg.det(axes) > 0 and axes[:, 2] @ plane.normal == pytest.approx(1)
    local = (sense(scene, "perfect").depth.points()[scene.objects == 3] - box.pose[:3, 3]) @ axes
    np.testing.assert_allclose(np.abs(local).max(axis=0), (0.1, 0.06, 0.045), atol=0.005)


def test_a_box_on_another_comes_first_and_rests_on_it():
    scene = staged(
        carton(0, 0, (0.25, 0.2, 0.05)),
        carton(0, 0, (0.1, 0.07, 0.06), 0.05, 0.5),
        carton(0.3, 0, (0.1, 0.1, 0.08)),
    )
    upper, beside, lower = found_in(scene, "time_of_flight")
    assert (upper.occluded_by, beside.occluded_by, lower.occluded_by) == ((), (), (upper.label,))
    np.testing.assert_allclose([upper.size[2], upper.height, lower.height], (0.06, 0.11, 0.05), atol=0.003)


def test_a_low_thing_that_hides_a_tall_one_comes_before_it():
    scene = staged(carton(0, 0.1, (0.1, 0.06, 0.25)), carton(0.03, -0.02, (0.1, 0.06, 0.12)), pitch=30)
    assert found_in(scene).height == pytest.approx([0.12, 0.25], abs=0.005)


def test_the_things_on_a_table_in_a_room_have_their_own_support():
    scene = room(3, (480, 360))
    objects = found_in(scene, "time_of_flight")
    on_table = matched(objects, scene.objects * (scene.objects > 16))
    assert len(on_table) == 3 and len({one.support for one in on_table.values()}) == 1
    assert len(set(objects.support)) > 1 and np.mean(objects.labels[scene.objects == 1] > 0) < 0.01


def test_the_fields_agree_with_each_other(objects):
    points = sense(generated()).depth.points()
    assert (
        objects.label.tolist() == list(range(1, len(objects) + 1)) == np.unique(objects.labels)[1:].tolist()
    )
    for one, mask in zip(objects, objects.mask, strict=True):
        y, x = np.nonzero(mask)
        assert np.array_equal(one.mask, mask) and one.box.tolist() == [
            x.min(),
            y.min(),
            np.ptp(x) + 1,
            np.ptp(y) + 1,
        ]
        np.testing.assert_allclose(one.centroid, one.points.mean(axis=0), atol=1e-5)
        np.testing.assert_allclose(one.centroid, np.nanmean(points[mask], axis=0), atol=3e-3)


@pytest.mark.parametrize("index", [np.s_[1:3], [2, 0], np.arange(8) % 2 == 0, np.s_[:0]])
def test_a_part_of_the_table_keeps_its_labels(objects, index):
    some = pickle.loads(pickle.dumps(objects[index]))
    assert np.array_equal(some.pose, objects.pose[index]) and len(some.points) == len(
        some.occluded_by
    ) == len(some)
    assert np.array_equal(some.labels, objects.labels * np.isin(objects.labels, objects.label[index]))
    assert [one.label for one in some] == objects.label[index].tolist() and some.supports


def test_bounds_narrow_the_scene(objects):
    middles, depths, lengths = (
        objects.box[:, 0] + objects.box[:, 2] / 2,
        objects.centroid[:, 2],
        objects.size.max(axis=1),
    )
    for bounds, kept in (
        ({"region": (0, 0, 210, 315)}, middles < 210),
        ({"depths": (0, 1.05)}, depths < 1.05),
        ({"min_size": 0.11}, lengths > 0.11),
    ):
        some = found_in(generated(), **bounds)
        assert 0 < kept.sum() < len(objects) and np.array_equal(some.labels > 0, objects[kept].labels > 0)


@pytest.mark.parametrize(
    ("fields", "bounds", "words"),
    [
        ({"unit": None}, {}, "--unit"),
        ({"camera": None}, {}, "--camera"),
        ({"kind": "disparity"}, {}, "baseline"),
        ({"kind": "relative"}, {}, "unknown scale"),
        ({}, {"region": (1, 2, 3)}, "region.*x, y, w, h"),
        ({}, {"region": (0, 0, -5, 5)}, "region"),
        ({}, {"depths": (2, 1)}, "depths"),
        ({}, {"min_size": np.nan}, "min_size"),
    ],
)
def test_nothing_is_guessed(fields, bounds, words):
    depth = edgel.DepthImage(
        np.ones((20, 30)), **{"camera": edgel.Camera(30, 30, 15, 10), "unit": 1} | fields
    )
    with pytest.raises(edgel.EdgelError, match=words):
        edgel.find_jumps(depth).objects(**bounds)
