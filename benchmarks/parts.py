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
from benchmarks.real_parts import INDUSTRIAL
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
# Each condition's options for the scene at some share of the way through the series.
CONDITIONS: dict[str, Callable[[float], dict[str, Any]]] = {
    "plain view": lambda _: {},
    "30% covered": lambda _: {"covered": 0.3},
    "20 to 45% over the border": lambda share: {"outside": 0.2 + 0.25 * share},
    "mid-grey, mixed polarity": lambda _: {"tone": MID_GREY},
    "noise 20": lambda _: {"noise": 20},
    "blur 3 px": lambda _: {"blur": 3},
}


def generated() -> str:
    """Accuracy on scenes whose poses are exact."""
    cv2.setNumThreads(1)
    return "\n\n".join(section() for section in (_accuracy, _peers, _depth))


def speed() -> str:
    """Time and memory."""
    cv2.setNumThreads(1)
    return "\n\n".join(section() for section in (_time, _large))


@cache
def model(name: str) -> edgel.Model:
    """A sample part, learned from its picture."""
    return edgel.learn([PARTS[name].picture()])


@cache
def _photograph(index: int) -> NDArray:
    image = getattr(data, PHOTOGRAPHS[index])()
    return cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) if image.ndim == 3 else image, parts.VGA)


def scenes(condition: str, count: int, first_seed: int = FIRST_SEED) -> Iterator[tuple[str, Scene]]:
    """Each part in turn, by name, in a scene of some condition."""
    for index in range(count):
        name, background = NAMES[index % len(NAMES)], _photograph(index % len(PHOTOGRAPHS))
        options = {"tone": (LIGHT, DARK)[index // len(NAMES) % 2], **CONDITIONS[condition](index / count)}
        yield name, parts.scene(PARTS[name], first_seed + index, background=background, **options)


def codes(modules: int, pixels: int, seed: int, differing: float) -> tuple[NDArray, NDArray, NDArray]:
    """A 2D code, a picture of it and of eleven that differ in a share of their data, and the centres."""
    rng = np.random.default_rng(seed)
    bits = (rng.random((12, modules, modules)) < differing) * np.sign(np.arange(12))[:, None, None]
    bits ^= rng.integers(0, 2, (modules, modules))
    if modules > 20:
        finder = np.pad(np.pad(np.pad(np.ones((3, 3)), 1), 1, constant_values=1), (0, 1))
        bits[:, :8, :8], bits[:, :8, -8:], bits[:, -8:, :8] = finder, finder[:, ::-1], finder[::-1]
    else:
        bits[:, 0], bits[:, :, -1] = np.arange(1, modules + 1) % 2, np.arange(modules) % 2
        bits[:, -1] = bits[:, :, 0] = 1
    tiles = np.pad(np.kron(bits, np.ones((pixels, pixels))), ((0, 0), (8, 8), (8, 8)))
    middle, side = (tiles.shape[1] - 1) / 2, round(1.5 * tiles.shape[1])
    centres = side * (0.5 + np.argwhere(np.ones((4, 3)))) + rng.uniform(-2, 2, (12, 2))
    ink = np.zeros((3 * side, 4 * side))
    for tile, centre in zip(tiles, centres, strict=True):
        matrix = cv2.getRotationMatrix2D((middle, middle), rng.uniform(-180, 180), rng.uniform(0.9, 1.1))
        matrix[:, 2] += centre - middle
        ink += cv2.warpAffine(tile, matrix, ink.shape[::-1])
    example, image = (
        (220 - 180 * cv2.GaussianBlur(each, (0, 0), 0.7) + rng.normal(0, 3, each.shape)).astype(np.uint8)
        for each in (tiles[0], ink)
    )
    return example, image, centres


def _near(errors: NDArray, limits: tuple[float, float]) -> NDArray[np.bool_]:
    return (np.hypot(errors[:, 0], errors[:, 1]) < limits[0]) & (np.abs(errors[:, 2]) < limits[1])


def _medians(errors: NDArray) -> list[float | str]:
    if not len(errors):
        return ["", ""]
    return [float(np.median(np.hypot(errors[:, 0], errors[:, 1]))), float(np.median(np.abs(errors[:, 2])))]


def _accuracy() -> str:
    rows, absent = [], 0
    for condition in CONDITIONS:
        errors, inside, false = [], [], 0
        for name, scene in scenes(condition, SCENES):
            matches = model(name).find(scene.image, threads=1)
            error = scene.poses[0].errors(matches)
            right = _near(error, NEAR)
            for each, covariance in zip(error[right], matches.covariance[right], strict=True):
                errors.append(each)
                inside.append(each @ np.linalg.solve(covariance, each) < chi2.ppf(0.95, 4))
            false += int(np.sum(~right))
            if condition == "plain view":
                absent += len(model(NAMES[NAMES.index(name) - 1]).find(scene.image, threads=1))
        found = f"{len(errors)} of {SCENES}"
        rows.append([condition, found, *_medians(np.array(errors)), false, f"{np.mean(inside):.0%}"])
    rows.append(["absent, another part there", "", "", "", absent, ""])
    header = ["Scene", "Found", "Median px", "Median °", "Other matches", "In 95% region"]
    return (
        "### Rigid parts\n\n"
        "Six parts, each learned from a 128 px picture, at any angle and scale 0.8 to 1.25, on 11 "
        "photographs with 12 distractor shapes and noise 3 of 255. The covariance's 95% region should "
        "hold the true pose 90 to 99% of the time. The constants were chosen on other seeds.\n\n"
        + table(header, rows)
    )


def _best(name: str, image: NDArray) -> parts.Pose | None:
    matches = model(name).find(image, limit=1, threads=1)
    return next((parts.Pose(each.x, each.y, each.angle, each.scale) for each in matches), None)


def _peer_row(finder: Callable[[str, NDArray], parts.Pose | None], condition: str, count: int) -> list[Any]:
    errors, seconds = [(np.inf,) * 3], []
    for name, scene in scenes(condition, count):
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
        "Beside OpenCV, on the first few of those scenes, since it takes seconds. Each method gives its one "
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
                *(partial(model(name).find, scene.image, threads=n) for n in (1, 2)),
                repeats=3,
            )
            for own, scene in scenes("plain view", 36)
            if own == name
        ]
        peer, one, two = np.median(calls, axis=0)
        learning = milliseconds(partial(edgel.learn, [picture], threads=1), 3)
        rows.append([name, learning, one, two, peer])
    rows.append(["mean", *np.mean([row[1:] for row in rows], axis=0)])
    cells = [
        [row[0], *(f"{v:.1f}" for v in row[1:]), f"{row[2] / row[4]:.1f}", f"{row[2] / row[3]:.2f}"]
        for row in rows
    ]
    header = [
        "Part",
        "Learn",
        "Find",
        "Find, 2 threads",
        "One `matchTemplate`",
        "Find over that",
        "Gain by 2 threads",
    ]
    return (
        "### Finding a rigid part\n\nMilliseconds at 640x480 in the generated scenes, over every angle and "
        "scales 0.8 to 1.25. `matchTemplate` tries one angle and one scale.\n\n" + table(header, cells)
    )


