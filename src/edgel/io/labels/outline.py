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
from edgel.io.tables import cells

_HOLDERS = ("points", "polygon", "outline", "shapes", "segmentation", "coordinates")


def read_polygon(path: PathLike) -> NDArray[np.float64]:
    """(N, 2) corners, from lines of ``x y`` or from JSON: a list of pairs, or one LabelMe shape."""
    with reading(path, "a polygon") as file:
        text = file.read_text(encoding="utf-8-sig").strip()
        corners = polygon(_from_json(json.loads(text)) if text[:1] in "[{" else _from_lines(text))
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


def _from_lines(text: str) -> list[list[float]]:
    corners, order = [], 1
    for number, line in enumerate(text.splitlines(), 1):
        # A spreadsheet's #N/A is a lost corner, not a comment.
        words = cells(re.sub(r"#(?![A-Z/0]+[!?]|N/A).*", "", line).lower(), (2,))
        if sorted(words) == ["x", "y"]:
            order = 1 if words[0] == "x" else -1
        elif words:
            try:
                x, y = map(float, words[::order])
            except ValueError:
                raise EdgelError(f"line {number} should be x and y, not {line[:40]}") from None
            corners.append([x, y])
    return corners
