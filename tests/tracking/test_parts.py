import gc
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import edgel
from edgel.samples.parts import PARTS, Pose, gear, scene
from edgel.samples.video import Actor, leaping, video, wander
from edgel.shape.silhouette import silhouette
from edgel.tracking.detector import Detector
from edgel.tracking.lifecycle import MEMORY
from tests.tracking.scenes import SIZE, clip, follow, gap, part_model, plain


@pytest.mark.parametrize(("name", "seed"), [("bracket", 1), ("gear", 2), ("clip", 3)])
def test_a_part_hidden_for_ten_frames_is_lost_and_comes_back_as_itself(name, seed):
    hidden = range(8, 18)
    frames = clip(name, wander(seed, SIZE, 70), 24, hidden, seed)
    for number, (found, lost) in enumerate(follow(part_model(name), frames)):
        if number in hidden:
            assert (len(found), lost) == (0, (1,))
        else:
            assert (found.track_id.tolist(), lost) == ([1], ())
            assert gap(found[0], frames[number].poses[0]) < 0.2


def test_a_still_part_that_is_hidden_is_not_reported():
    frames = clip("lever", lambda number: Pose(200, 150, 30), 18, range(6, 16))
    seen = [found.track_id.tolist() for found, _ in follow(part_model("lever"), frames)]
    assert seen == [[1]] * 6 + [[]] * 10 + [[1]] * 2


def test_a_part_that_leaves_the_frame_comes_back_as_itself():
    frames = clip("cam", lambda n: Pose(490 - 0.55 * (n - 20) ** 2, 100 + 2.5 * n, 3 * n), 41)
    results = follow(part_model("cam"), frames)
    gone = [results[number] for number, frame in enumerate(frames) if frame.visible[0] == 0]
    assert len(gone) >= 10
    assert all(len(found) == 0 and lost == (1,) for found, lost in gone)
    assert {match.track_id for found, _ in results for match in found} == {1}
    assert gap(results[-1][0][0], frames[-1].poses[0]) < 0.2


def test_the_next_part_on_a_belt_is_a_new_one():
    frames = [plain(PARTS["latch"], Pose(-70 + 18 * (number % 30), 150)) for number in range(15, 45)]
    identities = [match.track_id for found, _ in follow(part_model("latch"), frames) for match in found]
    assert identities == sorted(identities)
    assert set(identities) == {1, 2}


def test_a_track_is_given_up_once_and_its_identity_is_not_used_again():
    there = plain(PARTS["cam"], Pose(80, 80), (160, 160))
    tracker, ended = edgel.Tracker(part_model("cam"), threads=1), []
    for image in [there] + [np.zeros_like(there)] * (MEMORY + 3):
        tracker.update(image)
        ended += tracker.ended
    assert (ended, tracker.lost) == ([1], ())
    assert tracker.update(there).track_id.tolist() == [2]


def test_twins_that_cross_keep_their_identities_and_a_newcomer_gets_its_own():
    paths = [
        lambda n: Pose(90 + 13 * n, 110, 2 * n),
        lambda n: Pose(550 - 13 * n, 140, 90 - 2 * n),
        lambda n: Pose(-150 + 14 * n, 360, 45),
    ]
    frames = list(video([Actor(PARTS["bracket"], path) for path in paths], 32, 4))
    names = [set(), set(), set()]
    for frame, (found, _) in zip(frames, follow(part_model("bracket"), frames), strict=True):
        for match in found:
            gaps = [gap(match, pose) for pose in frame.poses]
            assert min(gaps) < 2
            names[np.argmin(gaps)].add(match.track_id)
    assert sorted(map(sorted, names)) == [[1], [2], [3]]
    assert len(found) == 3


@pytest.mark.parametrize("growth", [0.025, -0.025])
def test_scale_is_followed_beyond_the_range_of_find(growth):
    poses = [Pose(200 + number, 150, 2 * number, np.exp(growth * number)) for number in range(32)]
    frames = [plain(PARTS["bracket"], pose) for pose in poses]
    found, _ = follow(part_model("bracket"), frames)[-1]
    assert len(part_model("bracket").find(frames[-1])) == 0
    assert found.track_id.tolist() == [1]
    assert found[0].scale == pytest.approx(poses[-1].scale, rel=0.005)


