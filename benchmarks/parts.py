"""Finding a rigid part from one picture: accuracy, time and memory, beside OpenCV."""

import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.stats import chi2
from skimage import data

import edgel
from benchmarks import part_peers
from benchmarks.harness import DATA, in_turns, milliseconds, table
from edgel.samples import parts
from edgel.samples.parts import DARK, LIGHT, MID_GREY, PARTS, Scene
from edgel.samples.sensors import sense
from edgel.shape.sources import as_source

NAMES = list(PARTS)
PHOTOGRAPHS = [
    "camera",
    "astronaut",
    "coffee",
    "chelsea",
    "rocket",
    "coins",
    "brick",
    "grass",
    "gravel",
    "page",
    "text",
]
# The constants were chosen on seeds below this.
FIRST_SEED = 100_000
SCENES, DEPTH_SCENES = 132, 10
# A match within these pixels and degrees is the part. The peers' coarse grids get more room.
NEAR, ROUGHLY = (2.0, 3.0), (5.0, 8.0)
# Each condition's options for the scene at some share of the way through the series, and its target.
CONDITIONS: dict[str, tuple[Callable[[float], dict[str, Any]], str]] = {
    "plain view": (lambda _: {}, "all, 0.03"),
    "30% covered": (lambda _: {"covered": 0.3}, "all, 0.05"),
    "20 to 45% over the border": (lambda share: {"outside": 0.2 + 0.25 * share}, "90%, 0.05"),
    "mid-grey, mixed polarity": (lambda _: {"tone": MID_GREY}, "80%, 0.1"),
    "noise 20": (lambda _: {"noise": 20}, ""),
    "blur 3 px": (lambda _: {"blur": 3}, ""),
}
REAL = (
    ("LEDs", "Dst3.png", "Src3.png", None),
    ("clips", "Dst8.png", "Src8.png", None),
    ("cells, upright", "Dst6.png", "Src6.jpg", (-10, 10)),
    ("cells, any angle", "Dst6.png", "Src6.jpg", None),
)


def report() -> str:
    """The section of the benchmark page."""
    cv2.setNumThreads(1)
    return "\n\n".join(section() for section in (_accuracy, _peers, _time, _depth, _real))


@cache
def _model(name: str) -> edgel.Model:
    return edgel.learn([PARTS[name].picture()])


@cache
def _photograph(index: int) -> NDArray:
    image = getattr(data, PHOTOGRAPHS[index])()
    return cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image, parts.VGA)


