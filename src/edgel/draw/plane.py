"""A calibrated plane drawn on its camera's picture."""

import math
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edgel.draw.overlays import Picture, plain_picture
from edgel.shape.perspective.homography import Points
from edgel.shape.perspective.plane import WorldPlane

X_AXIS, Y_AXIS, RULING, MARK = (255, 50, 50), (0, 220, 0), (0, 170, 255), (255, 200, 0)
# Lines and text grow with the picture, from this many pixels across.
_PLAIN_SIZE = 700
# Points to a line, which the lens bends.
_PIECES = 40


def plane_picture(image: Any, plane: WorldPlane) -> Picture:
    """The x axis in red and y in green, a ruling in round millimetres, and a ring at each pair's pixel.

    If the origin is out of view, the axes start from a labelled point of the ruling.
    """
    canvas = Image.fromarray(plain_picture(image))
    pen, width = ImageDraw.Draw(canvas), max(1, round(max(canvas.size) / _PLAIN_SIZE))
    font = ImageFont.load_default(14 * width)

    def in_view(pixels: Points) -> Points:
        return pixels[np.all((pixels >= 0) & (pixels < canvas.size), axis=-1)]

    def line(start: Points, stop: Points, ink: tuple[int, int, int], thickness: int) -> Points:
        pixels = in_view(plane.to_pixels(np.linspace(start, stop, _PIECES)))
        if len(pixels) > 1:
            pen.line(np.rint(pixels).ravel().tolist(), ink, thickness)
        return pixels

    step = _round_step(float(np.ptp(plane.points, axis=0).max()))
    low, high = np.floor(plane.points.min(axis=0) / step), np.ceil(plane.points.max(axis=0) / step)
    nodes = step * np.stack(np.meshgrid(*map(np.arange, low, high + 1)), axis=-1)
    for row in (*nodes, *nodes.transpose(1, 0, 2)):
        line(row[0], row[-1], RULING, width)
    for x, y in plane.pixels:
        pen.circle((x, y), 3 * width, outline=MARK, width=width)
    start = np.zeros(2) if len(in_view(plane.to_pixels([(0, 0)]))) else step * np.floor((low + high) / 2)
    for along, name, ink in zip(np.eye(2), "xy", (X_AXIS, Y_AXIS), strict=True):
        for x, y in line(start, start + 2 * step * along, ink, 3 * width)[-1:] + 4 * width:
            label = f"{name} {(start + 2 * step * along) @ along:g} mm"
            pen.text((x, y), label, ink, font, stroke_width=width, stroke_fill="black")
    for x, y in in_view(plane.to_pixels([start])) + 4 * width:
        pen.text(
            (x, y), "({:g}, {:g})".format(*start), "white", font, stroke_width=width, stroke_fill="black"
        )
    return np.array(canvas)


def _round_step(span: float) -> float:
    """1, 2 or 5 times a power of ten, that cuts a span into 4 to 10 parts."""
    power = 10.0 ** math.floor(math.log10(span / 4))
    return max(factor * power for factor in (1, 2, 5) if factor * power <= span / 3.999)
