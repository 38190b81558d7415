"""OpenEXR depth: a channel named for it, a single channel, or the same values in R, G and B."""

import io
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.extras import require
from edgel.io.formats import exr_blocks
from edgel.io.formats.stored import Stored
from edgel.limits import MAX_PIXELS, check_pixels

_LOSSLESS = ("NO", "RLE", "ZIPS", "ZIP", "PIZ")
# Every channel is decoded. This allows a render of 4K with 150 of them.
_MOST_SAMPLES = 8 * MAX_PIXELS


def read(path: Path) -> Stored:
    """The depth channel, from whichever part of the file has it."""
    exr = require("OpenEXR", "exr")
    data = path.read_bytes()
    exr_blocks.check(data, _headers(exr, data))
    file = exr.File(io.BytesIO(data), separate_channels=True)
    if not file.parts:
        raise EdgelError("truncated or damaged: its pixels cannot be decoded")
    planes = _depth_planes([(name, c.pixels) for part in file.parts for name, c in part.channels.items()])

    def rewrite(stream: BinaryIO, removed: NDArray[np.bool_], mark: float) -> None:
        for plane in planes:
            plane[removed] = mark
        for part in file.parts:
            if part.header["compression"].name.removesuffix("_COMPRESSION") not in _LOSSLESS:
                part.header["compression"] = exr.ZIP_COMPRESSION
        _save(file, stream)

    header = next(p.header for p in file.parts if any(c.pixels is planes[0] for c in p.channels.values()))
    (corner, _), (first, last) = header["dataWindow"], header["displayWindow"]
    (left, top), (width, height) = (corner - first).tolist(), (last - first + 1).tolist()
    return Stored(planes[0].copy(), rewrite, window=(left, top, width, height))


def _headers(exr: Any, data: bytes) -> list[dict[str, Any]]:
    """Each part's header, if it is that of a flat image within the limits."""
    try:
        headers = [part.header for part in exr.File(io.BytesIO(data), header_only=True).parts]
    except RuntimeError:
        raise EdgelError("truncated, damaged or not an EXR file") from None
    samples = 0
    for header in headers:
        if header.get("type") in (exr.deepscanline, exr.deeptile):
            raise EdgelError("this is a deep image, with many samples a pixel: save a flat one")
        if any((channel.xSampling, channel.ySampling) != (1, 1) for channel in header["channels"]):
            raise EdgelError("damaged, or a colour picture: it has subsampled channels")
        width, height = (np.diff(np.array(header["dataWindow"], np.int64), axis=0)[0] + 1).tolist()
        check_pixels(width, height)
        samples += width * height * len(header["channels"])
    if samples > _MOST_SAMPLES:
        raise EdgelError("its channels together are over the limit: save the depth alone")
    return headers


def write(stream: BinaryIO, array: NDArray) -> None:
    """Write (H, W) depth as a float channel named Z."""
    exr = require("OpenEXR", "exr")
    header = {"compression": exr.ZIP_COMPRESSION, "type": exr.scanlineimage}
    _save(exr.File(header, {"Z": np.ascontiguousarray(array, np.float32)}), stream)


def _save(file: Any, stream: BinaryIO) -> None:
    """Through memory: the library writes its last bytes in a destructor, which hides a full disk."""
    buffer = io.BytesIO()
    file.write(buffer)
    stream.write(buffer.getvalue())


def _depth_planes(channels: list[tuple[str, NDArray]]) -> list[NDArray]:
    """The channels that hold the depth. If there are several, they are equal."""
    opaque = [(name.lower(), plane) for name, plane in channels if name.rpartition(".")[2] != "A"]
    # Not any layer's ".Z": renderers name normals and positions so too. Blender's "Denoising Depth" is not
    # the depth either, so a pass of exactly that name comes first.
    named = (
        [(name, plane) for name, plane in opaque if name == "z"]
        or [(name, plane) for name, plane in opaque if "depth" in name.split(".")]
        or [(name, plane) for name, plane in opaque if "depth" in name]
    )
    planes = [plane for _, plane in named or opaque]
    if planes and all(np.array_equal(planes[0], plane, equal_nan=True) for plane in planes[1:]):
        return planes
    if named:
        raise EdgelError(f"it has several depths ({', '.join(name for name, _ in named)}): save one alone")
    names = ", ".join(name for name, _ in channels)
    raise EdgelError(f"no channel is named Z or depth, and its channels differ ({names}): a colour picture?")
