"""MPI Sintel's depth (.dpt) and camera (.cam) files."""

import struct
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.io.formats.stored import Stored, from_array
from edgel.io.guard import check_length
from edgel.limits import check_pixels

# The float 202021.25.
TAG = b"PIEH"
_HEADER = struct.Struct("<4sii")
# The tag, then 3x3 intrinsics and 3x4 extrinsics in float64.
_CAMERA_BYTES = 4 + 8 * (9 + 12)


def read(path: Path) -> Stored:
    """A depth file, which is in metres."""
    data = path.read_bytes()
    tag, width, height = _HEADER.unpack_from(data)
    if tag != TAG:
        raise EdgelError("not a Sintel depth file: it does not start with PIEH")
    check_pixels(width, height)
    check_length(4 * width * height, len(data) - _HEADER.size)
    array = np.frombuffer(data, "<f4", width * height, _HEADER.size).reshape(height, width)
    return replace(from_array(array, write), unit=1.0)


def write(stream: BinaryIO, array: NDArray) -> None:
    """Write (H, W) depth."""
    stream.write(_HEADER.pack(TAG, array.shape[1], array.shape[0]) + array.astype("<f4").tobytes())


def camera_matrix(data: bytes) -> NDArray[np.float64]:
    """The 3x3 intrinsics in a camera file."""
    if len(data) != _CAMERA_BYTES:
        raise EdgelError(f"a Sintel camera file has {_CAMERA_BYTES} bytes, not {len(data)}")
    return np.frombuffer(data, "<f8", 9, len(TAG)).reshape(3, 3)
