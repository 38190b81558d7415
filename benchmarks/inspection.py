"""Inspection: real circuit boards, real good parts, generated defects, and time and memory by size."""

import json
import tracemalloc
from collections.abc import Callable, Iterator
from contextlib import suppress

import cv2
import numpy as np
from numpy.typing import NDArray

import edgel
from benchmarks.harness import DATA, milliseconds, table
from edgel.samples.defects import KINDS, Flawed, flawed, photograph
from edgel.samples.parts import PARTS, Pose, scene

BOARD = (10, 10, 620, 620)
CHOSEN_ON = ("00041", "12100", "13000")
# The peer's settings, the best of 0 to 4 px and 1 to 30 px² on the groups that ours were chosen on.
PEER_MARGIN, PEER_AREA = 3, 5
SIZE = (192, 192)
CASES = [("good", 0, 300), *((defect, 2, 60) for defect in KINDS), ("burr", 8, 30), ("chip", 8, 30)]


def difference(good: NDArray, image: NDArray, matrix: NDArray, margin: int, area: int) -> NDArray:
    """The peer: the centres of the blobs that differ after alignment, away from the example's edges."""
    size, disc = image.shape[1::-1], cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * margin + 1,) * 2)
    x, y, width, height = BOARD
    inside = np.zeros_like(good)
    inside[y : y + height, x : x + width] = 1
    good, inside = (cv2.warpAffine(each, matrix, size) for each in (good, inside))
    excess = np.maximum(
        cv2.subtract(image, cv2.dilate(good, disc)), cv2.subtract(cv2.erode(good, disc), image)
    )
    _, _, stats, centres = cv2.connectedComponentsWithStats((excess > 128) * inside)
    return centres[1:][stats[1:, cv2.CC_STAT_AREA] >= area] + 0.5


def centres_of(report: "edgel.Report") -> NDArray:
    """(N, 2) the middle of each defect's box."""
    boxes = np.reshape([defect.box for defect in report.defects], (-1, 4))
    return boxes[:, :2] + boxes[:, 2:] / 2


def counts(centres: NDArray, truth: NDArray) -> NDArray:
    """Right and false reports; found and missed defects. Those outside the learned box count neither way."""

    def held(points: NDArray, boxes: NDArray) -> NDArray:
        return np.all((points[:, None] >= boxes[:, :2]) & (points[:, None] <= boxes[:, :2] + boxes[:, 2:]), 2)

    wanted, hits = held(truth[:, :2] + truth[:, 2:] / 2, np.array([BOARD]))[:, 0], held(centres, truth)
    found = hits[:, wanted].any(axis=0)
    return np.array(
        [hits[:, wanted].any(axis=1).sum(), (~hits.any(axis=1)).sum(), found.sum(), (~found).sum()]
    )


def measures(total: NDArray) -> list[float]:
    """Precision, recall and F."""
    precision, recall = total[0] / max(total[:2].sum(), 1), total[2] / total[2:].sum()
    return [precision, recall, 2 * precision * recall / (precision + recall or 1)]


def boards() -> Iterator[tuple[str, NDArray, NDArray, NDArray]]:
    """Each pair's name, good board, board with defects, and their boxes."""
    folder = DATA / "field" / "deeppcb"
    for name, boxes in json.loads((folder / "defects.json").read_text()).items():
        good, image = (cv2.imread(str(folder / f"{name}_{end}.jpg"), 0) for end in ("temp", "test"))
        yield name, good, image, np.array(boxes, float)


def circuit_boards() -> str:
    """DeepPCB, by group of boards."""
    totals = {chosen: np.zeros((2, 4), int) for chosen in (False, True)}
    lost = 0
    for name, good, image, truth in boards():
        model = edgel.learn([good], boxes=[BOARD], threads=1)
        reports = [np.empty((0, 2))] * 2
        for match in (found := model.find(image, limit=1, threads=1)):
            peer = difference(good, image, match.matrix, PEER_MARGIN, PEER_AREA)
            reports = [centres_of(model.inspect(image, match)), peer]
        lost += not len(found)
        totals[name.startswith(CHOSEN_ON)] += [counts(each, truth) for each in reports]
    rows = [
        ["chosen on" if chosen else "held out", total[0, 2:].sum(), *measures(total[0]), *measures(total[1])]
        for chosen, total in totals.items()
    ]
    header = ["groups", "defects", "precision", "recall", "F", "peer's precision", "recall", "F"]
    return (
        "### Defects of circuit boards\n\nDeepPCB: 18 pairs from each half of six groups of boards. The good "
        f"board is learned and then found in the other picture; {lost} were not found, and count as missed. "
        "The target is F ≥ 0.95. The peer takes our alignment, and reports the blobs that differ away from "
        "the good board's edges. Its two settings were chosen on the same groups as "
        f"ours.\n\n{table(header, rows)}"
    )


