"""Kinds of object from a few boxes, against the paper's forerunners, correlation and HOG + SVM."""

import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise, product
from unittest import mock

import cv2
import numpy as np

import edgel
from benchmarks import kinds_peers as peers
from benchmarks.harness import in_turns, table
from benchmarks.kinds_data import FIRST_SEED, FOLDERS, KINDS, Draw, draw, photos
from benchmarks.kinds_peers import Detector, Found
from edgel.evaluation.detections import Curve, judge, precision_recall
from edgel.shape.deformable import learn as learning

DRAWS, COUNTS, USUAL_COUNT, JITTER = range(3), (1, 3, 10, 30), 10, 0.15
TARGETS = {"cars": "0.98", "cars, enlarged": "0.965", "bottles": "0.80", "giraffes": "0.55", "logo": "0.92"}
PEERS: dict[str, Callable[[Draw], Detector]] = {
    "HOG + SVM": peers.hog_svm,
    "correlation": peers.correlation,
    "kernel density": peers.kernel_density,
    "R-table": peers.r_table,
}
# The kinds that are also learned from 1, 3 and 30 examples.
SWEPT = ("cars", "bottles")
# Bounds of the root of the box's area, in pixels; and the false peaks an image at which they are compared.
OCTAVES, PEAKS_AN_IMAGE = np.array([40, 80, 160, 320]), 2
SPECIES, LEAF_EXAMPLES = 15, 5
# For figures that one draw moves by as much as their margin.
MORE_DRAWS = range(6)


def learned(case: Draw) -> edgel.Model:
    images = [photo.source for photo in case.examples]
    return edgel.learn(images, case.boxes, mirror=case.mirror, deformable=True, threads=1)


def detector(model: edgel.Model, case: Draw) -> Detector:
    def detect(photo: peers.Photo) -> Found:
        found = model.find(photo.source, case.scales, min_score=0, threads=1)
        return found.box, found.score

    return detect


def curve(case: Draw, found: list[Found]) -> Curve:
    return precision_recall(
        judge(*f, photo.boxes, photo.ignore) for f, photo in zip(found, case.tests, strict=True)
    )


def merit(kind: str, case: Draw, detect: Detector) -> float:
    """Recall at equal error for the cars, as their authors report it, and otherwise AP."""
    result = curve(case, [detect(photo) for photo in case.tests])
    return result.equal_error_recall if "cars" in kind else result.average_precision


def accuracy(method: str, kind: str, count: int) -> float:
    """The mean over the draws."""
    cases = [draw(kind, count, seed) for seed in DRAWS]
    learn = PEERS.get(method, lambda case: detector(learned(case), case))
    return float(np.mean([merit(kind, case, learn(case)) for case in cases]))


def comparison(kind: str) -> list[list[object]]:
    counts = COUNTS if kind in SWEPT else (USUAL_COUNT,)
    return [
        [kind, count, TARGETS.get(kind, "HOG + SVM's") if count == USUAL_COUNT else ""]
        + [accuracy(method, kind, count) for method in ("edgel", *PEERS)]
        for count in counts
    ]


def rough_boxes(kind: str) -> list[list[object]]:
    def mean_merit(cases: list[Draw]) -> float:
        return float(np.mean([merit(kind, case, detector(learned(case), case)) for case in cases]))

    cases = [draw(kind, USUAL_COUNT, seed) for seed in MORE_DRAWS]
    rough = [case.jittered(JITTER, seed) for seed, case in enumerate(cases)]
    exact, aligned = mean_merit(cases), mean_merit(rough)
    with mock.patch.multiple(
        learning, align_roughly=lambda _, at, *rest: at, align_finely=lambda _, at, *rest: at
    ):
        unaligned = mean_merit(rough)
    return [[kind, exact, aligned, exact - aligned, unaligned, exact - unaligned]]


