"""Tracking: many pedestrians, one from a box, a part that hides, speed and memory."""

import gc
import json
import resource
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

import cv2
import motmetrics  # type: ignore[import-untyped]
import numpy as np
from numpy.typing import NDArray

import edgel
from benchmarks.harness import DATA, table
from edgel.evaluation.detections import intersections, overlaps
from edgel.samples.kinds import creature, sighting
from edgel.samples.parts import PARTS, Pose
from edgel.samples.video import Actor, video, wander

Box = NDArray[np.float64]
Follower = Callable[[Sequence[NDArray], Box], Iterator[Box | None]]

TUD, PETS, WEIZMANN = "tud_campus", "pets09_s3mf1", "weizmann_walk"
MOTA_TARGETS = {TUD: 0.5, PETS: 0.6}
# The seed, how many of the 30 examples are Weizmann's, and whether they are mirrored.
DRAWS = ((20, 10, True), (21, 15, False), (22, 0, True), (23, 30, True), (24, 10, False))
# A pedestrian is unoccluded while less than this share of the box is out of frame or behind a nearer one.
UNOCCLUDED = 0.15
# Each sequence is also shrunk so that its smallest pedestrians are 30 px tall or less.
SHRUNK = {TUD: 0.22, PETS: 0.42}
WITHIN = 20
HIDDEN = range(15, 25)


@dataclass(frozen=True, eq=False)
class Clip:
    """Frames, and for each the box of every pedestrian by identity."""

    frames: list[NDArray]
    boxes: list[dict[int, Box]]

    def resized(self, factor: float) -> "Clip":
        """The same, smaller."""
        frames = [
            cv2.resize(each, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA) for each in self.frames
        ]
        return Clip(frames, [{who: box * factor for who, box in each.items()} for each in self.boxes])

    def unoccluded(self, number: int, who: int) -> bool:
        """Judged from the boxes: the one whose feet are lower is nearer."""
        boxes, (height, width) = self.boxes[number], self.frames[0].shape[:2]
        if who not in boxes:
            return False
        own = boxes[who]
        nearer = [box for box in boxes.values() if box[1] + box[3] > own[1] + own[3]]
        inside, *covered = intersections(own[None], np.array([(0, 0, width, height), *nearer], float))[0]
        # PETS cuts its boxes at the border.
        whole = own[0] > 0 and own[0] + own[2] < 0.99 * width
        return bool(whole and inside - sum(covered) > (1 - UNOCCLUDED) * own[2] * own[3])


@cache
def clip(name: str) -> Clip:
    """A labelled sequence."""
    folder = DATA / "shape" / name
    labels = json.loads((folder / "annotations.json").read_text())
    images = sorted(labels["images"], key=lambda image: image["file_name"])
    boxes: dict[int, dict[int, Box]] = {image["id"]: {} for image in images}
    for label in labels["annotations"]:
        boxes[label["image_id"]][label.get("track_id", 1)] = np.array(label["bbox"], float)
    return Clip([edgel.read_image(folder / image["file_name"]) for image in images], list(boxes.values()))


def pedestrian_model(target: str, seed: int, weizmann: int, mirror: bool) -> edgel.Model:
    """From 30 unoccluded pedestrians of the sets other than the target."""
    rng, examples = np.random.default_rng(seed), []
    for name, count in ((PETS if target == TUD else TUD, 30 - weizmann), (WEIZMANN, weizmann)):
        each = clip(name)
        pool = [(n, who) for n, boxes in enumerate(each.boxes) for who in boxes if each.unoccluded(n, who)]
        examples += [(each.frames[n], each.boxes[n][who]) for n, who in rng.permutation(pool)[:count]]
    images, boxes = zip(*examples, strict=True)
    return edgel.learn(images, boxes=boxes, mirror=mirror, threads=1)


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
    rows = [
        [name, f"{30 - weizmann} + {weizmann}", "yes" if mirror else "no", f"≥ {target}", *scores]
        for name, target in MOTA_TARGETS.items()
        for seed, weizmann, mirror in DRAWS
        for scores in [clear_mot(pedestrian_model(name, seed, weizmann, mirror), clip(name))]
    ]
    header = [
        "sequence",
        "examples",
        "mirror",
        "target",
        "MOTA",
        "IDF1",
        "false",
        "missed",
        "switches",
        "ms a frame",
    ]
    return (
        "### Tracking every pedestrian\n\nThe model is learned from 30 random examples: those of the other "
        "sequence + those of `weizmann_walk`. Scored by motmetrics at IoU 0.5. The labels go on through "
        "occlusion, where the tracker reports nothing. Its constants were chosen on these two sequences, "
        f"with other draws.\n\n{table(header, rows)}"
    )


