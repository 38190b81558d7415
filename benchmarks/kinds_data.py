"""The data sets of the kinds benchmark, and the draws of examples that every method shares."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from json import loads
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from benchmarks.harness import DATA
from edgel.io.photos import read_image
from edgel.samples.kinds import logo, sighting
from edgel.shape.sobel import PhotoEdgels

FOLDERS = {
    "bottles": "ethz_bottles",
    "giraffes": "ethz_giraffes",
    "bicycles": "sysu_bicycles",
    "horses": "weizmann_horses",
}
# Cars and bicycles face either way.
MIRRORED = ("cars", "cars, enlarged", "bicycles")
MOST_TESTS, DISTRACTORS_EACH, NEGATIVES_EACH = 40, 10, 10
# Defaults were chosen on other draws than these.
FIRST_SEED = 1000
FIELD = DATA / "field" / "kinds"
# The constants were chosen on these tasks, and not on the others.
CHOSEN_ON = ("white-knight", "pedestrian", "screw", "raccoon")


@dataclass(frozen=True, eq=False)
class Photo:
    """An image, the (N, 4) boxes of its objects, its (R, 4) ignore regions, and the boxes of other kinds."""

    image: NDArray[np.uint8]
    boxes: NDArray[np.float64]
    ignore: NDArray[np.float64]
    others: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 4)))

    @cached_property
    def source(self) -> PhotoEdgels:
        """Its edgels, which are then extracted once for all methods and draws."""
        return PhotoEdgels(self.image)

    @cached_property
    def as_distractor(self) -> "Photo":
        """The same image, for a kind that is not in it."""
        return replace(self, boxes=np.empty((0, 4)), ignore=np.empty((0, 4)))


@dataclass(frozen=True, eq=False)
class Draw:
    """Examples, the images to search, and images in which a method may seek negatives."""

    examples: list[Photo]
    boxes: list[NDArray[np.float64]]
    tests: list[Photo]
    negatives: list[Photo]
    mirror: bool
    scales: tuple[float, float] | None

    def jittered(self, share: float, seed: int) -> "Draw":
        """With each box's centre and sides off by up to this share of its sides."""
        errors = np.random.default_rng(seed).uniform(-share, share, (len(self.boxes), 2, 2))
        boxes = [
            np.concatenate([box[:2] + box[2:] * (shift - grow / 2), box[2:] * (1 + grow)])
            for box, (shift, grow) in zip(self.boxes, errors, strict=True)
        ]
        return replace(self, boxes=boxes)


@cache
def photos(folder: str, split: str | None = None, every: int = 1) -> list[Photo]:
    """The images of one data set, in the order of its labels."""
    return _photos(DATA / "shape" / folder / "annotations.json", None, split, every)


@cache
def tasks() -> dict[str, dict]:
    """The tasks from other people's detection sets, by name."""
    return {task["name"]: task for task in loads((FIELD / "tasks.json").read_text())}


def field_draws(name: str) -> list[Draw]:
    """A task's draws, with the ten examples that ``edgel learn --limit 10`` takes from each."""
    task, draws = tasks()[name], []
    tests = _photos(FIELD / task["folder"] / "test.json", task["category"])
    for file in task["draws"]:
        pictures = _photos(FIELD / task["folder"] / file, task["category"])
        objects = [(photo, box) for photo in pictures for box in photo.boxes]
        count = min(len(objects), 10)
        examples, boxes = zip(*(objects[i * len(objects) // count] for i in range(count)), strict=True)
        draws.append(Draw(list(examples), list(boxes), tests, pictures, task["mirror"], None))
    return draws


def _photos(path: Path, category: str | None, split: str | None = None, every: int = 1) -> list[Photo]:
    labels, found = loads(path.read_text()), []
    wanted = {each["id"] for each in labels["categories"] if category in (None, each["name"])}
    for image in [image for image in labels["images"] if image.get("split") == split][::every]:
        boxes: tuple[list, list, list] = [], [], []
        for each in (each for each in labels["annotations"] if each["image_id"] == image["id"]):
            boxes[each.get("iscrowd", 0) if each["category_id"] in wanted else 2].append(each["bbox"])
        arrays = (np.array(each, float).reshape(-1, 4) for each in boxes)
        found.append(Photo(read_image(path.parent / image["file_name"]), *arrays))
    return found


@cache
def enlarged_cars() -> list[Photo]:
    """The test cars, each image enlarged by 1 to 2 times."""
    enlarged = []
    for photo, scale in zip(
        photos("uiuc_cars", "test"), np.random.default_rng(1).uniform(1, 2, 170), strict=True
    ):
        size = round(photo.image.shape[1] * scale), round(photo.image.shape[0] * scale)
        image = np.asarray(Image.fromarray(photo.image).resize(size, Image.Resampling.BILINEAR))
        enlarged.append(Photo(image, photo.boxes * scale, photo.ignore))
    return enlarged


@cache
def logos() -> list[Photo]:
    """A light or dark logo, 45 to 250 px across, on the photographs of bicycles."""
    greys = (np.asarray(Image.fromarray(photo.image).convert("L")) for photo in photos("sysu_bicycles")[-70:])
    scenes = (
        sighting(logo(seed), seed, background=grey, scales=(0.45, 2.5))
        for seed, grey in enumerate(greys, 100)
    )
    return [Photo(scene.image, scene.boxes, np.empty((0, 4))) for scene in scenes]


def draw(kind: str, count: int, seed: int) -> Draw:
    """``count`` examples at random. The test images are others of the set, and some of every other set."""
    rng = np.random.default_rng(FIRST_SEED + seed)
    pool = (
        photos("uiuc_cars", "train_pos")
        if "cars" in kind
        else logos()
        if kind == "logo"
        else photos(FOLDERS[kind])
    )
    shuffled = [pool[index] for index in rng.permutation(len(pool))]
    examples = shuffled[:count]
    boxes = [photo.boxes[rng.integers(len(photo.boxes))] for photo in examples]
    if "cars" in kind:
        tests, scales = (
            (photos("uiuc_cars", "test"), (0.9, 1.1)) if kind == "cars" else (enlarged_cars(), (0.9, 2.2))
        )
        return Draw(examples, boxes, tests, photos("uiuc_cars", "train_neg"), True, scales)
    others = [photos(folder) for name, folder in FOLDERS.items() if name != kind]
    distractors = [photo.as_distractor for each in others for photo in each[::4][:DISTRACTORS_EACH]]
    negatives = [photo for each in others for photo in each[1::4][:NEGATIVES_EACH]]
    return Draw(
        examples, boxes, shuffled[count:][:MOST_TESTS] + distractors, negatives, kind in MIRRORED, None
    )
