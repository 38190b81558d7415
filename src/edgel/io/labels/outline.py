"""A file that holds one polygon."""

import json
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.atomic import PathLike
from edgel.errors import EdgelError
from edgel.io.guard import reading
from edgel.io.labels.objects import polygon
from edgel.io.tables import read_columns

_HOLDERS = ("points", "polygon", "outline", "shapes", "segmentation", "coordinates")
# napari numbers its axes as NumPy does.
_COLUMNS = {"x": ("x", "u", "column", "col", "axis1"), "y": ("y", "v", "row", "axis0")}


def read_polygon(path: PathLike) -> NDArray[np.float64]:
    """(N, 2) corners, from lines of ``x y`` or from JSON: a list of pairs, or one LabelMe shape."""
    with reading(path, "a polygon") as file:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
        is_json = re.match(r"\s*({|\[\s*[\[{])", text) or re.fullmatch(r"\s*\[[^\[]*", text)
        corners = polygon(_from_json(json.loads(text)) if is_json else read_columns(text, _COLUMNS))
        if len(corners) < 3:
            raise EdgelError(f"a polygon needs 3 corners or more, and this has {len(corners)}")
        return corners


def _from_json(node: Any) -> Any:
    if isinstance(node, dict):
        keys = {key.lower(): value for key, value in node.items()}
        held = [keys[name] for name in _HOLDERS if name in keys]
        return _from_json(held[0]) if held else [keys["x"], keys["y"]]
    if len(node) == 1:
        return _from_json(node[0])
    return [_from_json(inner) if isinstance(inner, dict) else inner for inner in node]
