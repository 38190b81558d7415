"""Inspection: real circuit boards, real good parts, generated defects, and time and memory by size."""

import json
import tracemalloc
from collections.abc import Callable, Iterator
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

import edgel
from benchmarks.harness import DATA, milliseconds, table
from benchmarks.metrology import drawn_model
from edgel.samples.defects import KINDS, Flawed, flawed, photograph
from edgel.samples.parts import PARTS, Pose, scene
from edgel.samples.views import MM_PER_UNIT

BOARD = (10, 10, 620, 620)
CHOSEN_ON = ("00041", "12100", "13000")
# The peer's settings, the best of 0 to 4 px and 1 to 30 px² on the groups that ours were chosen on.
PEER_MARGIN, PEER_AREA = 3, 5
PHOTOGRAPHS = DATA / "field" / "real_parts"
SIZE = (192, 192)
CASES = [("good", 0, 200), *((defect, 2, 48) for defect in KINDS), ("burr", 8, 24), ("chip", 8, 24)]


def difference(good: NDArray, image: NDArray, matrix: NDArray, box: tuple = BOARD) -> NDArray:
    """The peer: the centres of the blobs that differ after alignment, away from the example's edges."""
    size, disc = image.shape[1::-1], cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * PEER_MARGIN + 1,) * 2)
    x, y, width, height = box
    inside = np.zeros_like(good)
    inside[y : y + height, x : x + width] = 1
    good, inside = (cv2.warpAffine(each, matrix, size) for each in (good, inside))
    excess = np.maximum(
        cv2.subtract(image, cv2.dilate(good, disc)), cv2.subtract(cv2.erode(good, disc), image)
    )
    _, _, stats, centres = cv2.connectedComponentsWithStats((excess > 128) * inside)
    return centres[1:][stats[1:, cv2.CC_STAT_AREA] >= PEER_AREA] + 0.5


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
            peer = difference(good, image, match.matrix)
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


@cache
def _photograph(name: str) -> NDArray:
    return edgel.read_image(PHOTOGRAPHS / name)


def _cases() -> list[dict]:
    return json.loads((PHOTOGRAPHS / "cases.json").read_text())


def _around(name: str, x: float, y: float, box: list[int]) -> tuple[NDArray, NDArray]:
    """A crop that holds a part at any angle, and the part's centre in it."""
    reach = max(box[2:]) + 16
    left, top = max(int(x) - reach, 0), max(int(y) - reach, 0)
    return _photograph(name)[top : int(y) + reach, left : int(x) + reach], np.array([x - left, y - top])


def _found_at(model: edgel.Model, image: NDArray, centre: NDArray, reach: float) -> edgel.Matches:
    return model.find(image, limit=1, region=(*(centre - reach), 2 * reach, 2 * reach), threads=1)


def _spotted(image: NDArray, centre: NDArray, radius: float) -> NDArray:
    """With a black or a white spot, whichever shows more."""
    rows, columns = np.indices(image.shape[:2])
    cover = np.clip(radius + 0.5 - np.hypot(columns - centre[0], rows - centre[1]), 0, 1)[..., None]
    tone = 255 * (np.sum(cover * image) / cover.sum() / image.shape[2] < 128)
    return image + cover * (tone - image)


def _differs(good: NDArray, image: NDArray, matrix: NDArray, box: tuple) -> bool:
    """Whether the peer rejects a photograph, once the tones in its box are stretched as the example's are."""
    x, y, width, height = box

    def stretched(picture: NDArray) -> NDArray:
        grey = np.atleast_3d(picture).mean(axis=2)
        low, high = np.quantile(grey[y : y + height, x : x + width], (0.02, 0.98))
        return np.clip(255 * (grey - low) / (high - low), 0, 255).astype(np.uint8)

    return bool(len(difference(stretched(good), stretched(image), matrix, box)))


