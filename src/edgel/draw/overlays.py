"""Results drawn on their input, as (H, W, 3) uint8 RGB pictures."""

import colorsys
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from edgel.depth.image import DepthImage

if TYPE_CHECKING:
    from edgel.depth.find import Jumps
    from edgel.depth.surfaces.creases import Creases
    from edgel.shape.matches import Matches

Picture = NDArray[np.uint8]
Color = tuple[int, int, int]

JUMP, CONVEX, CONCAVE, FLYING = (255, 40, 40), (255, 200, 0), (0, 140, 255), (255, 0, 255)
NO_READING = (12, 16, 40)
# Hues that follow each other at this interval stay far apart, however many there are.
_GOLDEN = 0.618034
# Lines and text grow with the picture, from this many pixels across.
_PLAIN_SIZE = 700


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
    return (255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8)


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
    """Each match's outline, origin and score. A tracked one has its box and its identity."""
    canvas = Image.fromarray(plain_picture(image))
    pen = ImageDraw.Draw(canvas)
    width = max(1, round(max(canvas.size) / _PLAIN_SIZE))
    font = ImageFont.load_default(13 * width)
    for rank, match in enumerate(matches):
        tracked = match.track_id >= 0
        ink = color(match.track_id if tracked else rank)
        for curve in _curves(match.outline):
            pen.line(curve.ravel().tolist(), ink, width + 1)
        if tracked:
            left, top, wide, high = match.box
            pen.rectangle((left, top, left + wide, top + high), outline=ink, width=width)
        pen.circle((match.x, match.y), 2 * width, ink, "black")
        label = f"#{match.track_id}" if tracked else f"{match.score:.2f}"
        pen.text((match.x + 5 * width, match.y), label, ink, font, stroke_width=width, stroke_fill="black")
    return np.array(canvas)


def _curves(outline: NDArray[np.float64]) -> list[NDArray[np.float64]]:
    """An outline's points, parted wherever the next one is not a neighbour."""
    gaps = np.hypot(*np.diff(outline, axis=0).T)
    if not gaps.any():
        return []
    curves = np.split(np.rint(outline), np.flatnonzero(gaps > 2.5 * np.median(gaps[gaps > 0])) + 1)
    return [curve if len(curve) > 1 else np.vstack([curve, curve + 1]) for curve in curves]
