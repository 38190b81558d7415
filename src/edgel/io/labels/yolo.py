"""YOLO's text files, one an image: a class, then a box or a polygon as shares of the image's size."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgel.errors import EdgelError
from edgel.io.folders import folded, listed
from edgel.io.guard import naming, reading
from edgel.io.labels.locate import PICTURE_SUFFIXES, by_stem
from edgel.io.labels.objects import LabelledImage, LabelledObject, bounds, polygon
from edgel.io.photos import image_size
from edgel.io.tables import cells

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
# Augmenting tools leave corners a little outside the image. Pixel coordinates are far outside.
_OVERHANG = 0.5
# From labels/train up to the data set's root.
_LEVELS = 2


@dataclass(frozen=True)
class _Classes:
    names: dict[int, str]
    has_keypoints: bool = False


def pairs(folder: Path, images: Path | None) -> dict[Path, Path | None]:
    """Each image's label file, or None. ``folder`` holds the images, the labels or both."""
    pictures = listed(images or folder, PICTURE_SUFFIXES, deep=True)
    if not pictures and images is None and (twin := _swapped(folder, "labels", "images")).is_dir():
        pictures = listed(twin, PICTURE_SUFFIXES, deep=True)
    given = by_stem(listed(folder, {".txt"}, deep=True)) if images else {}
    indexes: dict[Path, dict[str, list[Path]]] = {}
    found: dict[Path, Path | None] = {}
    for picture in pictures:
        if picture.parent not in indexes:
            places = (_swapped(picture.parent, "images", "labels"), picture.parent)
            indexes[picture.parent] = by_stem(f for p in places if p.is_dir() for f in listed(p, {".txt"}))
        stem = folded(picture.stem)
        files = given[stem] if len(given.get(stem, ())) == 1 else indexes[picture.parent].get(stem)
        found[picture] = files[0] if files else None
    return found


def read(files: dict[Path, Path | None], folder: Path) -> list[LabelledImage]:
    """The images with their objects. An image with no label file has none."""
    classes = _classes([folder, *(label.parent for label in files.values() if label)][:2])
    return [
        LabelledImage(image, _objects(label, image, classes) if label else ())
        for image, label in files.items()
    ]


def _swapped(folder: Path, old: str, new: str) -> Path:
    """The folder with its last part that is named ``old`` renamed, in whichever letter case exists."""
    parts = folder.resolve().parts
    for index in reversed(range(len(parts))):
        if parts[index].lower() == old:
            spellings = [
                Path(*parts[:index], name, *parts[index + 1 :]) for name in (new, new.title(), new.upper())
            ]
            return next((path for path in spellings if path.is_dir()), folder)
    return folder


def _classes(folders: list[Path]) -> _Classes:
    import yaml

    places = [above for folder in folders for above in (folder, *folder.resolve().parents[:_LEVELS])]
    for folder in (place for place in places if os.access(place, os.R_OK)):
        for file in listed(folder, {".yaml", ".yml", ".txt", ".names", ".labels"}):
            if file.name.lower() in _NAME_LISTS:
                return _Classes(dict(enumerate(filter(None, map(str.strip, _text(file).splitlines())))))
            if file.suffix.lower() in (".yaml", ".yml") and re.search(
                r"^names *:", _text(file), re.MULTILINE
            ):
                with reading(file, "a YOLO data file"):
                    settings = yaml.load(_text(file), yaml.BaseLoader)
                    names = settings["names"]
                    numbered = names.items() if isinstance(names, dict) else enumerate(names)
                    return _Classes({int(n): name.strip() for n, name in numbered}, "kpt_shape" in settings)
    return _Classes({})


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _objects(path: Path, image: Path, classes: _Classes) -> tuple[LabelledObject, ...]:
    size, objects = image_size(image), []
    with naming(path, "cannot read"):
        lines = _text(path).splitlines()
    for number, line in enumerate(lines, 1):
        words = cells(line.partition("#")[0], range(5, len(line)))
        with naming(f"{path}: line {number}", "expected a class number, then x, y, width and height"):
            if words:
                objects.append(_object(np.array(words, float), size, classes))
    return tuple(objects)


def _object(numbers: np.ndarray, size: tuple[int, int], classes: _Classes) -> LabelledObject:
    # An even count ends with a confidence.
    shares = numbers[1:5] if classes.has_keypoints else numbers[1 : len(numbers) - 1 + len(numbers) % 2]
    if len(shares) < 4 or numbers[0] < 0 or numbers[0] % 1:
        raise EdgelError("expected a class number, then x, y, width and height, or a polygon")
    if np.abs(shares - 0.5).max() > 0.5 + _OVERHANG:
        raise EdgelError(
            f"coordinates are shares of the image's size, from 0 to 1, not up to {shares.max():g}"
        )
    points, index = polygon(shares) * size, int(numbers[0])
    name = classes.names.get(index, str(index))
    if len(points) > 2:
        return LabelledObject(bounds(points), name, category_id=index, polygons=(points,))
    (x, y), (width, height) = points
    return LabelledObject((x - width / 2, y - height / 2, width, height), name, category_id=index)
