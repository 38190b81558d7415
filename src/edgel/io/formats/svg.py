"""The visible lines of an SVG file, through svgelements."""

import io
import math
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.extras import require
from edgel.io.formats.curves import MAX_DRAWING_BYTES, Curves, check_expansion

# Not px: CSS has 96 to the inch, Illustrator 72 and old Inkscape 90.
_UNITS = {"mm": 1.0, "cm": 10.0, "in": 25.4, "pt": 25.4 / 72, "pc": 25.4 / 6, "q": 0.25}
_CSS_PIXEL = 25.4 / 96
_LENGTH = re.compile(r"\s*([-+]?[\d.]+(?:e[-+]?\d+)?)\s*([a-z]*)\s*", re.IGNORECASE)
_SVG = "{http://www.w3.org/2000/svg}"
_HREF = "{http://www.w3.org/1999/xlink}href"
_LABEL = "{http://www.inkscape.org/namespaces/inkscape}label"
_SHAPES = ("path", "rect", "circle", "ellipse", "line", "polyline", "polygon")
_DATA = {"path": "d", "polyline": "points", "polygon": "points"}
_IMPORTANT = re.compile(r"\s*!important")
_GROUPS = ("svg", "g", "a", "switch", "symbol", "defs")
# Of the page's size: how nearly a rectangle must cover it to be the page.
_PAGE_SLACK = 1e-3
_MOST_ENTITIES = 100


def read(path: Path, unit: float | None, layers: Collection[str] | None) -> Curves:
    """The curves in the root's user units. Text, images, patterns, markers and dashed lines are left out."""
    svg = require("svgelements", "cad")
    root = _parsed(path.read_bytes())
    page, stated = _page(root)
    curves = Curves(unit or stated, y_up=False)
    clips = _clip_boxes(svg, root)
    _prune(root, 0)
    _count(root, 0, {element.get("id"): element for element in root.iter()}, {})
    drawing = svg.SVG.parse(io.BytesIO(ElementTree.tostring(root)), reify=False, on_error="raise")
    for shape, groups in _shapes(svg, drawing, ()):
        names = [name for group in groups for name in _names(group)]
        if (
            not _is_drawn(shape)
            or _is_background(shape, page)
            or not curves.chooses(names, layers, _names(shape))
        ):
            continue
        for element in (*groups, shape):
            _check_unaltered(svg, shape, element, clips, page)
        matrix = shape.transform
        linear = np.array([[matrix.a, matrix.b], [matrix.c, matrix.d]], float)
        # A fill closes its path, whether the path says so or not.
        closes = not _is_painted(shape, "stroke")
        for line in _flattened(svg, shape, curves, float(np.linalg.norm(linear, axis=1).max())):
            closed = np.vstack([line, line[:1]]) if closes else line
            curves.add(
                closed @ linear + (float(matrix.e), float(matrix.f)) + page[:2], (*names, *_names(shape))
            )
    return curves


def _parsed(data: bytes) -> ElementTree.Element:
    """Illustrator declares entities for its namespaces, so plain ones are allowed."""
    size, entities = len(data), 0

    def check_entity(name: str, _: bool, value: str | None, *rest: object) -> None:
        nonlocal size, entities
        entities += 1
        if value is None:
            raise EdgelError(f"its entity {name} is in another file, which is not loaded")
        size += len(value) * data.count(f"&{name};".encode()) if entities <= _MOST_ENTITIES else 0
        if "&" in value or size > MAX_DRAWING_BYTES or entities > _MOST_ENTITIES:
            raise EdgelError(
                f"its entities are over the limit: {_MOST_ENTITIES}, none within another, and "
                f"{MAX_DRAWING_BYTES // 2**20} MB when expanded"
            )

    checker = expat.ParserCreate()
    checker.EntityDeclHandler = check_entity
    checker.Parse(data.lstrip(), True)
    root = ElementTree.fromstring(data.lstrip())
    for element in root.iter():
        element.tag = element.tag.removeprefix(_SVG)
    if root.tag != "svg":
        raise EdgelError(f"not an SVG file: it holds <{root.tag}>")
    return root


def _page(root: ElementTree.Element) -> tuple[NDArray[np.float64], float | None]:
    """The page as x, y, width and height in user units, and their millimetres.

    The root is then given that size in pixels, so that svgelements leaves the coordinates unscaled.
    """
    sides = [_LENGTH.fullmatch(root.get(name, "")) for name in ("width", "height")]
    lengths = np.array([float(side[1]) if side else np.nan for side in sides])
    units = np.array([_UNITS.get(side[2].lower(), np.nan) if side else np.nan for side in sides])
    if "viewBox" not in root.attrib:
        # User units are CSS pixels then, which a page of a stated size makes definite.
        pixels = np.nan_to_num(lengths * np.where(np.isnan(units), 1, units / _CSS_PIXEL))
        return np.array([0, 0, *pixels]), None if np.isnan(units).all() else _CSS_PIXEL
    page = np.array(root.attrib["viewBox"].replace(",", " ").split(), float)
    if page.shape != (4,) or not (page[2:] > 0).all():
        raise EdgelError("damaged: its viewBox is not x, y, width and height")
    scales = [scale for scale in lengths * units / page[2:] if scale > 0]
    fit = root.get("preserveAspectRatio", "")
    if "none" in fit and scales and not math.isclose(min(scales), max(scales), rel_tol=1e-4):
        raise EdgelError("its page stretches x and y differently: give it the proportions of its viewBox")
    root.attrib |= {"width": str(page[2]), "height": str(page[3]), "x": "0", "y": "0"}
    return page, (max if "slice" in fit else min)(scales, default=None)


