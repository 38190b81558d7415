"""YOLO's text files, one an image: a class, then a box or a polygon as shares of the image's size."""

import os
import re
from dataclasses import astuple, dataclass
from pathlib import Path, PureWindowsPath

import numpy as np

from edgel.errors import EdgelError
from edgel.io.folders import folded, listed
from edgel.io.guard import naming, reading
from edgel.io.labels.locate import PICTURE_SUFFIXES, by_stem, picture_size
from edgel.io.labels.objects import LabelledImage, LabelledObject, bounds, polygon
from edgel.io.tables import cells

_NAME_LISTS = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
# Augmenting tools leave corners a little outside the image. Pixel coordinates are far outside.
_OVERHANG = 0.5
# From labels/train up to the data set's root.
_LEVELS = 2
# Of a box's size, from its centre: keypoints lie in it, or a little outside.
_KEYPOINT_REACH = 0.75


@dataclass(frozen=True)
class _Settings:
    """What a data file or a list of names says.

    Attributes:
        has_keypoints: None if there is no data file to say.
        splits: The folders of images, or lists of them, that it names and that exist.
    """

    names: dict[int, str]
    has_keypoints: bool | None = None
    splits: tuple[Path, ...] = ()


def read_data_file(path: Path, images: Path | None) -> list[LabelledImage]:
    """The splits that a data.yaml names or, if the data set has moved, whatever lies beside it."""
    settings = _data_file(path)
    files: dict[Path, Path | None] = {}
    for split in () if images else settings.splits:
        files |= pairs(split, None) if split.is_dir() else _labels_of(_image_list(split), {})
    if not files and not images and any(_data_file(other).splits for other in _data_files(path.parent)):
        raise EdgelError(
            "the folders that it names do not exist: correct its path, or give the images' folder"
        )
    files = files or pairs(path.parent, images)
    if not any(files.values()):
        raise EdgelError(
            "found no images with YOLO labels where it says or beside it: give the images' folder"
        )
    return _read(files, settings if settings.names else _settings(files, path.parent))


def pairs(folder: Path, images: Path | None) -> dict[Path, Path | None]:
    """Each image's label file, or None. ``folder`` holds the images, the labels or both."""
    pictures = listed(images or folder, PICTURE_SUFFIXES, deep=True)
    if not pictures and images is None and (twin := _swapped(folder, "labels", "images")).is_dir():
        pictures = listed(twin, PICTURE_SUFFIXES, deep=True)
    return _labels_of(pictures, by_stem(listed(folder, {".txt"}, deep=True)) if images else {})


def _labels_of(pictures: list[Path], given: dict[str, list[Path]]) -> dict[Path, Path | None]:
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
    return _read(files, _settings(files, folder))


def _read(files: dict[Path, Path | None], settings: _Settings) -> list[LabelledImage]:
    rows = {label: _rows(label) for label in files.values() if label}
    if settings.has_keypoints is None and _may_be_poses(
        [row for some in rows.values() for row in some.values()]
    ):
        raise EdgelError(
            "its rows may be polygons, or boxes with keypoints: give the data set's .yaml file, which has "
            "kpt_shape if they are keypoints"
        )
    labelled = []
    for image, label in files.items():
        size, objects = picture_size(image) if label else (0, 0), []
        for number, row in rows[label].items() if label else ():
            with naming(f"{label}: line {number}"):
                objects.append(_object(row, size, settings))
        labelled.append(LabelledImage(image, tuple(objects), format="YOLO"))
    return labelled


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


def _settings(files: dict[Path, Path | None], folder: Path) -> _Settings:
    """From the nearest list of names, or the nearest data file that is not about other images."""
    labelled = [(image.resolve(), label) for image, label in files.items() if label]
    starts = [folder, *(label.parent for _, label in labelled[:1])]
    places = [above for start in starts for above in (start, *start.resolve().parents[:_LEVELS])]
    for place in (place for place in places if os.access(place, os.R_OK)):
        found = {file: _data_file(file) for file in _data_files(place)}
        own = [file for file, one in found.items() if _covers(one, [image for image, _ in labelled])]
        own = own or [file for file, one in found.items() if not one.splits]
        if any((found[file].names, found[file].has_keypoints) != astuple(found[own[0]])[:2] for file in own):
            raise EdgelError(f"name one of its data files: {', '.join(file.name for file in own)}")
        if own:
            return found[own[0]]
        for file in listed(place, {".txt", ".names", ".labels"}):
            if file.name.lower() in _NAME_LISTS:
                return _Settings(dict(enumerate(filter(None, map(str.strip, _text(file).splitlines())))))
    return _Settings({})


