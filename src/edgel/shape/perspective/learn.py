"""A model in millimetres, from examples that lie on a calibrated plane."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edgel.edgels import EdgelSource
from edgel.errors import EdgelError
from edgel.shape.examples import Box, Example
from edgel.shape.model import Model
from edgel.shape.perspective.homography import (
    bounding_box,
    box_points,
    fit_homography,
    jacobian,
    magnification,
)
from edgel.shape.perspective.plane import WorldPlane, check_plane
from edgel.shape.perspective.rectification import Rectification, rectify
from edgel.shape.rigid.matcher import RigidMatcher

# A box whose rectified bounds are at most this many pixels from its corners needs no mask.
SQUARE = 1.0
# Edgels under this share of the strongest are no part of the outline that is measured.
FAINT = 0.5


def learn_on_plane(
    examples: Sequence[Example],
    plane: WorldPlane,
    fit: Callable[[list[Example]], Model],
    origin: tuple[float, float] | None = None,
) -> Model:
    """The model that ``fit`` learns from the rectified examples, with the plane's x axis as its own.

    Args:
        origin: The point that matches report, in the first example's picture. By default its box's centre.
    """
    for example in examples:
        check_plane(plane, example.source.size)
    centres = np.array([example.centre for example in examples])
    resolution = float(np.median(1 / magnification(jacobian(plane.to_world, centres))))
    if not np.isfinite(resolution):
        raise EdgelError("an example lies above the plane's horizon")
    views = [rectify(plane, (0, 0, *each.source.size), resolution, upright=True) for each in examples]
    pictures = {id(each.source): (each.source, view) for each, view in zip(examples, views, strict=True)}
    sources = {key: view.warp.source(source) for key, (source, view) in pictures.items()}
    model = fit([_rectified(e, view, sources[id(e.source)]) for e, view in zip(examples, views, strict=True)])
    model = replace(model, pixels_per_mm=resolution, size=_size(model, resolution))
    if not isinstance(model.matcher, RigidMatcher):
        # A kind's pixels are those of its examples' mean box, which no picture shows.
        return model if origin is None else replace(model, origin=origin)
    pixels = box_points(examples[0].box, 5)
    x, y = views[0].from_image(np.array(examples[0].centre if origin is None else origin, float)).tolist()
    from_example = fit_homography(pixels, views[0].from_image(pixels))
    return replace(model, origin=(x, y), from_example=from_example, example_box=examples[0].box)


def _rectified(example: Example, view: Rectification, source: EdgelSource) -> Example:
    corners = view.from_image(box_points(example.box, 2))
    centre = view.from_image(np.array(example.centre))
    if not (np.isfinite(corners).all() and np.all((centre > -1) & (centre < view.size))):
        raise EdgelError("an example lies too near the plane's horizon to be measured")
    box, mask = _bounds(example.box, view), example.mask
    if np.abs(corners[:, None] - box_points(box, 2)).max(axis=2).min(axis=1).max() > SQUARE:
        mask = _filled(example.box, example.source.size) & (True if mask is None else mask)
    mask, ignore = (None if each is None else view.warp.mask(each) for each in (mask, example.ignore))
    same, others = (
        tuple(box for box in (_bounds(each, view) for each in boxes) if np.isfinite(box).all())
        for boxes in (example.same, example.others)
    )
    return replace(example, source=source, box=box, mask=mask, ignore=ignore, same=same, others=others)


def _bounds(box: Box, view: Rectification) -> Box:
    x, y, width, height = bounding_box(view.from_image(box_points(box, 5))).tolist()
    return x, y, width, height


def _filled(box: Box, size: tuple[int, int]) -> NDArray[np.bool_]:
    x, y, width, height = box
    columns, rows = np.arange(size[0]) + 0.5, np.arange(size[1])[:, None] + 0.5
    return (columns >= x) & (columns <= x + width) & (rows >= y) & (rows <= y + height)


def _size(model: Model, pixels_per_mm: float) -> tuple[float, float]:
    """The width and height of a part's outline, or of a kind's mean box."""
    width, height = model.box[2:]
    if isinstance(model.matcher, RigidMatcher):
        outline = model.matcher.contours[0]
        outline = outline[outline.weight >= FAINT * outline.weight.max()]
        width, height = float(np.ptp(outline.x)), float(np.ptp(outline.y))
    return width / pixels_per_mm, height / pixels_per_mm
