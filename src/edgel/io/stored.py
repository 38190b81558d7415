"""What a depth file holds, before any unit is applied."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from edgel.depth.camera import Camera
from edgel.errors import EdgelError

Rewrite = Callable[[BinaryIO, NDArray[np.bool_], float], None]


@dataclass(frozen=True, eq=False)
class Stored:
    """One frame as its file has it.

    Attributes:
        values: (H, W), in the file's own type.
        rewrite: Writes the same file to a stream, with the pixels of a mask set to a no-reading mark.
        unit, camera, kind: Where the file states them.
    """

    values: NDArray
    rewrite: Rewrite | None = None
    unit: float | None = None
    camera: Camera | None = None
    kind: str | None = None


Decoder = Callable[[], Stored]


def from_array(array: NDArray, write: Callable[[BinaryIO, NDArray], None]) -> Stored:
    """A frame from an array that ``write`` can save again. It may have axes of length 1 or equal channels."""
    plane = _depth_planes(array)[..., 0]

    def rewrite(stream: BinaryIO, removed: NDArray[np.bool_], mark: float) -> None:
        changed = array.copy(order="K")
        _depth_planes(changed)[removed] = mark
        write(stream, changed)

    return Stored(plane, rewrite)


def _depth_planes(array: NDArray) -> NDArray:
    """An (H, W, C) view of the channels that hold the depth."""
    planes = array
    while planes.ndim > 2 and planes.shape[0] == 1 and planes.shape[2:] not in ((1,), (3,)):
        planes = planes[0]
    if planes.ndim == 2:
        planes = planes[..., None]
    if planes.dtype.kind == "b":
        raise EdgelError("this is a black and white mask, not depth")
    if planes.ndim != 3 or planes.shape[2] > 4 or planes.dtype.kind not in "uif":
        raise EdgelError(f"depth must be numbers of shape (H, W), not {array.dtype} of shape {array.shape}")
    has_alpha = planes.shape[2] == 4 or (planes.shape[2] == 2 and planes.dtype.kind == "u")
    planes = planes[..., :-1] if has_alpha else planes
    if all(np.array_equal(planes[..., 0], other, equal_nan=True) for other in planes.transpose(2, 0, 1)[1:]):
        return planes
    if planes.dtype.kind == "f":
        raise EdgelError(
            f"its {planes.shape[2]} channels differ (colours, normals or points?): depth has one"
        )
    raise EdgelError(
        "this is a colour picture (a photograph, or depth colourised for viewing), with no distances in it: "
        "save the sensor's raw 16-bit or float depth"
    )