def _covers(settings: _Settings, images: list[Path]) -> bool:
    folders = [split if split.is_dir() else split.parent for split in settings.splits]
    return any(image.is_relative_to(folder) for folder in folders for image in images)


def _data_files(folder: Path) -> list[Path]:
    return [file for file in listed(folder, {".yaml", ".yml"}) if re.search(r"(?m)^names *:", _text(file))]


def _data_file(path: Path) -> _Settings:
    """As Ultralytics reads it, which looks for ``path`` in the working folder and in ``datasets`` too."""
    import yaml

    with reading(path, "a YOLO data file"):
        keys = yaml.load(_text(path), yaml.BaseLoader)
        names = keys.get("names") or ()
        numbered = names.items() if isinstance(names, dict) else enumerate(names)
        entries = [keys.get(split) or () for split in ("train", "val", "test")]
        wanted = [name for entry in entries for name in ([entry] if isinstance(entry, str) else entry)]
        here, stated = path.parent, PureWindowsPath(keys.get("path") or ".").as_posix()
        splits: list[Path] = []
        bases = (here, here / "datasets", here.parent / "datasets", Path()) if keys.get("path") else ()
        for root in (*(base / stated for base in bases), here):
            # Roboflow writes ../train/images for a folder that lies beside the file.
            spellings = [(root / name, root / name.removeprefix("../")) for name in wanted]
            existing = (next(filter(os.path.exists, both), None) for both in spellings)
            splits = splits or [split.resolve() for split in existing if split]
        classes = {int(number): name.strip() for number, name in numbered}
        return _Settings(classes, "kpt_shape" in keys, tuple(dict.fromkeys(splits)))


def _image_list(path: Path) -> list[Path]:
    images = [path.parent / line.strip() for line in _text(path).splitlines() if line.strip()]
    return [image for image in images if image.is_file()]


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _rows(path: Path) -> dict[int, np.ndarray]:
    """The numbers on each line that has any."""
    with naming(path, "cannot read"):
        lines = _text(path).splitlines()
    rows = {}
    for number, line in enumerate(lines, 1):
        words = cells(line.partition("#")[0], range(5, len(line)))
        with naming(f"{path}: line {number}", "expected a class number, then x, y, width and height"):
            if words:
                rows[number] = np.array(words, float)
    return rows


def _may_be_poses(rows: list[np.ndarray]) -> bool:
    """Whether every row can be a box and the same number of keypoints in it, perhaps each with a flag."""
    if len({len(row) for row in rows}) != 1 or len(rows[0]) < 7:
        return False
    table = np.array(rows)[:, 1:]
    # Oriented boxes are parallelograms, which keypoints are not by chance.
    if table.shape[1] == 8 and np.allclose(
        table[:, :2] + table[:, 4:6], table[:, 2:4] + table[:, 6:], atol=1e-3
    ):
        return False
    for step in (2, 3):
        if (table.shape[1] - 4) % step == 0:
            points = table[:, 4:].reshape(len(table), -1, step)
            within = (
                np.abs(points[..., :2] - table[:, None, :2]) <= _KEYPOINT_REACH * table[:, None, 2:4]
            ).all(2)
            if (within | ~points[..., :2].any(axis=2)).all() and np.isin(points[..., 2:], (0, 1, 2)).all():
                return True
            if step == 3 and np.isin(points[..., 2], (0, 1, 2)).all() and (points[..., 2] == 2).any():
                return True
    return False


def _object(numbers: np.ndarray, size: tuple[int, int], classes: _Settings) -> LabelledObject:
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
