"""Checks that an EXR file's blocks of pixels are whole.

The OpenEXR library prints its complaints to stdout and stderr, and Python cannot stop it. So truncation, and
damage to the usual ZIP blocks, are found before it sees the file.
"""

import io
import math
import struct
import zlib

from edgel.errors import EdgelError
from edgel.io.guard import check_length
from edgel.limits import MAX_PIXELS, check_pixels

_MAGIC = b"v/1\x01"
_TILED, _DEEP, _MULTIPART = 0x200, 0x800, 0x1000
# By compression number: none, RLE, ZIPS, ZIP, PIZ, PXR24, B44, B44A, DWAA, DWAB.
_ROWS_PER_BLOCK = dict(enumerate((1, 1, 1, 16, 32, 16, 32, 32, 32, 256)))
_NONE, _ZIPS, _ZIP = 0, 2, 3
_HALF = 1
# Every channel is decoded. This allows a render of 4K with 150 of them.
_MOST_SAMPLES = 8 * MAX_PIXELS

_Header = dict[bytes, bytes]


def check(data: bytes) -> None:
    """Refuse a file that is not EXR, is over the limits, or has missing or damaged blocks."""
    stream = io.BytesIO(data)
    magic, flags = _take(stream, "<4sI")
    if magic != _MAGIC:
        raise EdgelError("not an EXR file")
    if flags & _DEEP:
        raise EdgelError("this is a deep image, with many samples a pixel: save a flat one")
    headers = [_header(stream)]
    while flags & _MULTIPART and (header := _header(stream)):
        headers.append(header)
    sizes = [(*_window(header)[1:], len(_sample_bytes(header))) for header in headers]
    if sum(width * height * channels for width, height, channels in sizes) > _MOST_SAMPLES:
        raise EdgelError("its channels together are over the limit: save the depth alone")
    offsets = _offsets(stream, len(data))
    for index, offset in enumerate(offsets):
        stream.seek(offset)
        header = headers[_take(stream, "<I")[0] if flags & _MULTIPART else 0]
        row, *_, length = _take(stream, "<4iI" if b"tiles" in header else "<iI")
        check_length(length, len(data) - stream.tell())
        if not flags & (_TILED | _MULTIPART):
            _check_rows(header, index, len(offsets), row, stream.read(length))


def _take(stream: io.BytesIO, layout: str) -> tuple:
    return struct.unpack(layout, stream.read(struct.calcsize(layout)))


def _name(stream: io.BytesIO) -> bytes:
    return b"".join(iter(lambda: _take(stream, "c")[0], b"\0"))


def _header(stream: io.BytesIO) -> _Header:
    """Each attribute is a name, a type, a length and a value. An empty name ends the list."""
    attributes = {}
    while name := _name(stream):
        _name(stream)
        attributes[name] = stream.read(_take(stream, "<I")[0])
    return attributes


def _window(header: _Header) -> tuple[int, int, int]:
    left, top, right, bottom = struct.unpack("<4i", header[b"dataWindow"])
    check_pixels(right - left + 1, bottom - top + 1)
    return top, right - left + 1, bottom - top + 1


def _sample_bytes(header: _Header) -> list[int]:
    stream, sizes = io.BytesIO(header[b"channels"]), []
    while _name(stream):
        kind, *sampling = _take(stream, "<i4xii")
        if sampling != [1, 1]:
            raise EdgelError("damaged, or a colour picture: it has subsampled channels")
        sizes.append(2 if kind == _HALF else 4)
    return sizes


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


def _check_rows(header: _Header, index: int, count: int, row: int, block: bytes) -> None:
    compression = header[b"compression"][0]
    if compression not in _ROWS_PER_BLOCK:
        return
    (top, width, height), step = _window(header), _ROWS_PER_BLOCK[compression]
    full = min(step, height - index * step) * width * sum(_sample_bytes(header))
    whole = count == math.ceil(height / step) and row == top + index * step and 0 < len(block) <= full
    # A block that would not shrink is stored as it is.
    if whole and len(block) < full and compression in (_ZIPS, _ZIP):
        inflater = zlib.decompressobj()
        whole = len(inflater.decompress(block, full + 1)) == full and inflater.eof
    if not whole or (compression == _NONE and len(block) != full):
        raise EdgelError(f"damaged: block {index} of its pixels does not fit the header")
