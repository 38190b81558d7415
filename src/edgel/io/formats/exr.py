"""OpenEXR depth: a channel named for it, a single channel, or the same values in R, G and B."""

import io
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.extras import require
from edgel.io.formats import exr_layout
from edgel.io.formats.stored import Stored

_LOSSLESS = ("NO", "RLE", "ZIPS", "ZIP", "PIZ")


def read(path: Path) -> Stored:
    """The depth channel, from whichever part of the file has it."""
    exr = require("OpenEXR", "exr")
    data = path.read_bytes()
    exr_layout.check(data)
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

    return Stored(planes[0].copy(), rewrite)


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
    # Not any layer's ".Z": renderers name normals and positions so too.
    planes = (
        [plane for name, plane in opaque if name == "z"]
        or [plane for name, plane in opaque if "depth" in name]
        or [plane for _, plane in opaque]
    )
    if not planes or not all(np.array_equal(planes[0], plane, equal_nan=True) for plane in planes[1:]):
        names = ", ".join(name for name, _ in channels)
        raise EdgelError(
            f"no channel is named Z or depth, and its channels differ ({names}): a colour picture?"
        )
    return planes
