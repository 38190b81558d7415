"""The accuracy that is promised, with default settings, on photographs with distractors and noise."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from scipy.stats import chi2

import edgel
from edgel.samples.parts import DARK, LIGHT, MID_GREY, PARTS, Pose, scatter, scene, table
from edgel.samples.sensors import sense
from edgel.shape.silhouette import silhouette
from edgel.shape.sources import as_source
from tests.shape.rigid.scenes import NAMES, assert_at, model, noisy, photograph, warped


def trials(count, options):
    """The error and covariance of each part that was found, and the number of other matches."""
    errors, covariances, false = [], [], 0
    for seed in range(count):
        name = NAMES[seed % len(NAMES)]
        settings = {"tone": (LIGHT, DARK)[seed // len(NAMES) % 2], **options(seed)}
        made = scene(PARTS[name], seed, background=photograph(seed), **settings)
        matches = model(name).find(made.image, threads=1)
        error = made.poses[0].errors(matches)
        right = np.abs(error).max(axis=1) < 1
        errors += list(error[right])
        covariances += list(matches.covariance[right])
        false += np.sum(~right)
    return np.array(errors), np.array(covariances), false


@pytest.mark.parametrize(
    ("options", "found", "error"),
    [
        (lambda seed: {}, 1, 0.03),
        (lambda seed: {"covered": 0.3}, 0.9, 0.05),
        (lambda seed: {"outside": 0.2 + 0.25 * seed / 29}, 0.9, 0.05),
        (lambda seed: {"tone": MID_GREY}, 0.8, 0.1),
    ],
    ids=["plain", "covered", "border", "mid-grey"],
)
def test_parts_are_found_and_placed(options, found, error):
    errors, _, false = trials(30, options)
    assert len(errors) >= found * 30
    assert false <= 30 - len(errors)
    assert np.median(np.hypot(errors[:, 0], errors[:, 1])) <= error
    assert np.median(np.abs(errors[:, 2])) <= error


def test_the_95_percent_region_holds_the_true_pose_about_that_often():
    errors, covariances, _ = trials(120, lambda seed: {"distractors": 4})
    distances = np.einsum("ni,nij,nj->n", errors, np.linalg.inv(covariances), errors)
    assert 0.9 <= np.mean(distances < chi2.ppf(0.95, 4)) <= 0.99


@pytest.mark.parametrize("seed", range(6))
def test_a_part_that_opencv_pasted_is_placed(seed):
    part = PARTS[NAMES[seed]]
    (pose,) = scatter([part], (640, 480), np.random.default_rng(seed))
    alpha = warped(part.picture(255, 0), (63.5, 63.5), pose, (640, 480)) / 255
    assert_at(model(NAMES[seed]).find(noisy(240 * alpha + (1 - alpha) * 0.7 * photograph(seed))), [pose])


@pytest.mark.parametrize(
    ("index", "box"), [(0, (250, 90, 128, 128)), (1, (200, 60, 150, 100)), (3, (200, 140, 100, 100))]
)
def test_a_box_in_a_photograph_is_found_turned(index, box):
    image, pose = photograph(index), Pose(310.4, 251.7, 40 + 100 * index, 0.85 + 0.1 * index)
    centre = box[0] + (box[2] - 1) / 2, box[1] + (box[3] - 1) / 2
    assert_at(edgel.learn([image], [box]).find(noisy(warped(image, centre, pose, (640, 480)))), [pose], 0.15)


@pytest.mark.parametrize(("side", "degrees"), [(16, 1.5), (40, 0.4), (1000, 0.02)])
def test_templates_of_any_size(side, degrees):
    part = PARTS["latch"].resized(side)
    made = scene(part, 1, size=(side + 300, side + 200), distractors=4)
    assert_at(edgel.learn([part.picture()]).find(made.image), made.poses, 0.1, degrees)


@pytest.mark.parametrize(("contrast", "noise"), [(0.1, 3), (1, 25)])
def test_low_contrast_and_heavy_noise(contrast, noise):
    made = scene(PARTS["lever"], 2, background=photograph(1), noise=0)
    assert_at(model("lever").find(noisy(10 + contrast * made.image, sigma=noise)), made.poses, 0.15)


def test_flat_parts_on_a_table_are_found_in_depth():
    found = []
    for seed, sensor in enumerate(["structured_light", "time_of_flight", "stereo", "structured_light"]):
        depth, poses = table(list(PARTS.values()), 10 + seed)
        source = as_source(sense(depth, sensor, seed).depth)
        for name, pose in zip(NAMES, poses, strict=True):
            errors = pose.errors(model(name).find(source))
            found.append(len(errors) == 1 and np.abs(errors).max() < 2)
    assert np.mean(found) >= 0.95


def test_a_part_is_learned_from_depth():
    (first, (start,)), (second, (pose,)) = (table([PARTS["lever"]], seed, size=(320, 240)) for seed in (0, 1))
    learned = edgel.learn([first], [(start.x - 69.5, start.y - 69.5, 140, 140)])
    moved = Pose(pose.x, pose.y, pose.angle - start.angle, pose.scale / start.scale)
    assert_at(learned.find(second, scales=(0.6, 1.6)), [moved], 1.5, 1.5)


@pytest.mark.parametrize("radius", [8, 12, 18])
def test_tablets_that_are_not_quite_round_are_all_found_at_their_own_size(radius):
    rng, turn, size = np.random.default_rng(1), np.linspace(0, 2 * np.pi, 90, endpoint=False), (300, 240)
    cover = np.zeros(size[::-1])
    for row, column in np.ndindex(4, 5):
        bumps = 0.03 * np.cos(2 * turn + rng.uniform(0, 7)) + 0.02 * np.cos(3 * turn + rng.uniform(0, 7))
        rim = 60 * complex(column + 0.5, row + 0.5) + radius * (1 + bumps) * np.exp(1j * turn)
        cover += silhouette(np.column_stack([rim.real, rim.imag]), size)
    image = noisy(gaussian_filter(60 + 160 * cover, 0.8), sigma=1)
    found = edgel.learn([image], [(6, 6, 48, 48)]).find(image)
    assert len(found) == 20 and np.abs(found.scale - 1).max() < 0.05
