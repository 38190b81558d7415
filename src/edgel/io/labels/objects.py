"""What every label format comes down to. Coordinates are COCO's: (0, 0) is the first pixel's outer corner."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgel.errors import EdgelError
from edgel.io.formats.orientation import upright, upright_points, upright_size
from edgel.io.labels.locate import picture_layout

Box = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class LabelledObject:
    """One object in an upright image.

    Attributes:
        box: ``(x, y, w, h)``.
        ignore: A crowd or a difficult object: neither an example nor a miss.
        category_id: COCO's, where there is one.
        polygons: (N, 2) outlines, whose union is the object.
        runs: COCO's run lengths, down the columns and starting with the background.
        mask_file: The image that ``runs`` came from, if any.
        orientation: The EXIF turn that ``runs`` still needs.
    """

    box: Box
    category: str = ""
    ignore: bool = False
    category_id: int | None = None
    polygons: tuple[NDArray[np.float64], ...] = ()
    runs: NDArray[np.int64] | None = None
    mask_file: Path | None = None
    orientation: int = 1

    def __post_init__(self) -> None:
        box = tuple(map(float, self.box))
        if len(box) != 4 or not all(map(math.isfinite, box)) or min(box[2:]) < 0:
            raise EdgelError(f"a box is x, y, width and height, with no negative size, not {list(box)}")
        object.__setattr__(self, "box", box)
        # Sloppy tools leave boxes of no area. Nothing can be learned from them, or match them.
        object.__setattr__(self, "ignore", bool(self.ignore or min(box[2:]) == 0))

    def mask(self, width: int, height: int) -> NDArray[np.bool_] | None:
        """(H, W) bool, or None if the label is only a box."""
        masks = [fill(polygon, width, height) for polygon in self.polygons]
        if self.runs is not None:
            if self.runs.sum() != width * height:
                raise EdgelError(f"a mask has {self.runs.sum()} pixels but the image is {width}x{height}")
            flat = np.repeat(np.arange(len(self.runs)) % 2 == 1, self.runs)
            masks.append(
                upright(flat.reshape(upright_size((width, height), self.orientation)).T, self.orientation)
            )
        return np.logical_or.reduce(masks) if masks else None


@dataclass(frozen=True, eq=False)
class LabelledImage:
    """An image and what is labelled in it.

    Attributes:
        objects: Those of the category that was asked for, perhaps none.
        id: COCO's, where there is one.
        format: The name of the format that the labels were read as.
        others: The objects of the other categories.
    """

    path: Path
    objects: tuple[LabelledObject, ...] = ()
    id: int | str | None = None
    format: str = ""
    others: tuple[LabelledObject, ...] = ()


def polygon(points: ArrayLike) -> NDArray[np.float64]:
    """(N, 2) corners, from pairs or from a flat list."""
    corners = np.asarray(points, np.float64)
    if corners.size % 2 or corners.shape[1:] not in ((), (2,)) or not np.isfinite(corners).all():
        raise EdgelError(f"a polygon is pairs of finite x and y, not numbers of shape {corners.shape}")
    return corners.reshape(-1, 2)


def bounds(points: NDArray) -> Box:
    """The box around (N, 2) points."""
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    return left, top, right - left, bottom - top


def turned_bounds(box: Box, degrees: float) -> Box:
    """The box around one that is turned about its centre, as CVAT's ``rotation`` attribute asks."""
    x, y, width, height = box
    cosine, sine = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    wide, high = width * cosine + height * sine, width * sine + height * cosine
    return x + (width - wide) / 2, y + (height - high) / 2, wide, high


def run_lengths(patch: NDArray[np.bool_], left: int, top: int, size: tuple[int, int]) -> NDArray[np.int64]:
    """COCO's run lengths for an image of ``size`` that is empty but for a patch of mask."""
    width, height = size
    columns, rows = np.nonzero(np.diff(patch.T, axis=1, prepend=False, append=False))
    return np.diff((left + columns) * height + top + rows, prepend=0, append=width * height)


def fill(corners: NDArray, width: int, height: int) -> NDArray[np.bool_]:
    """The pixels whose centres lie inside a polygon, by the even-odd rule."""
    crossings = np.zeros((height, width + 1), bool)
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, 1, axis=0), strict=True):
        first, end = np.clip(np.ceil(np.sort([y0, y1]) - 0.5), 0, height).astype(int)
        rows = np.arange(first, end)
        x = x0 + (rows + 0.5 - y0) / (y1 - y0) * (x1 - x0)
        crossings[rows, np.clip(np.ceil(x - 0.5), 0, width).astype(int)] ^= True
    return np.logical_xor.accumulate(crossings, axis=1)[:, :width]


def turn_needed(image: Path, labelled: tuple[int, int]) -> int:
    """The EXIF turn that labels drawn on an image of this size need.

    Most tools show the image upright, and some show it as stored. Only the size tells which.
    """
    stored, orientation = picture_layout(image)
    width, height = upright_size(stored, orientation)
    if labelled not in (stored, (width, height)):
        raise EdgelError(
            f"the labels are for {labelled[0]}x{labelled[1]} but {image.name} is {width}x{height}"
        )
    return 1 if labelled == (width, height) else orientation


def placed(
    image: Path, objects: list[LabelledObject], width: object, height: object
) -> tuple[LabelledObject, ...]:
    """The objects in the upright image, given the size that their file records, if any."""
    size = (int(float(str(width or 0))), int(float(str(height or 0))))
    orientation = turn_needed(image, size) if objects and all(size) else 1
    return tuple(one if orientation == 1 else _turned(one, size, orientation) for one in objects)


def _turned(one: LabelledObject, stored: tuple[int, int], orientation: int) -> LabelledObject:
    x, y, width, height = one.box
    box = bounds(upright_points(np.array([[x, y], [x + width, y + height]]), stored, orientation))
    polygons = tuple(upright_points(corners, stored, orientation) for corners in one.polygons)
    return replace(one, box=box, polygons=polygons, orientation=orientation)
