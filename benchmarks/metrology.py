"""Parts in millimetres on calibrated planes, and flat parts at a slant with no calibration."""

import tempfile
import tracemalloc
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np
from scipy.stats import chi2

import edgel
from benchmarks.harness import DATA, in_turns, milliseconds, table
from edgel.io.chessboard import find_chessboard
from edgel.io.drawings import learn_drawing
from edgel.samples import views
from edgel.samples.parts import PARTS
from edgel.samples.views import View
from edgel.shape.perspective.homography import box_points, transform

FIELD = DATA / "field"
# Model-labelled counts, and the boxes of the two types in 00.png, once that is widened by 4/3.
RODS = {"00": 3, "01": 3, "12": 3, "21": 2, "31": 2, "33": 2, "44": 1, "47": 2}
RODS |= {"48": 2, "49": 1, "50": 3, "51": 3, "90": 2, "92": 3, "98": 2}
ROD_BOXES = (36, 43, 69, 188), (122, 42, 61, 141)
# A wall's boxes, and how it is searched.
WALL = {
    "chosen on": [(x, y, 200, 160) for x in (130, 300, 470) for y in (110, 240, 370)],
    "held out": [(x, y, 200, 160) for x in (180, 340, 420) for y in (150, 280, 330)],
}
SLANT = {"tilt": 50, "scales": (0.6, 1.3), "threads": 1}
# Pixels: a box is placed if every corner is within the first, and in a wrong place if one is over the second.
PLACED, WRONG = 2.5, 20.0
# A grip point, in a sample part's picture.
GRIP = (100.0, 40.0)

cv2.setNumThreads(1)


def sift(example: np.ndarray, box: tuple[int, ...], image: np.ndarray) -> np.ndarray | None:
    """The homography from SIFT, Lowe's ratio test and RANSAC, if 8 pairs agree on it."""
    x, y, width, height = box
    mask = np.zeros(example.shape, np.uint8)
    mask[y : y + height, x : x + width] = 1
    finder = cv2.SIFT_create(enable_precise_upscale=True)
    (own, wanted), (seen, present) = (
        finder.detectAndCompute(example, mask),
        finder.detectAndCompute(image, None),
    )
    if min(len(own), len(seen)) < 8:
        return None
    pairs = [a for a, b in cv2.BFMatcher().knnMatch(wanted, present, 2) if a.distance < 0.8 * b.distance]
    if len(pairs) < 8:
        return None
    before, after = np.float32([(own[m.queryIdx].pt, seen[m.trainIdx].pt) for m in pairs]).transpose(1, 0, 2)
    homography, agreed = cv2.findHomography(before, after, cv2.RANSAC, 3.0)
    return homography if homography is not None and agreed.sum() >= 8 else None


def _gaps(homographies: object, points: np.ndarray, truth: np.ndarray) -> list[float]:
    """For each homography, the distance of its worst point."""
    found = (each for each in homographies if each is not None)
    return [np.nan_to_num(np.hypot(*(transform(each, points) - truth).T).max(), nan=np.inf) for each in found]


def _tally(results: list[list[float]]) -> list[object]:
    best = np.array([min(gaps, default=np.inf) for gaps in results])
    placed, wrong = best[best <= PLACED], sum(gap > WRONG for gaps in results for gap in gaps)
    found = f"{np.sum(best <= WRONG)} of {len(best)}"
    return [found, len(placed), f"{np.median(placed):.2f}" if len(placed) else "", wrong]


_TALLY = ["Found", f"Within {PLACED} px", "Their median, px", "In a wrong place"]


def _chessboards() -> str:
    folder = FIELD / "chessboards"
    camera, errors = edgel.read_camera(folder / "left_intrinsics.yml"), []
    for path in sorted(folder.glob("*.jpg")):
        pixels, points = find_chessboard(edgel.read_image(path), (9, 6), 25)
        planes = [edgel.WorldPlane.from_points(pixels[::4], points[::4], lens) for lens in (camera, None)]
        plain = cv2.findHomography(pixels[::4], points[::4])[0]
        mapped = [
            *(plane.to_world(pixels) for plane in planes),
            cv2.perspectiveTransform(pixels[None], plain)[0],
        ]
        errors.append([np.sqrt(np.square(each - points).sum(axis=1).mean()) for each in mapped])
    names = (
        "With the camera's file",
        "With no camera: the lens is fitted",
        "`cv2.findHomography`, with no lens",
    )
    rows = [
        (name, np.median(each), max(each)) for name, each in zip(names, np.transpose(errors), strict=True)
    ]
    return f"""### Planes from real chessboards

A plane from 14 corners of each of {len(errors)} pictures, at about 1.5 px a millimetre, and the RMS error
of all 54 corners. No constant was chosen on them.

{table(["Plane", "Median, mm", "Worst, mm"], rows)}"""


