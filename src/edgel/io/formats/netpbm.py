"""PGM, PPM and PFM. Image libraries rescale these by a number in the header, which spoils depth."""

import re
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.io.formats.stored import Stored, from_array
from edgel.io.guard import check_length
from edgel.limits import check_pixels

_GAP = rb"(?:\s|#[^\r\n]*+)++"
_HEADER = re.compile(rb"(P[2356fF])%b(\d+)%b(\d+)%b([-+.\deE]+)" % (_GAP, _GAP, _GAP))
_PADDED_LINE_END = re.compile(rb"[ \t\r]*\n")
_PLAIN = (b"P2", b"P3")
_FLOAT = (b"Pf", b"PF")
_COLOUR = (b"P3", b"P6", b"PF")
# Middlebury's names for the left and right disparity maps.
_DISPARITY_NAME = re.compile(r"disp[01]", re.IGNORECASE)


def is_netpbm(start: bytes) -> bool:
    """Whether a file's first bytes are those of a format that this module reads."""
    return start[:2] in (*_PLAIN, *_FLOAT, b"P5", b"P6")


def read(path: Path) -> Stored:
    """The stored values, with neither the maximum value nor the scale applied."""
    header, array = decode(path.read_bytes())
    stored = from_array(array, lambda stream, changed: _encode(stream, header, changed))
    return (
        replace(stored, kind="disparity")
        if array.dtype.kind == "f" and _DISPARITY_NAME.match(path.name)
        else stored
    )


def write(stream: BinaryIO, array: NDArray) -> None:
    """Write (H, W) float32 as PFM, or 8 or 16 bits as PGM."""
    magic, last = ("Pf", -1.0) if array.dtype.kind == "f" else ("P5", np.iinfo(array.dtype).max)
    header = f"{magic}\n{array.shape[1]} {array.shape[0]}\n{last}\n".encode()
    _encode(stream, header, array.astype(_dtype(magic.encode(), last)))


def decode(data: bytes) -> tuple[bytes, NDArray]:
    """The header, and the (H, W) or (H, W, 3) array with its top row first."""
    match = _HEADER.match(data)
    if match is None:
        raise EdgelError("truncated, damaged or not a PGM or PFM file: its header cannot be read")
    magic, width, height = match[1], int(match[2]), int(match[3])
    check_pixels(width, height)
    shape = (height, width, 3) if magic in _COLOUR else (height, width)
    dtype, count = _dtype(magic, float(match[4])), int(np.prod(shape))
    start = match.end() + 1
    if magic in _PLAIN:
        words = re.sub(rb"#.*", b"", data[start:]).split()
        if len(words) < count:
            raise EdgelError(f"truncated: {len(words)} of {count} values are there")
        return data[:start], np.array([int(word) for word in words[:count]], dtype).reshape(shape)
    # One white byte ends the header. More are padding only if the data still fits: a pixel may look white.
    padded = _PADDED_LINE_END.match(data, match.end())
    if padded and len(data) - padded.end() >= count * dtype.itemsize:
        start = padded.end()
    check_length(count * dtype.itemsize, len(data) - start)
    array = np.frombuffer(data, dtype, count, start).reshape(shape)
    return data[:start], array[::-1] if magic in _FLOAT else array


def _dtype(magic: bytes, last: float) -> np.dtype:
    if magic in _FLOAT:
        return np.dtype("<f4" if last < 0 else ">f4")
    if not 0 < last < 2**16:
        raise EdgelError(f"the maximum value must be from 1 to 65535, not {last:g}")
    return np.dtype("u1" if last < 2**8 else ">u2")


def _encode(stream: BinaryIO, header: bytes, array: NDArray) -> None:
    stream.write(header)
    if header[:2] in _PLAIN:
        np.savetxt(stream, array.reshape(len(array), -1), "%d")
    else:
        stream.write((array[::-1] if header[:2] in _FLOAT else array).tobytes())
