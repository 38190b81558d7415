"""The visible lines in a DXF file's model space, through ezdxf."""

import codecs
import io
import math
from collections.abc import Collection, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.extras import require
from edgel.io.formats.curves import MAX_POINTS, Curves, check_expansion

# Millimetres, by the header's $INSUNITS. 0 is no unit, and the rest are not for parts.
_UNITS = {
    1: 25.4,
    2: 304.8,
    4: 1.0,
    5: 10.0,
    6: 1000.0,
    8: 25.4e-6,
    9: 0.0254,
    10: 914.4,
    13: 1e-3,
    14: 100.0,
}
_CURVES = ("LINE", "ARC", "CIRCLE", "ELLIPSE", "SPLINE", "LWPOLYLINE", "POLYLINE")
# Shapes that are not lines, and so cannot be left out as annotations are.
_BODIES = ("REGION", "3DSOLID", "BODY", "MESH", "3DFACE", "MLINE", "HELIX")
# A POLYLINE's vertex that only steers its spline.
_CONTROL_VERTEX = 16
# Of a curve's size: the most by which its height may vary.
_FLAT = 1e-3
# In the drawing's unit: a height that is only a CAD program's rounding.
_ROUNDING = 1e-6
# A POLYLINE's flags for a polygon mesh and a polyface mesh.
_MESH = 16 | 64
# The types of rotated and of aligned dimensions, and their points.
_LINEAR, _MEASURED = (0, 1), ("defpoint", "defpoint2", "defpoint3")
# Each of a spline's spans starts in this many pieces, which are halved at most this often.
_FIRST_PIECES, _HALVINGS = 3, 10


def read(path: Path, unit: float | None, layers: Collection[str] | None) -> Curves:
    """The curves, with blocks expanded. Annotations, hidden layers and dashed lines are left out."""
    ezdxf = require("ezdxf", "cad")
    data = path.read_bytes()
    has_mark = data.startswith(codecs.BOM_UTF8)
    document = ezdxf.read(io.StringIO(data.decode("utf-8-sig"), None)) if has_mark else ezdxf.readfile(path)
    if not len(document.modelspace()) and any(layout.query(" ".join(_CURVES)) for layout in document.layouts):
        raise EdgelError("it is all in paper space, which need not be to scale: export it to model space")
    # R12 has no $INSUNITS, and ezdxf fills in a header that is missing.
    stated = b"$INSUNITS" in data and _UNITS.get(document.header.get("$INSUNITS"))
    curves = Curves(unit or stated or None, y_up=True)
    _count(document.modelspace(), 0, {})
    for entity, layer, matrix in _visible(document.modelspace(), ("0", ""), np.eye(4), layers or ()):
        if not curves.chooses([layer], layers):
            continue
        if entity.dxftype() in _BODIES or (entity.dxftype() == "POLYLINE" and entity.dxf.flags & _MESH):
            raise EdgelError(
                f"layer {layer} has a {entity.dxftype()}, which is not made of lines: export a flat outline, "
                "or choose other layers"
            )
        points = _flattened(entity, curves, float(np.linalg.norm(matrix[:3, :3], axis=1).max()))
        if len(points):
            points = points @ matrix[:3, :3] + matrix[3, :3]
            if np.ptp(points[:, 2]) > max(_FLAT * np.ptp(points, axis=0).max(), _ROUNDING):
                raise EdgelError(f"layer {layer} has lines that leave the xy plane: export a flat outline")
            curves.add(points[:, :2], [layer])
    for dimension in document.modelspace().query("DIMENSION"):
        if dimension.dimtype in _LINEAR:
            curves.dimensions += [dimension.dxf.get_default(name).xyz[:2] for name in _MEASURED]
    curves.texts = [text.dxf.insert.xyz[:2] for text in document.modelspace().query("TEXT MTEXT")]
    return curves