def _rods() -> str:
    pictures = {name: edgel.read_image(FIELD / "rods" / f"{name}.png") for name in RODS}
    square = np.array([(0, 0), (255, 0), (255, 255), (0, 255)])
    rows = []
    for name, plane in (
        ("With the plane", edgel.WorldPlane.from_points(square, square * (4 / 3, 1))),
        ("Without", None),
    ):
        boxes = np.multiply(ROD_BOXES, (0.75, 1, 0.75, 1))
        models = [edgel.learn([pictures["00"]], [box], plane=plane) for box in boxes]
        search = partial(edgel.find_all, models, scales=(0.8, 1.35), plane=plane, threads=1)
        excess = np.array([len(search(pictures[each])) - count for each, count in RODS.items()])
        rows.append((name, sum(RODS.values()) + excess.clip(max=0).sum(), excess.clip(min=0).sum()))
    return f"""### Pixels that are not square

Backlit connecting rods of two types, in pictures whose pixels are 4/3 as wide as high. A plane from four
points says so. The camera's distance varies, so the scales are 0.8 to 1.35. Matches are counted against each
picture's model-labelled count. No constant of the plane was chosen on these pictures.

{table(["Search", f"Found, of {sum(RODS.values())}", "Too many"], rows)}"""


@cache
def _wall(number: int) -> np.ndarray:
    return edgel.read_image(FIELD / "oxford_graf" / f"img{number}.png")


def _graffiti() -> str:
    rows = []
    for split, boxes in WALL.items():
        models = {box: edgel.learn([_wall(1)], [box]) for box in boxes}
        for number, name in product((2, 3, 4), ("edgel", "SIFT and RANSAC")):
            truth, results = np.loadtxt(FIELD / "oxford_graf" / f"H1to{number}p"), []
            for box, model in models.items():
                ours = name == "edgel"
                found = (
                    model.find(_wall(number), **SLANT).homography
                    if ours
                    else [sift(_wall(1), box, _wall(number))]
                )
                results.append(_gaps(found, box_points(box, 2), transform(truth, box_points(box, 2))))
            rows.append((split, f"img{number}", name, *_tally(results)))
    return f"""### A painted wall at a slant

200x160 boxes of the first Oxford `graf` picture, sought in the next three with `tilt=50, scales=(0.6, 1.3)`.
The wall's height is foreshortened to about 0.85, 0.63 and 0.48 of its width. A box is judged by its worst
corner, against the set's own homographies. The held-out boxes are other parts of the same wall, and overlap
the first.

{table(["Boxes", "Picture", "Method", *_TALLY], rows)}"""


def real() -> str:
    return "\n\n".join([_chessboards(), _rods(), _graffiti()])


@cache
def drawn_model(name: str) -> edgel.Model:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "part.dxf")).write_text(views.dxf(name))
        return learn_drawing(path)


def _views(
    count: int, seed: int, tilts: tuple[float, float], barrel: float
) -> Iterator[tuple[View, str, tuple]]:
    """A camera, a part and its pose."""
    rng = np.random.default_rng(seed)
    for number in range(count):
        lens = barrel * rng.uniform(0.5, 1.5)
        view = View(rng.uniform(*tilts), *rng.uniform(0, 360, 2), rng.uniform(2.7, 3.3), lens)
        pose = (*view.to_world(rng.uniform((170, 150), (470, 330))), rng.uniform(-180, 180))
        yield view, list(PARTS)[number % len(PARTS)], pose


def _millimetres() -> str:
    rows = []
    for label, ground, calibrated in (
        ("Plain ground, exact plane", 60, False),
        ("Clutter, exact plane", None, False),
        ("Plain ground, plane from the chessboard's picture", 60, True),
    ):
        errors, inside, count = [], [], 60 if calibrated else 150
        for seed, (view, name, pose) in enumerate(_views(count, 7, (0, 35), -0.2)):
            plane = view.plane()
            if calibrated:
                try:
                    pairs = find_chessboard(view.chessboard(seed), views.CORNERS, views.SQUARE)
                except edgel.EdgelError:
                    count -= 1  # The board is partly out of view.
                    continue
                plane = edgel.WorldPlane.from_points(*pairs, view.camera)
            for match in drawn_model(name).find(
                view.parts(name, [pose], seed, ground=ground), plane=plane, threads=1
            )[:1]:
                error = match.world - pose
                error[2] = (error[2] + 180) % 360 - 180
                errors.append((np.hypot(*error[:2]), abs(error[2])))
                inside.append(error @ np.linalg.solve(match.world_covariance, error) <= chi2.ppf(0.95, 3))
        rms, worst = np.sqrt(np.mean(np.square(errors), axis=0)), np.max(errors, axis=0)
        figures = (rms[0], worst[0], rms[1], worst[1], f"{np.mean(inside):.0%}")
        rows.append((label, f"{len(errors)} of {count}", *figures))
    header = ["Scene", "Found", "RMS, mm", "Worst, mm", "RMS, °", "Worst, °", "Inside the 95% region"]
    return f"""### Parts from their drawings, in millimetres

Six parts about 40 mm across, each learned from its DXF, at about 3 px a millimetre. The camera is tilted by
up to 35° and has a barrel distortion with k1 from -0.1 to -0.3. Blur is 0.7 px and noise 3 grey levels.

{table(header, rows)}"""


