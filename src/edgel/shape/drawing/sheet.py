"""Tells the border of a drawing sheet from a rectangular plate.

Both are a rectangle round everything else, so the rest of the drawing has to decide, by the signs that a
reader goes by.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edgel.shape.drawing.parts import DrawnPart, find_parts, is_bore
from edgel.shape.drawing.rings import Line, area

# Millimetres, long side first: ISO 216's A5 to A0, and ANSI A to E.
_ISO = np.array([(210, 148), (297, 210), (420, 297), (594, 420), (841, 594), (1189, 841)])
_ANSI = 25.4 * np.array([(11, 8.5), (17, 11), (22, 17), (34, 22), (44, 34)])
# What two opposite margins add up to. ISO 5457's are 20 + 10 and 10 + 10.
_ISO_MARGINS, _ANSI_MARGINS = np.arange(0, 45, 5), 25.4 * np.array([0, 0.5, 0.75, 1])
# The part is drawn at its true size, and the sheet scaled to suit it.
_SCALES = (0.2, 0.5, 1, 2, 5, 10)
# Of the border's long side: how near two lines must be to meet.
_NEAR = 3e-4
# Of the border's area: the least that a second border within it has.
_INNER_AREA = 0.7
# Of the border's height: the most that a title block takes.
_TITLE_DEPTH = 0.35
# Of the border's long side: how far from it the sheet's own marks and tables may lie.
_MARGIN = 0.1
# Of its size: the most by which a round hole's radius varies.
_ROUND = 0.01


@dataclass(frozen=True)
class Sheet:
    """A rectangle that may be a sheet's border.

    Attributes:
        contents: The lines that are left without it, its marks and its title block.
        signs: Why it may be one, in words.
        is_certain: Whether that is too much for a plate.
    """

    size: NDArray[np.float64]
    contents: list[Line]
    signs: list[str]
    is_certain: bool


def find_sheet(
    lines: list[Line], rings: list[Line], dimensions: NDArray, texts: NDArray, named: NDArray
) -> Sheet | None:
    """The largest ring as a sheet's border, unless nothing suggests that it is one.

    Args:
        dimensions: (N, 2) points that linear dimensions measure or pass through.
        texts: (N, 2) places of text.
        named: For each line, whether its layer has a name such as "border".
    """
    rings = sorted(rings, key=lambda ring: -abs(area(ring)))
    if not rings or not _is_upright_box(rings[0]):
        return None
    borders = [_box(rings[0])]
    for ring in rings[1:]:
        if abs(area(ring)) > _INNER_AREA * abs(area(rings[0])) and _is_upright_box(ring):
            borders += [_box(ring)] if _within(_box(ring), borders[-1], 0) else []
    size = borders[0][1] - borders[0][0]
    near, boxes = _NEAR * size.max(), np.array([_box(line) for line in lines])
    tables = _title_blocks(lines, borders[-1], near) + _text_boxes(rings, texts, borders[-1])

    def on_paper(bounds: NDArray) -> NDArray[np.bool_]:
        in_tables = [_within(bounds, table, near) for table in tables]
        return _within(bounds, borders[-1], -near) & ~np.any(in_tables, axis=0)

    kept, drawn = on_paper(boxes), on_paper(np.array([_box(ring) for ring in rings]))
    if not kept.any():
        return None
    held = [ring for ring, on in zip(rings, drawn, strict=True) if on]
    parts = find_parts(held) if held else []
    signs = {
        "it has the size of a sheet of paper": any(_is_paper(box[1] - box[0], near) for box in borders),
        "it has a title block": bool(tables),
        "its line is double": len(borders) > 1,
        "an outline within it has holes": any(map(_has_holes, parts)) or _is_hub(parts),
        "its layer is named so": (named & ~kept).any() and not (named & kept).any(),
        "all dimensions are within it": len(dimensions) and _within(_box(dimensions), borders[-1], -near),
    }
    found = [sign for sign, holds in signs.items() if holds]
    # Nothing but bores, or no outline at all, speaks for a plate.
    weight = len(found) - (len(parts) != 1 and all(map(_is_round, parts)))
    if weight < 1:
        return None
    reach = borders[0] + _MARGIN * size.max() * np.array([[-1], [1]])
    kept |= ((boxes[:, 0] > reach[1]) | (boxes[:, 1] < reach[0])).any(axis=1)
    return Sheet(size, [line for line, on in zip(lines, kept, strict=True) if on], found, weight > 1)


def _has_holes(part: DrawnPart) -> bool:
    """Other than the one bore that a recess in a plate would have."""
    return len(part.holes) > 1 or any(not is_bore(hole, part.outline) for hole in part.holes)


def _is_hub(parts: list[DrawnPart]) -> bool:
    """Whether all there is, is one bore in an outline that no drill makes: a gear, a nut or a cam."""
    return len(parts) == 1 and bool(parts[0].holes) and not _is_round(DrawnPart(parts[0].outline))


def _is_round(part: DrawnPart) -> bool:
    """A plain or a counterbored hole, were it in a plate."""
    radii = [np.linalg.norm(ring - part.centre, axis=1) for ring in (part.outline, *part.holes)]
    is_filled = abs(area(part.outline)) < 0.8 * part.size.prod()  # A square's corners lie on a circle too.
    return is_filled and all(np.ptp(radius) < _ROUND * part.size.max() for radius in radii)


def _box(points: NDArray) -> NDArray[np.float64]:
    """The lowest and the highest x and y, as two rows."""
    return np.array([points.min(axis=0), points.max(axis=0)])


def _within(boxes: NDArray, outer: NDArray, slack: float) -> NDArray[np.bool_]:
    return ((boxes[..., 0, :] >= outer[0] - slack) & (boxes[..., 1, :] <= outer[1] + slack)).all(axis=-1)


def _is_upright_box(ring: Line) -> bool:
    return bool(abs(area(ring)) > (1 - _NEAR) * np.ptp(ring, axis=0).prod())


def _is_paper(size: NDArray, near: float) -> bool:
    """Whether it is a standard sheet's size, or that less its margins."""
    sides = np.sort(size)[::-1]
    for scale in _SCALES:
        # Filing margins may be on the long or on the short side.
        misses = np.abs(scale * (_ISO[..., None] - _ISO_MARGINS) - sides[:, None])
        if (misses.min(axis=2) < near).all(axis=1).any():
            return True
    return bool((np.abs(_ANSI[:, None] - _ANSI_MARGINS[:, None] - sides) < near).all(axis=2).any())


