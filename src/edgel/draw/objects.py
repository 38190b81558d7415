"""Objects drawn on their frame."""

from itertools import combinations, product
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from edgel.depth.camera import Camera
from edgel.draw.overlays import Picture, color, depth_picture

if TYPE_CHECKING:
    from edgel.depth.find import Jumps
    from edgel.depth.objects.table import Objects

_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
_EDGES = [(a, b) for a, b in combinations(range(8), 2) if np.abs(_CORNERS[a] - _CORNERS[b]).sum() == 1]
# Lines and text grow with the picture, from this many pixels across.
_PLAIN_SIZE = 700


def objects_picture(jumps: "Jumps", objects: "Objects") -> Picture:
    """Each object's mask, oriented box and label, on the frame's picture if it has one, or else its depth."""
    picture = depth_picture(jumps.depth) if jumps.color is None else jumps.color.copy()
    labels = objects.labels
    palette = np.array([color(number) for number in range(int(labels.max(initial=0)) + 1)], np.uint8)
    picture[labels > 0] = 0.5 * picture[labels > 0] + 0.5 * palette[labels[labels > 0]]
    canvas = Image.fromarray(picture)
    pen, width = ImageDraw.Draw(canvas), max(1, round(max(canvas.size) / _PLAIN_SIZE))
    for thing in objects[::-1]:
        corners = _CORNERS * thing.size @ thing.pose[:3, :3].T + thing.pose[:3, 3]
        if corners[:, 2].min() > 0 and jumps.camera.directions is None:
            pixels = _projected(corners, jumps.camera).clip(-max(canvas.size), 2 * max(canvas.size))
            for edge in _EDGES:
                pen.line(pixels[list(edge)].ravel().tolist(), color(thing.label), width)
    font = ImageFont.load_default(14 * width)
    for thing in objects:
        middle = tuple(thing.box[:2] + thing.box[2:] / 2)
        pen.text(middle, str(thing.label), "white", font, "mm", stroke_width=width + 1, stroke_fill="black")
    return np.array(canvas)


def _projected(points: NDArray, camera: Camera) -> NDArray:
    """(N, 2) pixels of (N, 3) points, by OpenCV's rational lens model."""
    k1, k2, p1, p2, k3, k4, k5, k6 = (*camera.distortion, *[0.0] * 8)[:8]
    x, y = points[:, :2].T / points[:, 2]
    square = x * x + y * y
    gain = np.polyval((k3, k2, k1, 1), square) / np.polyval((k6, k5, k4, 1), square)
    across = x * gain + 2 * p1 * x * y + p2 * (square + 2 * x * x)
    down = y * gain + 2 * p2 * x * y + p1 * (square + 2 * y * y)
    return np.column_stack([camera.fx * across + camera.cx, camera.fy * down + camera.cy])