def good_parts() -> str:
    """Front-lit parts that have no labelled defect, from one example and from several."""
    folder, passed = DATA / "field" / "real_parts", {1: [], 4: []}  # type: dict[int, list[bool]]
    for case in json.loads((folder / "cases.json").read_text()):
        if len(case["centres"]) < 8:
            continue
        example, image = (edgel.read_image(folder / case[key]) for key in ("example", "scene"))
        one = edgel.learn([example], boxes=[case["box"]], threads=1)
        found = _at(one, image, case["centres"][:12], min(case["box"][2:]) / 3)
        with suppress(edgel.EdgelError):
            if len(found) >= 8:
                boxes, rest = [match.box for match in found[:4]], [(m.x, m.y) for m in found[4:]]
                several = edgel.learn([image] * 4, boxes=boxes, deformable=False, threads=1)
                for count, model in ((4, several), (1, one)):
                    matches = _at(model, image, rest, min(case["box"][2:]) / 3)
                    passed[count] += [model.inspect(image, match).good for match in matches]
    rows = [[count, len(good), 1 - float(np.mean(good))] for count, good in passed.items()]
    return (
        "### Ordinary photographs of parts\n\nThe cases of `real_parts` with eight instances or more: solder "
        "pads, caps, tablets and the like, under room light. Nobody labelled their defects, and some have "
        "stains or are cut by the border, so the share that is rejected is an upper bound on the false "
        "rejections. Two constants were chosen on them, from one example.\n\n"
        + table(["examples", "parts inspected", "rejected"], rows)
    )


def _at(model: edgel.Model, image: NDArray, centres: list, reach: float) -> list[edgel.Match]:
    regions = [(x - reach, y - reach, 2 * reach, 2 * reach) for x, y in centres]
    return [match for region in regions for match in model.find(image, limit=1, region=region, threads=1)]


def real() -> str:
    """The tables on real data."""
    return f"{circuit_boards()}\n\n{good_parts()}"


def judged_right(defect: str, size: float, count: int, shoot: Callable, rng: np.random.Generator) -> str:
    """How many good parts pass, or how many flawed ones give exactly their defect, of its kind."""
    parts = [part for part in PARTS.values() if defect != "missing hole" or len(part.rings) > 1]
    centred = Pose(63.5, 63.5), (128, 128)
    models = [edgel.learn([photograph(part.cover(*centred), rng)], threads=1) for part in parts]
    right = 0
    for number in range(count):
        part, model = parts[number % len(parts)], models[number % len(parts)]
        pose = Pose(*rng.uniform((90, 90, -180, 0.85), (100, 100, 180, 1.2)))
        made = Flawed(part) if defect == "good" else flawed(part, defect, size / pose.scale, rng)
        image = shoot(made.cover(pose, SIZE), number)
        for match in model.find(image, limit=1, threads=1):
            report = model.inspect(image, match)
            if made.place is None:
                right += report.good
            elif [each.kind for each in report.defects] == [KINDS[defect]]:
                right += np.hypot(*(centres_of(report) - pose.apply(np.array([made.place])))[0]) < size + 5
    return f"{right} of {count}"


def generated() -> str:
    """Known defects under three conditions."""
    rng = np.random.default_rng(500)
    grounds = [
        scene([], 500 + n, size=SIZE, distractors=70, noise=0, tone=128).image / 255 for n in range(23)
    ]
    conditions = {
        "the example's light": lambda cover, _: photograph(cover, rng),
        "other light": lambda cover, _: photograph(cover, rng, True),
        "other light, on clutter": lambda cover, number: photograph(cover, rng, True, grounds[number % 23]),
    }
    rows = [
        [
            f"{defect}, {size} px" if size and defect != "missing hole" else defect,
            *(judged_right(defect, size, count, shoot, rng) for shoot in conditions.values()),
        ]
        for defect, size, count in CASES
    ]
    return (
        "### Generated defects\n\nSix parts about 100 px across, each learned from one noisy picture, at any "
        "angle and at scales from 0.85 to 1.2. A good part is right if it passes (target 99%), and any other "
        "if its one defect is reported, in its place and of its kind, and nothing else. Sizes are radii. "
        "Other light has other tones, a gradient, a gamma, more blur and noise, and is reversed in 3 "
        f"pictures of 10. The constants were chosen with other seeds.\n\n{table(['part', *conditions], rows)}"
    )


def speed() -> str:
    """Time and memory as a board is tiled to sixteen times its area."""
    cv2.setNumThreads(1)
    _, good, image, _ = next(boards())
    rows = []
    for times in (1, 2, 4):
        large, other = (np.tile(each, (times, times)) for each in (good, image))
        model = edgel.learn([large], boxes=[(10, 10, 640 * times - 20, 640 * times - 20)], threads=1)
        match = model.find(other, (1, 1), (-1, 1), 0, 1, threads=1)[0]
        ours = milliseconds(lambda m=model, i=other, at=match: m.inspect(i, at), 3)
        peer = milliseconds(
            lambda g=large, i=other, at=match: difference(g, i, at.matrix, PEER_MARGIN, PEER_AREA), 3
        )
        tracemalloc.start()
        model.inspect(other, match)
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        rows.append([f"{640 * times}x{640 * times}", times**2, f"{ours:.0f}", f"{peak:.0f}", f"{peer:.0f}"])
    return (
        "### Inspection\n\nOne DeepPCB pair, tiled. The search is not included, nor the template that a "
        "model makes on its first inspection.\n\n"
        + table(["board", "area", "inspect, ms", "peak of arrays, MiB", "difference, ms"], rows)
    )