def _count(block: Any, nesting: int, known: dict[str, tuple[int, int]]) -> tuple[int, int]:
    """A block's elements and levels once it is expanded, which are checked without expanding it."""
    check_expansion(0, nesting, "blocks")
    if block.name not in known:
        elements = levels = 0
        for entity in block:
            elements += 1
            if entity.dxftype() == "INSERT" and entity.block() is not None:
                inner, below = _count(entity.block(), nesting + 1, known)
                copies = max(entity.dxf.row_count, 1) * max(entity.dxf.column_count, 1)
                elements, levels = elements + copies * (inner + 1), max(levels, below + 1)
        known[block.name] = elements, levels
    elements, levels = known[block.name]
    check_expansion(elements, nesting + levels, "blocks")
    return elements, levels


def _visible(
    block: Any, outer: tuple[str, str], matrix: NDArray, named: Collection[str]
) -> Iterator[tuple[Any, str, NDArray]]:
    """Each shape with its layer, and the matrix that takes its row vectors to model space.

    ``outer`` is the layer and the line type that the block is put in with.
    """
    for entity in block:
        kind = entity.dxftype()
        if kind not in (*_CURVES, *_BODIES, "INSERT") or entity.dxf.invisible:
            continue
        # What a block has on layer 0 takes the layer that the block is put on.
        stored = outer[0] if entity.dxf.layer == "0" else entity.dxf.layer
        linetype = outer[1] if entity.dxf.linetype.upper() == "BYBLOCK" else entity.dxf.linetype
        # Before R2007, letters outside the file's code page are written as \U+nnnn.
        layer = require("ezdxf", "cad").decode_dxf_unicode(stored) if "\\" in stored else stored
        if _is_hidden(entity, stored, linetype, layer.casefold() in named):
            continue
        if kind != "INSERT":
            yield entity, layer, matrix
        elif not entity.dxf.name.upper().startswith("*D"):  # The picture of a dimension.
            inner = _block_of(entity)
            for copy in entity.multi_insert() if entity.mcount > 1 else [entity]:
                placing = np.array(list(copy.matrix44().rows())) @ matrix
                yield from _visible(inner, (stored, linetype), placing, named)


def _is_hidden(entity: Any, name: str, linetype: str, is_named: bool) -> bool:
    """Centre lines and hidden edges are dashed. A layer that is asked for by name is shown, as it is."""
    document = entity.doc
    if document.layers.has_entry(name) and not is_named:
        layer = document.layers.get(name)
        # Turning a layer off hides its own lines. Freezing it hides whole blocks too.
        if layer.is_frozen() or (layer.is_off() and entity.dxftype() != "INSERT"):
            return True
        linetype = layer.dxf.linetype if linetype.upper() == "BYLAYER" else linetype
    if entity.dxftype() == "INSERT":
        return False
    dashed = (
        document.linetypes.has_entry(linetype) and document.linetypes.get(linetype).simplified_line_pattern()
    )
    return bool(dashed)


def _block_of(insert: Any) -> Any:
    block, name = insert.block(), insert.dxf.name
    if block is None:
        raise EdgelError(f"damaged: its block {name} is not defined")
    if block.block.is_xref or block.block.is_xref_overlay:
        raise EdgelError(f"its block {name} is in another file, which is not loaded: bind it into this one")
    clip = require("ezdxf.xclip", "cad").XClip(insert)
    if clip.has_clipping_path and clip.is_clipping_enabled:
        raise EdgelError(f"its block {name} is clipped: explode and trim it")
    return block


def _flattened(entity: Any, curves: Curves, scale: float) -> NDArray[np.float64]:
    """(N, 3) points. Arcs are computed exactly: ezdxf's paths turn them into Béziers, 0.03% off."""
    kind, dxf = entity.dxftype(), entity.dxf
    if kind == "LINE":
        return np.array([dxf.start.xyz, dxf.end.xyz])
    if kind == "SPLINE":
        return _spline(entity, curves, scale)
    if kind == "ELLIPSE":
        axes = np.array([dxf.major_axis.xyz, entity.minor_axis.xyz])
        return curves.arc(
            np.array(dxf.center.xyz), axes, dxf.start_param, _sweep(dxf.start_param, dxf.end_param), scale
        )
    if kind == "POLYLINE" and not entity.is_2d_polyline:
        corners = [vertex.dxf.location.xyz for vertex in _on_curve(entity)]
        return np.array(corners + corners[: entity.is_closed])
    # The rest lie in the entity's own coordinate system, which a mirrored copy has turned over.
    if kind in ("ARC", "CIRCLE"):
        start, end = np.radians((dxf.start_angle, dxf.end_angle) if kind == "ARC" else (0, 360))
        flat = curves.arc(
            np.array(dxf.center.xyz[:2]), abs(dxf.radius) * np.eye(2), start, _sweep(start, end), scale
        )
    elif kind == "LWPOLYLINE":
        flat = _bulged(list(entity.get_points("xyb")), entity.closed, curves, scale)
    else:
        vertices = [(*vertex.dxf.location.xyz[:2], vertex.dxf.bulge) for vertex in _on_curve(entity)]
        flat = _bulged(vertices, entity.is_closed, curves, scale)
    frame = entity.ocs()
    return flat @ np.array([frame.ux.xyz, frame.uy.xyz])