def _depth() -> str:
    rows = []
    for sensor in ("structured_light", "time_of_flight", "stereo"):
        errors, false = [], 0
        for seed in range(FIRST_SEED, FIRST_SEED + DEPTH_SCENES):
            depth, poses = parts.table(list(PARTS.values()), seed)
            source = as_source(sense(depth, sensor, seed).depth)
            for name, pose in zip(NAMES, poses, strict=True):
                error = pose.errors(model(name).find(source, threads=1))
                right = _near(error, (3.0, 3.0))
                errors += list(error[right])
                false += int(np.sum(~right))
        found = f"{len(errors)} of {DEPTH_SCENES * len(NAMES)}"
        rows.append([sensor.replace("_", " "), found, *_medians(np.array(errors)), false])
    return (
        "The same models, on ray-cast parts 2 cm thick on a table at 1 m. The "
        "error is from the top face, and the side walls add to it.\n\n"
        + table(["Sensor", "Found", "Median px", "Median °", "Other matches"], rows)
    )


def _large() -> str:
    rows = []
    for name, (example, scene, angles, _) in INDUSTRIAL.items():
        picture, image = (
            edgel.read_image(DATA / "shape/industrial_fipm" / each) for each in (example, scene)
        )
        find = partial(edgel.learn([picture]).find, image, angles=angles)
        times = [milliseconds(partial(edgel.learn, [picture], threads=1), 1)]
        times += [milliseconds(partial(find, threads=count), 3) for count in (1, 2)]
        tracemalloc.start()
        find(threads=1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append([name, "x".join(map(str, image.shape[1::-1])), *map(round, times), peak >> 20])
    header = ["Part", "Image", "Learn", "Find", "Find, 2 threads", "Peak MiB"]
    return "The same for the real photographs of `industrial_fipm`.\n\n" + table(header, rows)
