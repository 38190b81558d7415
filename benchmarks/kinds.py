"""Kinds of object from a few boxes, against HOG + SVM, correlation and the paper's forerunners."""

import time
from collections.abc import Callable
from functools import partial
from itertools import product

import cv2
import numpy as np

import edgel
from benchmarks import kinds_peers as peers
from benchmarks.harness import in_turns, milliseconds, table
from benchmarks.kinds_data import CHOSEN_ON, FIRST_SEED, FOLDERS, Draw, draw, field_draws, photos, tasks
from benchmarks.kinds_peers import Detector
from edgel.evaluation.detections import Curve, judge, precision_recall

DRAWS, USUAL_COUNT, JITTER, BEST_MATCHES = range(3), 10, 0.15, 50
FORERUNNERS: dict[str, Callable[[Draw], Detector]] = {
    "correlation": peers.correlation,
    "kernel density": peers.kernel_density,
    "R-table": peers.r_table,
}
SPECIES, LEAF_EXAMPLES = 15, 5
_SCORES = ["F, default", "F, best", "first draw", "HOG + SVM"]


def learned(case: Draw) -> edgel.Model:
    images = [photo.source for photo in case.examples]
    others = [{"same": photo.boxes, "other": photo.others} for photo in case.examples]
    return edgel.learn(images, case.boxes, mirror=case.mirror, others=others, deformable=True, threads=1)


def curve(case: Draw, detect: Detector) -> Curve:
    return precision_recall(judge(*detect(photo), photo.boxes, photo.ignore) for photo in case.tests)


def merit(kind: str, result: Curve) -> float:
    """Recall at equal error for the cars, as their authors report it, and otherwise AP."""
    return result.equal_error_recall if "cars" in kind else result.average_precision


def detector(model: edgel.Model, case: Draw) -> Detector:
    def detect(photo: peers.Photo) -> peers.Found:
        found = model.find(photo.source, case.scales, min_score=0, limit=BEST_MATCHES, threads=1)
        return found.box, found.score

    return detect


def scores(kind: str, case: Draw) -> tuple[float, float, float]:
    """edgel's merit, and its F at the default threshold and at the best."""
    model = learned(case)
    result = curve(case, detector(model, case))
    return merit(kind, result), result.f_at(model.min_score), result.f_at(result.best_threshold or 0)


def row(kind: str, cases: list[Draw]) -> list[float]:
    """The means of :func:`scores`, and the merit on the first draw beside the peer's."""
    each = np.array([scores(kind, case) for case in cases])
    return [*each.mean(axis=0), each[0, 0], merit(kind, curve(cases[0], peers.hog_svm(cases[0])))]


def draws(kind: str, count: int = USUAL_COUNT) -> list[Draw]:
    return [draw(kind, count, seed) for seed in DRAWS]


def field_rows() -> list[list[object]]:
    measured, rows = {name: row(name, field_draws(name)) for name in tasks()}, []
    for label, chosen in (("chosen on", True), ("held out", False)):
        own = {name: values for name, values in measured.items() if (name in CHOSEN_ON) == chosen}
        rows += [[name, label, *values] for name, values in own.items()]
        rows.append(["**mean**", label, *np.mean(list(own.values()), axis=0)])
    return [*rows, ["**mean**", "all", *np.mean(list(measured.values()), axis=0)]]


def leaves(seed: int) -> float:
    everything, rng = photos("swedish_leaves"), np.random.default_rng(FIRST_SEED + seed)
    each = len(everything) // SPECIES
    species = [
        [everything[kind * each + index] for index in rng.permutation(each)] for kind in range(SPECIES)
    ]
    examples = [own[:LEAF_EXAMPLES] for own in species]
    models = [edgel.learn([p.source for p in own], [p.boxes[0] for p in own], threads=1) for own in examples]
    right = [
        edgel.find_all(models, leaf.source, min_score=0, limit=1, threads=1)[0].model == kind
        for kind, own in enumerate(species)
        for leaf in own[LEAF_EXAMPLES:]
    ]
    return float(np.mean(right))


