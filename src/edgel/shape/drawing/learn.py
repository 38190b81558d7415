"""A rigid part, in millimetres, from its outline and holes."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from edgel.shape.drawing.parts import DrawnPart
from edgel.shape.learn import POLYGON_MARGIN, learn
from edgel.shape.model import Model
from edgel.shape.silhouette import silhouette
from edgel.shape.sources import as_outline

# The part's length in the model's pixels. It is made longer, up to the second, to resolve its holes.
_LENGTHS = (600.0, 1600.0)
# Pixels across the narrowest hole, or across the part itself.
_NARROWEST = 12.0


def learn_outline(
    part: DrawnPart, origin: ArrayLike | None = None, y_up: bool = False, mirror: bool = False
) -> Model:
    """The model of a part whose rings are in millimetres. ``origin`` is by default its centre."""
    rings = [part.outline, *part.holes]
    narrowest = min(np.ptp(ring, axis=0).min() for ring in rings)
    resolution = float(np.clip(_NARROWEST / narrowest, *np.divide(_LENGTHS, part.size.max())))
    size = part.size * resolution
    canvas = np.ceil(size).astype(int) + 2 * POLYGON_MARGIN + 1
    scale = resolution * np.array([1, -1 if y_up else 1])
    shift = (canvas - 1) / 2 - scale * part.centre
    picture = silhouette([ring * scale + shift for ring in rings], tuple(canvas.tolist()))
    point = scale * (part.centre if origin is None else np.asarray(origin, float)) + shift
    return replace(
        learn([as_outline(picture)], mirror=mirror),
        box=(*((canvas - size) / 2).tolist(), *size.tolist()),
        origin=tuple(point.tolist()),
        pixels_per_mm=resolution,
        size=tuple(part.size.tolist()),
        from_example=np.array([[scale[0], 0, shift[0]], [0, scale[1], shift[1]], [0, 0, 1]]),
    )
