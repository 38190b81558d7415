"""The sample rooms' truth, and the sensors that see them."""

import numpy as np
import pytest

from edgel import DepthImage, EdgelError
from edgel.depth.scoring import Truth
from edgel.samples.rooms import room
from edgel.samples.sensors import sense


@pytest.fixture(scope="module")
def scene():
    return room(4, (320, 240))


def test_normals_face_the_camera_and_are_square_to_their_surfaces(scene):
    points = scene.camera.rays(320, 240) * scene.z[..., None]
    assert np.all(np.sum(points * scene.normals, axis=-1) < 0)
    chords, same = np.diff(points, axis=1), np.diff(scene.surfaces, axis=1) == 0
    assert np.abs(np.sum(chords * (scene.normals[:, 1:] + scene.normals[:, :-1]), axis=-1))[same].max() < 1e-4


def test_steps_lie_between_objects_and_contact_lines_have_none(scene):
    borders, steps, rises = np.diff(scene.objects, axis=0) != 0, scene.steps[1, :-1], np.diff(scene.z, axis=0)
    assert not steps[~borders].any()
    assert 0.02 < np.mean(steps[borders] == 0) < 0.5
    large = np.abs(steps) > 0.3
    assert np.median(steps[large] / rises[large]) == pytest.approx(1, abs=0.03)


def test_truth_from_clean_depth_agrees_with_the_ray_cast(scene):
    derived = sense(DepthImage(scene.z, scene.camera), "perfect").truth
    assert Truth(scene.jumps).score(derived).f > 0.95


@pytest.mark.parametrize("sensor", ["structured_light", "time_of_flight", "stereo"])
def test_the_noise_is_as_stated(scene, sensor):
    reading = sense(scene, sensor, strength=2)
    assert np.std(((reading.depth.z - scene.z) / reading.sigma)[reading.good]) == pytest.approx(1, abs=0.1)
    assert np.array_equal(reading.depth.z, sense(scene, sensor, strength=2).depth.z)


def test_shadows_and_holes_spare_the_nearer_side(scene):
    missing = np.isnan(sense(scene, shadows=12, holes=20).depth.z)
    assert missing.sum() > 3 * scene.jumps.sum()
    assert not missing[scene.jumps].any()


def test_an_unknown_sensor_is_refused(scene):
    with pytest.raises(EdgelError, match="sonar"):
        sense(scene, "sonar")
