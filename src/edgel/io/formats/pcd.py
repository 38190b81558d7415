"""PCL's organised point clouds: ascii, binary and binary_compressed."""

import re
import struct
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.extras import require
from edgel.io.formats import cloud
from edgel.io.formats.stored import Stored
from edgel.io.guard import check_length
from edgel.limits import check_pixels

_DATA_LINE = re.compile(rb"^[ \t]*DATA[ \t]+(\w+)[ \t\r]*\n", re.MULTILINE | re.IGNORECASE)
_LONGEST_HEADER = 2**16
_SIZES = struct.Struct("<II")
# LZF's longest match is 264 bytes, written in 3.
_LZF_RATIO = 88


@dataclass(frozen=True)
class _Header:
    text: bytes
    encoding: str
    shape: tuple[int, int]
    record: np.dtype
    xyz: tuple[int, ...]
    viewpoint: tuple[float, ...]


def read(path: Path) -> Stored:
    """The depth and rays of an organised cloud."""
    data = path.read_bytes()
    header = _header(data)
    body = data[len(header.text) :]
    points = _ascii_points(header, body) if header.encoding == "ascii" else _binary_points(header, body)

    def rewrite(stream: BinaryIO, removed: NDArray[np.bool_], mark: float) -> None:
        erase = _erase_ascii if header.encoding == "ascii" else _erase_binary
        stream.write(header.text + erase(header, body, np.flatnonzero(removed)))

    return replace(cloud.as_depth(points.reshape(*header.shape, 3), header.viewpoint), rewrite=rewrite)


def write(stream: BinaryIO, points: NDArray) -> None:
    """Write (H, W, 3) points as a binary cloud."""
    height, width = points.shape[:2]
    stream.write(
        "# .PCD v0.7 - Point Cloud Data file format\nVERSION 0.7\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\n"
        f"COUNT 1 1 1\nWIDTH {width}\nHEIGHT {height}\nVIEWPOINT 0 0 0 1 0 0 0\n"
        f"POINTS {width * height}\nDATA binary\n".encode()
    )
    stream.write(points.astype("<f4").tobytes())


def _header(data: bytes) -> _Header:
    last = _DATA_LINE.search(data, 0, _LONGEST_HEADER)
    if last is None:
        raise EdgelError("truncated or not a PCD file: it has no DATA line")
    lines = [line.split() for line in data[: last.end()].decode("utf-8-sig", "replace").lower().splitlines()]
    keys = {words[0]: words[1:] for words in lines if words}
    width, height = int(keys["width"][0]), int(keys.get("height", ["1"])[0])
    if 1 in (width, height):
        raise EdgelError(
            f"this is an unorganised cloud (a list of {width * height} points, with no rows and columns): "
            "save it organised, as the sensor gave it"
        )
    check_pixels(width, height)
    if int(keys.get("points", [width * height])[0]) != width * height:
        raise EdgelError(f"damaged: {keys['points'][0]} points cannot fill {width}x{height}")
    fields, encoding = keys["fields"], keys["data"][0]
    if encoding not in ("ascii", "binary", "binary_compressed"):
        raise EdgelError(f"DATA must be ascii, binary or binary_compressed, not {encoding}")
    # Fields go by number, since padding fields all have the name "_".
    formats = zip(keys["type"], keys["size"], keys.get("count", ["1"] * len(fields)), strict=True)
    record = np.dtype([("", f"<{kind}{int(size)}", (int(count),)) for kind, size, count in formats])
    xyz = tuple(fields.index(axis) for axis in "xyz" if axis in fields)
    if len(xyz) != 3 or any(record[i].base.kind != "f" or record[i].shape != (1,) for i in xyz):
        raise EdgelError(f"a cloud needs the float fields x, y and z, and this has {' '.join(fields)}")
    viewpoint = tuple(map(float, keys.get("viewpoint", cloud.AT_ORIGIN)))
    return _Header(data[: last.end()], encoding, (height, width), record, xyz, viewpoint)


def _columns(header: _Header) -> list[int]:
    return [sum(header.record[i].shape[0] for i in range(field)) for field in header.xyz]


def _lines(header: _Header, body: bytes) -> list[bytes]:
    lines = [line for line in body.splitlines() if line.strip()]
    count = header.shape[0] * header.shape[1]
    if len(lines) != count:
        raise EdgelError(f"truncated or damaged: the header promises {count} points, and {len(lines)} follow")
    return lines


def _ascii_points(header: _Header, body: bytes) -> NDArray:
    return np.loadtxt(_lines(header, body), header.record[header.xyz[2]].base, None, usecols=_columns(header))


def _erase_ascii(header: _Header, body: bytes, removed: NDArray[np.intp]) -> bytes:
    lines, columns = _lines(header, body), _columns(header)
    for index in removed:
        lines[index] = b" ".join(
            b"nan" if i in columns else word for i, word in enumerate(lines[index].split())
        )
    ending = b"\r\n" if header.text.endswith(b"\r\n") else b"\n"
    return ending.join(lines) + ending


def _unpacked(header: _Header, body: bytes) -> tuple[bytearray, list[NDArray]]:
    """The bytes of the points, and views of x, y and z in them."""
    count, record = header.shape[0] * header.shape[1], header.record
    starts = [sum(record[i].itemsize for i in range(field)) for field in header.xyz]
    types = [record[field].base for field in header.xyz]
    if header.encoding == "binary":
        check_length(count * record.itemsize, len(body))
        buffer = bytearray(body)
        return buffer, [
            np.ndarray(count, t, buffer, s, (record.itemsize,)) for t, s in zip(types, starts, strict=True)
        ]
    packed, unpacked = _SIZES.unpack_from(body)
    check_length(packed, len(body) - _SIZES.size)
    if unpacked != count * record.itemsize or unpacked > _LZF_RATIO * packed:
        raise EdgelError(f"damaged: {count} points cannot be {unpacked} bytes packed into {packed}")
    buffer = bytearray(require("lzf", "pcd").decompress(body[_SIZES.size :][:packed], unpacked) or b"")
    check_length(unpacked, len(buffer))
    # Compressed clouds hold every x, then every y, and so on.
    return buffer, [np.ndarray(count, t, buffer, s * count) for t, s in zip(types, starts, strict=True)]


def _binary_points(header: _Header, body: bytes) -> NDArray:
    return np.stack(_unpacked(header, body)[1], axis=1)


def _erase_binary(header: _Header, body: bytes, removed: NDArray[np.intp]) -> bytes:
    buffer, axes = _unpacked(header, body)
    for axis in axes:
        axis[removed] = np.nan
    if header.encoding == "binary":
        return bytes(buffer)
    # Data that does not compress grows by one byte in 32.
    packed = require("lzf", "pcd").compress(bytes(buffer), len(buffer) * 17 // 16 + 64)
    return _SIZES.pack(len(packed), len(buffer)) + packed
