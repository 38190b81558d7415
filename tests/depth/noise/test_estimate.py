"""The noise model, its estimate, and the ways to give one."""

import json
from dataclasses import asdict

import numpy as np
import pytest

from edgel import DepthImage, EdgelError, Noise, estimate_noise, find_jumps
from edgel.depth.noise.model import PRESETS
from edgel.depth.scoring import Truth
from edgel.samples.rooms import room
from edgel.samples.sensors import sense


@pytest.fixture(scope="module")
def scene():
    return room(2)


@pytest.fixture(scope="module")
def reading(scene):
    return sense(scene, "time_of_flight")


@pytest.mark.parametrize(
    ("sensor", "options", "blur", "correlation"),
    [
        ("structured_light", {"strength": 2}, 0, 0),
        ("time_of_flight", {}, 0, 0),
        ("time_of_flight", {"strength": 5}, 0, 0),
        ("stereo", {}, 0.8, 1.5),
        ("stereo", {"blur": 1.6}, 1.6, 1.5),
    ],
)
def test_one_frame_gives_the_noise_blur_and_correlation(scene, sensor, options, blur, correlation):
    reading = sense(scene, sensor, **options)
    noise = estimate_noise(reading.depth)
    low, high = np.quantile(noise.sigma(scene.z[::7, ::7]) / reading.sigma[::7, ::7], (0.05, 0.95))
    assert 0.8 < low < high < 1.3
    assert noise.blur == pytest.approx(blur, abs=0.3)
    assert noise.correlation == pytest.approx(correlation, abs=0.3)


def test_the_step_of_structured_light_grows_with_the_square_of_the_depth(scene):
    z = np.array([2.0, 3.0, 4.0])
    assert np.allclose(estimate_noise(sense(scene).depth).step(z), z**2 / 348, rtol=0.15)


def test_a_render_has_no_noise(scene):
    assert estimate_noise(scene.z).sigma(3.0) < 1e-4


def test_a_sequence_tells_noise_from_a_rough_surface():
    random = np.random.default_rng(0)
    frames = 2 + random.normal(0, 0.02, (100, 120)) + random.normal(0, 0.002, (4, 100, 120))
    assert estimate_noise(frames[0]).sigma(2) > 0.015
    assert 0.002 < estimate_noise(frames).sigma(2) < 0.003
    assert estimate_noise(list(frames)) == estimate_noise(frames)


def test_a_sequence_agrees_with_the_truth(scene):
    readings = [sense(scene, "time_of_flight", seed) for seed in range(3)]
    noise = estimate_noise(reading.depth for reading in readings)
    assert np.median(noise.sigma(scene.z) / readings[0].sigma) == pytest.approx(1, abs=0.1)


def test_a_moving_sequence_is_refused(scene):
    z = sense(scene, "time_of_flight").depth.z
    with pytest.raises(EdgelError, match="still scene"):
        estimate_noise([z[12:, 12:], z[:-12, :-12]])


@pytest.mark.parametrize("slope", [0.5, 1, 2])
def test_a_corner_is_neither_blur_nor_a_jump(slope):
    y, x = np.mgrid[-60:60, -80:80] / 130
    z = 1 / (1 + slope * np.abs(x + 0.4 * y)) + np.random.default_rng(0).normal(0, 0.001, x.shape)
    jumps = find_jumps(z)
    assert jumps.noise.blur == 0
    assert not jumps.mask.any()


@pytest.mark.parametrize("frames", [[], [np.ones((4, 4)), np.ones((4, 5))], np.zeros((9, 9)), "frame.png"])
def test_bad_frames_are_refused(frames):
    with pytest.raises(EdgelError):
        estimate_noise(frames)


def test_a_model_passed_back_gives_the_same_result(reading):
    first = find_jumps(reading.depth)
    stored = Noise(**json.loads(json.dumps(asdict(first.noise))))
    assert stored == first.noise == estimate_noise(reading.depth)
    assert np.array_equal(find_jumps(reading.depth, noise=stored).probability, first.probability)


@pytest.mark.parametrize("way", ["preset", "number", "function", "map"])
def test_each_way_to_give_the_noise(reading, way):
    given = {"preset": "kinect2", "number": 0.004, "function": lambda z: 0.001 * z, "map": reading.sigma}[way]
    jumps = find_jumps(reading.depth, noise=given)
    assert Truth(reading.truth, reading.ignore).score(jumps.mask).f > 0.98
    assert 0.0025 < jumps.noise.sigma(3.0) < 0.0041
    assert jumps.flying[reading.flying].mean() > 0.9


def test_a_given_noise_is_believed():
    z = np.where(np.arange(60) < 30, 1.0, 1.05) * np.ones((40, 1))
    assert find_jumps(z, noise=0.002).mask.sum() == 40
    assert not find_jumps(z, noise=0.05).mask.any()
    sigma = np.where(np.arange(40) < 20, 0.05, 0.002)[:, None] * np.ones(60)
    assert np.array_equal(find_jumps(z, noise=sigma).mask[:, 29], np.arange(40) >= 20)


@pytest.mark.parametrize(
    "noise", ["kinect9", -1, np.nan, np.ones((3, 3)), lambda z: -z, lambda z: z[:1, None], {"sigma": 1}, True]
)
def test_bad_noise_is_refused(reading, noise):
    with pytest.raises(EdgelError):
        find_jumps(reading.depth, noise=noise)


def test_a_model_for_another_unit_or_kind_is_refused(reading):
    metres, millimetres = reading.depth, 1000 * reading.depth.z
    for frame, noise in (
        (millimetres, "kinect2"),
        (millimetres, estimate_noise(metres)),
        (metres, estimate_noise(millimetres)),
    ):
        with pytest.raises(EdgelError, match="same unit"):
            find_jumps(frame, noise=noise)
    with pytest.raises(EdgelError, match=r"depth.*disparity"):
        find_jumps(metres, kind="disparity", noise="kinect2")


def test_a_relative_model_follows_the_frames_scale(reading):
    d = 1 / reading.depth.z.astype(float)
    first = find_jumps(DepthImage(d, kind="relative"))
    # Rounding may tip a cut whose odds are even.
    assert np.sum(find_jumps(50 * d - 9, kind="relative", noise=first.noise).mask != first.mask) <= 2


def test_presets_follow_their_published_laws():
    assert PRESETS["kinect2"].sigma(4.0) == pytest.approx(0.0043, rel=0.02)
    assert PRESETS["d435"].sigma([[2.0]]) == pytest.approx(0.0183, rel=0.02)


@pytest.mark.parametrize(
    "fields",
    [
        {"values": ()},
        {"values": (2, 1)},
        {"values": (-1, 1)},
        {"values": "ab"},
        {"sigmas": (1, np.inf)},
        {"steps": (1,)},
        {"blur": -1},
        {"correlation": None},
        {"kind": "height"},
        {"metric": "yes"},
    ],
)
def test_a_bad_model_is_refused(fields):
    with pytest.raises(EdgelError):
        Noise(**{"values": (1, 2), "sigmas": (0.1, 0.2), **fields})