def real() -> str:
    cv2.setNumThreads(1)
    classic = [[kind, *row(kind, draws(kind))] for kind in ("cars", "cars, enlarged", *FOLDERS)]
    cars = draw("cars", USUAL_COUNT, 0)
    older = [f"{name} {merit('cars', curve(cars, learn(cars))):.3f}" for name, learn in FORERUNNERS.items()]
    few = [np.mean([scores("cars", case)[0] for case in draws("cars", count)]) for count in (1, 3)]
    rough = np.mean([scores("horses", case.jittered(JITTER, i))[0] for i, case in enumerate(draws("horses"))])
    return f"""### Kinds from other people's detection sets

Ten examples, and means over three draws of them. AP is at IoU 0.5, over the best {BEST_MATCHES} matches of
each picture. F is at the model's own threshold, and at the best one for the test pictures. The last two
columns are the AP on the first draw of edgel and of OpenCV's HOG with a linear SVM, whose negatives are mined
from the same pictures. The two held-out chess pieces are in the same pictures as the knight.

{table(["task", "constants", "AP", *_SCORES], field_rows())}

### Kinds from the classic sets

The constants were chosen on other draws from these same sets. Cars: recall at equal error on the 170 UIUC
test images, at scales 0.9 to 1.1, or 0.9 to 2.2 when each is enlarged by 1 to 2 times. The others: AP over
every scale, on up to 40 other images of the set and 30 of the other sets. The bottles' boxes are model-
labelled. Here HOG + SVM gets further pictures for its negatives.

{table(["kind", "AP or recall", *_SCORES], classic)}

- From one example the cars reach {few[0]:.3f}, and from three {few[1]:.3f}.
- On the cars' first draw, the older methods give: {", ".join(older)}.
- With each box's centre and sides off by up to {JITTER:.0%}, the horses reach {rough:.3f}.
- {SPECIES} models of {LEAF_EXAMPLES} Swedish leaves each name {leaves(0):.3f} of 150 others rightly, on one
  draw. Draws differ by about 0.03."""


def generated() -> str:
    cv2.setNumThreads(1)
    return f"""### A generated kind

A light or dark logo, 45 to 250 px across, is pasted on photographs. Ten examples, and means over three draws.

{table(["kind", "AP", *_SCORES], [["logo", *row("logo", draws("logo"))]])}"""


def speed() -> str:
    cv2.setNumThreads(1)
    people, image = photos("pets09_s3mf1", every=11), photos("tud_campus", every=35)[1].image
    learned(draw("cars", 3, 0))
    case = draw("horses", USUAL_COUNT, 0)
    start = time.perf_counter()
    model = edgel.learn(
        [photo.image for photo in people], [photo.boxes[0] for photo in people], mirror=True, threads=1
    )
    middle = time.perf_counter()
    edgel.learn([photo.image for photo in case.examples], case.boxes, threads=1)
    seconds = f"{middle - start:.1f} s (pedestrians) and {time.perf_counter() - middle:.1f} s (horses)"
    hog, side = cv2.HOGDescriptor(), np.sqrt(model.box[2] * model.box[3])
    hog.setSVMDetector(np.array(cv2.HOGDescriptor.getDefaultPeopleDetector()))

    def peer(zoom: float, step: float) -> object:
        return hog.detectMultiScale(cv2.resize(image, None, fx=zoom, fy=zoom), scale=step)

    window, rows = np.sqrt(np.prod(hog.winSize)), []
    for smallest, step in product(
        (model.plan((640, 480)).scales[0] * side, window), (1.05, peers.SCALE_STEP)
    ):
        scales = (smallest / side, len(image) / model.box[3])
        searches = partial(model.find, image, scales, threads=1), partial(peer, window / smallest, step)
        ours, theirs = in_turns(*searches, repeats=3)
        rows.append(
            [f"{smallest:.0f} px", f"{step:.2f}", f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}"]
        )
    screws = field_draws("screw")[0]
    start, turned = time.perf_counter(), learned(screws)
    middle = time.perf_counter()
    every_angle = milliseconds(partial(turned.find, screws.tests[0].image, threads=1), 3)
    return f"""### Kinds of object

Learning from 10 examples on one thread takes {seconds}.

A 640x480 colour frame is searched for pedestrians, mirrored too, from the smallest size (the root of the
box's area) up to the frame's height. OpenCV's people detector reaches sizes under its window on an enlarged
frame. Its own scale step is 1.05; edgel's is 1.19.

{table(["smallest", "HOG's scale step", "edgel, ms", "OpenCV HOG, ms", "ratio"], rows)}

Screws that lie at any angle are learned in {middle - start:.1f} s, and found in a 640x640 picture in
{every_angle:.0f} ms."""
