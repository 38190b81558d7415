"""A depth frame, with what is known of how it was taken."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from edgel.compiled import kernel
from edgel.depth.camera import Camera
from edgel.errors import EdgelError
from edgel.limits import check_pixels

if TYPE_CHECKING:
    from edgel.edgels import EdgelSource

KINDS = ("depth", "range", "disparity", "relative")
NAMED_UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001}
# What a 16-bit sensor writes when it is blinded.
SATURATED = 65535
# Renderers mark the sky with huge depths (Sintel: 1e11). No scene is this deep in any unit.
SKY = 1e9


@dataclass(frozen=True, eq=False)
class DepthImage:
    """One frame.

    Attributes:
        z: (H, W) float32, NaN where there is no reading. Metres when the unit is known, else the sensor's
            own values. Integers passed here are sensor values and are multiplied by ``unit``; floats are
            taken as they are. For floats in another unit, see :meth:`from_values`.
        camera: The intrinsics, if known.
        unit: Metres per stored value (pixels, for disparity), if known.
        kind: ``depth`` along the axis, ``range`` along the ray, ``disparity``, or ``relative``: a network's
            inverse depth, of unknown scale and shift.
    """

    z: NDArray[np.float32]
    camera: Camera | None = None
    unit: float | None = None
    kind: str = "depth"

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise EdgelError(f"kind must be one of {', '.join(KINDS)}, not {self.kind!r}")
        if self.camera is not None and not isinstance(self.camera, Camera):
            raise EdgelError(f"camera must be an edgel.Camera, not {type(self.camera).__name__}")
        values, unit = _one_plane(self.z), parse_unit(self.unit)
        z = _readings(values, self.kind)
        if unit is not None and values.dtype.kind != "f":
            z *= np.float32(unit)
        if self.camera is not None:
            self.camera.check_size(z.shape[1], z.shape[0])
        object.__setattr__(self, "z", z)
        object.__setattr__(self, "unit", unit)

    @classmethod
    def from_values(
        cls,
        values: ArrayLike,
        camera: Camera | None = None,
        unit: float | str | None = None,
        kind: str = "depth",
    ) -> "DepthImage":
        """A frame from stored values of any type, each worth ``unit``."""
        scale = parse_unit(unit)
        return cls(_readings(_one_plane(values), kind) * np.float32(scale or 1), camera, scale, kind)

    @property
    def shape(self) -> tuple[int, ...]:
        """``(H, W)``."""
        return self.z.shape

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        return np.array(self.z, dtype, copy=copy)

    def edgel_source(self, threads: int | None = None) -> "EdgelSource":
        """The frame's jumps as edgels, which is how ``learn`` and ``find`` read it."""
        from edgel.depth.find import find_jumps

        return find_jumps(self, threads=threads).edgel_source()


def parse_unit(unit: float | str | None) -> float | None:
    """Metres per stored value, from a number, a fraction such as ``1/5000``, or ``m``, ``cm`` or ``mm``."""
    if unit is None:
        return None
    text = str(unit).strip().lower()
    try:
        metres = NAMED_UNITS.get(text) or float(Fraction(text) if "/" in text else text)
    except (ValueError, ZeroDivisionError, OverflowError):
        raise EdgelError(
            f"unit must be m, cm, mm or metres per value, such as 1/5000, not {unit!r}"
        ) from None
    if not 0 < metres <= 1:
        raise EdgelError(f"unit is metres per value, from 0 to 1, not {unit}: for 5000 a metre, give 1/5000")
    return metres


def _one_plane(values: ArrayLike) -> NDArray:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise EdgelError("depth must be numbers of shape (H, W), not rows of different lengths") from error
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if array.ndim != 2 or array.dtype.kind not in "uif":
        raise EdgelError(f"depth must be numbers of shape (H, W), not {array.dtype} of shape {array.shape}")
    check_pixels(array.shape[1], array.shape[0])
    if np.ma.is_masked(values):
        raise EdgelError("depth is a masked array: pass its .filled(0)")
    return array


def _readings(values: NDArray, kind: str) -> NDArray[np.float32]:
    """A float32 copy with NaN for each way of saying "no reading"."""
    sixteen_bits = values.dtype.str[1:] == "u2"
    # The shift of a relative frame is unknown, so 0 and less are values like any other.
    low, high = (-np.inf, np.inf) if kind == "relative" else (0, SATURATED if sixteen_bits else SKY)
    with np.errstate(over="ignore", invalid="ignore"):
        flat = np.require(values, np.uint16 if sixteen_bits else np.float32, ("C", "A")).reshape(-1)
    # Always read-only, or writable arrays would have the kernel compiled once more.
    flat.flags.writeable = False
    return _between(flat, np.float32(low), np.float32(high)).reshape(values.shape)


@kernel
def _between(values: NDArray, low: np.float32, high: np.float32) -> NDArray[np.float32]:
    z = np.empty(len(values), np.float32)
    for index in range(len(z)):
        value = np.float32(values[index])
        z[index] = value if (value > low) & (value < high) else np.float32(np.nan)
    return z