def _prune(parent: ElementTree.Element, nesting: int) -> None:
    """Keep only shapes, groups and styles, and wrap symbols so that they are drawn only where used."""
    check_expansion(0, nesting, "groups")
    parent[:] = [child for child in parent if _may_draw(child)]
    for index, child in enumerate(parent):
        _prune(child, nesting + 1)
        # svgelements takes this mark for a part of the value.
        child.text = child.text and _IMPORTANT.sub("", child.text)
        child.set("style", _IMPORTANT.sub("", child.get("style", "")))
        if child.tag == "svg" and "viewBox" not in child.attrib:
            place = " ".join(child.attrib.pop(name, "0") for name in "xy")
            child.tag, child.attrib["transform"] = "g", f"{child.get('transform', '')} translate({place})"
        if child.tag == "symbol":
            parent[index] = ElementTree.Element("defs")
            parent[index].append(child)
        if child.tag in ("a", "switch"):
            child.tag = "g"


def _may_draw(element: ElementTree.Element) -> bool:
    """A rectangle that follows the page's size is its background."""
    if element.tag == "rect" and element.get("width") == element.get("height") == "100%":
        return False
    is_empty = element.tag in _DATA and not element.get(_DATA[element.tag], "").strip()
    return element.tag in (*_SHAPES, *_GROUPS, "use", "style") and not is_empty


def _count(element: ElementTree.Element, nesting: int, by_id: dict, known: dict) -> tuple[int, int]:
    """An element's elements and levels once each "use" is expanded, checked without expanding them."""
    check_expansion(0, nesting, '"use" elements')
    if element not in known:
        children = list(element)
        if element.tag == "use":
            target = element.get("href") or element.get(_HREF) or "#"
            if not target.startswith("#"):
                raise EdgelError(f"it uses {target[:60]}, in another file, which is not loaded: embed it")
            children = [by_id[target[1:]]] if target[1:] in by_id else []
            if children and children[0].tag == "symbol" and "viewBox" in children[0].attrib:
                _as_viewport(element, children[0])
        counts = [_count(child, nesting + 1, by_id, known) for child in children]
        known[element] = 1 + sum(n for n, _ in counts), max((1 + levels for _, levels in counts), default=0)
    elements, levels = known[element]
    check_expansion(elements, nesting + levels, '"use" elements')
    return elements, levels


def _as_viewport(use: ElementTree.Element, symbol: ElementTree.Element) -> None:
    """svgelements ignores a symbol's viewBox, so its scaling is written into the "use" that places it."""
    left, top, width, height = map(float, symbol.attrib["viewBox"].replace(",", " ").split())
    sides = [use.get(name) or symbol.get(name) for name in ("width", "height")]
    if not all(side and _LENGTH.fullmatch(side) and side[-1].isdigit() for side in sides):
        raise EdgelError("a symbol is used without a plain width and height: unlink it")
    x, y = (float(use.attrib.pop(name, 0)) for name in "xy")
    fit, box = symbol.get("preserveAspectRatio", ""), f"{left} {top} {width} {height}"
    viewport = require("svgelements", "cad").Viewbox
    placing = viewport.viewbox_transform(
        x, y, *map(float, map(str, sides)), *map(float, box.split()), fit or None
    )
    use.set("transform", f"{use.get('transform', '')} {placing}")


