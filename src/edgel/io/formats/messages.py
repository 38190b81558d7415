"""The few ROS messages that depth needs, from ROS 1's serialisation or ROS 2's CDR.

They are read field by field, whatever definition the bag carries: many ROS 2 bags have none, and the
RealSense SDK appends a field to its images that its definition leaves out.
"""

import io
import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.io.formats import cloud, raster, rvl
from edgel.io.formats.stored import Stored
from edgel.io.guard import check_length
from edgel.limits import check_pixels

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
DEPTH_TYPES = (IMAGE, COMPRESSED_IMAGE, POINT_CLOUD)
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
# Sample type and unit. REP 118 gives floats in metres and 16UC1 in millimetres; mono16 is only brightness.
DEPTH_ENCODINGS = {"16UC1": ("u2", 0.001), "32FC1": ("f4", 1.0), "64FC1": ("f8", 1.0), "mono16": ("u2", None)}
# What encoding() calls a cloud that has rows and columns.
ORGANISED = "organised cloud"
# PointField's FLOAT32 and FLOAT64.
_FLOAT_FIELDS = {7: "f4", 8: "f8"}
_PNG_START = b"\x89PNG"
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
        self.stamp()
        self.blob()
        return self

    def stamp(self) -> float:
        seconds, nanoseconds = self.numbers("I", 2 if self._cdr else 3)[-2:]
        return float(seconds + nanoseconds / 1e9)

    def _take(self, length: int) -> memoryview:
        check_length(length, len(self._data) - self._at)
        self._at += length
        return self._data[self._at - length : self._at]


def number(data: bytes, cdr: bool, message_type: str) -> float:
    """A std_msgs/Float32, as the shortest decimal that gives it, or a String that spells a number."""
    fields = _Fields(data, cdr)
    if message_type not in ("std_msgs/msg/String", "std_msgs/msg/Float32"):
        raise EdgelError(f"expected a number, not a {message_type}")
    return float(fields.text() if message_type.endswith("String") else str(np.float32(fields.number("f"))))


def stamp(data: bytes, cdr: bool) -> float:
    """The time in a message's header, in seconds."""
    return _Fields(data, cdr).stamp()


def encoding(data: bytes, cdr: bool, message_type: str) -> str:
    """An image's encoding, such as ``16UC1``, or whether a cloud is organised."""
    fields = _Fields(data, cdr).after_header()
    if message_type == POINT_CLOUD:
        return ORGANISED if min(fields.numbers("I", 2)) > 1 else "unorganised cloud"
    if message_type == IMAGE:
        fields.numbers("I", 2)
        return fields.text()
    # Older publishers give the encoding alone. Newer ones add "; compressedDepth png" or "; png compressed".
    name, _, codec = (part.strip() for part in fields.text().partition(";"))
    lossless = "compressedDepth" in codec or (name in DEPTH_ENCODINGS and codec[:3] in ("", "png"))
    return name if lossless else f"compressed {name}"


def depth(data: bytes, cdr: bool, message_type: str) -> Stored:
    """The values and unit of an Image, a CompressedImage or a PointCloud2."""
    name, fields = encoding(data, cdr, message_type), _Fields(data, cdr).after_header()
    if name == ORGANISED:
        return cloud.as_depth(_points(fields))
    if name not in DEPTH_ENCODINGS:
        raise EdgelError(f"the message is {name}, not depth ({', '.join(DEPTH_ENCODINGS)})")
    sample, unit = DEPTH_ENCODINGS[name]
    return Stored(_raw(fields, sample) if message_type == IMAGE else _compressed(fields, sample), unit=unit)


def camera_info(data: bytes, cdr: bool) -> dict[str, Any]:
    """A CameraInfo, under the keys that ``rostopic echo`` prints."""
    fields = _Fields(data, cdr).after_header()
    keys = dict(zip(("height", "width"), fields.numbers("I", 2), strict=True))
    keys |= {"distortion_model": fields.text(), "D": fields.numbers("d", fields.number())}
    keys |= {name: fields.numbers("d", count) for name, count in (("K", 9), ("R", 9), ("P", 12))}
    keys |= {"binning_x": fields.number(), "binning_y": fields.number()}
    roi = zip(("x_offset", "y_offset", "height", "width"), fields.numbers("I", 4), strict=True)
    return keys | {"roi": dict(roi)}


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
    is_plain_png = data[: len(_PNG_START)] == _PNG_START
    if is_plain_png and sample != "u2":
        raise EdgelError("a plain PNG cannot hold float depth: record the compressedDepth topic")
    body = bytes(data if is_plain_png else data[_QUANTISATION.size :])
    if "rvl" in codec:
        values = rvl.decode(body)
    else:
        with raster.open_image(io.BytesIO(body)) as image:
            values = np.asarray(image)
    if values.ndim != 2 or values.dtype != np.uint16:
        raise EdgelError(f"compressed depth should hold 16-bit grey, not {values.dtype} {values.shape}")
    return values if sample == "u2" else np.where(values > 0, a / (values.astype(np.float32) - b), np.nan)


def _points(fields: _Fields) -> NDArray:
    height, width = fields.numbers("I", 2)
    check_pixels(width, height)
    layout = {}
    for _ in range(fields.number()):
        name, offset, datatype, _ = fields.text(), fields.number(), fields.number("B"), fields.number()
        layout[name] = offset, datatype
    order = ">" if fields.number("B") else "<"
    (point_step, row_step), data = fields.numbers("I", 2), fields.blob()
    if not all(axis in layout and layout[axis][1] in _FLOAT_FIELDS for axis in "xyz"):
        raise EdgelError(f"a cloud needs the float fields x, y and z, and this has {' '.join(layout)}")
    row_step = max(row_step, width * point_step)  # Some drivers leave it at 0.
    check_length(height * max(row_step, width), len(data))
    axes = [
        np.ndarray((height, width), order + _FLOAT_FIELDS[datatype], data, offset, (row_step, point_step))
        for offset, datatype in (layout[axis] for axis in "xyz")
    ]
    return np.stack(axes, axis=2)