def false_peaks(kind: str) -> list[list[object]]:
    empty = [photo for name, folder in FOLDERS.items() if name != kind for photo in photos(folder)[::2][:24]]
    pixels, peaks, false, kept = (
        sum(np.prod(photo.source.size) for photo in empty),
        np.zeros(len(OCTAVES) - 1),
        [],
        [],
    )
    for case in (draw(kind, USUAL_COUNT, seed) for seed in DRAWS):
        model = learned(case)
        found = edgel.Matches.join([model.find(photo.source, min_score=0, threads=1) for photo in empty])
        false.append(np.sum(found.score >= model.min_score) / len(empty))
        sides = found.best(PEAKS_AN_IMAGE * len(empty)).scale * np.sqrt(model.box[2] * model.box[3])
        peaks += np.histogram(sides, OCTAVES)[0] / len(DRAWS)
        result = curve(case, list(map(detector(model, case), case.tests)))
        kept.append(result.at(model.min_score)[0] / result.equal_error_recall)
    rates = 100 * peaks / (pixels / (OCTAVES[:-1] * OCTAVES[1:]))
    return [[kind, *rates, f"{rates.max() / rates.min():.1f}", np.mean(false), np.mean(kept)]]


def leaves(seed: int) -> list[list[object]]:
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
    return [[seed + 1, len(right), np.mean(right), ""]]


def speed() -> str:
    cv2.setNumThreads(1)
    people, image = photos("pets09_s3mf1", every=11), photos("tud_campus", every=35)[1].image
    start = time.perf_counter()
    model = edgel.learn(
        [photo.image for photo in people], [photo.boxes[0] for photo in people], mirror=True, threads=1
    )
    case = draw("horses", USUAL_COUNT, 0)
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
    return f"""### Speed

Learning from 10 examples on one thread takes {seconds}; the target is 5 s.

A 640x480 colour frame is searched for pedestrians, mirrored too, from the smallest size (the root of the
box's area) up to the frame's height. OpenCV's people detector reaches sizes under its window on an enlarged
frame. Its own scale step is 1.05; edgel's is 1.19. The target is a ratio of 0.5 at most.

{table(["smallest", "HOG's scale step", "edgel, ms", "OpenCV HOG, ms", "ratio"], rows)}"""


def _rows(job: tuple[Callable, object]) -> list[list[object]]:
    cv2.setNumThreads(1)
    return job[0](job[1])


def report() -> str:
    timing = speed()
    jobs = {
        comparison: KINDS,
        leaves: tuple(MORE_DRAWS),
        rough_boxes: ("bottles", "giraffes", "horses"),
        false_peaks: ("cars", *FOLDERS),
    }
    with ProcessPoolExecutor(2) as pool:
        pending = [pool.map(_rows, [(job, case) for case in cases]) for job, cases in jobs.items()]
        compared, species, jittered, peaks = ([row for rows in each for row in rows] for each in pending)
    species.append(["all", sum(row[1] for row in species), np.mean([row[2] for row in species]), "0.90"])
    octaves = [f"{low} to {high} px" for low, high in pairwise(OCTAVES)]
    return f"""### Accuracy

Means over {len(DRAWS)} draws of the examples, the same for every method. Cars: recall at equal error on the
170 UIUC test images, at scales 0.9 to 1.1, or 0.9 to 2.2 when each is enlarged by 1 to 2 times. The others:
AP over every scale, on up to 40 other images of the set and 30 or 40 of the other sets. A hit has an IoU of
0.5. Only HOG + SVM gets negatives, random and then mined. The logo is generated, and pasted on photographs;
the bottles' boxes are model-labelled. edgel's defaults were chosen on other draws from these same sets.

{table(["kind", "examples", "target", "edgel", *PEERS], compared)}

### Rough boxes

Each box's centre and sides are off by up to {JITTER:.0%}. Means over {len(MORE_DRAWS)} draws. The target is a
loss of 0.03 AP at most.

{table(["kind", "exact boxes", "jittered", "loss", "jittered, no alignment", "loss"], jittered)}

### False peaks and the default threshold

On up to 24 images of each other set. The best {PEAKS_AN_IMAGE} false peaks an image are counted by the
root of their area, per 100 independent hypotheses (image area over box area); the target is a ratio under 2
between octaves. The default threshold should give at most 0.1 false matches an image, and keep 0.8 of the
recall at equal error.

{table(["kind", *octaves, "ratio", "false an image", "recall kept"], peaks)}

### Swedish leaves

{SPECIES} models of {LEAF_EXAMPLES} examples each. A leaf is given to the one that scores best.

{table(["draw", "leaves", "right", "target"], species)}

{timing}"""
