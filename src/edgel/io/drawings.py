"""A part from its CAD drawing: DXF or SVG."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgel.atomic import PathLike
from edgel.depth.image import parse_unit
from edgel.errors import EdgelError
from edgel.io.formats import dxf, svg
from edgel.io.formats.curves import MAX_DRAWING_BYTES, Curves
from edgel.io.guard import naming, reading
from edgel.io.notices import notice
from edgel.shape.drawing.learn import learn_outline
from edgel.shape.drawing.parts import DrawnPart, find_parts, inside
from edgel.shape.drawing.rings import Joined, Line, join, widest_gap
from edgel.shape.drawing.sheet import find_sheet
from edgel.shape.model import Model

_FORMATS = {".dxf": dxf.read, ".svg": svg.read}
DRAWING_SUFFIXES = tuple(_FORMATS)
MAX_RINGS = 10_000
_MILLIMETRES = {
    "mm": 1.0,
    "cm": 10.0,
    "m": 1000.0,
    "um": 0.001,
    "ft": 304.8,
    "pt": 25.4 / 72,
    "px": 25.4 / 96,
}
_MILLIMETRES |= dict.fromkeys(("in", "inch", "inches"), 25.4)
# Millimetres. Outside these, the unit is far likelier to be wrong than the part to be so.
_LENGTHS = (0.05, 5000.0)
# An open chain round the largest closed outline, and this many times its size, is the part's own outline.
_DWARFS = 1.2
_BORDER_LAYER = re.compile(r"border|frame|title|sheet|format|background", re.IGNORECASE)
# Of a part's size: how near its centre an origin must be to name it, as rounded in a message.
_NAMES_CENTRE = 0.01
_MOST_LISTED = 8


def learn_drawing(
    path: PathLike,
    unit: float | str | None = None,
    layers: str | Iterable[str] | None = None,
    origin: tuple[float, float] | None = None,
    *,
    mirror: bool = False,
) -> Model:
    """Learn a rigid part, in millimetres, from a DXF or SVG drawing of it as the camera sees it.

    Dimensions, text, hatches, dashed lines and a sheet's border are left out. ``model.size`` is the outline's
    width and height.

    Args:
        unit: Of the drawing's coordinates: ``mm``, ``cm``, ``m``, ``um``, ``in``, ``ft``, ``pt`` (1/72 in),
            ``px`` (1/96 in), or metres per unit. By default the file's, which it must then state.
        layers: The only layers to read. In SVG, the label or id of a group or a shape.
        origin: The point that matches report, in the drawing's own coordinates. By default the centre of the
            outline's bounds. In a drawing of several parts, it also chooses the part that it lies in.
        mirror: The part may lie on either face.
    """
    names = [layers] if isinstance(layers, str) else None if layers is None else list(map(str, layers))
    millimetres, point = _millimetres(unit), _point(origin)
    with reading(path, "a drawing") as file:
        curves = _read(file, millimetres, names)
        scale = _scale(curves)
        point = None if point is None else point * scale
        part = _part(_joined(curves, scale, point, names or [], path), curves, point, path)
        if curves.annotations:
            notice(f"{path}: left out the layers {_listing(curves.annotations)}, which are named as notes.")
    with naming(path, "cannot learn"):
        return learn_outline(part, point, curves.y_up, bool(mirror))


def _millimetres(unit: float | str | None) -> float | None:
    if unit is None:
        return None
    try:
        return _MILLIMETRES.get(str(unit).strip().lower()) or 1000 * (parse_unit(unit) or 0)
    except EdgelError:
        raise EdgelError(
            f"a drawing's unit is mm, cm, m, um, in, ft, pt, px or metres per unit up to 1, not {unit!r}"
        ) from None


def _point(origin: tuple[float, float] | None) -> NDArray[np.float64] | None:
    try:
        return None if origin is None else np.asarray_chkfinite(origin, np.float64).reshape(2)
    except (TypeError, ValueError):
        raise EdgelError(f"origin must be the numbers (x, y), not {origin!r}") from None


def _read(path: Path, unit: float | None, layers: list[str] | None) -> Curves:
    if path.suffix.lower() not in _FORMATS:
        raise EdgelError("a drawing is a .dxf or .svg file: export it as one")
    if path.stat().st_size > MAX_DRAWING_BYTES:
        raise EdgelError(f"too large for a drawing: the limit is {MAX_DRAWING_BYTES // 2**20} MB")
    wanted = None if layers is None else {name.strip().casefold() for name in layers}
    curves = _FORMATS[path.suffix.lower()](path, unit, wanted)
    missing = (wanted or set()) - {name.casefold() for name in curves.layers}
    if missing:
        raise EdgelError(
            f"it has no lines on a layer {min(missing)}. Its layers are: {_listing(curves.layers)}"
        )
    if not curves.lines:
        hint = (
            f": to read {_listing(curves.annotations)}, pass layers= or --layers"
            if curves.annotations
            else ""
        )
        raise EdgelError(
            f"it has no visible lines, apart from dimensions, text, hatches and dashed lines{hint}"
        )
    return curves


def _scale(curves: Curves) -> float:
    """Millimetres per coordinate."""
    size = np.ptp(np.concatenate(curves.lines), axis=0)
    if curves.unit is None:
        likely = ("mm", "in") if curves.y_up else ("px", "pt", "mm")
        sizes = ", ".join(f"{name} makes it {_size(size * _MILLIMETRES[name])}" for name in likely)
        raise EdgelError(f"the drawing states no unit: pass unit= or --unit ({sizes})")
    return curves.unit


def _joined(curves: Curves, unit: float, origin: NDArray | None, wanted: list[str], path: PathLike) -> Joined:
    """The rings in millimetres, without a sheet's border and title block."""
    lines = [line * unit for line in curves.lines]
    joined = join(lines)
    if len(joined.rings) > MAX_RINGS:
        raise EdgelError(f"it has over the limit of {MAX_RINGS:,} closed outlines: pass layers= or --layers")
    borders = set() if wanted else set(filter(_BORDER_LAYER.search, curves.layers))
    named = np.array([not borders.isdisjoint(names) for names in curves.names])
    dimensions, texts = (np.reshape(points, (-1, 2)) * unit for points in (curves.dimensions, curves.texts))
    sheet = find_sheet(lines, joined.rings, dimensions, texts, named)
    if sheet is None:
        return joined
    contents, signs = join(sheet.contents), " and ".join(sheet.signs)
    if not sheet.is_certain and contents.rings:
        parts = find_parts(contents.rings)
        if origin is None:
            raise EdgelError(
                f"the rectangle of {_size(sheet.size)} may be the sheet's border, as {signs}. It holds "
                f"{_described(parts, unit)}. Pass a part's place as origin= or --origin or, if the rectangle "
                "is the part, a point of it that is in no hole"
            )
        if not _holding(parts, origin):
            return joined
    notice(f"{path}: took the rectangle of {_size(sheet.size)} for the sheet's border, as {signs}.")
    return contents