def test_jumps_and_fast_turns_cost_no_frame_and_no_precision():
    poses = [Pose(120 + 3 * n + 70 * (n > 7), 150, 3 * n + 25 * max(n - 11, 0)) for n in range(18)]
    results = follow(part_model("lever"), [plain(PARTS["lever"], pose) for pose in poses])
    for (found, _), pose in zip(results, poses, strict=True):
        assert found.track_id.tolist() == [1]
        assert gap(found[0], pose) < 0.1
        assert abs((found[0].angle - pose.angle + 180) % 360 - 180) < 0.1


def test_a_symmetric_part_turns_smoothly_through_rescans():
    wheel = gear(8, keyway=False)
    frames = [plain(wheel, Pose(200, 150, 4 * number)) for number in range(50)]
    angles = [found[0].angle for found, _ in follow(edgel.learn([wheel.picture()]), frames)]
    np.testing.assert_allclose(np.diff(angles) % 360, 4, atol=0.2)


def test_a_part_boxed_among_leaves_is_followed_exactly_and_leaves_no_ghost():
    frames = clip("bracket", lambda n: Pose(99.5 + 7 * n, 119.5 + n, 3 * n), 32, range(14, 24), seed=5)
    results = follow(edgel.learn([frames[0].image], boxes=[(40, 60, 120, 120)]), frames)
    assert [found.track_id.tolist() for found, _ in results] == [[1]] * 14 + [[]] * 10 + [[1]] * 8
    assert gap(results[-1][0][0], frames[-1].poses[0]) < 0.3


def test_the_first_update_is_what_find_gives_even_with_an_origin():
    model = replace(part_model("cam"), origin=(10.0, 20.0))
    image = clip("cam", wander(0, SIZE), 1)[0].image
    tracked, found = edgel.Tracker(model).update(image), model.find(image)
    assert len(found) == 1
    for name in ("x", "y", "angle", "scale", "score", "box", "covariance", "outline"):
        np.testing.assert_array_equal(getattr(tracked, name), getattr(found, name))


def test_nothing_is_tracked_where_there_is_nothing():
    assert not any(len(found) or lost for found, lost in follow(part_model("cam"), video([], 8, size=SIZE)))


def test_a_part_outside_the_region_is_not_reported():
    frames = [plain(PARTS["cam"], Pose(100 + 10 * number, 150)) for number in range(20)]
    results = follow(part_model("cam"), frames, region=(145, 0, 100, 300))
    assert [round(match.x) for found, _ in results for match in found] == list(range(150, 250, 10))


def test_depth_frames():
    poses = [Pose(100 + 8 * number, 150, 3 * number) for number in range(20)]
    rng, frames = np.random.default_rng(0), []
    for number, pose in enumerate(poses):
        raised = (PARTS["bracket"].cover(pose, SIZE) > 0.5) & (number not in range(7, 17))
        frames.append(edgel.DepthImage(1 - 0.03 * raised + rng.normal(0, 0.001, raised.shape), unit=1.0))
    results = follow(part_model("bracket"), frames)
    assert [found.track_id.tolist() for found, _ in results] == [[1]] * 7 + [[]] * 10 + [[1]] * 3
    assert gap(results[-1][0][0], poses[-1]) < 0.5


def test_the_whole_frame_is_seldom_searched(monkeypatch):
    calls, everywhere = [], Detector.everywhere
    monkeypatch.setattr(Detector, "everywhere", lambda *args: calls.append(1) or everywhere(*args))
    follow(part_model("cam"), [plain(PARTS["cam"], Pose(100 + 4 * n, 150, n)) for n in range(48)])
    assert 2 <= len(calls) <= 4


def test_memory_is_flat_and_the_callers_buffer_may_be_reused():
    frames = [plain(PARTS["cam"], Pose(100 + 20 * np.sin(n * np.pi / 10), 90), (200, 180)) for n in range(20)]
    tracker, buffer, held = edgel.Tracker(part_model("cam"), threads=1), np.empty_like(frames[0]), []
    for lap in range(8):
        if lap == 2:
            tracemalloc.start()
        for frame in frames:
            buffer[:] = frame
            assert tracker.update(buffer).track_id.tolist() == [1]
        if lap in (3, 7):
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[1] - held[0] < 30_000


def test_bad_input_is_refused_and_does_no_harm():
    with pytest.raises(edgel.EdgelError, match="needs a model"):
        edgel.Tracker("part.edgel")
    with pytest.raises(edgel.EdgelError, match="scales"):
        edgel.Tracker(part_model("cam"), scales=(2, 1))
    tracker, image = edgel.Tracker(part_model("cam")), plain(PARTS["cam"], Pose(200, 150))
    tracker.update(image)
    with pytest.raises(edgel.EdgelError, match=r"400x200.*400x300"):
        tracker.update(image[:200])
    with pytest.raises(edgel.EdgelError, match="an image must be"):
        tracker.update(None)
    assert tracker.update(image).track_id.tolist() == [1]


