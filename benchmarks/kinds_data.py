"""The data sets of the kinds benchmark, and the draws of examples that every method shares."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from json import loads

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
KINDS = ("cars", "cars, enlarged", *FOLDERS, "logo")
# Cars and bicycles face either way.
MIRRORED = ("cars", "cars, enlarged", "bicycles")
MOST_TESTS, DISTRACTORS_EACH, NEGATIVES_EACH = 40, 10, 10
# Defaults were chosen on other draws than these.
FIRST_SEED = 1000


@dataclass(frozen=True, eq=False)
class Photo:
    """An image, the (N, 4) boxes of its objects and its (R, 4) ignore regions."""

    image: NDArray[np.uint8]
    boxes: NDArray[np.float64]
    ignore: NDArray[np.float64]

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
    """Examples, the images to search, and images without the object for a method that needs negatives."""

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
    root = DATA / "shape" / folder
    labels = loads((root / "annotations.json").read_text())
    chosen = [image for image in labels["images"] if image.get("split") == split][::every]

    def boxes(image: dict, crowd: int) -> NDArray[np.float64]:
        own = [
            a["bbox"] for a in labels["annotations"] if (a["image_id"], a["iscrowd"]) == (image["id"], crowd)
        ]
        return np.array(own, float).reshape(-1, 4)

    return [
        Photo(read_image(root / image["file_name"]), boxes(image, 0), boxes(image, 1)) for image in chosen
    ]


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
