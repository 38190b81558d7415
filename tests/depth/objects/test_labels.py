import numpy as np
import pytest

import edgel
from edgel.samples.sensors import sense
from edgel.samples.solids import Ball, Cone
from tests.depth.objects.scenes import carton, found_in, generated, matched, overlap, staged


@pytest.mark.parametrize(
    ("options", "sensor"),
    [
        ({"size": (640, 480)}, "structured_light"),
        ({"seed": 1, "roll": 115}, "time_of_flight"),
        ({"seed": 2, "setting": "shelves", "roll": 180}, "time_of_flight"),
        ({"seed": 3, "setting": "bin"}, "perfect"),
    ],
    ids=["table", "rolled", "shelves-upside-down", "bin"],
)
def test_each_thing_is_one_object_and_the_furniture_is_none(options, sensor):
    scene = generated(**options)
    objects = found_in(scene, sensor)
    assert len(matched(objects, scene.labels, 0.6)) == len(scene.kinds) == len(objects)
    for plane in objects.supports:
        assert plane.normal @ scene.up > 0.999 and not objects.labels[plane.mask].any()


def test_things_on_two_shelves_stand_on_two_supports():
    objects = found_in(generated(seed=2, setting="shelves", roll=180), "time_of_flight")
    upper, lower = sorted(objects.supports[index].offset for index in set(objects.support))
    assert lower - upper == pytest.approx(0.36, abs=0.005)


@pytest.mark.parametrize("sensor", ["structured_light", "time_of_flight", "stereo", "perfect"])
def test_an_empty_table_has_a_support_and_no_objects(sensor):
    scene = staged(table=(1.0, 0.7))
    objects = found_in(scene, sensor)
    assert len(objects) == 0 and not objects.labels.any()
    assert overlap(objects.supports[0].mask, scene.objects == 2) > 0.95


def test_a_warped_table_is_no_object_and_a_thin_book_on_it_is():
    scene = staged(carton(0.1, 0, (0.2, 0.14, 0.008)))
    y, x = np.indices(scene.z.shape)
    z = sense(scene, "time_of_flight").depth.z * (1 + 0.008 * np.sin(x / 70) * np.cos(y / 60))
    (book,) = edgel.find_jumps(edgel.DepthImage(z, scene.camera, 1.0), threads=1).objects()
    assert overlap(book.mask, scene.objects == 3) > 0.85


def test_a_box_seen_on_both_sides_of_a_can_is_one_object_that_the_can_hides():
    scene = staged(
        carton(0, 0.08, (0.3, 0.06, 0.08)), Cone(np.array([0, 0.12, -0.04]), 0.12, (0.035, 0.035)), pitch=30
    )
    can, box = found_in(scene)
    assert overlap(box.mask, scene.objects == 3) > 0.9 and overlap(can.mask, scene.objects == 4) > 0.9
    assert (box.occluded_by, can.occluded_by) == ((can.label,), ())


def test_a_box_that_a_band_of_missing_depth_splits_is_one_object():
    scene = staged(carton(0, 0, (0.3, 0.1, 0.1)))
    band = (np.abs(np.arange(320) - 150) < 9) & (scene.objects == 3)
    (box,) = found_in(scene, missing=band)
    assert overlap(box.mask, scene.objects == 3) > 0.9


def test_things_that_touch_or_nest_are_kept_apart():
    cans = [Cone(np.array([x, 0.06, 0]), 0.06, (0.04, 0.04)) for x in (0.12, 0.2)]
    bowl = Cone(np.array([-0.15, 0.033, 0]), 0.03, (0.06, 0.11), lid=False)
    scene = staged(*cans, bowl, Ball(np.array([-0.15, 0.043, 0]), 0.04), pitch=55, size=(640, 480))
    objects = found_in(scene, "time_of_flight")
    assert len(objects) == len(matched(objects, scene.objects * (scene.objects > 2))) == 4


def test_a_pile_with_no_support_in_view_is_still_parted():
    random = np.random.default_rng(0)
    places = [(x, z) for x in np.arange(-3, 4) * 0.12 for z in np.arange(-2, 3) * 0.12]
    balls = [Ball(np.array([x, random.uniform(0.3, 0.35), z]), 0.085) for x, z in places]
    scene = staged(*balls, pitch=90, distance=0.9)
    objects = found_in(scene, "time_of_flight")
    whole = [label for label in np.unique(scene.objects) if (scene.objects == label).sum() > 1500]
    assert not objects.supports and np.all(objects.support == -1)
    assert len(matched(objects, scene.objects * np.isin(scene.objects, whole))) >= 0.75 * len(whole) > 10


def test_cartons_that_fill_the_frame_are_objects_down_to_their_lowest_layer():
    random = np.random.default_rng(1)
    heights = random.choice([0.1, 0.2, 0.25], (5, 3))
    cartons = [carton(0.21 * (x - 2), 0.21 * (z - 1), (0.2, 0.2, h)) for (x, z), h in np.ndenumerate(heights)]
    scene = staged(*cartons, pitch=90, distance=0.8)
    upper = [n for n, h in enumerate(heights.flat, 3) if h > 0.1 and (scene.objects == n).sum() > 5000]
    assert len(upper) >= 4 and set(upper) <= set(matched(found_in(scene, "time_of_flight"), scene.objects))


def test_a_frame_with_a_lattice_of_holes_has_the_same_objects():
    scene = generated()
    z = np.zeros((630, 840), np.float32)
    z[::2, ::2] = sense(scene).depth.z
    camera = edgel.Camera(2 * scene.camera.fx, 2 * scene.camera.fy, 2 * scene.camera.cx, 2 * scene.camera.cy)
    objects = edgel.find_jumps(edgel.DepthImage(z, camera, 1.0), threads=1).objects()
    assert (
        len(matched(objects, scene.labels.repeat(2, 0).repeat(2, 1), 0.6)) == len(objects) == len(scene.kinds)
    )


def test_every_kind_of_frame_gives_the_same_boxes():
    scene = staged(carton(0, 0, (0.2, 0.1, 0.15), angle=0.5))
    z, camera = sense(scene, "time_of_flight").depth.z, edgel.Camera(**vars(scene.camera) | {"baseline": 0.1})
    lengths = np.linalg.norm(camera.rays(320, 240), axis=-1)
    for values, unit, kind in (
        (1000 * z, "mm", "depth"),
        (z * lengths, 1, "range"),
        (0.1 * camera.fx / z, 1, "disparity"),
    ):
        (box,) = edgel.find_jumps(edgel.DepthImage(values, camera, unit, kind), threads=1).objects()
        np.testing.assert_allclose(box.size, (0.2, 0.1, 0.15), atol=0.007)
