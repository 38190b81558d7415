from functools import cache

import numpy as np
import pytest

import edgel
from edgel.samples.parts import Pose, scene
from edgel.samples.video import ball
from tests.tracking.scenes import SIZE, follow, gap, walker


@cache
def world(seed):
    return scene([], seed, size=(SIZE[0] + 120, SIZE[1]), distractors=60, noise=2).image


def stroll(height, frames, pan=0, seed=0):
    """Images and boxes of a figure that walks a fifteenth of its height a frame."""
    grounds = (world(seed)[:, pan * n : pan * n + SIZE[0]] for n in range(frames))
    return [
        walker(ground, 60 + n * height / 15, 150, height, 1 + 0.45 * n) for n, ground in enumerate(grounds)
    ]


@cache
def walkers_model():
    rng = np.random.default_rng(0)
    examples = [walker(world(10 + n % 3), rng.uniform(60, 400), 150, 90, n) for n in range(8)]
    return edgel.learn([image for image, _ in examples], boxes=[box for _, box in examples], threads=1)


def miss(match, box):
    """The distance between the centres, in heights."""
    return np.hypot(*(match.box[:2] - box[:2] + (match.box[2:] - box[2:]) / 2)) / box[3]


@pytest.mark.parametrize(
    ("height", "pan", "skip"), [(30, 0, 0), (30, 3, 0), (100, 0, 0), (100, 3, 0), (60, 0, 1)]
)
def test_a_walker_is_followed_from_one_box(height, pan, skip):
    images, boxes = zip(*stroll(height, 36, pan), strict=True)
    results = follow(edgel.learn([images[0]], boxes=[boxes[0]]), images[skip:])
    for (found, _), box in zip(results[4:], boxes[skip + 4 :], strict=True):
        assert found.track_id.tolist() == [1]
        assert miss(found[0], box) < 0.15
        assert np.all(np.linalg.eigvalsh(found[0].covariance) > 0)


def test_a_walker_who_stood_still_is_followed_and_not_the_background():
    steps = stroll(80, 24, seed=1)
    images, boxes = zip(*[steps[0]] * 12, *steps, strict=True)
    found, _ = follow(edgel.learn([images[0]], boxes=[boxes[0]]), images)[-1]
    assert found.track_id.tolist() == [1]
    assert miss(found[0], boxes[-1]) < 0.15


@pytest.mark.parametrize("several", [False, True])
def test_a_walker_who_vanishes_for_ten_frames_comes_back_as_the_same(several):
    images, boxes = map(list, zip(*stroll(90, 28), strict=True))
    images[12:22] = [world(0)[:, : SIZE[0]]] * 10
    results = follow(walkers_model() if several else edgel.learn([images[0]], boxes=[boxes[0]]), images)
    (before,), (after,) = results[11][0], results[-1][0]
    assert before.track_id == after.track_id
    assert miss(after, boxes[-1]) < 0.15
    assert all(
        before.track_id in lost and before.track_id not in found.track_id for found, lost in results[12:22]
    )


def test_a_look_alike_does_not_take_the_identity_of_a_walker_who_is_hidden():
    ground, images, boxes = np.full(SIZE[::-1], 70, np.uint8) + world(0)[:, : SIZE[0]] // 8, [], []
    for n in range(24):
        image, _ = walker(ground, 60 + 5 * n, 150, 80, 2.6 + 0.45 * n)
        with_both, box = walker(image, 125 + 5 * n, 150, 80, 1 + 0.45 * n)
        images.append(image if n in range(12, 18) else with_both)
        boxes.append(box)
    for n, (found, _) in enumerate(follow(edgel.learn([images[0]], boxes=[boxes[0]]), images)):
        own = [miss(match, boxes[n]) < 0.15 for match in found if match.track_id == 1]
        assert own == ([] if n in range(12, 18) else [True])


@pytest.mark.parametrize(("seed", "growth"), [(1, 1.0), (2, 0.75)])
def test_a_kicked_ball_is_not_reported_while_it_is_gone_and_is_found_far_away(seed, growth):
    def path(n):
        return Pose(70 + 2 * n, 220) if n < 16 else Pose(400 - 5 * n, 10 + 4 * n)

    ground = np.dstack([world(1)[:, : SIZE[0]] * share for share in (0.5, 0.8, 0.4)])
    images = [ball(ground, path, n, 16 * (growth if n > 16 else 1), seed) for n in range(24)]
    images[10:17] = [ground.astype(np.uint8)] * 7
    results = follow(edgel.learn([images[0]], boxes=[(54.5, 204.5, 32, 32)]), images)
    assert all(len(found) == 0 and lost == (1,) for found, lost in results[10:17])
    for n in (9, 21, 22, 23):
        assert results[n][0].track_id.tolist() == [1]
        assert gap(results[n][0][0], path(n)) < 5


def test_two_walkers_of_a_kind_pass_each_other_under_a_moving_camera():
    frames, names = [], [set(), set()]
    for n in range(30):
        image, far = walker(world(2)[:, 3 * n : 3 * n + SIZE[0]], 330 - 8 * n, 120, 80, 0.5 * n, (200, 240))
        image, near = walker(image, 70 + 8 * n, 170, 110, 2 + 0.4 * n)
        frames.append((image, far, near))
    for (found, _), (_, *boxes) in zip(
        follow(walkers_model(), [each[0] for each in frames]), frames, strict=True
    ):
        for name, box in zip(names, boxes, strict=True):
            name |= {match.track_id for match in found if miss(match, box) < 0.1}
    assert [len(name) for name in names] == [1, 1]
    assert set(found.track_id) == names[0] | names[1]


def test_one_of_a_kind_that_never_moves_is_tracked():
    image, box = walker(world(3), 200, 150, 100, 1)
    for found, _ in follow(walkers_model(), [image[:, 2 * n : 2 * n + SIZE[0]] for n in range(20)]):
        assert found[0].track_id == 1
    assert miss(found[0], np.subtract(box, (38, 0, 0, 0))) < 0.1


@pytest.mark.parametrize(("name", "who", "shrink"), [("pets09_s3mf1", 1, 3), ("tud_campus", 3, 1)])
def test_a_real_pedestrian_is_kept_from_one_box(data, name, who, shrink):
    from benchmarks.tracking import ours
    from benchmarks.tracking_data import clip

    sequence = clip(name).resized(1 / shrink)
    truth = np.array([boxes[who] for boxes in sequence.boxes[:45]])
    boxes = np.array(list(ours(sequence.frames[:45], truth[0])))
    gaps = np.hypot(*(boxes[:, :2] - truth[1:, :2] + (boxes[:, 2:] - truth[1:, 2:]) / 2).T)
    assert np.mean(gaps <= 20 / shrink) >= 0.9
