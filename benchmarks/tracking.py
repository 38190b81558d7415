"""Tracking: every pedestrian, one object from a box, objects that go and come back, speed and memory."""

import gc
import resource
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import motmetrics  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import NDArray

import edgel
from benchmarks.harness import table
from benchmarks.tracking_data import (
    ABSENT,
    AFTER,
    BEFORE,
    PETS,
    TUD,
    WEIZMANN,
    Box,
    Clip,
    Episode,
    centre,
    clip,
    kick,
    pedestrian_model,
    vanishings,
    weizmann_walks,
)
from edgel.evaluation.detections import overlaps
from edgel.samples.kinds import creature, sighting
from edgel.samples.parts import PARTS, Pose, scene
from edgel.samples.video import Actor, leaping, video, wander

Follower = Callable[[Sequence[NDArray], Box], Iterator[Box | None]]

# The seed, how many of the 30 examples are Weizmann's, and whether they are mirrored.
DRAWS = ((20, 10, True), (21, 15, False), (22, 0, True), (23, 30, True), (24, 10, False))
# Each sequence is also shrunk so that its smallest pedestrians are 30 px tall or less.
SHRUNK = {TUD: 0.22, PETS: 0.42}
WITHIN = 20
# An object is found again if it has its identity within so many frames of coming back.
SOON = 5
CHOSEN_KICKS, OTHER_KICKS = range(12), range(100, 112)


def clear_mot(model: edgel.Model, sequence: Clip) -> list[float]:
    """MOTA, IDF1, false positives, misses and switches at IoU 0.5, and milliseconds a frame."""
    tracker, events = edgel.Tracker(model, threads=1), motmetrics.MOTAccumulator(auto_id=True)
    start = time.process_time()
    results = [tracker.update(frame) for frame in sequence.frames]
    took = 1000 * (time.process_time() - start) / len(results)
    for found, truth in zip(results, sequence.boxes, strict=True):
        shared = overlaps(np.array(list(truth.values())), found.box)
        events.update(list(truth), found.track_id, np.where(shared >= 0.5, 1 - shared, np.nan))
    names = ["mota", "idf1", "num_false_positives", "num_misses", "num_switches"]
    mota, idf1, *counts = motmetrics.metrics.create().compute(events, metrics=names).to_numpy()[0].tolist()
    return [mota, idf1, *map(round, counts), round(took)]


def crowds() -> str:
    """Every pedestrian, by a model of other pedestrians."""
    rows = []
    for name in (TUD, PETS):
        scores = np.array([clear_mot(pedestrian_model(name, *draw), clip(name)) for draw in DRAWS])
        mota, idf1, *counts = scores.mean(axis=0).tolist()
        spread = f"{scores[:, 0].min():.3f} to {scores[:, 0].max():.3f}"
        rows.append([name, mota, spread, idf1, *map(round, counts)])
    header = ["sequence", "MOTA", "its range", "IDF1", "false", "missed", "switches", "ms a frame"]
    return (
        "### Tracking every pedestrian\n\nMeans over five models, each learned from 30 random pedestrians of "
        "the other sequence and of `weizmann_walk`. Scored by motmetrics at IoU 0.5. The labels go on "
        "through occlusion, where the tracker reports nothing. Its constants were chosen on these two "
        f"sequences.\n\n{table(header, rows)}"
    )


def ours(frames: Sequence[NDArray], box: Box) -> Iterator[Box | None]:
    """The box of the first track, in each frame after the first."""
    tracker = edgel.Tracker(edgel.learn([frames[0]], boxes=[box], threads=1), threads=1)
    first = tracker.update(frames[0]).track_id[:1]
    for frame in frames[1:]:
        found = tracker.update(frame)
        yield next(iter(found.box[np.isin(found.track_id, first)]), None)


