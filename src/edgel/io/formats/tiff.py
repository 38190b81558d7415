"""TIFF. tifffile reads every sample type but few compressions; Pillow reads the other compressions."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray

from edgel.errors import EdgelError
from edgel.io.formats import libtiff, raster
from edgel.io.formats.stored import Stored, from_array
from edgel.io.guard import check_length
from edgel.limits import check_pixels

_BUILT_IN = (tifffile.COMPRESSION.NONE, tifffile.COMPRESSION.ADOBE_DEFLATE, tifffile.COMPRESSION.DEFLATE)
_PLAIN = (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
_MOST_CHANNELS = 4

libtiff.quieten()


def decode(path: Path) -> tuple[NDArray, int]:
    """The (H, W) or (H, W, C) samples of the first page, and their orientation."""
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        check_pixels(page.imagewidth, page.imagelength)
        if page.is_tiled:
            check_pixels(page.tilewidth * page.tiledepth, page.tilelength)
        if page.samplesperpixel > _MOST_CHANNELS or page.imagedepth > 1:
            raise EdgelError(f"an image has 1 to 4 channels, and this has the shape {page.shape}")
        end = max(start + length for start, length in zip(page.dataoffsets, page.databytecounts, strict=True))
        check_length(end, path.stat().st_size)
        if not _needs_no_codec(page):
            return raster.decode(path)
        array = page.asarray(maxworkers=1, squeeze=False).reshape(page.shaped)
        planes = np.moveaxis(array[:, 0], 0, -1).reshape(page.imagelength, page.imagewidth, -1)
        return planes[..., 0] if planes.shape[2] == 1 else planes, int(page.tags.valueof("Orientation", 1))


def read(path: Path) -> Stored:
    """A depth image of one page."""
    with tifffile.TiffFile(path) as file:
        shape, page = file.series[0].shape, file.pages.first
        if np.prod(shape) > page.size:
            raise EdgelError(
                f"this is a stack of shape {shape}, not one frame: save each frame in its own file"
            )
        kept: dict[str, Any] = {"description": page.description or None, "resolution": page.resolution}
        kept |= {"resolutionunit": page.resolutionunit, "byteorder": file.byteorder}
        kept["compression"] = None if page.compression == tifffile.COMPRESSION.NONE else "zlib"
    return from_array(decode(path)[0], lambda stream, changed: write(stream, changed, **kept))


def write(stream: BinaryIO, array: NDArray, compression: str | None = "zlib", **metadata: Any) -> None:
    """Write numbers of any type and of shape (H, W) or (H, W, C)."""
    colours = "rgb" if array.ndim == 3 and array.shape[2] > 2 else "minisblack"
    layout = "contig" if array.ndim == 3 else None
    tifffile.imwrite(
        stream,
        array,
        photometric=colours,
        planarconfig=layout,
        compression=compression,
        metadata=None,
        maxworkers=1,
        **metadata,
    )


def _needs_no_codec(page: tifffile.TiffPage) -> bool:
    whole_bytes = page.bitspersample in (8, 16, 32, 64)
    plain_predictor = page.predictor in (tifffile.PREDICTOR.NONE, tifffile.PREDICTOR.HORIZONTAL)
    return page.compression in _BUILT_IN and page.photometric in _PLAIN and whole_bytes and plain_predictor
