"""Tells which label format a file or folder is in, and reads it."""

import json
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from edgel.atomic import PathLike
from edgel.errors import EdgelError
from edgel.io.companions import MASK_AFFIX
from edgel.io.folders import folded, listed
from edgel.io.guard import naming, reading
from edgel.io.labels import coco, labelme, pictures, voc, yolo
from edgel.io.labels.locate import PICTURE_SUFFIXES, Pictures
from edgel.io.labels.objects import Box, LabelledImage
from edgel.io.photos import read_image

Examples = tuple[list[Any], list[Box], list[NDArray | None]]
_MOST_LISTED = 20
_LABEL_SUFFIXES = {".json", ".jsonl", ".ndjson", ".xml", ".txt", ".csv", ".tsv", ".yaml", ".yml", ".mat"}
_LABEL_SUFFIXES |= {".groundtruth", ".idl", ".parquet", ".tfrecord", ".pkl", ".xlsx", ".xls", ".ods"}
_LABEL_SUFFIXES |= {".geojson", ".pts", ".dat"}
# A file is no label file if its name has one of the first words, and none of the second.
_OTHER_WORDS = re.compile(
    r"(?<![a-z])(read.?me|licen[cs]e|copying|credit|source|note|camera|calib|calibration|intrinsic|plane)s?(?![a-z])"
)
_LABEL_WORDS = re.compile(r"box|label|annot|truth|(?<![a-z])gt(?![a-z])")
_LABEL_FOLDER = re.compile(
    r"(\w*[-_])?(labels?|ann(otations?)?|masks?|gt|ground.?truth)|segmentation\w*", re.IGNORECASE
)


def read_labels(
    path: PathLike,
    images: PathLike | None = None,
    category: str | int | None = None,
    masks: PathLike | None = None,
) -> list[LabelledImage]:
    """The images of a data set, each with its objects of one category.

    Args:
        path: COCO JSON; a Pascal VOC, LabelMe or YOLO file or folder; a folder of crops; or, with ``masks``,
            a folder of images.
        images: The images' folder, if they are not beside the labels or in a usual place.
        category: A name or a number. It is needed if there are several.
        masks: A folder of masks, named as the images are.
    """
    with naming(path, "damaged"):
        if images is not None and not Path(images).is_dir():
            raise EdgelError(f"the images' folder {images} does not exist")
        folder = None if images is None else Path(images)
        if masks is not None:
            labelled = pictures.read_masked(Path(path), Path(masks))
        else:
            labelled = (_read_folder if Path(path).is_dir() else _read_file)(Path(path), folder)
        return _of_category(labelled, category)


def read_examples(
    path: PathLike,
    images: PathLike | None = None,
    category: str | int | None = None,
    masks: PathLike | None = None,
) -> Examples:
    """The ``images, boxes, masks`` that :func:`edgel.learn` takes, from what :func:`read_labels` takes."""
    examples = load_examples(read_labels(path, images, category, masks))
    if not examples[0]:
        raise EdgelError(f"{path}: there are no objects to learn from")
    return examples


def read_categories(path: PathLike) -> dict[Any, str]:
    """The name of each category in a COCO file by its id, in the file's order."""
    with reading(path, "a COCO file") as file:
        return coco.categories(_json(file))


def load_examples(labelled: Iterable[LabelledImage], read: Callable[[Path], Any] = read_image) -> Examples:
    """One entry for each object that is not ignored, in order. Each image is read once."""
    examples: Examples = ([], [], [])
    for image in labelled:
        objects = [one for one in image.objects if not one.ignore]
        if objects:
            pixels = read(image.path)
            height, width = getattr(pixels, "z", pixels).shape[:2]
            examples[0].extend([pixels] * len(objects))
            examples[1].extend(one.box for one in objects)
            with naming(image.path):
                examples[2].extend(one.mask(width, height) for one in objects)
    return examples


def _read_file(path: Path, images: Path | None) -> list[LabelledImage]:
    suffix = path.suffix.lower()
    if suffix == ".txt" and path.is_file():
        own = {
            image: label
            for image, label in yolo.pairs(path.parent, images).items()
            if label and label.samefile(path)
        }
        if not own:
            raise EdgelError("found no image of that name for these YOLO labels: give the images' folder")
        return yolo.read(dict(own), path.parent)
    with reading(path, "a label file"):
        if suffix in PICTURE_SUFFIXES:
            return pictures.read_crops(path)
        if suffix == ".xml":
            return [voc.read(path, Pictures(path.parent, images))]
        if suffix in (".yaml", ".yml"):
            return yolo.read_data_file(path, images)
        if suffix != ".json":
            raise EdgelError(
                "labels are COCO or LabelMe .json, Pascal VOC .xml, YOLO .txt or .yaml, or a folder"
            )
        document = _json(path)
        if "annotations" in document:
            return coco.read(document, path, images)
        if "shapes" not in document:
            raise EdgelError("neither COCO nor LabelMe: it has no 'annotations' and no 'shapes'")
        return [labelme.read(document, path, Pictures(path.parent, images))]


