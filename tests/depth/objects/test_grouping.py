import numpy as np
import pytest
from scipy import ndimage

import edgel
from edgel.depth.objects.binning import binned
from edgel.depth.objects.pieces import Pieces
from edgel.samples.solids import Ball, Box, Cone, turn
from tests.depth.objects.scenes import carton, found_in, matched, overlap, staged


def open_box(length, width, height, angle, wall=0.004):
    def placed(x, z, size):
        x, _, z = turn(1, angle) @ (x, 0, z)
        return carton(x, z, size, angle=angle)

    ends = [placed(side * (length - wall) / 2, 0, (wall, width, height)) for side in (-1, 1)]
    sides = [placed(0, side * (width - wall) / 2, (length, wall, height)) for side in (-1, 1)]
    return [placed(0, 0, (length, width, 0.008)), *ends, *sides]


def can(x, z, radius, height):
    return Cone(np.array([x, height / 2, z]), height / 2, (radius, radius))


def read_to_a_millimetre(scene):
    z = scene.z + np.random.default_rng(0).normal(0, 0.001, scene.z.shape)
    return edgel.find_jumps(edgel.DepthImage(z, scene.camera, 1.0), threads=1)


@pytest.mark.parametrize("grain", [1, 3])
def test_cells_on_two_surfaces_are_cut_apart_whichever_of_their_pixels_are_missing(grain):
    random = np.random.default_rng(grain)
    shapes, holes = (ndimage.gaussian_filter(random.normal(size=(400, 400)), size) for size in (12, grain))
    z = np.where(shapes > 0, 1, 3) + random.normal(0, 0.002, shapes.shape)
    z[holes > 0.8 * holes.std()] = np.nan
    depth = edgel.DepthImage(z, edgel.Camera(500, 500, 200, 200), 1.0)
    cells = binned(edgel.find_jumps(depth, threads=1)._surfaces)
    z = cells.scale / cells.inverse
    assert cells.cut_right[:, :-1][np.abs(np.diff(z, axis=1)) > 0.1].all()
    assert cells.cut_down[:-1][np.abs(np.diff(z, axis=0)) > 0.1].all()


def test_a_box_seen_from_low_against_the_end_of_the_range_is_one_object():
    scene = staged(carton(0, 0, (0.16, 0.1, 0.16), angle=0.5), pitch=11, distance=0.9, size=(480, 360))
    missing = (scene.objects == 1) & (np.arange(360) < 111)[:, None]
    (box,) = found_in(scene, "time_of_flight", missing=missing)
    assert overlap(box.mask, scene.objects == 3) > 0.85


def test_a_lid_is_the_area_of_a_top_and_nothing_of_the_walls():
    scene = staged(carton(0, 0, (0.2, 0.1, 0.15), angle=0.5), distance=0.6)
    frame, upright = read_to_a_millimetre(scene)._surfaces, scene.view[[2, 0, 1]]
    box = scene.objects == 3
    for cells, area in ((box, 0.02), (box & (scene.normals @ scene.view[1] < 0.5), 0)):
        labels = (cells & ~frame.flying).astype(np.int32)
        assert Pieces.of(frame, labels, 1, upright).lid[1] == pytest.approx(area, abs=0.0025)


@pytest.mark.parametrize("pitch", [30, 50, 70])
def test_an_open_box_is_one_object(pitch):
    scene = staged(*open_box(0.18, 0.14, 0.08, 0.3), pitch=pitch, distance=0.6)
    (box,) = found_in(scene, "time_of_flight")
    assert overlap(box.mask, scene.objects > 2) > 0.9


@pytest.mark.parametrize("pitch", [60, 75])
def test_a_mug_seen_from_high_is_one_object_with_its_handle(pitch):
    bars = ((0.056, 0.025, 0.016, 0.005), (0.056, 0.08, 0.016, 0.005), (0.072, 0.0525, 0.005, 0.0325))
    handle = [Box(np.array([x, y, 0]), np.array([dx, dy, 0.007]), np.eye(3)) for x, y, dx, dy in bars]
    turns = np.arange(32) * np.pi / 16
    staves = [carton(0.04 * np.sin(at), 0.04 * np.cos(at), (0.0085, 0.005, 0.1), angle=at) for at in turns]
    scene = staged(can(0, 0, 0.04, 0.006), *staves, *handle, pitch=pitch, distance=0.7, size=(640, 480))
    (mug,) = found_in(scene, "time_of_flight")
    assert overlap(mug.mask, scene.objects > 2) > 0.85


def test_a_flat_thing_in_an_open_box_is_not_its_bottom():
    inner = carton(0, 0, (0.09, 0.07, 0.04), 0.008, 0.8)
    scene = staged(inner, *open_box(0.22, 0.18, 0.08, 0.3), pitch=88, distance=0.6)
    objects = found_in(scene, "time_of_flight")
    assert len(objects) == len(matched(objects, np.clip(scene.objects - 2, 0, 2))) == 2


def test_a_ball_as_high_as_its_bowl_is_not_the_near_wall():
    bowl = Cone(np.array([0, 0.043, 0]), 0.037, (0.03, 0.11), lid=False)
    scene = staged(bowl, Ball(np.array([0, 0.048, 0]), 0.033), pitch=70, distance=0.6)
    objects = found_in(scene, "time_of_flight")
    assert len(objects) == len(matched(objects, np.maximum(scene.objects - 2, 0))) == 2


@pytest.mark.parametrize("pitch", [40, 45])
def test_books_that_are_turned_against_each_other_are_three_objects(pitch):
    books = (((0.28, 0.2), 0.35), ((0.24, 0.17), 0.61), ((0.2, 0.13), 0.18))
    stack = [carton(0, 0, (*size, 0.03), 0.03 * n, angle) for n, (size, angle) in enumerate(books)]
    scene = staged(*stack, pitch=pitch, distance=0.65, size=(640, 480))
    assert len(matched(read_to_a_millimetre(scene).objects(), np.maximum(scene.objects - 2, 0))) == 3


def test_a_scrap_of_a_can_between_two_others_does_not_link_them():
    places = [turn(1, -0.17) @ (x, 0, z) for z in (0, 0.07) for x in (-0.07, 0, 0.07)]
    scene = staged(*(can(x, z, 0.033, 0.12) for x, _, z in places), pitch=25, distance=0.65, size=(640, 480))
    labels = read_to_a_millimetre(scene).objects().labels
    assert len({np.bincount(labels[scene.objects == front]).argmax() for front in (3, 4, 5)} - {0}) == 3


def test_a_scrap_does_not_join_a_box_from_far_beyond_something_nearer():
    ramp = Box(np.array([-0.25, 0.0, 0.1]), np.array([0.15, 0.06, 0.06]), turn(2, -0.1))
    scrap = carton(0.2, 0.1, (0.025, 0.05, 0.045))
    scene = staged(ramp, scrap, carton(0.04, 0, (0.28, 0.04, 0.2)), pitch=40, distance=0.9)
    box = matched(found_in(scene, "time_of_flight"), scene.objects * (scene.objects == 3))[3]
    assert box.size[0] == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize("angle", [0.2, 0.47, 0.9])
def test_a_large_box_is_turned_to_a_fifth_of_a_degree(angle):
    scene = staged(carton(0, 0, (0.4, 0.3, 0.3), angle=angle), pitch=25, distance=1.2)
    (box,) = found_in(scene, "perfect")
    across = turn(1, angle)[:, 2] @ scene.view
    assert abs(box.pose[:3, 0] @ across) < np.radians(0.2)
