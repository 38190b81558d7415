"""Results drawn on their input, as (H, W, 3) uint8 RGB pictures."""

import colorsys
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageDraw, ImageFont

from edgel.depth.image import DepthImage

if TYPE_CHECKING:
    from edgel.depth.find import Jumps
    from edgel.depth.surfaces.creases import Creases
    from edgel.shape.matches import Match, Matches

Picture = NDArray[np.uint8]
Color = tuple[int, int, int]

JUMP, CONVEX, CONCAVE, FLYING = (255, 40, 40), (255, 200, 0), (0, 140, 255), (255, 0, 255)
HIT, FALSE, MISSED, AXIS = (0, 220, 0), (255, 40, 40), (255, 200, 0), (255, 70, 200)
NO_READING = (12, 16, 40)
# Hues that follow each other at this interval stay far apart, however many there are.
_GOLDEN = 0.618034
# Lines and text grow with the picture, from this many pixels across.
_PLAIN_SIZE = 700
# They grow no faster than the parts do from this size. Parts under the next get hairlines, and only a few of
# them get labels, which are as large as they are.
_PLAIN_PART, _SMALL_PART, _MOST_SMALL_LABELS = 60, 48, 30
# As a share of the root of a part's area.
_AXIS_LENGTH = 0.4
# This share of a picture's pixels at each end may be clipped, so that a stuck one does not flatten the rest.
_CLIPPED = 0.0005


def color(number: int) -> Color:
    """A bright colour that differs from those of the numbers near it."""
    red, green, blue = colorsys.hsv_to_rgb((1 / 3 + number * _GOLDEN) % 1, 0.85 - 0.2 * (number % 3 == 2), 1)
    return round(255 * red), round(255 * green), round(255 * blue)


def depth_picture(depth: DepthImage) -> Picture:
    """Nearer is lighter. Greys go by rank, so neither the unit nor a far wall flattens the picture."""
    valid = ~np.isnan(depth.z)
    picture = np.full((*valid.shape, 3), NO_READING, np.uint8)
    if valid.any():
        readings = depth.z[valid]
        ranks = np.linspace(0, 1, 33)
        share = np.interp(readings, np.quantile(readings[:: len(readings) // 65536 + 1], ranks), ranks)
        nearness = 1 - share if depth.kind in ("depth", "range") else share
        picture[valid] = (60 + 175 * nearness).astype(np.uint8)[:, None]
    return picture


def plain_picture(image: Any) -> Picture:
    """A photograph of any number type, or a depth image, ready to draw on."""
    if isinstance(image, DepthImage):
        return depth_picture(image)
    values = np.atleast_3d(image)
    values = values[..., :3] if values.shape[2] >= 3 else values[..., :1].repeat(3, axis=2)
    if values.dtype == np.uint8:
        return values.copy()
    values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    low, high = np.quantile(values.ravel()[:: values.size // 65536 + 1], (_CLIPPED, 1 - _CLIPPED))
    if low == high:
        low, high = values.min(), values.max()
    return (255 * np.clip((values - low) / (high - low or 1), 0, 1)).astype(np.uint8)


def jumps_picture(jumps: "Jumps", creases: "Creases | None" = None) -> Picture:
    """Jumps in red; convex creases in yellow and concave ones in blue."""
    picture = depth_picture(jumps.depth)
    if creases is not None:
        picture[creases.convex], picture[creases.concave] = CONVEX, CONCAVE
    picture[jumps.mask] = JUMP
    return picture


def flying_picture(jumps: "Jumps") -> Picture:
    """Flying pixels in magenta."""
    picture = depth_picture(jumps.depth)
    picture[jumps.flying] = FLYING
    return picture


def segments_picture(depth: DepthImage, labels: NDArray[np.integer]) -> Picture:
    """Each segment in its own colour, over the depth."""
    picture = depth_picture(depth)
    palette = np.array([color(number) for number in range(int(labels.max()) + 1)], np.uint8)
    inside = labels > 0
    picture[inside] = 0.4 * picture[inside] + 0.6 * palette[labels[inside]]
    return picture


def matches_picture(image: Any, matches: "Matches") -> Picture:
    """Each match's outline, an arrow along its x axis, and its score, or its box and identity if tracked.

    Lines and text shrink with the parts, and a crowd of small parts gets no labels.
    """
    canvas = Image.fromarray(plain_picture(image))
    if not len(matches):
        return np.array(canvas)
    pen = ImageDraw.Draw(canvas)
    side = float(np.median(np.sqrt(matches.box[:, 2] * matches.box[:, 3])))
    width = max(1, round(min(max(canvas.size) / _PLAIN_SIZE, side / _PLAIN_PART)))
    small = side < _SMALL_PART
    font = ImageFont.load_default(10 if small else 13 * width)
    labelled = not small or len(matches) <= _MOST_SMALL_LABELS
    several_models = matches.model.any()
    for rank, match in enumerate(matches):
        tracked = match.track_id >= 0
        ink = color(match.track_id if tracked else match.model if several_models else rank)
        for curve in _curves(match.outline):
            pen.line(curve.ravel().tolist(), ink, width + (not small))
        left, top, wide, high = match.box
        if tracked:
            pen.rectangle((left, top, left + wide, top + high), outline=ink, width=width)
        _draw_axis(pen, match, width, small)
        if labelled:
            label = f"#{match.track_id}" if tracked else f"{match.score:.2f}"
            place = (left, top - 11) if small else (match.x + 5 * width, match.y + 3 * width)
            pen.text(place, label, "white", font, stroke_width=width, stroke_fill="black")
    return np.array(canvas)


def judged_picture(image: Any, hits: ArrayLike, false: ArrayLike, missed: ArrayLike) -> Picture:
    """(N, 4) boxes of hits in green, of false matches in red, and of missed objects in yellow."""
    canvas = Image.fromarray(plain_picture(image))
    pen, width = ImageDraw.Draw(canvas), max(1, round(max(canvas.size) / _PLAIN_SIZE)) + 1
    for boxes, ink in ((missed, MISSED), (false, FALSE), (hits, HIT)):
        for left, top, wide, high in np.reshape(boxes, (-1, 4)):
            pen.rectangle((left, top, left + wide, top + high), outline=ink, width=width)
    return np.array(canvas)


def _draw_axis(pen: ImageDraw.ImageDraw, match: "Match", width: int, small: bool) -> None:
    """From the origin, the way that was to the right in the example."""
    start, along = np.array([match.x, match.y]), match.matrix[:, 0] / np.hypot(*match.matrix[:, 0])
    length = _AXIS_LENGTH * np.sqrt(match.box[2] * match.box[3])
    tip, across = start + length * along, along[::-1] * (1, -1)
    barbs = [tip - length * (0.25 * along + 0.12 * way * across) for way in (-1, 1)]
    path = np.rint([start, tip] if small else [start, tip, barbs[0], tip, barbs[1]]).ravel().tolist()
    if not small:
        pen.line(path, "black", width + 2)
    pen.line(path, AXIS, width)
    pen.circle((match.x, match.y), width * (2 - small), AXIS)


def _curves(outline: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """An outline's points, parted wherever the next one is not a neighbour."""
    gaps = np.hypot(*np.diff(outline, axis=0).T)
    if not gaps.any():
        return []
    curves = np.split(np.rint(outline), np.flatnonzero(gaps > 2.5 * np.median(gaps[gaps > 0])) + 1)
    return [curve if len(curve) > 1 else np.vstack([curve, curve + 1]) for curve in curves]