def _shapes(svg: Any, group: Any, outer: tuple[Any, ...]) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Each shape, with the groups round it."""
    for element in group:
        if re.fullmatch(r"[0.]+%?", _own(element).get("opacity", "")):
            continue
        if isinstance(element, svg.Shape):
            yield element, outer
        elif isinstance(element, svg.Group | svg.Use):
            yield from _shapes(svg, element, (*outer, element))


def _own(element: Any) -> dict[str, str]:
    """Its attributes and styles, without those that it inherits."""
    return element.values.get("attributes", {})


def _names(element: Any) -> list[str]:
    """Any of them serves as a layer."""
    return [_own(element)[key] for key in (_LABEL, "data-name", "id") if _own(element).get(key)]


def _check_unaltered(svg: Any, shape: Any, element: Any, clips: dict[str, Any], page: NDArray) -> None:
    """Refuse what the shape, or a group round it, does to its geometry that svgelements leaves undone."""
    own = _own(element)
    if "transform" in own and re.search("[1-9]|center|right|bottom", own.get("transform-origin", "")):
        raise EdgelError("a shape has a transform-origin, which is not applied: save it as plain SVG")
    for cut in ("clip-path", "mask"):
        if (target := re.sub(r"[\s\"']", "", own.get(cut, "none"))) == "none":
            continue
        # Exporters clip to the page or to a shape's own bounds, which cuts nothing.
        clip = clips[target] * svg.Matrix(element.values.get("transform", "")) if target in clips else None
        if clip is not None and _is_upright_box(clip):
            left, top, right, bottom = shape.bbox()
            if _covers(clip.bbox(), page[2:]) or _covers(
                clip.bbox(), (right - left, bottom - top), (left, top)
            ):
                continue
        raise EdgelError(f"a shape has a {cut}, which is not applied: turn it into a plain path")


def _is_painted(shape: Any, paint: str) -> bool:
    colour = getattr(shape, paint)
    is_pattern = str(shape.values.get(paint, "")).startswith("url(")
    return is_pattern or (colour is not None and colour.value is not None and colour.alpha > 0)


def _is_drawn(shape: Any) -> bool:
    values = shape.values
    if values.get("visibility") in ("hidden", "collapse"):
        return False
    dashed = re.search("[1-9]", values.get("stroke-dasharray", ""))
    return not dashed if _is_painted(shape, "stroke") else _is_painted(shape, "fill")


def _covers(bounds: Any, size: Any, corner: Any = (0, 0)) -> bool:
    """Whether a left, top, right and bottom take in a box."""
    slack = _PAGE_SLACK * max(size)
    if not bounds or not slack:
        return False
    return bool(max(np.subtract(bounds[:2], corner)) <= slack >= max(np.add(corner, size) - bounds[2:]))


def _is_background(shape: Any, page: NDArray) -> bool:
    is_white = not _is_painted(shape, "stroke") and shape.fill == "white"
    return is_white and _is_upright_box(shape) and _covers(shape.bbox(), page[2:])


def _is_upright_box(shape: Any) -> bool:
    ends = [(segment.start, segment.end) for segment in shape.segments() if segment.start is not None]
    return len(ends) <= 6 and all(a.x == b.x or a.y == b.y for a, b in ends)


def _clip_boxes(svg: Any, root: ElementTree.Element) -> dict[str, Any]:
    """The clips that are one rectangle or path, by their references. Illustrator puts it there by "use"."""
    by_id, clips = {f"#{element.get('id')}": element for element in root.iter()}, {}
    for clip in root.iter("clipPath"):
        if len(clip) == 1 and clip.get("clipPathUnits") != "objectBoundingBox":
            outline = by_id.get(clip[0].get("href") or clip[0].get(_HREF) or "", clip[0])
            if outline.tag in ("rect", "path") and _may_draw(outline):
                shape = (svg.Rect if outline.tag == "rect" else svg.Path)(dict(outline.attrib))
                clips[f"url(#{clip.get('id')})"] = shape * svg.Matrix(clip.get("transform", ""))
    return clips


def _flattened(svg: Any, shape: Any, curves: Curves, scale: float) -> Iterator[NDArray[np.float64]]:
    """Each subpath before its transform, which svgelements gets wrong for a skewed arc."""
    pieces: list[NDArray] = []
    for segment in shape.segments(transformed=False):
        if isinstance(segment, svg.Move):
            if len(pieces) > 1:
                yield np.concatenate(pieces)
            pieces = []
        elif isinstance(segment, svg.Arc) and segment.sweep:
            centre = np.array(_xy(segment.center))
            axes = np.array([_xy(segment.prx), _xy(segment.pry)]) - centre
            axes[1] *= np.sign(np.linalg.det(axes))
            cosine, sine = np.linalg.solve(axes.T, _xy(segment.start) - centre)
            pieces.append(curves.arc(centre, axes, math.atan2(sine, cosine), segment.sweep, scale)[1:-1])
        elif isinstance(segment, svg.CubicBezier | svg.QuadraticBezier):
            pieces.append(_bezier(np.array([_xy(point) for point in segment]), curves, scale))
        pieces.append(np.array([_xy(segment.end)]))
    if len(pieces) > 1:
        yield np.concatenate(pieces)


def _bezier(controls: NDArray, curves: Curves, scale: float) -> NDArray[np.float64]:
    """The points between the ends, as many as Wang's bound on the second differences asks for."""
    degree, size = len(controls) - 1, float(np.ptp(controls, axis=0).max())
    bend = degree * (degree - 1) * np.linalg.norm(np.diff(controls, 2, axis=0), axis=1).max()
    count = math.ceil(math.sqrt(bend / (8 * curves.tolerance(size, scale)))) if size else 1
    t, powers = np.linspace(0, 1, count + 1)[1:-1, None], np.arange(degree + 1)
    return ([math.comb(degree, k) for k in powers] * t**powers * (1 - t) ** powers[::-1]) @ controls


def _xy(point: Any) -> tuple[float, float]:
    return float(point.x), float(point.y)
