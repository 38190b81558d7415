import numpy as np
import pytest

from edgel.samples.solids import Ball, Cone, turn
from tests.depth.objects.scenes import carton, found_in, matched, staged

_BOTTOM, _WALL = 0.005, 0.012
_SIZE = (420, 315)


def open_box(length, width, height, angle=0.0, z=0.0):
    """Five solids."""
    parts = [((0, 0), (length, width, _BOTTOM))]
    for side in (-0.5, 0.5):
        parts.append(((side * length, 0), (_WALL, width + _WALL, height)))
        parts.append(((0, side * width), (length + _WALL, _WALL, height)))
    return [carton(*(turn(1, angle) @ (u, 0, v + z))[::2], size, angle=angle) for (u, v), size in parts]


def only_the_contents_are_objects(furniture, contents, sensor="time_of_flight", **view):
    scene = staged(*furniture, *contents, size=_SIZE, **view)
    objects = found_in(scene, sensor)
    truth = scene.objects * (scene.objects >= 3 + len(furniture))
    assert objects.supports[0].normal @ scene.view[1] > 0.999
    assert len(matched(objects, truth, 0.6)) == len(contents) == len(objects)
    return objects


@pytest.mark.parametrize(("seed", "pitch"), [(0, 90), (1, 90), (3, 75)])
def test_a_packed_bin_stands_on_its_table_and_is_no_object(seed, pitch):
    random = np.random.default_rng(seed)
    boxes = [
        carton(0.15 * x, 0.125 * z, random.uniform((0.11, 0.085, 0.06), (0.135, 0.11, 0.22)), _BOTTOM)
        for x in (-1.5, -0.5, 0.5, 1.5)
        for z in (-1, 0, 1)
    ]
    only_the_contents_are_objects(open_box(0.6, 0.4, 0.25), boxes, "perfect", pitch=pitch, distance=1.1)


@pytest.mark.parametrize(
    ("size", "angle", "pitch", "sensor"),
    [
        ((0.3, 0.2, 0.12), 0.0, 90, "structured_light"),
        ((0.4, 0.3, 0.06), 0.4, 70, "time_of_flight"),
        ((0.4, 0.3, 0.17), 1.0, 80, "perfect"),
    ],
)
def test_the_walls_of_a_small_bin_are_no_objects(size, angle, pitch, sensor):
    contents = carton(-0.06, 0, (0.08, 0.06, 0.05), _BOTTOM), Ball(np.array([0.06, 0.04, 0.01]), 0.035)
    only_the_contents_are_objects(open_box(*size, angle), contents, sensor, pitch=pitch, distance=0.9)


def test_flat_parts_in_a_bin_are_measured_from_its_bottom():
    parts = [carton(x, 0, (0.06, 0.05, 0.01), _BOTTOM) for x in (-0.1, 0.1)]
    objects = only_the_contents_are_objects(open_box(0.4, 0.3, 0.1), parts, "perfect", pitch=85)
    np.testing.assert_allclose(objects.height, 0.01, atol=0.002)


def test_two_bins_of_one_height_are_both_found():
    bins = [*open_box(0.35, 0.22, 0.1, z=-0.15), *open_box(0.35, 0.22, 0.1, z=0.15)]
    contents = [carton(0, z, (0.08, 0.06, 0.05), _BOTTOM) for z in (-0.15, 0.15)]
    only_the_contents_are_objects(bins, contents, pitch=85, distance=1.0)


@pytest.mark.parametrize("pitch", [90, 60])
def test_an_empty_box_is_offered_for_picking(pitch):
    scene = staged(*open_box(0.3, 0.2, 0.1, 0.3), pitch=pitch, size=_SIZE)
    assert (found_in(scene, "time_of_flight").labels[scene.objects > 3] > 0).mean() > 0.8


def test_a_bowl_of_fruit_is_no_bin():
    bowl = Cone(np.array([0, 0.043, 0]), 0.04, (0.1, 0.15), lid=False)
    scene = staged(bowl, *(Ball(np.array([x, 0.04, 0]), 0.035) for x in (-0.04, 0.04)), pitch=65, size=_SIZE)
    assert 3 in matched(found_in(scene, "time_of_flight"), scene.objects)


@pytest.mark.parametrize(("angle", "pitch"), [(0.2, 70), (0.35, 90)])
def test_the_walls_of_a_bin_that_overfills_the_frame_are_no_objects(angle, pitch):
    contents = [carton(x, 0, (0.08, 0.06, 0.05), _BOTTOM) for x in (-0.1, 0.1)]
    only_the_contents_are_objects(open_box(0.6, 0.4, 0.2, angle), contents, pitch=pitch, distance=0.62)


def test_a_screen_that_runs_out_of_the_frame_is_no_wall_of_a_bin():
    scene = staged(carton(0.3, 0.1, (0.45, 0.02, 0.25)), size=_SIZE)
    assert scene.objects[:, [0, -1]].max() == 3 and 3 in matched(found_in(scene), scene.objects)
