"""A depth frame, with what is known of how it was taken."""

from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from edgel.compiled import kernel
from edgel.depth.camera import Camera, as_camera
from edgel.depth.cloud import Projected, project, project_array
from edgel.errors import EdgelError
from edgel.limits import check_pixels

KINDS = ("depth", "range", "disparity", "relative")
NAMED_UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001}
# What a 16-bit sensor writes when it is blinded.
SATURATED = 65535
# Renderers mark the sky with huge depths (Sintel: 1e11). No scene is this deep in any unit.
SKY = 1e9
# In 16 bits the mark is the largest number that there is.
_NO_READING_FROM = {"u2": SATURATED, "f2": float(np.finfo(np.float16).max)}
# No sensor's image is three pixels wide and taller than this.
_TALLEST_STRIP = 100


@dataclass(frozen=True, eq=False, init=False)
class DepthImage:
    """One frame.

    It is made from (H, W) values, integers or floats, each worth ``unit``; or from (H, W, 3) points, as in
    :meth:`from_points`. Further axes of length 1 are dropped. ``camera`` may be a 3x3 matrix.

    To change a frame, use ``dataclasses.replace``: it takes a new ``z`` of floats to be in metres already,
    as the frame's own is.

    Attributes:
        z: (H, W) float32, NaN where there is no reading. Metres when the unit is known, else the sensor's
            own values.
        camera: The intrinsics, if known.
        unit: Metres per stored value (pixels, for disparity), if known.
        kind: ``depth`` along the axis, ``range`` along the ray, ``disparity``, or ``relative``: a network's
            inverse depth, of unknown scale and shift.
        time: A recording's time stamp in seconds, or None.

    Example:
        >>> round(float(DepthImage([[771.0]], unit="mm").z[0, 0]), 3)
        0.771
    """

    z: NDArray[np.float32]
    camera: Camera | None
    unit: float | None
    kind: str
    time: float | None
    # The unit that z has been multiplied by. replace() hands it back, so that it is not applied twice.
    _applied: float = field(repr=False)

    def __init__(
        self,
        z: ArrayLike,
        camera: Camera | ArrayLike | None = None,
        unit: float | str | None = None,
        kind: str = "depth",
        time: float | None = None,
        *,
        _applied: float = 1.0,
    ) -> None:
        if kind not in KINDS:
            raise EdgelError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}")
        values, metres = _squeezed(z), parse_unit(unit)
        lens = None if camera is None else as_camera(camera)
        if values.ndim == 3 and _channels_agree(values):
            values = values[..., 0]
        elif values.ndim == 3:
            if kind not in ("depth", "range"):
                raise EdgelError(f"{kind} must be of shape (H, W), not {values.shape}")
            cloud = project_array(values)
            values, lens, metres, kind = cloud.values, _lens(cloud, lens), metres or cloud.unit, cloud.kind
        if lens is not None:
            lens.check_size(values.shape[1], values.shape[0])
        factor = (metres or 1.0) / (_applied if values.dtype.kind == "f" else 1.0)
        fields = {"z": _readings(values, kind, factor), "camera": lens, "unit": metres, "kind": kind}
        for name, value in (fields | {"time": _seconds(time), "_applied": metres or 1.0}).items():
            object.__setattr__(self, name, value)

    @classmethod
    def from_points(
        cls, xyz: ArrayLike, unit: float | str | None = None, time: float | None = None
    ) -> "DepthImage":
        """A frame from an organised cloud, with the camera that its points imply.

        Args:
            xyz: (H, W, 3) points in the sensor's frame. NaN, infinity and (0, 0, 0) mean no point. If they
                do not lie before one lens, as in a spinning LiDAR's sweep, the frame's kind is ``range``.
            unit: By default metres; but unknown if the median distance is 100 or more.
        """
        points = _squeezed(xyz)
        if points.ndim != 3:
            raise EdgelError(
                f"points must be organised in rows and columns, of shape (H, W, 3), not {np.shape(xyz)}"
            )
        cloud = project(points)
        return cls(cloud.values, cloud.camera, cloud.unit if unit is None else unit, cloud.kind, time)

    @property
    def shape(self) -> tuple[int, ...]:
        """``(H, W)``."""
        return self.z.shape

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray:
        return np.array(self.z, dtype, copy=copy)

    def points(self) -> NDArray[np.float32]:
        """(H, W, 3) position of each pixel in metres, NaN where it has none. Needs a camera and a unit."""
        camera = self.camera
        if self.kind == "relative":
            raise EdgelError("relative depth has an unknown scale and shift, so it gives no points in metres")
        if camera is None or self.unit is None:
            needs = [name for name in ("camera", "unit") if getattr(self, name) is None]
            raise EdgelError(
                f"points in metres need the {' and the '.join(needs)}: pass "
                f"{' and '.join(f'{name}=' for name in needs)} to read_depth or DepthImage, or give "
                f"{' and '.join(f'--{name}' for name in needs)}"
            )
        height, width = self.shape
        rays, reach = camera.rays(width, height), self.z
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            if self.kind == "disparity":
                if camera.baseline is None:
                    raise EdgelError(
                        "points from disparity need a baseline: give camera= or --camera with one"
                    )
                reach = camera.baseline * abs(camera.fx) / (reach + camera.disparity_offset)
            reach = reach / (
                np.sqrt(np.einsum("yxi,yxi->yx", rays, rays)) if self.kind == "range" else rays[..., 2]
            )
            np.copyto(reach, np.nan, where=~((reach > 0) & (reach < np.inf) & camera.covers(width, height)))
        points = np.empty_like(rays)
        for axis in range(3):
            np.multiply(rays[..., axis], reach, out=points[..., axis])
        return points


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


