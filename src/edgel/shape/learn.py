"""From examples to a model."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from edgel.errors import EdgelError
from edgel.limits import check_pixels
from edgel.shape.deformable.family import MAX_LATENT
from edgel.shape.deformable.learn import learn_kind
from edgel.shape.examples import Example, Others, Progress, gather
from edgel.shape.inspection.reference import learn_reference
from edgel.shape.model import MAX_MIXTURES, Model
from edgel.shape.perspective.learn import learn_on_plane
from edgel.shape.perspective.plane import WorldPlane
from edgel.shape.rigid.learn import learn_part
from edgel.shape.silhouette import silhouette
from edgel.shape.sources import as_outline
from edgel.threads import thread_count

# Pixels of ground round a drawn polygon, so that coarse pyramid levels see both sides of its edges.
POLYGON_MARGIN = 16


def learn(
    images: Sequence[Any],
    boxes: Sequence[ArrayLike | None] | None = None,
    masks: Sequence[ArrayLike | None] | None = None,
    mirror: bool = False,
    prototypes: int | str = 1,
    *,
    ignore: Sequence[ArrayLike | None] | None = None,
    others: Sequence[Others | None] | None = None,
    origin: tuple[float, float] | None = None,
    latent: int = 0,
    deformable: bool | None = None,
    plane: WorldPlane | None = None,
    progress: Progress | None = None,
    threads: int | None = None,
) -> Model:
    """Learn a rigid part from one example, or a kind of object from several.

    Args:
        images: One entry per example: a photograph, a boolean silhouette or a ``DepthImage``.
        boxes: COCO ``(x, y, w, h)`` round each object; rough ones will do. By default the mask's extent,
            or else the whole image.
        masks: (H, W) arrays that are nonzero on what is to be learned. Where a mask numbers several objects,
            each is an example, unless a box says which is meant.
        mirror: The examples may face either way, and mirror images are searched for.
        prototypes: Into how many groups to sort examples that differ in pose, or ``"auto"``.
        ignore: (H, W) arrays that are nonzero on what is not to be learned, such as a date stamp.
        others: For a kind, what else is labelled in each example's picture: ``{"same": boxes, "other":
            boxes}``, for objects of this kind and of other kinds. The model learns to reject the others.
        origin: The point that matches report, in example pixels. By default the centre of the box.
        latent: The dimensions, 1 or 2, of a density network for a shape that changes smoothly.
        deformable: True for a kind of object, which may vary; False for pictures of one rigid part, at any
            angle. By default one example is a part, and several are a kind.
        plane: The calibrated plane on which the examples lie. The model is then in millimetres.
        progress: Called with the share of the work that is done.
        threads: By default, the CPUs that the process may use.

    Example:
        >>> import numpy as np
        >>> shape = np.zeros((64, 64), bool)
        >>> shape[12:52, 12:26] = shape[38:52, 12:44] = True
        >>> match = learn([shape]).find(np.rot90(shape))[0]
        >>> round(match.angle)
        90
    """
    threads = thread_count(threads)
    examples = gather(images, boxes, masks, ignore, threads, others)
    _check_variation(prototypes, latent, len(examples))
    report = progress or (lambda done: None)
    point = None if origin is None else _point(origin)
    is_kind = len(examples) > 1 if deformable is None else deformable
    if not is_kind and (latent or prototypes not in (1, "auto")):
        raise EdgelError("a rigid part has no prototypes and no latent variable")

    def fit(examples: list[Example]) -> Model:
        if is_kind:
            return learn_kind(examples, bool(mirror), prototypes, latent, report, threads)
        part = learn_part(examples, bool(mirror))
        return replace(part, reference=learn_reference(examples, part.examples, part.box))

    if plane is None:
        model = fit(examples) if point is None else replace(fit(examples), origin=point)
    else:
        model = learn_on_plane(examples, plane, fit, point)
    report(1.0)
    return model


def learn_polygon(
    corners: ArrayLike, mirror: bool = False, origin: tuple[float, float] | None = None
) -> Model:
    """Learn a rigid part from (N, 2) corners of its outline, in pixels at scale 1.

    The model's box is the polygon's extent, and ``match.matrix`` maps the polygon's own coordinates.
    """
    points = np.asarray(corners, float)
    if points.ndim != 2 or points.shape[1] != 2 or len(points) < 3 or not np.isfinite(points).all():
        raise EdgelError(f"a polygon is 3 or more finite corners, of shape (N, 2), not {points.shape}")
    low, size = points.min(axis=0), np.ptp(points, axis=0)
    width, height = (np.ceil(size) + 2 * POLYGON_MARGIN + 1).astype(int).tolist()
    check_pixels(width, height)
    picture = silhouette(points - low + (np.array([width, height]) - 1 - size) / 2, (width, height))
    box = (*(low + 0.5).tolist(), *size.tolist())
    centre = _point(low + size / 2 if origin is None else origin)
    return replace(learn([as_outline(picture)], mirror=mirror), box=box, origin=centre)


def _check_variation(prototypes: int | str, latent: int, count: int) -> None:
    most = min(count, MAX_MIXTURES)
    if prototypes != "auto" and not (isinstance(prototypes, Integral) and 1 <= int(prototypes) <= most):
        raise EdgelError(f'prototypes must be "auto" or from 1 to {most} here, not {prototypes!r}')
    if not isinstance(latent, Integral) or latent not in range(MAX_LATENT + 1):
        raise EdgelError(f"latent must be from 0 to {MAX_LATENT}, not {latent!r}")
    if latent and prototypes != 1:
        raise EdgelError("choose prototypes or a latent variable, not both")
    if latent and count < 3:
        raise EdgelError(f"a latent variable needs at least 3 examples, not {count}")


def _point(origin: Any) -> tuple[float, float]:
    try:
        x, y = map(float, origin)
    except (TypeError, ValueError):
        raise EdgelError(f"origin must be the numbers (x, y), not {origin!r}") from None
    return x, y