def ours(frames: Sequence[NDArray], box: Box) -> Iterator[Box | None]:
    """The box of the first track, in each frame after the first."""
    tracker = edgel.Tracker(edgel.learn([frames[0]], boxes=[box], threads=1), threads=1)
    first = tracker.update(frames[0]).track_id[:1]
    for frame in frames[1:]:
        found = tracker.update(frame)
        yield next(iter(found.box[np.isin(found.track_id, first)]), None)


def opencv(create: Callable[[], cv2.Tracker]) -> Follower:
    """The same from one of OpenCV's trackers."""

    def follow(frames: Sequence[NDArray], box: Box) -> Iterator[Box | None]:
        tracker = create()
        tracker.init(cv2.cvtColor(frames[0], cv2.COLOR_RGB2BGR), [round(value) for value in box])
        for frame in frames[1:]:
            seen, found = tracker.update(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))
            yield np.array(found, float) if seen else None

    return follow


def kept(follow: Follower, sequence: Clip) -> tuple[float, float, float]:
    """The share of unoccluded frames within 20 px, and within a fifth of the height; milliseconds a frame."""
    errors, count, start = [], 0, time.process_time()
    for who in sorted({who for boxes in sequence.boxes for who in boxes}):
        clear = [number for number in range(len(sequence.frames)) if sequence.unoccluded(number, who)]
        if len(clear) < 10:
            continue
        count += clear[-1] - clear[0]
        boxes = follow(sequence.frames[clear[0] : clear[-1] + 1], sequence.boxes[clear[0]][who])
        for number, box in enumerate(boxes, clear[0] + 1):
            truth = sequence.boxes[number][who]
            gap = np.inf if box is None else np.hypot(*(box[:2] - truth[:2] + (box[2:] - truth[2:]) / 2))
            errors += [(gap <= WITHIN, gap <= truth[3] / 5)] * (number in clear)
    near, close = np.mean(errors, axis=0).tolist()
    return near, close, 1000 * (time.process_time() - start) / count


def from_one_box() -> str:
    """Each pedestrian from its first unoccluded box."""
    cv2.setNumThreads(1)
    followers = {"edgel": ours, "CSRT": opencv(cv2.TrackerCSRT.create), "KCF": opencv(cv2.TrackerKCF.create)}
    clips = {name: clip(name) for name in SHRUNK} | {
        f"{name} × {z}": clip(name).resized(z) for name, z in SHRUNK.items()
    }
    rows = [
        [name, *("{:.3f} / {:.3f} / {:.1f}".format(*kept(follow, sequence)) for follow in followers.values())]
        for name, sequence in clips.items()
    ]
    return (
        "### Tracking from one box\n\nEach pedestrian is followed from its first unoccluded box to its last, "
        "through any occlusion between, with no restart. A cell gives the share of unoccluded frames within "
        "20 px (target 0.9) / the share within a fifth of the height / milliseconds a frame, learning "
        "included. The shrunk sequences have pedestrians of 30 px and less. Our constants were chosen on "
        "these sequences."
        f"\n\n{table(['sequence', *followers], rows)}"
    )


