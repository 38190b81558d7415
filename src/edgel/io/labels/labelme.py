"""LabelMe's JSON, one file an image."""

import io
from base64 import b64decode
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.io.formats import raster
from edgel.io.labels.locate import Pictures, picture_size
from edgel.io.labels.objects import LabelledImage, LabelledObject, bounds, placed, polygon, run_lengths
from edgel.limits import check_pixels

_IGNORE = "__ignore__"
_BOXES = ("rectangle", "mask")
_NO_AREA = ("point", "points", "line", "linestrip")
_CIRCLE_CORNERS = 120


def read(document: dict[str, Any], path: Path, pictures: Pictures) -> LabelledImage:
    """One image's objects. Shapes with the same label and group are one object."""
    groups: dict[tuple[object, ...], list[dict[str, Any]]] = {}
    for index, shape in enumerate(document["shapes"]):
        if shape.get("shape_type") not in _NO_AREA:
            group = shape.get("group_id")
            groups.setdefault((index,) if group is None else (shape["label"], group), []).append(shape)
    names = document.get("imagePath") or "", path.stem
    # Without its picture's file, a label file that embeds the picture stands for it.
    image = pictures.get(*names) or (path if document.get("imageData") else pictures.find(*names))
    size = document.get("imageWidth"), document.get("imageHeight")
    objects = [_object(shapes, image, size) for shapes in groups.values()]
    return LabelledImage(image, placed(image, objects, *size), format="LabelMe")


def _object(shapes: list[dict[str, Any]], image: Path, size: tuple[Any, Any]) -> LabelledObject:
    painted = [shape for shape in shapes if shape.get("shape_type") == "mask" and shape.get("mask")]
    drawn = [shape for shape in shapes if shape not in painted]
    outlines, runs = [_outline(shape) for shape in drawn], None
    corners = list(outlines)
    if painted:
        width, height = map(int, size) if all(size) else picture_size(image)
        mask = _painted(painted, width, height)
        runs, (rows, columns) = run_lengths(mask, 0, 0, (width, height)), np.nonzero(mask)
        corners += [np.c_[columns, rows], np.c_[columns + 1, rows + 1]] if len(rows) else [np.zeros((1, 2))]
    only_boxes = any(shape.get("shape_type") in _BOXES for shape in drawn)
    label = str(shapes[0]["label"]).strip()
    return LabelledObject(
        bounds(np.concatenate(corners)),
        "" if label == _IGNORE else label,
        ignore=label == _IGNORE,
        polygons=() if only_boxes else tuple(outlines),
        runs=None if only_boxes else runs,
    )


def _painted(shapes: list[dict[str, Any]], width: int, height: int) -> NDArray[np.bool_]:
    """Each shape holds a PNG of its mask, whose first pixel lies at its first point."""
    check_pixels(width, height)
    mask = np.zeros((height, width), bool)
    for shape in shapes:
        patch = np.atleast_3d(raster.decode(io.BytesIO(b64decode(shape["mask"])))[0])[..., 0]
        x, y = (np.argwhere(patch)[:, ::-1] + polygon(shape["points"])[0].astype(int)).T
        within = (x >= 0) & (x < width) & (y >= 0) & (y < height)
        mask[y[within], x[within]] = True
    return mask


def _outline(shape: dict[str, Any]) -> NDArray[np.float64]:
    points = polygon(shape["points"])
    if shape.get("shape_type") != "circle":
        return points
    centre, on_rim = points
    angles = np.linspace(0, 2 * np.pi, _CIRCLE_CORNERS, endpoint=False)
    return centre + np.linalg.norm(on_rim - centre) * np.column_stack([np.cos(angles), np.sin(angles)])