def _scenes(condition: str, count: int) -> Iterator[tuple[str, Scene]]:
    for index in range(count):
        name, background = NAMES[index % len(NAMES)], _photograph(index % len(PHOTOGRAPHS))
        options = {"tone": (LIGHT, DARK)[index // len(NAMES) % 2], **CONDITIONS[condition][0](index / count)}
        yield name, parts.scene(PARTS[name], FIRST_SEED + index, background=background, **options)


def _near(errors: NDArray, limits: tuple[float, float]) -> NDArray[np.bool_]:
    return (np.hypot(errors[:, 0], errors[:, 1]) < limits[0]) & (np.abs(errors[:, 2]) < limits[1])


def _medians(errors: NDArray) -> list[float | str]:
    if not len(errors):
        return ["", ""]
    return [float(np.median(np.hypot(errors[:, 0], errors[:, 1]))), float(np.median(np.abs(errors[:, 2])))]


def _accuracy() -> str:
    rows, absent = [], 0
    for condition, (_, target) in CONDITIONS.items():
        errors, inside, false = [], [], 0
        for name, scene in _scenes(condition, SCENES):
            matches = _model(name).find(scene.image, threads=1)
            error = scene.poses[0].errors(matches)
            right = _near(error, NEAR)
            for each, covariance in zip(error[right], matches.covariance[right], strict=True):
                errors.append(each)
                inside.append(each @ np.linalg.solve(covariance, each) < chi2.ppf(0.95, 4))
            false += int(np.sum(~right))
            if condition == "plain view":
                absent += len(_model(NAMES[NAMES.index(name) - 1]).find(scene.image, threads=1))
        found = f"{len(errors)} of {SCENES}"
        rows.append([condition, found, *_medians(np.array(errors)), false, f"{np.mean(inside):.0%}", target])
    rows.append(["absent, another part there", "", "", "", absent, "", "none"])
    header = ["Scene", "Found", "Median px", "Median °", "Other matches", "In 95% region", "Target"]
    return (
        "### Accuracy\n\n"
        "Six parts, each learned from a 128 px picture, at any angle and scale 0.8 to 1.25, on 11 "
        "photographs with 12 distractor shapes and noise 3 of 255. The covariance's 95% region should "
        "hold the true pose 90 to 99% of the time.\n\n" + table(header, rows)
    )


def _best(name: str, image: NDArray) -> parts.Pose | None:
    matches = _model(name).find(image, limit=1, threads=1)
    return next((parts.Pose(each.x, each.y, each.angle, each.scale) for each in matches), None)


def _peer_row(finder: Callable[[str, NDArray], parts.Pose | None], condition: str, count: int) -> list[Any]:
    errors, seconds = [(np.inf,) * 3], []
    for name, scene in _scenes(condition, count):
        start, truth = time.perf_counter(), scene.poses[0]
        pose = finder(name, scene.image)
        seconds.append(time.perf_counter() - start)
        if pose is not None:
            errors.append((pose.x - truth.x, pose.y - truth.y, (pose.angle - truth.angle + 180) % 360 - 180))
    right = np.array(errors)[_near(np.array(errors), ROUGHLY)]
    return [condition, f"{len(right)} of {count}", *_medians(right), round(1000 * float(np.median(seconds)))]


def _peers() -> str:
    def given_picture(peer: Callable[..., parts.Pose | None], name: str, image: NDArray) -> parts.Pose | None:
        return peer(PARTS[name].picture(), image)

    finders = (
        ("edgel", _best, 6),
        ("`matchTemplate` loop", partial(given_picture, part_peers.template_loop), 6),
        ("Ballard loop", partial(given_picture, part_peers.ballard), 6),
        ("Guil", partial(given_picture, part_peers.guil), 3),
    )
    rows = [
        [method, *_peer_row(finder, condition, count)]
        for condition in ("plain view", "30% covered")
        for method, finder, count in finders
    ]
    return (
        "### Beside OpenCV\n\n"
        "The first of the same scenes, and few, since the peers take seconds. Each method gives its one "
        f"best pose. The loops run over {len(part_peers.ANGLES) * len(part_peers.SCALES)} turned and scaled "
        "templates, with no refinement. The Hough transforms' thresholds were set by hand, and Guil's is "
        f"stopped after {part_peers.PATIENCE} s.\n\n"
        + table(["Method", "Scene", "Found", "Median px", "Median °", "ms"], rows)
    )


def _time() -> str:
    rows = []
    for name in NAMES:
        picture = PARTS[name].picture()
        calls = [
            in_turns(
                partial(cv2.matchTemplate, scene.image, picture, cv2.TM_CCOEFF_NORMED),
                *(partial(_model(name).find, scene.image, threads=n) for n in (1, 2)),
                repeats=3,
            )
            for own, scene in _scenes("plain view", 36)
            if own == name
        ]
        peer, one, two = np.median(calls, axis=0)
        learning = milliseconds(partial(edgel.learn, [picture], threads=1), 3)
        rows.append([name, *(f"{value:.1f}" for value in (learning, one, two, peer, one / peer))])
    header = ["Part", "Learn", "Find", "Find, 2 threads", "One `matchTemplate`", "Ratio (target 5)"]
    return "### Time\n\nMilliseconds at 640x480, over every angle and scales 0.8 to 1.25.\n\n" + table(
        header, rows
    )


def _depth() -> str:
    rows = []
    for sensor in ("structured_light", "time_of_flight", "stereo"):
        errors, false = [], 0
        for seed in range(FIRST_SEED, FIRST_SEED + DEPTH_SCENES):
            depth, poses = parts.table(list(PARTS.values()), seed)
            source = as_source(sense(depth, sensor, seed).depth)
            for name, pose in zip(NAMES, poses, strict=True):
                error = pose.errors(_model(name).find(source, threads=1))
                right = _near(error, (3.0, 3.0))
                errors += list(error[right])
                false += int(np.sum(~right))
        found = f"{len(errors)} of {DEPTH_SCENES * len(NAMES)}"
        rows.append([sensor.replace("_", " "), found, *_medians(np.array(errors)), false])
    return (
        "### In depth\n\n"
        "The same models, on ray-cast parts 2 cm thick on a table at 1 m. The target is 95% found. The "
        "error is from the top face, and the side walls add to it.\n\n"
        + table(["Sensor", "Found", "Median px", "Median °", "Other matches"], rows)
    )


def _real() -> str:
    rows = []
    for name, example, scene, angles in REAL:
        picture, image = (
            edgel.read_image(DATA / "shape/industrial_fipm" / each) for each in (example, scene)
        )
        find = partial(edgel.learn([picture]).find, image, angles=angles, threads=1)
        learning, finding = milliseconds(partial(edgel.learn, [picture], threads=1), 1), milliseconds(find, 3)
        tracemalloc.start()
        matches = find()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        corners = np.hstack(
            [matches.box[:, :2], image.shape[1::-1] - matches.box[:, :2] - matches.box[:, 2:]]
        )
        whole, size = corners.min(axis=1) > -1, "x".join(map(str, image.shape[1::-1]))
        lowest = float(matches.score[whole].min())
        rows.append(
            [name, size, whole.sum(), np.sum(~whole), lowest, round(learning), round(finding), peak >> 20]
        )
    header = [
        "Part",
        "Image",
        "Whole",
        "Over the border",
        "Lowest whole score",
        "Learn ms",
        "Find ms",
        "Peak MiB",
    ]
    return (
        "### Real photographs\n\n"
        "`industrial_fipm` has 36 LEDs, 3 clips and 15 whole cells (model-labelled). Ten of the cells are "
        "upright. The other five are upside down: searched upright, they match by their middles only, near "
        "the threshold. The target for the cells is 500 ms and 1 GB.\n\n" + table(header, rows)
    )
