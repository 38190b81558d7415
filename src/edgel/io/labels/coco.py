"""COCO's JSON: boxes, polygons, and run lengths both plain and packed."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.io.labels.locate import Pictures
from edgel.io.labels.objects import Box, LabelledImage, LabelledObject, bounds, placed, polygon, turned_bounds
from edgel.io.notices import notice


def read(document: dict[str, Any], path: Path, images: Path | None) -> list[LabelledImage]:
    """Every image that the document lists, with or without objects."""
    pictures = Pictures(path.parent, images, split=path.stem.rpartition("_")[2])
    names = {str(number): name for number, name in categories(document).items()}
    annotations, objects = document["annotations"], defaultdict(list)
    # CVAT sets iscrowd on every run-length mask. Its files are known by their attributes, or by having no
    # single object at all.
    from_cvat = all(_is_crowd(one) and isinstance(one.get("segmentation"), dict) for one in annotations)
    from_cvat = from_cvat or all("occluded" in (one.get("attributes") or ()) for one in annotations)
    if from_cvat and any(map(_is_crowd, annotations)):
        notice(f"{path}: masks marked iscrowd are read as single objects, since CVAT marks every mask so.")
    for annotation in annotations:
        objects[str(annotation["image_id"])].append(_object(annotation, names, from_cvat))
    unlisted = objects.keys() - {str(image["id"]) for image in document["images"]}
    if unlisted:
        raise EdgelError(f"an annotation is of image {min(unlisted)}, which is not among the file's images")
    labelled = []
    for image in document["images"]:
        file = pictures.find(image["file_name"])
        found = placed(file, objects[str(image["id"])], image.get("width"), image.get("height"))
        labelled.append(LabelledImage(file, found, image["id"], "COCO"))
    return labelled


def categories(document: dict[str, Any]) -> dict[Any, str]:
    """Each category's name by its id, in the file's order."""
    return {one["id"]: str(one.get("name") or one["id"]).strip() for one in document.get("categories", ())}


def _is_crowd(annotation: dict[str, Any]) -> bool:
    return bool(int(annotation.get("iscrowd") or 0))


def _object(annotation: dict[str, Any], names: dict[str, str], from_cvat: bool) -> LabelledObject:
    shape: Any = annotation.get("segmentation")
    runs = None
    polygons: tuple[NDArray[np.float64], ...] = ()
    if isinstance(shape, dict):
        runs = _runs(shape["counts"])
    elif shape:
        parts = map(polygon, shape if isinstance(shape[0], list) else [shape])
        polygons = tuple(part for part in parts if len(part) > 2)
    box = annotation.get("bbox")
    # Detectron2's BoxMode, in which 1 is COCO's own.
    if annotation.get("bbox_mode", 1) != 1:
        raise EdgelError(
            f"annotation {annotation.get('id')} has a bbox_mode other than x, y, width and height"
        )
    if not box and runs is None and not polygons:
        raise EdgelError(f"annotation {annotation.get('id')} has neither a bbox nor a segmentation")
    if not box:
        box = bounds(np.concatenate(polygons)) if runs is None else _run_bounds(runs, shape["size"][0])
    attributes = annotation.get("attributes")
    rotation = (annotation | (attributes if isinstance(attributes, dict) else {})).get("rotation")
    if rotation and runs is None and not polygons:
        box = turned_bounds(box, float(rotation))
    is_crowd = _is_crowd(annotation) and not (from_cvat and runs is not None)
    number = annotation.get("category_id")
    return LabelledObject(
        box,
        names.get(str(number), "" if number is None else str(number)),
        ignore=is_crowd or bool(int(annotation.get("ignore") or 0)),
        category_id=number,
        polygons=polygons,
        runs=runs,
    )


def _runs(counts: str | list[int]) -> NDArray[np.int64]:
    runs = np.array(_unpacked(counts) if isinstance(counts, str) else counts, np.int64)
    if runs.ndim != 1 or ((runs < 0) | (runs >= 2**32)).any():
        raise EdgelError("a run-length mask is damaged")
    return runs


def _unpacked(text: str) -> list[int]:
    """Each character holds five bits of a signed number and a flag for "more", above the code of "0".

    From the fourth on, a number is the difference from the run before last.
    """
    runs: list[int] = []
    number = bits = 0
    for character in text:
        code = ord(character) - ord("0")
        number |= (code & 31) << bits
        bits += 5
        if not code & 32:
            number -= 1 << bits if code & 16 else 0
            runs.append(number + (runs[-2] if len(runs) > 2 else 0))
            number = bits = 0
    return runs


def _run_bounds(runs: NDArray[np.int64], height: int) -> Box:
    ends = np.cumsum(runs)[1::2]
    starts, lasts = (ends - runs[1::2])[runs[1::2] > 0], ends[runs[1::2] > 0] - 1
    if not len(starts):
        return 0, 0, 0, 0
    wraps = (starts // height != lasts // height).any()
    top, bottom = (0, height) if wraps else ((starts % height).min(), (lasts % height).max() + 1)
    return bounds(np.array([[starts[0] // height, top], [lasts[-1] // height + 1, bottom]]))