def _textureless() -> str:
    rows, models = [], {name: edgel.learn([part.picture()], origin=GRIP) for name, part in PARTS.items()}
    for tilts in ((0, 20), (20, 35), (35, 50)):
        ours, theirs, grips, inside = [], [], [], []
        for seed, (view, name, pose) in enumerate(_views(48, 8, tilts, 0)):
            image, example = view.parts(name, [pose], seed), PARTS[name].picture()
            points = np.vstack([PARTS[name].rings[0] + (len(example) - 1) / 2, GRIP])
            truth = view.to_pixels(views.placed(views.drawn(name, points), pose))
            matches = models[name].find(image, tilt=50, scales=(0.8, 1.7), threads=1)
            ours.append(_gaps(matches.homography, points, truth))
            theirs.append(_gaps([sift(example, (0, 0, *example.shape), image)], points, truth))
            for match in matches[np.less(ours[-1], WRONG)]:
                grips.append(error := (match.x, match.y) - truth[-1])
                inside.append(error @ np.linalg.solve(match.covariance[:2, :2], error) <= chi2.ppf(0.95, 2))
        label, grip = "{}° to {}°".format(*tilts), f"{np.median(np.hypot(*np.transpose(grips))):.2f}"
        rows.append((label, "edgel", *_tally(ours), grip, f"{np.mean(inside):.0%}"))
        rows.append((label, "SIFT and RANSAC", *_tally(theirs), "", ""))
    return f"""### Textureless parts at a slant

The same parts in clutter, each learned from one picture and sought with `tilt=50` and no calibration. A match
is judged by the worst point of its outline. The grip point is 43 px from the centre.

{table(["Tilt", "Method", *_TALLY, "Grip point's median, px", "Inside its 95% region"], rows)}"""


def generated() -> str:
    return "\n\n".join([_millimetres(), _textureless()])


def _megabytes(work: Callable[[], object]) -> str:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{peak / 1e6:.0f}"


def speed() -> str:
    rows = []

    def compare(label: str, plain: Callable, slanted: Callable, peer: Callable | None, repeats: int) -> None:
        works = [plain, slanted]
        times = in_turns(*works, repeats=repeats) if repeats else [milliseconds(work, 1) for work in works]
        beside = f"{milliseconds(peer, 1):.0f}" if peer else ""
        figures = (f"{times[0]:.0f}", f"{times[1]:.0f}", f"{times[1] / times[0]:.1f}")
        rows.append((label, *figures, _megabytes(slanted), beside))

    box = WALL["chosen on"][4]
    wall = edgel.learn([_wall(1)], [box])
    for number in (2, 3, 4):
        find, peer = partial(wall.find, _wall(number), **SLANT), partial(sift, _wall(1), box, _wall(number))
        compare(f"`tilt=50`, the wall's img{number}, 800x640", partial(find, tilt=0), find, peer, 2)
    lever = edgel.learn([PARTS["lever"].picture()])
    for size, repeats in (((640, 480), 2), ((2024, 1518), 0)):
        view = View(30, size=size, pixels_per_mm=2.5)
        image, label = view.parts("lever", [(60, 40, 30)]), "a part, {}x{}".format(*size)
        plain = partial(lever.find, image, threads=1)
        compare(f"`tilt=50`, {label}", plain, partial(plain, tilt=50), None, repeats)
        on_plane = partial(drawn_model("lever").find, image, plane=view.plane(), threads=1)
        compare(f"`plane`, {label}", plain, on_plane, None, repeats)
    header = ["Search", "Without, ms", "With, ms", "Ratio", "Peak memory with, MB", "SIFT and RANSAC, ms"]
    return f"### Slanted views and planes\n\n{table(header, rows)}"
