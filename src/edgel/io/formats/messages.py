"""The four ROS messages that depth needs, from ROS 1's serialisation or ROS 2's CDR.

They are read field by field, whatever definition the bag carries: many ROS 2 bags have none, and the
RealSense SDK appends a field to its images that its definition leaves out.
"""

import io
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.depth.camera import Camera
from edgel.errors import EdgelError
from edgel.io.formats import raster, rvl
from edgel.io.formats.intrinsics import is_fisheye
from edgel.io.formats.stored import Stored
from edgel.io.guard import check_length
from edgel.limits import check_pixels

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
# Sample type and unit. REP 118 gives floats in metres and 16UC1 in millimetres; mono16 is only brightness.
DEPTH_ENCODINGS = {"16UC1": ("u2", 0.001), "32FC1": ("f4", 1.0), "64FC1": ("f8", 1.0), "mono16": ("u2", None)}
# compressedDepth starts with a format number and the two terms of its inverse-depth code.
_QUANTISATION = struct.Struct("<iff")


class _Fields:
    """Takes one message's fields in order."""

    def __init__(self, data: bytes, cdr: bool) -> None:
        self._order = ">" if cdr and data[1] == 0 else "<"
        self._data = memoryview(data)[4 if cdr else 0 :]
        self._cdr = cdr
        self._at = 0

    def numbers(self, code: str, count: int) -> tuple[Any, ...]:
        size = struct.calcsize(code)
        if self._cdr and count:
            self._at += -self._at % size
        return struct.unpack(f"{self._order}{count}{code}", self._take(count * size))

    def number(self, code: str = "I") -> Any:
        return self.numbers(code, 1)[0]

    def blob(self) -> memoryview:
        return self._take(self.number())

    def text(self) -> str:
        return bytes(self.blob()).rstrip(b"\0").decode(errors="replace")

    def after_header(self) -> "_Fields":
        self.numbers("I", 2 if self._cdr else 3)
        self.blob()
        return self

    def _take(self, length: int) -> memoryview:
        check_length(length, len(self._data) - self._at)
        self._at += length
        return self._data[self._at - length : self._at]


def float32(data: bytes, cdr: bool) -> float:
    """A std_msgs/Float32, as the shortest decimal that gives it."""
    return float(str(np.float32(_Fields(data, cdr).number("f"))))


def encoding(data: bytes, cdr: bool, message_type: str) -> str:
    """An image's encoding, such as ``16UC1``. A compressed image has one only if it is compressedDepth."""
    fields = _Fields(data, cdr).after_header()
    if message_type == IMAGE:
        fields.numbers("I", 2)
        return fields.text()
    name, _, codec = fields.text().partition(";")
    return name.strip() if "compressedDepth" in codec else f"compressed {name}"


def depth(data: bytes, cdr: bool, message_type: str) -> Stored:
    """The values and unit of an Image or a compressedDepth message."""
    name = encoding(data, cdr, message_type)
    if name not in DEPTH_ENCODINGS:
        raise EdgelError(f"the image is {name}, not depth ({', '.join(DEPTH_ENCODINGS)})")
    sample, unit = DEPTH_ENCODINGS[name]
    fields = _Fields(data, cdr).after_header()
    return Stored(_raw(fields, sample) if message_type == IMAGE else _compressed(fields, sample), unit=unit)


def camera(data: bytes, cdr: bool, rectified: bool) -> Camera | None:
    """The camera of a CameraInfo, after its cropping and binning. None if it is uncalibrated or a fisheye."""
    fields = _Fields(data, cdr).after_header()
    height, width = fields.numbers("I", 2)
    model, distortion = fields.text(), fields.numbers("d", fields.number())
    k, _, p = (np.reshape(fields.numbers("d", count), (3, -1)) for count in (9, 9, 12))
    bin_x, bin_y, left, top, crop_height, crop_width = fields.numbers("I", 6)
    if rectified and p[0, 0]:
        k, distortion = p, ()
    elif is_fisheye(model):
        return None
    if not k[0, 0]:
        return None
    bin_x, bin_y = bin_x or 1, bin_y or 1
    size = ((crop_width or width) // bin_x, (crop_height or height) // bin_y)
    focal, centre = (k[0, 0] / bin_x, k[1, 1] / bin_y), ((k[0, 2] - left) / bin_x, (k[1, 2] - top) / bin_y)
    return Camera(*focal, *centre, size if all(size) else None, distortion)


def _raw(fields: _Fields, sample: str) -> NDArray:
    height, width = fields.numbers("I", 2)
    check_pixels(width, height)
    fields.text()
    dtype = np.dtype((">" if fields.number("B") else "<") + sample)
    step, pixels = fields.number(), fields.blob()
    if step < width * dtype.itemsize:
        step = width * dtype.itemsize  # Some drivers leave it at 0, or count it in pixels.
    check_length(height * step, len(pixels))
    return np.ndarray((height, width), dtype, pixels, strides=(step, dtype.itemsize))


def _compressed(fields: _Fields, sample: str) -> NDArray:
    codec, data = fields.text(), fields.blob()
    _, a, b = _QUANTISATION.unpack_from(data)
    body = bytes(data[_QUANTISATION.size :])
    if "rvl" in codec:
        values = rvl.decode(body)
    else:
        with raster.open_image(io.BytesIO(body)) as image:
            values = np.asarray(image)
    if values.ndim != 2 or values.dtype != np.uint16:
        raise EdgelError(f"compressedDepth should hold 16-bit grey, not {values.dtype} {values.shape}")
    return values if sample == "u2" else np.where(values > 0, a / (values.astype(np.float32) - b), np.nan)