def relit_parts() -> str:
    """Each example against itself under other light, and with a spot."""
    rng, rejected = np.random.default_rng(0), {}  # type: np.random.Generator, dict[str, list]
    for case in _cases():
        x, y, width, height = case["box"]
        good, centre = _around(case["example"], x + width // 2, y + height // 2, case["box"])
        box = int(centre[0]) - width // 2, int(centre[1]) - height // 2, width, height
        model = edgel.learn([good], boxes=[box], threads=1)
        shift = np.array([(1, 0, 0.4), (0, 1, 0.3)])
        moved = cv2.warpAffine(good, shift, good.shape[1::-1], None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
        moved = np.atleast_3d(moved)[..., :3].astype(float)
        pictures = {
            "good, at 0.4 of the contrast": 0.4 * moved + 20,
            "good, with a gamma of 0.65": 255 * (moved / 255) ** 0.65,
            "good, lit from one side": moved * np.linspace(1, 0.45, len(moved))[:, None, None],
            "good, blurred by 1.2 px and noisy": cv2.GaussianBlur(moved, (0, 0), 1.2)
            + rng.normal(0, 4, moved.squeeze().shape),
            "with a spot": _spotted(moved, centre, max(3, min(width, height) / 20)),
        }
        for name, picture in pictures.items():
            image = (picture + rng.normal(0, 1.5, picture.shape)).clip(0, 255).astype(np.uint8).squeeze()
            for match in model.find(image, (1, 1), (-3, 3), 0, 1, region=(*(centre - 4), 8, 8), threads=1):
                verdicts = not model.inspect(image, match).good, _differs(good, image, match.matrix, box)
                rejected.setdefault(name, []).append(verdicts)
    rows = [[name, len(each), *np.sum(each, axis=0)] for name, each in rejected.items()]
    return (
        "### Photographs of parts under other light\n\nThe example of each case of `real_parts`, against a "
        "copy that is shifted, changed and given noise. The spot is black or white, in the middle of the "
        "box, and a tenth of its shorter side across, or 6 px. The peer is that of the boards, after "
        "stretching the tones. The rule for specks in a texture was chosen on these examples.\n\n"
        + table(["copy", "parts", "rejected", "by the peer"], rows)
    )


def other_instances() -> str:
    """Front-lit parts that have no labelled defect, from one example and from several."""
    reports = {1: [], 4: []}  # type: dict[int, list[edgel.Report]]
    for case in (case for case in _cases() if len(case["centres"]) >= 8):
        one = edgel.learn([_photograph(case["example"])], boxes=[case["box"]], threads=1)
        crops = [_around(case["scene"], x, y, case["box"]) for x, y in case["centres"][:12]]
        reach = min(case["box"][2:]) / 3
        found = [(image, at, match) for image, at in crops for match in _found_at(one, image, at, reach)]
        if len(found) < 8:
            continue
        images, _, matches = zip(*found[:4], strict=True)
        several = edgel.learn(images, boxes=[match.box for match in matches], deformable=False, threads=1)
        for image, at, match in found[4:]:
            reports[1].append(one.inspect(image, match))
            reports[4] += [several.inspect(image, each) for each in _found_at(several, image, at, reach)]
    rows = [
        [count, len(each), sum(not r.good for r in each), f"{np.median([r.tolerance for r in each]):.1f}"]
        for count, each in reports.items()
    ]
    return (
        "### Other instances of a photographed part\n\nThe cases of `real_parts` with eight instances or "
        "more: solder pads, caps, capsules and the like, under room light. Nobody labelled their defects, "
        "and some have stains, glints or loose contents, or are cut by the border. So the number that is "
        "rejected is an upper bound on the false rejections. Some constants were chosen on them.\n\n"
        + table(["examples", "parts inspected", "rejected", "median tolerance, px"], rows)
    )


def real() -> str:
    """The tables on real data."""
    return "\n\n".join([circuit_boards(), relit_parts(), other_instances()])


def judged_right(
    defect: str, size: float, count: int, shoot: Callable, drawn: bool, rng: np.random.Generator
) -> str:
    """How many good parts pass, or how many flawed ones give exactly their defect, of its kind."""
    names = [name for name, part in PARTS.items() if defect != "missing hole" or len(part.rings) > 1]
    parts, centred = [PARTS[name] for name in names], (Pose(63.5, 63.5), (128, 128))
    if drawn:
        models, scales = list(map(drawn_model, names)), (0.8 / MM_PER_UNIT, 1.25 / MM_PER_UNIT)
    else:
        models, scales = (
            [edgel.learn([photograph(part.cover(*centred), rng)], threads=1) for part in parts],
            None,
        )
    right = 0
    for number in range(count):
        part, model = parts[number % len(parts)], models[number % len(parts)]
        pose = Pose(*rng.uniform((90, 90, -180, 0.85), (100, 100, 180, 1.2)))
        made = Flawed(part) if defect == "good" else flawed(part, defect, size / pose.scale, rng)
        image = shoot(made.cover(pose, SIZE), number)
        for match in model.find(image, scales, limit=1, threads=1):
            report = model.inspect(image, match)
            if made.place is None:
                right += report.good
            elif [each.kind for each in report.defects] == [KINDS[defect]]:
                right += np.hypot(*(centres_of(report) - pose.apply(np.array([made.place])))[0]) < size + 5
    return f"{right} of {count}"


def generated() -> str:
    """Known defects under four conditions."""
    rng = np.random.default_rng(500)
    grounds = [
        scene([], 500 + n, size=SIZE, distractors=70, noise=0, tone=128).image / 255 for n in range(23)
    ]
    conditions = {
        "the example's light": (lambda cover, _: photograph(cover, rng), False),
        "other light": (lambda cover, _: photograph(cover, rng, True), False),
        "other light, from a drawing": (lambda cover, _: photograph(cover, rng, True), True),
        "other light, on clutter": (lambda cover, at: photograph(cover, rng, True, grounds[at % 23]), False),
    }
    rows = [
        [
            f"{defect}, {size} px" if size and defect != "missing hole" else defect,
            *(judged_right(defect, size, count, *each, rng) for each in conditions.values()),
        ]
        for defect, size, count in CASES
    ]
    return (
        "### Generated defects\n\nSix parts about 100 px across, each learned from one noisy picture or its "
        "DXF, at any angle and at scales from 0.85 to 1.2. A good part is right if it passes (target 99%), "
        "and any other if its one defect is reported, in its place and of its kind, and nothing else. Sizes "
        "are radii. Other light has other tones, a gradient, a gamma, more blur and noise, and is reversed "
        "in 3 pictures of 10. The constants were chosen with other seeds.\n\n"
        + table(["part", *conditions], rows)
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
        peer = milliseconds(lambda g=large, i=other, at=match: difference(g, i, at.matrix), 3)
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
