import numpy as np
import pytest
from scipy.ndimage import affine_transform

from edgel import Edgels
from edgel.samples.parts import PARTS, Pose, scene
from edgel.samples.video import Actor, video
from edgel.shape.sobel import PhotoEdgels
from edgel.tracking.cells import Grid
from edgel.tracking.colour import UNSEEN, Palette
from edgel.tracking.dcf import RidgeFilter
from edgel.tracking.egomotion import camera_motion, gaps
from edgel.tracking.kalman import Motion
from edgel.tracking.movers import Movers
from edgel.tracking.stature import Stature
from tests.tracking import naive
from tests.tracking.scenes import SIZE, walker


def scattered(rng, count):
    x, y = np.divmod(rng.choice(900, count, replace=False), 30) + rng.uniform(2.6, 3.4, (2, count))
    return Edgels(x, y, rng.uniform(-np.pi, np.pi, count), np.full(count, 0.2), rng.uniform(1, 3, count))


@pytest.mark.parametrize("angle", [0, 37, -170, 1000])
def test_orientation_channels(angle):
    grid, pose, edgels = (
        Grid(10, 8, 2.5),
        np.array([17.2, 16.1, angle, 0.2]),
        scattered(np.random.default_rng(0), 300),
    )
    np.testing.assert_allclose(
        grid.orientations(edgels, pose), naive.orientations(grid, edgels, pose), atol=1e-4
    )


def test_the_filter_solves_the_ridge_regression_over_all_its_views():
    rng = np.random.default_rng(1)
    views, wanted = rng.random((3, 2, 10, 8), np.float32), rng.random((10, 8))
    penalty = np.full((10, 8), np.inf)
    penalty[3:8, 2:6] = rng.uniform(0.5, 2, (5, 4))
    ridge = RidgeFilter(2, wanted, penalty)
    for view, rate in zip(views, (1, 0.5, 0.2), strict=True):
        ridge.learn(view, rate, 30)
    np.testing.assert_allclose(ridge.weights, naive.ridge(views, (0.4, 0.4, 0.2), wanted, penalty), atol=1e-4)
    moved = np.roll(views[0] - views[0].mean(axis=(1, 2), keepdims=True), (-1, 2), (1, 2))
    assert ridge.respond(views[0])[6, 2] == pytest.approx(np.vdot(ridge.weights, moved), abs=1e-4)


def test_the_palette_pools_tones_and_tells_the_objects_colours():
    image = np.random.default_rng(2).integers(0, 90, (40, 40, 3), np.uint8)
    image[15:25, 15:25] = (250, 20, 20)
    grid, pose = Grid(12, 14, 2.0), np.array([20.5, 20.5, 0, 0])
    palette = Palette(image, grid, pose)
    colours = palette.read(image, grid, pose)
    np.testing.assert_allclose(colours.tones, naive.tones(image, grid, 20.5, 20.5), atol=1e-5)
    palette.learn(colours, np.stack([np.abs(grid.quarters) < 2, np.abs(grid.quarters) > 4]).astype(float), 1)
    share = palette.read(image, grid, pose - (16, 0, 0, 0)).share
    assert share[6, 13] > 0.9 and share[6, 8] < 0.1
    assert share[6, 0] == pytest.approx(UNSEEN)


def test_gaps():
    rng = np.random.default_rng(3)
    now, before, back = scattered(rng, 200), scattered(rng, 700), np.eye(3)
    back[:2, 2] = 1.3, -0.4
    expected = naive.gaps(now, before, back[:2, 2])
    assert 30 < np.isfinite(expected).sum() < 170
    np.testing.assert_allclose(gaps(now, before, back, 0, (40, 40)), expected, atol=1e-4)


def test_the_cameras_motion_is_measured_or_refused():
    first, other = (scene([], seed, size=SIZE, distractors=60).image for seed in (0, 1))
    back = np.array([[1.004, -0.005, 17.3], [0.005, 1.004, -9.6], [0, 0, 1]])
    second = affine_transform(first.T, back, mode="nearest").T
    before = {level: PhotoEdgels(first).edgels(level) for level in range(4)}
    corners = np.array([(0, 0, 1), (*SIZE, 1)]).T
    np.testing.assert_allclose(
        camera_motion(PhotoEdgels(second).edgels, before, SIZE) @ corners, back @ corners, atol=0.3
    )
    assert camera_motion(PhotoEdgels(other).edgels, before, SIZE) is None


def test_moving_edges_tell_a_walker_from_its_legs_and_from_the_ground():
    ground, history = scene([], 0, size=(420, 300), distractors=60).image, []
    for n in range(3):
        image, box = walker(ground[:, 5 * n : 5 * n + 400], 150 + 9 * n, 150, 120, n)
        movers = Movers(PhotoEdgels(image), history)
        history = movers.history
    whole, legs = (movers.witness(np.add(box, (0, cut, 0, -cut))) for cut in (0, 55))
    assert whole.mobility == 1
    assert whole.wholeness > max(legs.wholeness + 0.3, 0.4)
    assert movers.witness(np.add(box, (130, 0, 0, 0))).mobility < 0.2


def test_motion_coasts_through_the_half_turn_and_grows_unsure():
    def truth(n):
        return np.array([3.0 * n, 50 - 2 * n, (150 + 4 * n + 180) % 360 - 180, 0])

    motion = Motion(truth(0), 100)
    for n in range(1, 31):
        motion.predict()
        if n <= 20:
            motion.correct(truth(n), np.full(4, 1e-3))
            sure = motion.spread
    np.testing.assert_allclose(motion.error(truth(30)), 0, atol=0.1)
    assert np.all(motion.spread > 3 * sure)


def test_video_is_repeatable_and_says_how_much_can_be_seen():
    actor = Actor(PARTS["cam"], lambda n: Pose((200, 200, 399.5, 600)[n], 150), hidden={1})
    first, second = (list(video([actor], 4, 7, size=SIZE)) for _ in range(2))
    assert all(np.array_equal(a.image, b.image) for a, b in zip(first, second, strict=True))
    np.testing.assert_allclose([frame.visible[0] for frame in first], (1, 0, 0.5, 0), atol=0.15)
    assert np.mean(np.abs(first[0].image.astype(int) - first[3].image) > 15) > 0.3


def test_a_size_is_odd_only_among_enough_others():
    stature = Stature()
    assert stature.oddness(40) == 0
    stature.learn([(100, 0.1), (40, -1)])
    at_first = stature.oddness(40)
    for _ in range(30):
        stature.learn([(90, 0.5), (120, 0.5)])
    assert stature.oddness(90) == stature.oddness(120) == 0
    assert min(stature.oddness(40), stature.oddness(250)) > 2 > 1 > at_first > 0
    for _ in range(300):
        stature.learn([(40, 0.5)])
    assert stature.oddness(40) == 0