def squeezed(array: NDArray) -> NDArray:
    """A view without the axes of length 1 that batches and channels leave, but with two axes at least."""
    while array.ndim > 2 and array.shape[-1] == 1:
        array = array[..., 0]
    while array.ndim > 2 and 1 in array.shape:
        array = array.squeeze(array.shape.index(1))
    return array


def _squeezed(values: ArrayLike) -> NDArray:
    """(H, W) or (H, W, 3) numbers."""
    try:
        given = np.asarray(values)
    except ValueError as error:
        raise EdgelError("depth must be numbers of shape (H, W), not rows of different lengths") from error
    array = squeezed(given)
    if array.ndim < 2 or array.shape[2:] not in ((), (3,)) or array.dtype.kind not in "uif":
        raise EdgelError(
            f"depth must be numbers of shape (H, W), or points of shape (H, W, 3), not {given.dtype} of "
            f"shape {given.shape}"
        )
    if array.shape[1:] == (3,) and len(array) > _TALLEST_STRIP:
        raise EdgelError(
            f"this is an unorganised cloud (a list of {len(array)} points), not a depth image: keep the "
            "sensor's rows and columns, in the shape (H, W, 3)"
        )
    check_pixels(array.shape[1], array.shape[0])
    if np.ma.is_masked(values):
        raise EdgelError("depth is a masked array: pass its .filled(0)")
    return array


def _channels_agree(values: NDArray) -> bool:
    return all(np.array_equal(values[..., 0], values[..., other], equal_nan=True) for other in (1, 2))


def _lens(cloud: Projected, given: Camera | None) -> Camera | None:
    """The caller's camera, unless the ranges only make sense along the cloud's own rays."""
    return cloud.camera if given is None or cloud.kind == "range" else given


def _seconds(time: float | None) -> float | None:
    try:
        return None if time is None else float(time)
    except (TypeError, ValueError):
        raise EdgelError(f"time must be a number of seconds, not {time!r}") from None


def _readings(values: NDArray, kind: str, factor: float) -> NDArray[np.float32]:
    """The values times ``factor``, with NaN for each way of saying "no reading"."""
    sample = values.dtype.str[1:]
    # The shift of a relative frame is unknown, so 0 and less are values like any other.
    low, high = (-np.inf, np.inf) if kind == "relative" else (0, _NO_READING_FROM.get(sample, SKY))
    # The kernel reads 16-bit integers as they are, which saves a pass over the commonest frames.
    with np.errstate(over="ignore", invalid="ignore"):
        stored = np.ascontiguousarray(values, np.uint16 if sample == "u2" else np.float32).reshape(-1)
    stored.flags.writeable = False
    z = np.empty(values.shape, np.float32)
    _keep_between(stored, np.float32(low), np.float32(high), np.float32(factor), z.reshape(-1))
    return z


@kernel
def _keep_between(
    stored: NDArray, low: np.float32, high: np.float32, factor: np.float32, z: NDArray[np.float32]
) -> None:
    for index in range(len(z)):
        value = np.float32(stored[index])
        z[index] = value * factor if (value > low) & (value < high) else np.float32(np.nan)