def _read_folder(folder: Path, images: Path | None) -> list[LabelledImage]:
    inner = {path.name.lower(): path for path in folder.iterdir() if path.is_dir()}
    places = [folder, *(inner[name] for name in ("annotations", "labels") if name in inner)]
    for place in places:
        labelled = _read_documents(place, images)
        if labelled:
            return labelled
    files = yolo.pairs(folder, images)
    if any(files.values()):
        return yolo.read(files, folder)
    if "images" in inner and "masks" in inner:
        return pictures.read_masked(inner["images"], inner["masks"])
    below = dict.fromkeys(file.parent for file in _label_files(folder, {".json", ".xml"}))
    sets = [found for place in below if place not in places and (found := _read_documents(place, images))]
    if len(sets) > 1 and any(found[0].format == "COCO" for found in sets):
        raise EdgelError("it has COCO files in several subfolders, so name one")
    if sets:
        return [image for found in sets for image in found]
    if images is not None:
        raise EdgelError(f"found no labels there for the images in {images}")
    stems = {folded(file.stem) for file in listed(folder, PICTURE_SUFFIXES)}
    if any(MASK_AFFIX.search(stem) and MASK_AFFIX.sub("", stem) in stems for stem in stems):
        return pictures.read_masked(folder, folder)
    _check_unlabelled(folder)
    return pictures.read_crops(folder)


def _label_files(folder: Path, suffixes: set[str]) -> list[Path]:
    """Those that are named after a picture, or not as something else."""
    stems = {folded(file.stem) for file in listed(folder, PICTURE_SUFFIXES, deep=True)}
    names = {file: folded(file.stem) for file in listed(folder, suffixes, deep=True)}
    return [
        file
        for file, name in names.items()
        if name in stems or _LABEL_WORDS.search(name) or not _OTHER_WORDS.search(name)
    ]


def _check_unlabelled(folder: Path) -> None:
    """Whole pictures must not pass for crops because their labels were not understood."""
    files = _label_files(folder, _LABEL_SUFFIXES)
    files += [
        path for path in sorted(folder.iterdir()) if path.is_dir() and _LABEL_FOLDER.fullmatch(path.name)
    ]
    if files:
        raise EdgelError(
            f"{files[0].relative_to(folder)} looks like labels, which are not read with this folder. If it "
            "is COCO, Pascal VOC, YOLO or LabelMe, name it; if it has masks, give it as the masks; if each "
            f'picture is one object, name the pictures, as in "{folder / "*"}"'
        )


def _read_documents(folder: Path, images: Path | None) -> list[LabelledImage]:
    """A folder's VOC files, its LabelMe files or its one COCO file."""
    finder = Pictures(folder, images)
    labelled = [voc.read(file, finder) for file in listed(folder, {".xml"})]
    sets = []
    for file in [] if labelled else listed(folder, {".json"}):
        with reading(file, "a label file"):
            document = _json(file)
            if "shapes" in document:
                labelled.append(labelme.read(document, file, finder))
            elif "annotations" in document:
                sets.append(file)
    if len(sets) > 1 and not labelled:
        raise EdgelError(f"it has several COCO files, so name one: {', '.join(file.name for file in sets)}")
    return labelled or (_read_file(sets[0], images) if sets else [])


def _json(path: Path) -> dict[str, Any]:
    document = json.loads(path.read_bytes())
    return document if isinstance(document, dict) else {}


def _of_category(labelled: list[LabelledImage], category: str | int | None) -> list[LabelledImage]:
    objects = [one for image in labelled for one in image.objects]
    names = sorted({folded(one.category): one.category for one in objects if one.category}.values())
    listing = ", ".join(names[:_MOST_LISTED]) + (", ..." if len(names) > _MOST_LISTED else "")
    if category is None or not names:
        if len(names) > 1:
            raise EdgelError(f"there are {len(names)} categories, so choose one: {listing}")
        return labelled
    wanted = folded(str(category).strip())
    if wanted not in map(folded, names):
        wanted = next((folded(one.category) for one in objects if str(one.category_id) == wanted), "")
    if not wanted:
        raise EdgelError(f"no object is of the category {category}. There are: {listing}")
    return [
        replace(
            image,
            objects=tuple(one for one in image.objects if folded(one.category) in (wanted, "")),
            others=tuple(one for one in image.objects if folded(one.category) not in (wanted, "")),
        )
        for image in labelled
    ]