def csrt(frames: Sequence[NDArray], box: Box) -> Iterator[Box | None]:
    """The same from OpenCV's CSRT."""
    cv2.setNumThreads(1)
    tracker = cv2.TrackerCSRT.create()
    tracker.init(cv2.cvtColor(frames[0], cv2.COLOR_RGB2BGR), [round(value) for value in box])
    for frame in frames[1:]:
        seen, found = tracker.update(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
        yield np.array(found, float) if seen else None


FOLLOWERS: dict[str, Follower] = {"edgel": ours, "CSRT": csrt}


def _gap(box: Box | None, truth: Box) -> float:
    return np.inf if box is None else float(np.hypot(*centre(box) - centre(truth)))


def kept(follow: Follower, sequences: Sequence[Clip]) -> tuple[float, float, float]:
    """The share of unoccluded frames within 20 px, and within a fifth of the height; milliseconds a frame."""
    errors, count, start = [], 0, time.process_time()
    for sequence in sequences:
        for who, clear in sequence.walks():
            count += clear[-1] - clear[0]
            boxes = follow(sequence.frames[clear[0] : clear[-1] + 1], sequence.boxes[clear[0]][who])
            for number, box in enumerate(boxes, clear[0] + 1):
                truth = sequence.boxes[number][who]
                errors += [_gap(box, truth) <= np.array([WITHIN, truth[3] / 5])] * (number in clear)
    near, close = np.mean(errors, axis=0).tolist()
    return near, close, 1000 * (time.process_time() - start) / count


def from_one_box() -> str:
    """Each pedestrian from its first unoccluded box."""
    sets = {name: [clip(name)] for name in SHRUNK}
    sets |= {f"{name} × {zoom}": [clip(name).resized(zoom)] for name, zoom in SHRUNK.items()}
    rows = [
        [name, "no" if name == WEIZMANN else "yes"]
        + ["{:.3f} / {:.3f} / {:.1f}".format(*kept(follow, clips)) for follow in FOLLOWERS.values()]
        for name, clips in (sets | {WEIZMANN: weizmann_walks()}).items()
    ]
    return (
        "### Tracking from one box\n\nEach pedestrian is followed from its first unoccluded box to its last, "
        "through any occlusion between, with no restart. A cell gives the share of unoccluded frames within "
        "20 px / the share within a fifth of the height / milliseconds a frame, learning included. The "
        "shrunk sequences have pedestrians of 30 px and less."
        f"\n\n{table(['sequence', 'chosen on', *FOLLOWERS], rows)}"
    )


def recovery(follow: Follower, episode: Episode) -> tuple[bool, int, bool]:
    """Whether the object was held until it went; reports while it was absent; whether it was soon found."""
    boxes = [episode.boxes[0], *follow(episode.frames, episode.boxes[0])]
    right = [
        truth is not None and _gap(box, truth) <= truth[2:].prod() ** 0.5 / 2
        for box, truth in zip(boxes, episode.boxes, strict=True)
    ]
    ghosts = sum(box is not None for box in boxes[BEFORE : BEFORE + ABSENT])
    return right[BEFORE - 1], ghosts, any(right[-AFTER : SOON - AFTER]) and right[-1]


def lost_and_found() -> str:
    """One boxed object goes, and comes back far away."""
    sets = [
        ("pedestrians of " + PETS, "yes", list(vanishings(clip(PETS)))),
        ("a drawn ball on photographs", "yes", [kick(seed) for seed in CHOSEN_KICKS]),
        ("on other photographs", "no", [kick(seed) for seed in OTHER_KICKS]),
    ]
    rows = [
        [name, chosen, tracker, f"{held} of {len(each)}", f"{ghosts} of {ABSENT * len(each)}", found]
        for name, chosen, each in sets
        for tracker, follow in FOLLOWERS.items()
        for held, ghosts, found in [np.sum([recovery(follow, episode) for episode in each], axis=0)]
    ]
    header = ["object", "chosen on", "tracker", "held until it goes", "frames reported while absent"]
    return (
        f"### Losing an object and finding it again\n\nAn object is boxed and followed for {BEFORE} frames, "
        f"is absent for {ABSENT}, and comes back at least three times its size away. A pedestrian is painted "
        "out with the median frame, and the video is then cut; the other pedestrians stay. The ball spins, "
        f"and is blurred by its speed.\n\n{table([*header, f'found within {SOON} frames'], rows)}"
    )


def hiding_and_leaping() -> str:
    """Parts among leaves that leap, are taken away and are hidden."""
    leap, absent, hidden, rows = 8, range(16, 22), range(28, 34), []
    for seed, (name, part) in enumerate(PARTS.items(), 100):
        part = part.resized(72)
        path = leaping(wander(seed, margin=150, speed=3), leap, 3 * 72)
        frames = list(video([Actor(part, path, hidden, absent=absent)], 40, seed))
        (low, high), row = np.percentile(path(0).apply(part.rings[0]), (0, 100), axis=0), [name]
        box = (*(low - 3), *(high - low + 7))
        for model in (edgel.learn([part.picture()]), edgel.learn([frames[0].image], boxes=[box])):
            tracker = edgel.Tracker(model, threads=1)
            results = [tracker.update(frame.image) for frame in frames]
            ghosts = sum(len(results[number]) for number in (*absent, *hidden))
            right = [
                number
                for number, (found, frame) in enumerate(zip(results, frames, strict=True))
                if number not in (*absent, *hidden) and found.track_id.tolist() == [1]
                if np.hypot(*centre(found.box[0]) - (frame.poses[0].x, frame.poses[0].y)) < 20
            ]
            delay = min((number - leap for number in right if number >= leap), default="never")
            row.append(f"{len(right)} / {delay} / {ghosts}")
        rows.append(row)
    return (
        "### Tracking a part among leaves\n\n640x480 video with a moving camera and swaying leaves. In 40 "
        "frames the part leaps three times its size, is taken away for 6 frames, and is hidden by a bush for "
        "6. A cell gives the frames, of 28, in which it alone is reported, under its first identity / the "
        "frames that the leap costs / the reports while it cannot be seen.\n\n"
        + table(["part", "from a clean picture", "from a box in the first frame"], rows)
    )


def _upright(path: Callable[[int], Pose], number: int) -> Pose:
    return replace(path(number), angle=0)


def belt(columns: int, rows: int, frames: int) -> tuple[edgel.Model, list[NDArray]]:
    """A model, and video of so many of its parts, 50 px apart, that move 6 px a frame."""
    part, rng, extra = PARTS["bracket"].resized(40), np.random.default_rng(0), 6 * frames
    tile = [Pose(25 + 50 * i, 25 + 50 * j, rng.uniform(0, 360)) for i in range(5) for j in range(5)]
    image = scene([part] * 25, poses=tile, background=np.full((250, 250), 40), distractors=0).image
    image = np.tile(image, (rows // 5 + 1, (50 * columns + extra) // 250 + 1))[: 50 * rows]
    images = [image[:, left : left + 50 * columns].copy() for left in range(0, extra, 6)]
    return edgel.learn([part.picture()]), images


def times(model: edgel.Model, images: Sequence[NDArray]) -> tuple[float, float]:
    """Mean milliseconds of a full search, on every fourth frame, and of an update."""
    warm = edgel.Tracker(model, threads=1)
    for image in images[:2]:
        warm.update(image)
    tracker, find, update = edgel.Tracker(model, threads=1), [], []
    for number, image in enumerate(images):
        start = time.process_time()
        tracker.update(image)
        update.append(time.process_time() - start)
        if number % 4 == 0:
            model.find(image, threads=1)
            find.append(time.process_time() - start - update[-1])
    return 1000 * float(np.mean(find)), 1000 * float(np.mean(update))


def costs() -> str:
    """An update beside a search of the whole frame."""
    examples = [sighting(creature(seed), seed) for seed in range(10)]
    birds = edgel.learn([each.image for each in examples], [each.boxes[0] for each in examples], threads=1)
    single = {
        name: (edgel.learn([PARTS[name].picture()]), Actor(PARTS[name], wander(100)))
        for name in ("bracket", "gear")
    }
    single["bird, by a model of ten others"] = birds, Actor(creature(100), partial(_upright, wander(100)))
    cases = {
        f"one {name}, among leaves": (model, [frame.image for frame in video([actor], 60, 100)])
        for name, (model, actor) in single.items()
    }
    cases |= {f"{x * y:,} parts on a belt": belt(x, y, 12) for x, y in ((5, 2), (10, 10), (40, 25))}
    rows = [
        [name, "{1}x{0}".format(*images[0].shape), f"{find:.1f}", f"{update:.1f}", f"{find / update:.1f}"]
        for name, (model, images) in cases.items()
        for find, update in [times(model, images)]
    ]
    return (
        "### Tracking beside searching every frame\n\nMeans on generated video, with the first search and "
        f"the rescans included.\n\n{table(['objects', 'frame', 'find, ms', 'update, ms', 'ratio'], rows)}"
    )


def memory(frames: int = 1500) -> str:
    """What stays allocated while parts pass on a belt, each under a new identity."""
    part, period = PARTS["bracket"], 100
    passing = Actor(part, lambda number: Pose(-70 + 4.6 * number, 120, 2.0 * number))
    images = [frame.image for frame in video([passing], period, size=(320, 240))]
    tracker, rows, newest = edgel.Tracker(edgel.learn([part.picture()]), threads=1), [], 0
    for number in range(1, frames + 1):
        newest = max([newest, *tracker.update(images[number % period].copy()).track_id])
        if number % (frames // 3) == 0:
            gc.collect()
            rows.append([number, newest, f"{_resident() / 2**20:.1f}", len(gc.get_objects())])
    return (
        "### Tracking for a long time\n\nA part crosses a 320x240 frame every 100 frames, as on a belt.\n\n"
        + table(["frames", "identities so far", "resident memory, MiB", "Python objects"], rows)
    )


def _resident() -> int:
    """Bytes, on Linux."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def real() -> str:
    """Labelled pedestrians, and a ball on photographs."""
    return "\n\n".join([from_one_box(), lost_and_found(), crowds()])


def generated() -> str:
    """Parts with exact poses."""
    return hiding_and_leaping()


def speed() -> str:
    """Time and memory."""
    return "\n\n".join([costs(), memory()])