def _spline(entity: Any, curves: Curves, scale: float) -> NDArray[np.float64]:
    """(N, 3) points. ezdxf's own flattening runs past the ends of a periodic spline."""
    from scipy.interpolate import BSpline, make_interp_spline

    if entity.closed and not entity.control_point_count():
        through = np.array(entity.fit_points)
        through = through[(through != np.roll(through, -1, axis=0)).any(axis=1)]
        controls = np.c_[through, np.ones(len(through))][[*range(len(through)), 0]]
        chords = np.r_[0, np.linalg.norm(np.diff(controls, axis=0), axis=1).cumsum()]
        curve = make_interp_spline(chords, controls, bc_type="periodic")
    else:
        tool = entity.construction_tool()
        controls = np.array([(*point.xyz, 1) for point in tool.control_points])
        curve = BSpline(tool.knots(), controls * np.array(tool.weights() or [1])[:, None], tool.degree)

    def at(times: NDArray) -> NDArray[np.float64]:
        homogeneous = curve(times)
        return homogeneous[:, :3] / homogeneous[:, 3:]

    tolerance = curves.tolerance(float(np.ptp(controls, axis=0).max()), scale)
    knots = np.unique(curve.t[curve.k : -curve.k])
    times = np.r_[np.linspace(knots[:-1], knots[1:], _FIRST_PIECES, endpoint=False).T.ravel(), knots[-1]]
    for _ in range(_HALVINGS):
        points, middles = at(times), (times[1:] + times[:-1]) / 2
        coarse = np.linalg.norm(at(middles) - (points[1:] + points[:-1]) / 2, axis=1) > tolerance
        if not tolerance or not coarse.any() or len(times) > MAX_POINTS:
            break
        times = np.sort(np.r_[times, middles[coarse]])
    return np.vstack([points, points[: entity.closed]])


def _on_curve(polyline: Any) -> list[Any]:
    return [vertex for vertex in polyline.vertices if not vertex.dxf.flags & _CONTROL_VERTEX]


def _sweep(start: float, end: float) -> float:
    """Counter-clockwise. Ends that are a whole turn apart, to the file's rounding, make a whole turn."""
    sweep = (end - start) % math.tau
    return math.tau if sweep < 1e-6 and abs(end - start) > 1 else sweep


def _bulged(vertices: list[Any], closed: bool, curves: Curves, scale: float) -> NDArray[np.float64]:
    """A vertex's bulge is the tangent of a quarter of the arc to the next, counter-clockwise."""
    pieces = [np.array([vertex[:2] for vertex in vertices[:1]]).reshape(-1, 2)]
    for (x0, y0, bulge), (x1, y1, _) in pairwise(vertices + vertices[: bool(closed)]):
        if abs(bulge) > 1e-6:
            start, chord = complex(x0, y0), complex(x1 - x0, y1 - y0)
            spoke = -chord * (0.5 + 0.25j * (1 / bulge - bulge))
            centre, axes = start - spoke, np.array([[spoke.real, spoke.imag], [-spoke.imag, spoke.real]])
            pieces.append(
                curves.arc(np.array([centre.real, centre.imag]), axes, 0, 4 * math.atan(bulge), scale)[1:-1]
            )
        pieces.append(np.array([[x1, y1]]))
    return np.concatenate(pieces)
