"""The labelled sequences, and clips that are made of them in which an object goes and comes back."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

import edgel
from benchmarks.harness import DATA
from edgel.evaluation.detections import intersections
from edgel.samples.parts import Pose
from edgel.samples.video import ball

Box = NDArray[np.float64]

TUD, PETS, WEIZMANN = "tud_campus", "pets09_s3mf1", "weizmann_walk"
# A pedestrian is unoccluded while less than this share of the box is out of frame or behind a nearer one.
UNOCCLUDED = 0.15
# An episode has so many frames before its object goes, without it, and after it is back, so many sizes away.
BEFORE, ABSENT, AFTER, LEAP = 12, 8, 8, 3.0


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

    def walks(self) -> Iterator[tuple[int, list[int]]]:
        """Each pedestrian who is unoccluded in ten frames or more, and those frames."""
        for who in sorted({who for boxes in self.boxes for who in boxes}):
            clear = [number for number in range(len(self.frames)) if self.unoccluded(number, who)]
            if len(clear) >= 10:
                yield who, clear


@dataclass(frozen=True, eq=False)
class Episode:
    """Frames, and one object's box in each: None while it is absent."""

    frames: list[NDArray]
    boxes: list[Box | None]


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


def centre(box: Box) -> Box:
    """Of an (x, y, w, h) box."""
    return box[:2] + box[2:] / 2


def weizmann_walks() -> list[Clip]:
    """The set's videos, which its labels run together."""
    whole = clip(WEIZMANN)
    steps = np.diff([centre(boxes[1])[0] for boxes in whole.boxes])
    ends = [0, *(np.flatnonzero(np.abs(steps) > 10) + 1).tolist(), len(whole.frames)]
    return [Clip(whole.frames[a:b], whole.boxes[a:b]) for a, b in pairwise(ends)]


def vanishings(sequence: Clip) -> Iterator[Episode]:
    """Each walker is painted out with the median frame, and the video cuts to where they are far away."""
    ground = np.median(sequence.frames[::4], axis=0).astype(np.uint8)
    for who, clear in sequence.walks():
        start = clear[0]
        boxes = [each.get(who) for each in sequence.boxes]
        last = boxes[start + BEFORE - 1]
        far = [
            n for n in clear if np.hypot(*centre(boxes[n]) - centre(last)) >= LEAP * last[2:].prod() ** 0.5
        ]
        back = [n for n in far if n >= start + BEFORE + ABSENT and {*range(n, n + AFTER)} <= {*clear}]
        if not back:
            continue
        numbers = [*range(start, start + BEFORE + ABSENT), *range(back[0], back[0] + AFTER)]
        episode = Episode([sequence.frames[n].copy() for n in numbers], [boxes[n] for n in numbers])
        for at in range(BEFORE, BEFORE + ABSENT):
            box, episode.boxes[at] = episode.boxes[at], None
            (left, top), (right, bottom) = (
                np.maximum(centre(box) + way * box[2:], 0).astype(int) for way in (-0.65, 0.65)
            )
            episode.frames[at][top:bottom, left:right] = ground[top:bottom, left:right]
        yield episode


def kick(seed: int) -> Episode:
    """A drawn ball rolls over a real photograph under a panning camera, goes, and comes back flying."""
    rng = np.random.default_rng(seed)
    photos = sorted((DATA / "field" / "kinds").glob("[mprs]*/**/*.jpg"))
    ground = cv2.resize(edgel.read_image(photos[rng.integers(len(photos))]), (540, 360), None, 0, 0, 3)
    ground = np.dstack([ground] * 3) if ground.ndim == 2 else ground[..., :3]
    radius, start, roll = rng.uniform(11, 20), rng.uniform((60, 80), (100, 280)), rng.uniform(-2, 3, 2)
    landing, flight = rng.uniform((300, 120), (340, 240)), rng.uniform(-0.6, 0.6, 2) * radius

    def path(number: int) -> Pose:
        back = number - BEFORE - ABSENT
        return Pose(*(start + number * roll if back < -1 else landing + back * flight).tolist())

    episode = Episode([], [])
    for number in range(BEFORE + ABSENT + AFTER):
        view, there = ground[:, 2 * number : 2 * number + 480], number not in range(BEFORE, BEFORE + ABSENT)
        box = np.array([path(number).x - radius + 0.5, path(number).y - radius + 0.5, 2 * radius, 2 * radius])
        episode.frames.append(ball(view, path if there else lambda _: Pose(-99, -99), number, radius, seed))
        episode.boxes.append(box if there else None)
    return episode