def _part(joined: Joined, curves: Curves, origin: NDArray | None, path: PathLike) -> DrawnPart:
    """The one part that the rings make, or the one that the origin lies in."""
    unit = curves.unit or 1.0
    choice = "layers= or --layers" + (f" (of {_listing(curves.layers)})" if curves.layers else "")
    parts = find_parts(joined.rings) if joined.rings else []
    chosen = parts if origin is None or len(parts) == 1 else _holding(parts, origin)
    # With a part chosen among several, only the lines within it matter.
    loose = joined.loose if len(chosen) == len(parts) or not chosen else _within(joined.loose, chosen[0])
    broken = _broken(loose, chosen or parts)
    if broken is not None or not parts:
        ends = (
            "" if broken is None else f" between {_place(broken[0] / unit)} and {_place(broken[-1] / unit)}"
        )
        raise EdgelError(f"an outline is open{ends}: close it, or leave it out with {choice}")
    crossing = next((part.crossing for part in chosen[:1] if part.crossing is not None), None)
    if crossing is not None:
        raise EdgelError(
            f"two outlines cross near {_place(crossing / unit)}: merge them, or leave one out with {choice}"
        )
    if len(chosen) != 1:
        raise EdgelError(
            f"the drawing has {len(parts)} parts: {_described(parts, unit)}. To choose one, pass its place "
            f"as origin= or --origin, or pass {choice}"
        )
    (part,) = chosen
    if not _LENGTHS[0] <= part.size.max() <= _LENGTHS[1]:
        raise EdgelError(
            f"the part would be {_size(part.size)}, not from {_LENGTHS[0]:g} to {_LENGTHS[1]:g} mm: "
            "pass the right unit= or --unit"
        )
    if loose:
        notice(f"{path}: left out the lines that close no outline, such as at {_place(loose[0][0] / unit)}.")
    return part


def _holding(parts: list[DrawnPart], point: NDArray) -> list[DrawnPart]:
    """The part whose centre the point is, or else the smallest one round it."""
    centred = [part for part in parts if np.abs(part.centre - point).max() < _NAMES_CENTRE * part.size.max()]
    return (centred or [part for part in parts if inside(point[None], part.outline)[0]])[-1:]


def _within(lines: list[Line], part: DrawnPart) -> list[Line]:
    held = inside(np.array([line[0] for line in lines]).reshape(-1, 2), part.outline)
    return [line for line, is_held in zip(lines, held, strict=True) if is_held]


def _broken(loose: list[Line], parts: list[DrawnPart]) -> NDArray | None:
    """The ends of a gap in an outline. Chains that have none are centre lines, leaders or marks."""
    if (gap := widest_gap(loose)) is not None:
        return gap
    for chain in sorted(loose, key=lambda chain: -np.ptp(chain, axis=0).max()):
        if not parts:
            return chain[[0, -1]]
        if np.ptp(chain, axis=0).max() <= _DWARFS * parts[0].size.max():
            break
        if inside(parts[0].centre[None], chain)[0]:
            return chain[[0, -1]]
    return None


def _described(parts: list[DrawnPart], unit: float) -> str:
    return _listing(f"{_size(part.size)} at {_place(part.centre / unit)}" for part in parts)


def _size(size: NDArray) -> str:
    return "{:.5g} x {:.5g} mm".format(*size)


def _place(point: NDArray) -> str:
    return "({:.6g}, {:.6g})".format(*point.round(9) + 0.0)


def _listing(items: Iterable[str]) -> str:
    names = list(items)
    return ", ".join(names[:_MOST_LISTED]) + (", ..." if len(names) > _MOST_LISTED else "")