@pytest.mark.parametrize("boxed", [False, True])
def test_a_part_that_leaps_keeps_its_identity_and_none_is_reported_while_it_is_absent(boxed):
    part, absent = PARTS["lever"].resized(72), range(10, 15)
    path = leaping(lambda n: Pose(60 + n, 70, n), 5, 3 * 60, SIZE)
    frames = list(video([Actor(part, path, absent=absent)], 18, 3, size=SIZE))
    model = (
        edgel.learn([frames[0].image], boxes=[(26, 42, 70, 56)]) if boxed else edgel.learn([part.picture()])
    )
    for number, (found, lost) in enumerate(follow(model, frames)):
        assert (found.track_id.tolist(), lost) == (([], (1,)) if number in absent else ([1], ()))
        assert all(gap(match, path(number)) < 1.5 for match in found)


def test_a_part_that_comes_in_is_not_one_that_was_taken_away():
    poses = [Pose(300, 150)] * 3 + [Pose(-90 + 15 * number, 150) for number in range(12)]
    results = follow(part_model("cam"), [plain(PARTS["cam"], pose) for pose in poses])
    assert (results[-1][0].track_id.tolist(), results[-1][1]) == ([2], (1,))


def test_a_crowd_on_a_belt_keeps_its_identities_with_few_searches(monkeypatch):
    calls, everywhere = [], Detector.everywhere
    monkeypatch.setattr(Detector, "everywhere", lambda *args: calls.append(1) or everywhere(*args))
    part, rng = PARTS["bracket"].resized(40), np.random.default_rng(0)
    poses = [Pose(25 + 50 * i, 25 + 50 * j, rng.uniform(0, 360)) for i in range(10) for j in range(6)]
    belt = scene([part] * 60, poses=poses, background=np.full((300, 500), 40), distractors=0).image
    names = {}
    for number, (found, _) in enumerate(
        follow(edgel.learn([part.picture()]), [belt[:, 6 * n : 6 * n + 400] for n in range(13)])
    ):
        assert len(found) >= 42
        for match in found:
            names.setdefault(((match.x + 6 * number) // 50, match.y // 50), set()).add(match.track_id)
    assert len(names) >= 54
    assert sorted(map(sorted, names.values())) == [[number + 1] for number in range(len(names))]
    assert len(calls) <= 6


def test_every_hidden_part_of_a_few_is_seen_as_soon_as_it_is_back():
    part, poses = PARTS["bracket"].resized(40), [Pose(80 + 120 * n, 240, 50 * n) for n in range(5)]
    ground = np.full((480, 640), 40)
    whole, one = (scene([part] * n, poses=poses[:n], background=ground, distractors=0).image for n in (5, 1))
    results = follow(edgel.learn([part.picture()]), [whole, whole, one, one, whole])
    assert [len(found) for found, _ in results] == [5, 5, 1, 1, 5]
    first, last = (found.track_id[np.argsort(found.x)].tolist() for found, _ in results[::4])
    assert first == last


def test_on_a_plane_a_track_is_in_millimetres():
    square = np.array([(0, 0), (130, 0), (130, 100), (0, 100)], float)
    plane = edgel.WorldPlane.from_points([(60, 30), (340, 20), (395, 280), (5, 270)], square)

    def seen(pose):
        return 40 + 170 * silhouette(
            [plane.to_pixels(pose.apply(ring)) for ring in PARTS["lever"].rings], SIZE
        )

    model = edgel.learn(
        [seen(Pose(65, 50, 0, 0.35))],
        boxes=[(140, 85, 130, 100)],
        origin=plane.to_pixels((65, 50)),
        plane=plane,
    )
    poses = [Pose(30 + 7 * n, 75 - 5 * n, 5 * n, 0.35) for n in range(9)]
    for (found, _), pose in zip(follow(model, map(seen, poses), plane=plane), poses, strict=True):
        assert found.track_id.tolist() == [1]
        assert found[0].world == pytest.approx([pose.x, pose.y, -pose.angle], abs=0.1)
        assert (found[0].x, found[0].y) == pytest.approx(plane.to_pixels((pose.x, pose.y)), abs=0.3)
