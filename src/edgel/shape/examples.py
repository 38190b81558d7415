"""The examples that a shape is learned from, before and after learning."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.edgels import Edgels, EdgelSource
from edgel.errors import EdgelError
from edgel.masks import instances
from edgel.shape.checks import LARGEST, check_array, check_number
from edgel.shape.sources import as_source

Box = tuple[float, float, float, float]
# Called with the share of the work that is done, from 0 to 1.
Progress = Callable[[float], None]
# Boxes of the other labelled objects in a picture, under the keys "same" and "other".
Others = Mapping[str, ArrayLike]

# Fewer pixels than this across hold no shape.
SMALLEST_SIDE = 4
# Each object of a numbered mask takes a whole mask of its own.
MAX_INSTANCES = 256


@dataclass(frozen=True, eq=False)
class Example:
    """One checked example.

    Attributes:
        source: The whole image, so the box's surroundings can be seen too.
        box: COCO ``x, y, w, h``. It overlaps the image and may stick out of it.
        mask: (H, W) where the object is. Edges on its rim belong to the object.
        ignore: (H, W) where nothing is to be learned.
        same: Boxes of objects of the same kind in this image, whether they are examples or not.
        others: Boxes of objects of other kinds in this image.
    """

    source: EdgelSource
    box: Box
    mask: NDArray[np.bool_] | None = None
    ignore: NDArray[np.bool_] | None = None
    same: tuple[Box, ...] = ()
    others: tuple[Box, ...] = ()

    @property
    def centre(self) -> tuple[float, float]:
        """The middle of the box, in pixel-centre coordinates."""
        x, y, width, height = self.box
        return x + (width - 1) / 2, y + (height - 1) / 2


@dataclass(frozen=True, eq=False)
class Aligned:
    """An example as learning placed it.

    Attributes:
        edgels: Its edgels as offsets from the model's centre, thinned, for drawing.
        x, y, angle, scale, mirrored: The model's pose in the example's image.
        prototype: The mixture that it belongs to.
        score: How well the rest of the model explains it, from 0 to 1.
        poor: Whether it fits much worse than the others.
    """

    edgels: Edgels
    x: float
    y: float
    angle: float = 0.0
    scale: float = 1.0
    mirrored: bool = False
    prototype: int = 0
    score: float = 1.0
    poor: bool = False

    def __post_init__(self) -> None:
        for name in ("x", "y", "angle", "sigma", "weight"):
            check_array(self.edgels, name, np.float32, (None,))
        for name in ("x", "y", "angle", "scale", "score"):
            check_number(name, getattr(self, name), -LARGEST, LARGEST)


def gather(
    images: Any, boxes: Any, masks: Any, ignore: Any, threads: int, others: Any = None
) -> list[Example]:
    """Check ``learn``'s lists, and pair them up."""
    if not isinstance(images, list | tuple) and not _is_stack(images):
        raise EdgelError("images must be a list with one entry per example, such as learn([image])")
    if len(images) == 0:
        raise EdgelError("there are no examples to learn from")
    columns = [
        _one_each(name, values, len(images))
        for name, values in (("boxes", boxes), ("masks", masks), ("ignore", ignore), ("others", others))
    ]
    # Several examples may be boxes in one image, whose edgels are then found once.
    images = list(images)
    sources: dict[int, EdgelSource] = {}
    examples = []
    for number, (image, box, mask, unwanted, rest) in enumerate(zip(images, *columns, strict=True), 1):
        try:
            if id(image) not in sources:
                sources[id(image)] = as_source(image, threads)
            source = sources[id(image)]
            for one in _objects(mask, box, source.size):
                examples.append(_among(_example(source, box, one, unwanted), rest or {}))
        except EdgelError as error:
            raise EdgelError(f"example {number}: {error}") from error
    return examples


def _is_stack(images: Any) -> bool:
    """Whether an array is several images, and not one with colour channels."""
    return isinstance(images, np.ndarray) and (images.ndim == 4 or (images.ndim == 3 and images.shape[2] > 4))


