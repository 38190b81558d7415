"""What a depth file holds, before any unit is applied."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from edgel.depth.camera import Camera
from edgel.depth.cloud import project_array
from edgel.depth.image import squeezed
from edgel.errors import EdgelError

Rewrite = Callable[[BinaryIO, NDArray[np.bool_], float], None]


@dataclass(frozen=True, eq=False)
class Stored:
    """One frame as its file has it.

    Attributes:
        values: (H, W), in the file's own type.
        rewrite: Writes the same file to a stream, with the pixels of a mask set to a no-reading mark.
        unit, camera, kind, time: Where the file states them.
        window: For a part of a larger image, its left and top in that, and the whole width and height.
    """

    values: NDArray
    rewrite: Rewrite | None = None
    unit: float | None = None
    camera: Camera | None = None
    kind: str | None = None
    time: float | None = None
    window: tuple[int, int, int, int] | None = None


Decoder = Callable[[], Stored]


def from_array(array: NDArray, write: Callable[[BinaryIO, NDArray], None]) -> Stored:
    """A frame from an array that ``write`` can save again: depth, equal channels of it, or points."""
    planes = _planes(array)

    def rewrite(stream: BinaryIO, removed: NDArray[np.bool_], mark: float) -> None:
        changed = array.copy(order="K")
        _planes(changed)[removed] = mark
        write(stream, changed)

    if all(np.array_equal(planes[..., 0], other, equal_nan=True) for other in planes.transpose(2, 0, 1)[1:]):
        return Stored(planes[..., 0], rewrite)
    if planes.shape[2] != 3:
        raise EdgelError(f"its {planes.shape[2]} channels differ: depth has one, and points have three")
    cloud = project_array(planes)
    # A cloud marks a missing point by NaN or by the origin.
    mark = 0.0 if planes.dtype.kind != "f" or (planes == 0).all(axis=2).any() else np.nan
    return Stored(
        cloud.values,
        lambda stream, removed, _: rewrite(stream, removed, mark),
        cloud.unit,
        cloud.camera,
        cloud.kind,
    )


def _planes(array: NDArray) -> NDArray:
    """An (H, W, C) view of the channels other than alpha."""
    is_one_row = array.ndim == 3 and array.shape[0] == 1 and array.shape[2] == 3 and array.dtype.kind == "u"
    planes = array if is_one_row else squeezed(array)
    if planes.ndim == 2:
        planes = planes[..., None]
    if planes.dtype.kind == "b":
        raise EdgelError("this is a black and white mask, not depth")
    if planes.ndim != 3 or planes.shape[2] > 4 or planes.dtype.kind not in "uif":
        raise EdgelError(f"depth must be numbers of shape (H, W), not {array.dtype} of shape {array.shape}")
    has_alpha = planes.shape[2] == 4 or (planes.shape[2] == 2 and planes.dtype.kind == "u")
    return planes[..., :-1] if has_alpha else planes
