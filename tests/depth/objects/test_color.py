import numpy as np
import pytest

from tests.depth.objects.scenes import carton, found_in, generated, matched, overlap, staged

Y, X = np.mgrid[:240, :320]
PATCH = (np.abs(X - 90) < 25) & (np.abs(Y - 150) < 15)


def test_a_pattern_and_shadows_are_no_objects():
    scene = generated(seed=4, pattern=True)
    objects = found_in(scene, color=scene.picture)
    assert len(matched(objects, scene.labels)) == len(scene.kinds)
    assert all(np.mean(scene.labels[one.mask] > 0) > 0.6 for one in objects)


@pytest.mark.parametrize("sensor", ["structured_light", "stereo", "perfect"])
def test_print_on_the_table_is_no_object_even_beside_one(sensor):
    scene = staged(carton(0, 0, (0.15, 0.1, 0.1)))
    picture, table = scene.picture.copy(), scene.objects == 2
    picture[PATCH & table] = 20, 160, 40
    picture[(np.hypot(X - 190, Y - 125) < 25) & table] = 10, 10, 10
    (box,) = found_in(scene, sensor, picture)
    assert overlap(box.mask, scene.objects == 3) > 0.85


def test_a_sheet_within_the_noise_is_found_by_its_colour_alone():
    scene = staged(carton(0.1, 0, (0.12, 0.08, 0.0012)))
    assert len(found_in(scene, "time_of_flight")) == 0
    (sheet,) = found_in(scene, "time_of_flight", scene.picture)
    assert overlap(sheet.mask, scene.objects == 3) > 0.9 and not sheet.from_support


def test_a_thing_with_no_depth_is_placed_on_its_support_and_says_so():
    scene = staged(carton(0.1, 0.05, (0.15, 0.08, 0.002), angle=0.4))
    black = scene.objects == 3
    picture = np.where(black[..., None], np.uint8(12), scene.picture)
    (thing,) = objects = found_in(scene, color=picture, missing=black | PATCH)
    assert thing.from_support and thing.height == 0 and overlap(thing.mask, black) > 0.9
    np.testing.assert_allclose(thing.size, (0.15, 0.08, 0), atol=0.008)
    plane = objects.supports[thing.support]
    np.testing.assert_allclose(thing.points @ plane.normal + plane.offset, 0, atol=1e-4)


def test_colour_completes_a_thing_that_is_half_missing():
    scene = staged(carton(0, 0, (0.3, 0.1, 0.1)))
    whole = scene.objects == 3
    (box,) = found_in(scene, color=scene.picture, missing=whole & (X > 170) & (X < 200))
    assert overlap(box.mask, whole) > 0.93
