import numpy as np
import pytest

import edgel
from edgel.samples.solids import Cone
from tests.depth.objects.scenes import carton, found_in, matched, staged

FLOOR = (5.9, 5.9)


def can(x, z, radius, height, base=0.0):
    return Cone(np.array([x, base + height / 2, z]), height / 2, (radius, radius))


def things(scene, first=3):
    return scene.objects * (scene.objects >= first)


def objects_of(z, scene):
    return edgel.find_jumps(edgel.DepthImage(z, scene.camera, 1.0), threads=1).objects()


def test_a_bottle_that_shows_only_its_top_stands_on_the_table():
    scene = staged(can(0, 0, 0.035, 0.3), pitch=90, distance=0.9)
    (bottle,) = found_in(scene)
    assert bottle.height == pytest.approx(0.3, abs=0.005)


def test_a_thing_with_a_plain_gap_under_it_is_background():
    scene = staged(carton(0, 0, (0.06, 0.06, 0.06), 0.4), pitch=20, distance=1.4)
    assert (scene.objects == 3).sum() > 80 and len(found_in(scene, "perfect")) == 0


@pytest.mark.parametrize("places", [(0,), (-0.45, 0.45)], ids=["alone", "two-of-one-height"])
def test_tall_cartons_on_a_floor_are_objects(places):
    cartons = [carton(x, 0, (0.5, 0.4, 0.4), angle=0.3) for x in places]
    scene = staged(*cartons, pitch=85, distance=2.0, table=FLOOR)
    objects = found_in(scene, "time_of_flight")
    assert len(objects.supports) == 1 and len(matched(objects, things(scene))) == len(places)


def test_a_low_table_that_is_seen_from_above_supports_what_is_on_it():
    solids = carton(0, 0, (0.5, 0.4, 0.02), 0.43), can(0, 0, 0.05, 0.12, 0.45)
    scene = staged(*solids, pitch=90, distance=1.6, table=FLOOR)
    (one,) = found_in(scene, "time_of_flight")
    assert one.height == pytest.approx(0.12, abs=0.01)


def test_a_small_table_that_is_read_in_patches_is_a_support():
    # Its parts are a little out of line, as a sensor reads a mesh. A lower shelf lies beside it.
    parts = carton(-0.1, 0, (0.32, 0.28, 0.01), 0.29), carton(0.18, 0, (0.2, 0.28, 0.01), 0.294)
    shelf = carton(0, 0.3, (0.9, 0.35, 0.01), 0.05)
    scene = staged(*parts, shelf, can(-0.1, 0, 0.03, 0.08, 0.3), pitch=90, distance=0.72, table=(0.01, 0.01))
    objects = found_in(scene, "time_of_flight")
    assert matched(objects, things(scene, 6))[6].height == pytest.approx(0.08, abs=0.005)
    assert (objects.labels[scene.objects == 3] > 0).mean() < 0.01


def test_a_thing_beside_a_board_is_not_lost_in_the_noise_of_the_board():
    board = carton(-0.25, 0, (0.6, 0.9, 0.016)), carton(0.3, 0.25, (0.5, 0.4, 0.016))
    scene = staged(*board, carton(0.17, -0.1, (0.08, 0.08, 0.044)), pitch=88, distance=0.9)
    objects = objects_of(scene.z + np.random.default_rng(0).normal(0, 0.002, scene.z.shape), scene)
    assert 5 in matched(objects, things(scene, 5))


@pytest.mark.parametrize("level", [308, 348])
def test_a_square_on_table_with_three_readings_is_a_support(level):
    scene = staged(pitch=90, distance=348 / level, table=(2, 2))
    disparity = np.round(348 / scene.z + np.random.default_rng(0).normal(0, 0.33, scene.z.shape))
    objects = objects_of(np.round(348 / disparity, 3), scene)
    assert len(objects) == 0 and objects.supports[0].mask[scene.objects == 2].mean() > 0.95