def hiding() -> str:
    """Parts that a bush hides, and what following them costs."""
    rows = []
    for seed, (name, part) in enumerate(PARTS.items(), 100):
        frames = list(video([Actor(part, wander(seed), HIDDEN)], 40, seed))
        model = edgel.learn([part.picture()])
        tracker = edgel.Tracker(model, threads=1)
        results = [(tracker.update(frame.image), frame.poses[0]) for frame in frames]
        errors = [np.hypot(match.x - pose.x, match.y - pose.y) for found, pose in results for match in found]
        identities = {match.track_id for found, _ in results for match in found}
        phantoms = sum(len(results[number][0]) for number in HIDDEN)
        full, tracked = _times(
            model, [frame.image for frame in video([Actor(part, wander(seed))], 100, seed)]
        )
        rows.append(
            [name, len(identities), f"{len(errors) - phantoms} of 30", phantoms, float(np.median(errors))]
        )
        rows[-1] += [f"{full:.1f}", f"{tracked:.1f}", f"{full / tracked:.1f}"]
    header = [
        "part",
        "identities",
        "seen",
        "seen while hidden",
        "median error, px",
        "find, ms",
        "update, ms",
        "ratio",
    ]
    return (
        "### Tracking a part among leaves\n\nGenerated 640x480 video with a moving camera and swaying "
        "leaves. The part is hidden for 10 of 40 frames, and should keep one identity. Times are means on "
        "one thread over 100 frames in which it is not hidden, the first search and the rescans included. "
        f"The target ratio is 4.\n\n{table(header, rows)}"
    )


def one_of_a_kind() -> str:
    """What following one object costs, with a model of several."""
    examples = [sighting(creature(seed), seed) for seed in range(10)]
    model = edgel.learn([each.image for each in examples], [each.boxes[0] for each in examples], threads=1)
    rows = []
    for seed in range(100, 103):
        actor = Actor(creature(seed), partial(_upright, wander(seed)))
        full, tracked = _times(model, [frame.image for frame in video([actor], 100, seed)])
        rows.append([seed - 99, f"{full:.1f}", f"{tracked:.1f}", f"{full / tracked:.1f}"])
    return (
        "### Tracking one of a kind\n\nThe same, for a generated bird and a model of ten others.\n\n"
        + table(["video", "find, ms", "update, ms", "ratio"], rows)
    )


def _upright(path: Callable[[int], Pose], number: int) -> Pose:
    return replace(path(number), angle=0)


def _times(model: edgel.Model, images: Sequence[NDArray]) -> tuple[float, float]:
    """Mean milliseconds of a full search and of an update, taken in turns."""
    tracker = edgel.Tracker(model, threads=1)
    full: list[float] = []
    tracked: list[float] = []
    for first in range(0, len(images), 10):
        for work, times in ((lambda image: model.find(image, threads=1), full), (tracker.update, tracked)):
            start = time.process_time()
            for image in images[first : first + 10]:
                work(image)
            times.append(time.process_time() - start)
    return 1000 * sum(full) / len(images), 1000 * sum(tracked) / len(images)


def memory(frames: int = 5000) -> str:
    """What stays allocated while parts pass on a belt, each under a new identity."""
    part, period = PARTS["bracket"], 100
    belt = Actor(part, lambda number: Pose(-70 + 4.6 * number, 120, 2.0 * number))
    images = [frame.image for frame in video([belt], period, size=(320, 240))]
    tracker, rows, newest = edgel.Tracker(edgel.learn([part.picture()]), threads=1), [], 0
    for number in range(1, frames + 1):
        newest = max([newest, *tracker.update(images[number % period].copy()).track_id])
        if number % (frames // 5) == 0:
            gc.collect()
            rows.append([number, newest, f"{_resident() / 2**20:.1f}", len(gc.get_objects())])
    return (
        "### Tracking for a long time\n\nA part crosses a 320x240 frame every 100 frames, as on a belt. "
        "The resident memory includes this section's data sets.\n\n"
        + table(["frames", "identities so far", "resident memory, MiB", "Python objects"], rows)
    )


def _resident() -> int:
    """Bytes, on Linux."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def report() -> str:
    """All of it, as Markdown."""
    return "\n\n".join([crowds(), from_one_box(), hiding(), one_of_a_kind(), memory()])