def _one_each(name: str, values: Any, count: int) -> Sequence[Any]:
    if values is None:
        return [None] * count
    if not hasattr(values, "__len__") or len(values) != count:
        raise EdgelError(f"{name} must be a list with one entry for each of the {count} images")
    return values


def _objects(mask: Any, box: Any, size: tuple[int, int]) -> list[Any]:
    """A mask of numbered instances as one mask for each or, with a box, as the mask of those in it."""
    if _mask("mask", mask, size) is None or np.asarray(mask).dtype.kind not in "ui":
        return [mask]
    numbers = instances(np.asarray(mask), is_lossy=False)
    count = int(numbers.max())
    if count < 2:
        return [mask]
    if box is None:
        if count > MAX_INSTANCES:
            raise EdgelError(
                f"the mask numbers {count} objects, over the limit of {MAX_INSTANCES}: give a box"
            )
        return [numbers == number for number in range(1, count + 1)]
    x, y, width, height = _box(box, size)
    inner = numbers[max(0, int(y)) : round(y + height), max(0, int(x)) : round(x + width)]
    inside = 2 * np.bincount(inner.ravel(), minlength=count + 1) > np.bincount(numbers.ravel())
    inside[0] = False
    return [inside[numbers] if inside.any() else mask]


def _example(source: EdgelSource, box: Any, mask: Any, ignore: Any) -> Example:
    mask, ignore = _mask("mask", mask, source.size), _mask("ignore mask", ignore, source.size)
    if mask is not None and not mask.any():
        raise EdgelError("the mask is empty")
    if box is None:
        box = (0, 0, *source.size) if mask is None else _extent(mask)
    return Example(source, _box(box, source.size), mask, ignore)


def _among(example: Example, others: Others) -> Example:
    if not isinstance(others, Mapping) or not set(others) <= {"same", "other"}:
        raise EdgelError('others must hold boxes under the keys "same" and "other"')
    return replace(example, same=_boxes(others.get("same", ())), others=_boxes(others.get("other", ())))


def _boxes(boxes: Any) -> tuple[Box, ...]:
    try:
        found = tuple((float(x), float(y), float(w), float(h)) for x, y, w, h in boxes)
    except (TypeError, ValueError):
        raise EdgelError(f"others must be lists of boxes, x, y, w, h, not {boxes!r}") from None
    if not np.isfinite(found).all():
        raise EdgelError("the boxes of others must be finite")
    return tuple(box for box in found if min(box[2:]) > 0)


def _mask(name: str, mask: Any, size: tuple[int, int]) -> NDArray[np.bool_] | None:
    if mask is None:
        return None
    values = np.asarray(mask)
    if values.shape != size[::-1] or values.dtype.kind not in "buif":
        raise EdgelError(f"the {name} has shape {values.shape}, but the image has {size[::-1]}")
    return np.ascontiguousarray(values > 0)


def _extent(mask: NDArray[np.bool_]) -> Box:
    columns, rows = (np.flatnonzero(mask.any(axis=axis)).tolist() for axis in (0, 1))
    return columns[0], rows[0], columns[-1] + 1 - columns[0], rows[-1] + 1 - rows[0]


def _box(box: Any, size: tuple[int, int]) -> Box:
    try:
        x, y, width, height = map(float, box)
    except (TypeError, ValueError):
        raise EdgelError(f"a box is four numbers, x, y, w, h, not {box!r}") from None
    shown = f"the box ({x:g}, {y:g}, {width:g}, {height:g})"
    if not (width >= SMALLEST_SIDE and height >= SMALLEST_SIDE):
        raise EdgelError(f"{shown} must be at least {SMALLEST_SIDE} px wide and high")
    inside = max(0, min(x + width, size[0]) - max(x, 0)) * max(0, min(y + height, size[1]) - max(y, 0))
    if not np.isfinite([x, y]).all() or not inside >= width * height / 4:
        raise EdgelError(f"{shown} lies mostly outside the {size[0]}x{size[1]} image; boxes are x, y, w, h")
    return x, y, width, height
