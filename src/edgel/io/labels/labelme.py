"""LabelMe's JSON, one file an image."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.io.labels.locate import Pictures
from edgel.io.labels.objects import LabelledImage, LabelledObject, bounds, placed, polygon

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
    image = pictures.find(document.get("imagePath") or "", path.stem)
    objects = [_object(shapes) for shapes in groups.values()]
    return LabelledImage(
        image, placed(image, objects, document.get("imageWidth"), document.get("imageHeight"))
    )


def _object(shapes: list[dict[str, Any]]) -> LabelledObject:
    outlines = [_outline(shape) for shape in shapes]
    only_boxes = any(shape.get("shape_type") in _BOXES for shape in shapes)
    label = str(shapes[0]["label"]).strip()
    return LabelledObject(
        bounds(np.concatenate(outlines)),
        "" if label == _IGNORE else label,
        ignore=label == _IGNORE,
        polygons=() if only_boxes else tuple(outlines),
    )


def _outline(shape: dict[str, Any]) -> NDArray[np.float64]:
    points = polygon(shape["points"])
    if shape.get("shape_type") != "circle":
        return points
    centre, on_rim = points
    angles = np.linspace(0, 2 * np.pi, _CIRCLE_CORNERS, endpoint=False)
    return centre + np.linalg.norm(on_rim - centre) * np.column_stack([np.cos(angles), np.sin(angles)])