def _title_blocks(lines: list[Line], border: NDArray, near: float) -> list[NDArray[np.float64]]:
    """The boxes in the border's corners that a line from one side and a line standing on the next cut off."""
    pieces = np.concatenate([np.stack([line[:-1], line[1:]], axis=1) for line in lines])
    pieces = np.sort(pieces, axis=1)
    pieces = pieces[_within(pieces, border, near)]
    blocks = []
    for along, across in ((0, 1), (1, 0)):
        (left, right), depth = border[:, along], _TITLE_DEPTH * np.ptp(border[:, across])
        extent = pieces[:, 1] - pieces[:, 0]
        rails = pieces[(extent[:, across] < near) & (extent[:, along] > near)]
        rails = rails[(rails[:, 0, along] < left + near) | (rails[:, 1, along] > right - near)]
        posts = pieces[(extent[:, along] < near) & (extent[:, across] < depth)]
        posts = posts[(posts[:, 0, along] > left + near) & (posts[:, 1, along] < right - near)]
        for side in (0, 1):
            base = border[side, across]
            tops = np.sort(posts[np.abs(posts[:, side, across] - base) < near][:, 1 - side, across])
            heights = rails[:, 0, across]
            is_held = np.searchsorted(tops, heights + near) > np.searchsorted(tops, heights - near)
            held = rails[is_held & (np.abs(heights - base) > near)]
            if len(held):
                block = _box(held.reshape(-1, 2))
                block[side, across] = base
                blocks.append(block)
    return blocks


def _text_boxes(rings: list[Line], texts: NDArray, border: NDArray) -> list[NDArray[np.float64]]:
    """A title block that stands free: the box with text in it that is nearest a corner, if it is near."""
    size, boxes = border[1] - border[0], np.array([_box(ring) for ring in rings])
    offsets = np.abs(boxes - border).min(axis=1).max(axis=1)
    offsets[(np.ptp(boxes, axis=1) > _TITLE_DEPTH * size).all(axis=1)] = np.inf
    nearest = int(offsets.argmin())
    has_text = _within(texts[:, None].repeat(2, axis=1), boxes[nearest], 0).any()
    is_title = has_text and offsets[nearest] < _MARGIN * size.max() and _is_upright_box(rings[nearest])
    return [boxes[nearest]] if is_title else []
