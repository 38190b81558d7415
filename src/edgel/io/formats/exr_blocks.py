"""Checks that an EXR file's blocks of pixels are whole.

The OpenEXR library reads the headers quietly. Damage among the pixels it prints to stderr, and its Python
module has no way to stop that. So truncation, and damage to the usual ZIP blocks, are found first.
"""

import io
import struct
import zlib
from contextlib import suppress
from typing import Any

from edgel.errors import EdgelError
from edgel.io.guard import check_length

# After the magic number and the version.
_FIRST_HEADER = 8


def check(data: bytes, headers: list[dict[str, Any]]) -> None:
    """Refuse a file with missing or damaged blocks, given its parts' headers as the library read them."""
    stream, is_multipart = io.BytesIO(data), bool(data[5] & 0x10)
    stream.seek(_table_start(data, len(headers)) + is_multipart)
    rows = []
    for offset in _offsets(stream, len(data)):
        stream.seek(offset)
        header = headers[_take(stream, "<I")[0] if is_multipart else 0]
        row, *_, length = _take(stream, "<4iI" if "tiles" in header else "<iI")
        check_length(length, len(data) - stream.tell())
        if not is_multipart and "tiles" not in header:
            rows.append(row - int(header["dataWindow"][0][1]))
            if rows[-1] != (len(rows) - 1) * rows[:2][-1] or not _is_whole(header, stream.read(length)):
                raise EdgelError(f"damaged: block {len(rows) - 1} of its pixels does not fit the header")


def _take(stream: io.BytesIO, layout: str) -> tuple:
    return struct.unpack(layout, stream.read(struct.calcsize(layout)))


def _table_start(data: bytes, parts: int) -> int:
    """Past the headers. An attribute is a name, a type, a length and a value; an empty name ends them."""
    at = _FIRST_HEADER
    for _ in range(parts):
        while data[at]:
            at = data.index(0, data.index(0, at) + 1) + 1
            at += 4 + struct.unpack_from("<I", data, at)[0]
        at += 1
    return at


def _offsets(stream: io.BytesIO, size: int) -> list[int]:
    """The table of blocks runs up to the first of them."""
    offsets: list[int] = []
    first = size
    while not offsets or stream.tell() < first:
        (offset,) = _take(stream, "<Q")
        if not stream.tell() <= offset < size:
            raise EdgelError("truncated or damaged: a block of pixels is missing")
        offsets.append(offset)
        first = min(first, offset)
    return offsets


def _is_whole(header: dict[str, Any], block: bytes) -> bool:
    (left, _), (right, _) = header["dataWindow"]
    half_row = 2 * (int(right) - int(left) + 1)
    # A block that would not shrink is stored as it is, in whole rows of samples of 2 or 4 bytes.
    if not header["compression"].name.startswith("ZIP") or (block and len(block) % half_row == 0):
        return True
    with suppress(zlib.error):
        inflater = zlib.decompressobj()
        # A ZIP block has 16 rows at most.
        length = len(inflater.decompress(block, 32 * half_row * len(header["channels"]) + 1))
        return inflater.eof and length % half_row == 0
    return False
