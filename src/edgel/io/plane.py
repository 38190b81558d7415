"""Tables of pixels and the points of a plane that they show."""

import re

import numpy as np
from numpy.typing import NDArray

from edgel.atomic import PathLike
from edgel.errors import EdgelError
from edgel.io.guard import reading
from edgel.io.tables import OTHER_UNITS, read_columns
from edgel.shape.perspective.plane import MAX_FILE_BYTES

_PIXELS = "pixel", "px", "pix", "image", "img", "camera", "cam"
_WORLD = "world", "w", "robot", "plane", "real", "object", "obj", "board", "table"


def _spellings(axis: str, frames: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for frame in frames for name in (frame + axis, axis + frame))


_COLUMNS = {
    "u": (
        "u",
        "col",
        "column",
        "px",
        *(name for axis in ("x", "u", "col") for name in _spellings(axis, _PIXELS)),
    ),
    "v": ("v", "row", "py", *(name for axis in ("y", "v", "row") for name in _spellings(axis, _PIXELS))),
    "x": (*_spellings("x", (*_WORLD, "mm")), "x"),
    "y": (*_spellings("y", (*_WORLD, "mm")), "y"),
}
# Headings such as "x_px" and "X [cm]", in which the unit says which column it is, or that it will not do.
_HEADING = r"(?<![a-z])([xy])[ _(\[/]+(?:in )?({})(?![a-z])"
_IN_PIXELS = re.compile(_HEADING.format("px|pixels?"), re.IGNORECASE)
_OTHER_UNIT = re.compile(_HEADING.format(rf"{OTHER_UNITS}|in(?! ?(?:mm|milli|px|pixel))"), re.IGNORECASE)


def read_pairs(path: PathLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """(N, 2) pixels and (N, 2) millimetres, from a table with the columns u, v, x and y."""
    with reading(path, "a table of points") as file:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise EdgelError(f"a table of points may take {MAX_FILE_BYTES >> 20} MiB at most")
        text = file.read_text(encoding="utf-8-sig", errors="replace")
        if other := _OTHER_UNIT.search(text):
            raise EdgelError(f"the column {other[1]} is in {other[2]}: give the points in millimetres")
        table = read_columns(_IN_PIXELS.sub(r"pixel\1", text), _COLUMNS)
    return table[:, :2], table[:, 2:]
